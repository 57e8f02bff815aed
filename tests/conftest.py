import os

import numpy as np
import public_tables
import pytest
from sklearn import config_context
from sklearn.datasets import make_classification, make_friedman1
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Small fits are slower with threads, and far slower in parallel test runs."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def load():
    if not os.environ.get("SKDE_DATA"):
        pytest.skip("SKDE_DATA is not set; see docs/data.md")
    return public_tables.load


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield request.param


@pytest.fixture
def regression():
    return make_friedman1(150, 5, noise=1, random_state=0)


@pytest.fixture(params=[2, 3], ids=["binary", "multiclass"])
def classification(request):
    X, y = make_classification(
        150, 6, n_informative=4, n_classes=request.param, random_state=0
    )
    return X, np.array(["ant", "bee", "cat"])[y]
