"""Models stored by an earlier format's code open whole."""

import os
import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from runners import in_onnx, in_sqlite, predicted
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import Ridge
from stored_models import cases, innermost, observe
from support import ROOT

import skde
from skde._migrations import FORMAT
from skde.export import to_onnx, to_sql
from skde.export._inputs import read_inputs

#: The commit of each format that was released.
RELEASES = {1: "8a98d00", 7: "e097fbf"}
CASES = cases(max(RELEASES))
every_case = pytest.mark.parametrize(
    ("version", "name"), [(v, name) for v in RELEASES for name in cases(v)]
)
NETWORKS = [
    (version, name)
    for version in RELEASES
    for name, (model, _) in cases(version).items()
    if hasattr(model, "to_sympy")
]
# One worker stores the models for all of these tests.
pytestmark = pytest.mark.xdist_group("stored models")


@pytest.fixture(scope="session")
def stored_by(tmp_path_factory):
    """Return the folder in which a release's own code has stored every case."""
    if not (ROOT / ".git").exists() and os.environ.get("CI") != "true":
        pytest.skip("the old code comes from git history, and this copy has none")

    @cache
    def store(version):
        folder = tmp_path_factory.mktemp(f"format-{version}")
        code = folder / "code.zip"
        archive = ["git", "archive", f"--output={code}", RELEASES[version], "skde"]
        subprocess.run(archive, cwd=ROOT, check=True)
        subprocess.run(
            [sys.executable, ROOT / "tests" / "stored_models.py", folder, str(version)],
            env=os.environ | {"PYTHONPATH": str(code), "OMP_NUM_THREADS": "1"},
            check=True,
        )
        return folder

    return store


def read(folder, name):
    record = pickle.loads((folder / f"{name}.pickle").read_bytes())
    assert Path(record["source"]).is_relative_to(folder)
    return record


def assert_same(actual, expected, path=""):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_same(actual[key], value, f"{path}/{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_same(*pair, f"{path}/{index}")
    elif np.asarray(expected).dtype.kind == "f":
        # The cross-fitted weights are found afresh; all else is only recalled.
        rtol = 1e-6 if path.startswith("/summary") else 1e-10
        assert_allclose(actual, expected, rtol, 1e-12, err_msg=path, strict=True)
    else:
        assert_array_equal(actual, expected, path, strict=True)


@every_case
def test_a_stored_model_tells_the_same(stored_by, version, name):
    folder = stored_by(version)
    record, (_, (X, *_)) = read(folder, name), CASES[name]
    opened = pickle.loads(record["fitted"])
    is_calibrated = getattr(
        getattr(opened, "final_estimator_", None), "calibration_", None
    )
    if is_calibrated or (version, name) == (1, "classifier, F1"):
        # The blend's row is cross-fitted anew, with today's prior and threshold.
        record["seen"]["summary"][-1].pop("loss")
    stored_again = pickle.loads(pickle.dumps(opened))
    for model in (opened, stored_again, joblib.load(folder / f"{name}.joblib")):
        assert_same(observe(model, X, record["attributes"], version), record["seen"])


@pytest.mark.slow
@every_case
def test_a_stored_model_fits_again(stored_by, version, name):
    record, (_, data) = read(stored_by(version), name), CASES[name]
    opened, (X, y, *_) = pickle.loads(record["fitted"]), data
    if name in ("raw, text read as numbers", "raw stack, text"):
        # The changelog's upgrade step.
        with pytest.raises(ValueError, match=r"'age'.*Convert it"):
            clone(opened).fit(*data)
        X = X.assign(age=pd.to_numeric(X.age, errors="coerce"))
        assert clone(opened).fit(X, y).score(X, y) > opened.score(*data) - 0.1
        return
    new = clone(opened).fit(*data)
    gain = new.score(X, y) - opened.score(X, y)
    # Its members go negative, and the floor that they now get makes a better blend.
    assert gain > 0 if (version, name) == (1, "blend, Poisson") else abs(gain) <= 0.1
    assert vars(innermost(opened)).keys() == vars(innermost(new)).keys()
    for model in (pickle.loads(record["unfitted"]), opened):
        assert_array_equal(model.fit(*data).predict(X), new.predict(X))


@pytest.mark.parametrize(("version", "name"), NETWORKS)
def test_a_stored_network_exports_rightly_or_asks_for_a_new_fit(
    stored_by, version, name
):
    model, X = pickle.loads(read(stored_by(version), name)["fitted"]), CASES[name][1][0]
    table = X if hasattr(X, "columns") else pd.DataFrame(X).add_prefix("x")
    table = table.assign(
        **{c: table[c].dt.total_seconds() for c in table.select_dtypes("m8")}
    )
    for export in (
        lambda: in_sqlite(to_sql(model, "rows"), table),
        lambda: in_onnx(to_onnx(model, X), read_inputs(model, X)),
    ):
        try:
            found = export()
        except ValueError as error:
            found = str(error)
        if isinstance(found, str):
            assert "Fit the model again" in found
        else:
            assert_allclose(found, predicted(model, X), 1e-9, 1e-9)


@pytest.mark.parametrize(("version", "name"), NETWORKS)
def test_a_stored_network_has_a_table_without_shares(stored_by, version, name):
    model = pickle.loads(read(stored_by(version), name)["fitted"])
    table = pd.DataFrame(model.effect_table(3))
    assert list(table.effect.unique()) == model.effect_names_
    assert np.isfinite(table.estimate).all()
    assert table.share.isna().all()


def test_stored_intervals_refuse_weights_whose_scale_they_lack(stored_by):
    (_, (X, *_)), record = CASES["link, Poisson"], read(stored_by(7), "link, Poisson")
    with pytest.raises(ValueError, match="Fit the model again"):
        pickle.loads(record["fitted"]).predict_interval(
            X, sample_weight=np.ones(len(X))
        )


def public_estimators():
    for module in (skde, skde.losses, skde.optimize, skde.portfolio):
        for name in module.__all__:
            kind = getattr(module, name)
            if isinstance(kind, type) and issubclass(kind, BaseEstimator):
                yield kind


def test_every_kind_records_its_format():
    for kind in public_estimators():
        assert kind.__getstate__ is not BaseEstimator.__getstate__, kind


@pytest.mark.parametrize(
    "model",
    [
        skde.DEChebyshevRegressor(),
        skde.DEStackingClassifier(),
        skde.StandardizedRegressor(Ridge()),
        skde.losses.Huber(),
        skde.optimize.PSO(),
    ],
    ids=repr,
)
def test_newer_and_unreleased_formats_are_refused(model, monkeypatch):
    for number, cause in ((FORMAT + 1, "Upgrade skde"), (4, "never released")):
        with monkeypatch.context() as other:
            other.setattr("skde._migrations.FORMAT", number)
            stored = pickle.dumps(model)
        with pytest.raises(ValueError, match=f"format {number}.*{cause}"):
            pickle.loads(stored)
