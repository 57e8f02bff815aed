import numpy as np
import pytest
import sklearn
from sklearn import config_context
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_squared_error
from sklearn.model_selection import GridSearchCV
from support import regressors

from skde import DEBlendRegressor, DEChebyshevRegressor, DEStackingRegressor

IS_1_9 = sklearn.__version__.startswith("1.9.")


@pytest.fixture(params=[DEChebyshevRegressor, DEBlendRegressor, DEStackingRegressor])
def model(request):
    return request.param(max_iter=7, tol=0, random_state=0)


@pytest.fixture
def callbacks():
    return pytest.importorskip("sklearn.callback")


@pytest.fixture(params=[False, True], ids=["unweighted", "weighted"])
def weights(request, rng):
    return rng.uniform(0, 2, 150) if request.param else None


@pytest.fixture
def recorder(callbacks):
    # In scikit-learn 1.9 these are protocols; from 1.10, a callback must inherit them.
    bases = (
        [] if IS_1_9 else [callbacks.AutoPropagatedCallbackMixin, callbacks.FitCallback]
    )

    class Recorder(*bases):
        max_propagation_depth = stop_after = None

        def __init__(self):
            self.begun, self.ended = [], []

        def setup(self, estimator, context):
            pass

        def teardown(self, estimator, context):
            pass

        def on_fit_task_begin(self, estimator, context):
            self.begun.append(context.task_name)

        def on_fit_task_end(self, estimator, context):
            self.ended.append(context.task_name)
            return self.ended.count("generation") == self.stop_after

    return Recorder()


def monitored_errors(callbacks, model, X, y, weights, routing, request=True):
    """Fit under a ScoringMonitor, and return each task's name and squared error."""
    scorer = make_scorer(mean_squared_error)
    if routing:
        scorer.set_score_request(sample_weight=request)
    keyword, table = (
        ("scoring", "data") if IS_1_9 else ("scoring_train", "train_scores")
    )
    monitor = callbacks.ScoringMonitor(**{keyword: {"error": scorer}})
    model.set_callbacks(monitor).fit(X, y, sample_weight=weights)
    return [
        (row["task_name"], row["error"]) for row in getattr(monitor.get_logs(), table)
    ]


@pytest.mark.parametrize(("verbose", "n_lines"), [(0, 0), (1, 1), (2, 7)])
def test_verbose_generations(model, regression, verbose, n_lines, capsys):
    model.set_params(verbose=verbose).fit(*regression)
    output = "".join(capsys.readouterr())
    assert output.count("] generation ") == n_lines
    assert bool(output) == bool(verbose)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_verbose_members_and_folds(regression, n_jobs, capsys):
    DEStackingRegressor(regressors(), verbose=1, n_jobs=n_jobs).fit(*regression)
    output = capsys.readouterr().out
    assert output.count("] fitted ") == 12
    assert "tree on fold 5 of 5" in output


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize(("stop_after", "n_iter"), [(None, 7), (3, 3)])
def test_callbacks_follow_and_stop_the_search(
    recorder, model, regression, weights, stop_after, n_iter
):
    recorder.stop_after = stop_after
    model.set_callbacks(recorder).fit(*regression, sample_weight=weights)
    assert recorder.ended.count("generation") == model.n_iter_ == n_iter
    assert sorted(recorder.begun) == sorted(recorder.ended)


@pytest.mark.usefixtures("routing")
def test_progress_bar(callbacks, model, regression, weights, capsys):
    model.set_callbacks(callbacks.ProgressBar()).fit(*regression, sample_weight=weights)
    output = capsys.readouterr().out
    assert type(model).__name__ in output
    assert "100%" in output


@pytest.mark.usefixtures("routing")
def test_progress_bar_on_a_search(callbacks, regression, capsys):
    grid = {"final_estimator": [None, Ridge()]}
    search = GridSearchCV(DEStackingRegressor(regressors(), max_iter=3), grid, cv=2)
    search.set_callbacks(callbacks.ProgressBar()).fit(*regression)
    assert "DEStackingRegressor" in capsys.readouterr().out


def test_scoring_monitor_follows_the_search(callbacks, regression, weights, routing):
    model = DEBlendRegressor(max_iter=7, random_state=0)
    rows = monitored_errors(callbacks, model, *regression, weights, routing)
    errors = [error for task, error in rows if task == "generation"]
    assert errors == pytest.approx(model.loss_curve_)


def test_scoring_monitor_gets_the_weights(
    callbacks, model, regression, weights, routing
):
    X, y = regression
    errors = dict(monitored_errors(callbacks, model, X, y, weights, routing))
    expected = np.average((model.predict(X) - y) ** 2, weights=weights)
    assert errors["fit"] == pytest.approx(expected)


@config_context(enable_metadata_routing=True)
@pytest.mark.skipif(IS_1_9, reason="callbacks make requests from scikit-learn 1.10")
def test_scoring_monitor_that_declines_the_weights(callbacks, model, regression):
    X, y = regression
    errors = dict(
        monitored_errors(callbacks, model, X, y, X[:, 0], True, request=False)
    )
    assert errors["fit"] == pytest.approx(np.mean((model.predict(X) - y) ** 2))
