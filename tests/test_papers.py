"""The blending paper's protocol, and the scripts that repeat both papers."""

import os
import subprocess
import sys

import pytest
from support import ROOT

from skde import DEStackingRegressor, default_regressors

SCRIPTS = ROOT / "examples" / "papers"


def run(script, *arguments, **environment):
    return subprocess.run(
        [sys.executable, SCRIPTS / script, *arguments],
        env=os.environ | {"PYTHONUTF8": "1"} | environment,
        capture_output=True,
        encoding="utf-8",
    )


@pytest.mark.parametrize(
    ("name", "rmse", "mae"),
    [
        ("boston", 4.6792, 3.1314),
        ("concrete", 10.3537, 8.0852),
        ("ccpp", 4.5572, 3.6161),
    ],
)
@pytest.mark.parametrize("optimizer", ["de", "pso"])
def test_paper_protocol(load, name, rmse, mae, optimizer):
    X, y = load(name)
    members = [(label, model.fit(X, y)) for label, model in default_regressors()]
    stack = DEStackingRegressor(
        members, cv="prefit", optimizer=optimizer, polish=False, random_state=0
    )
    assert stack.fit(X, y).loss_ ** 0.5 <= rmse
    assert stack.set_params(loss="absolute_error").fit(X, y).loss_ <= mae


@pytest.mark.slow
def test_network_script(tmp_path):
    result = run("network.py", "--runs", "2", "--picture", tmp_path / "curves.png")
    assert result.stdout.count("| default MDE |") == 4, result.stderr
    assert (tmp_path / "curves.png").exists()


@pytest.mark.usefixtures("load")
@pytest.mark.slow
def test_blending_script():
    result = run("blending.py", "--stride", "1000")
    assert "4.67919 (4.67918)" in result.stdout, result.stderr
    assert result.returncode == 0


def test_scripts_say_where_the_data_is(tmp_path):
    assert "UCI" in run("blending.py", SKDE_DATA="").stderr
    missing = run("blending.py", SKDE_DATA=str(tmp_path))
    assert missing.returncode != 0
    assert "has no boston.csv" in missing.stderr
