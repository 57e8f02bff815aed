"""scikit-learn's own checks, and the conventions that every estimator keeps."""

import inspect
import pickle
import pickletools
import re

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.utils import estimator_checks
from support import predictions, probabilities

import skde
from skde import portfolio
from skde.losses import Huber
from skde.optimize import PSO

RIDGES = [("weak", Ridge()), ("strong", Ridge(30))]
LINEAR = [("logistic", LogisticRegression(tol=1e-12)), ("ridge", RidgeClassifier())]


class SquashedBlendClassifier(skde.DEBlendClassifier):
    """The checks feed arbitrary numbers, which this turns into probabilities."""

    def _by_member(self, X):
        if len(self.classes_) == 2:
            return expit(X)
        centres = np.linspace(-1, 1, len(self.classes_))[:, None]
        return softmax(-((X[:, None] - centres) ** 2), axis=1)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


def expected_failures(estimator):
    if type(estimator).__module__ == "skde.portfolio":
        reason = "rows are sampled and cross-fitted, and weights count only as ratios"
        return {"check_sample_weight_equivalence_on_dense_data": reason}
    if getattr(estimator, "estimators", "given") is not None:
        return {}
    reason = "a forest resamples rows, so weights and repeats draw differently"
    if not is_classifier(estimator):
        reason = "HuberRegressor's solver stops a little apart on weights and repeats"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason
        for kind in ("dense", "sparse")
    }


ESTIMATORS = [
    skde.DEChebyshevRegressor(),
    skde.DEChebyshevClassifier(),
    skde.DEBlendRegressor(),
    SquashedBlendClassifier(),
    skde.DEStackingRegressor(max_iter=20),
    skde.DEStackingRegressor(RIDGES),
    skde.DEStackingRegressor(RIDGES, Ridge(), refit=False),
    skde.DEStackingClassifier(cv=2, max_iter=20),
    skde.DEStackingClassifier(LINEAR, max_iter=20),
    skde.StandardizedRegressor(Ridge()),
    skde.StandardizedClassifier(LogisticRegression()),
    portfolio.EncodedRegressor(portfolio.LaplaceKernelRegressor()),
    portfolio.EncodedClassifier(portfolio.LaplaceKernelClassifier()),
    portfolio.LaplaceKernelRegressor(),
    portfolio.LaplaceKernelClassifier(),
]


# The checks' tiny and odd tables make scikit-learn's own members warn.
@pytest.mark.filterwarnings("ignore::UserWarning")
@estimator_checks.parametrize_with_checks(
    ESTIMATORS, expected_failed_checks=expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_checks_that_the_suite_omits(estimator):
    name = type(estimator).__name__
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)
    if hasattr(estimator, "transform"):
        estimator_checks.check_set_output_transform_pandas(name, estimator)
        estimator_checks.check_transformer_get_feature_names_out(name, estimator)
        estimator_checks.check_transformer_get_feature_names_out_pandas(name, estimator)


def fitted_estimators():
    for estimator in [
        skde.DEChebyshevRegressor(loss=Huber(), optimizer=PSO()),
        skde.DEBlendRegressor(),
        skde.DEStackingRegressor(refit=False),
    ]:
        yield estimator.fit(*predictions(40))
    for estimator in [
        skde.DEChebyshevClassifier(),
        skde.DEBlendClassifier(),
        skde.DEStackingClassifier(LINEAR),
    ]:
        yield estimator.fit(*probabilities(2, 40))


def test_pickles_record_only_public_paths():
    stored = pickle.dumps(list(fitted_estimators()))
    words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
    paths = {word for word in words if word.startswith("skde")}
    assert paths == {"skde", "skde.losses", "skde.optimize"}


def test_docstrings_name_every_parameter_and_attribute():
    for estimator in fitted_estimators():
        headings = re.findall(
            r"^(\w+(?:, \w+)*)(?: :.*)?$", inspect.getdoc(estimator), re.M
        )
        public = {name for name in vars(estimator) if not name.startswith("_")}
        assert public <= set(", ".join(headings).split(", "))
