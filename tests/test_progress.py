import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from support import regressors

from skde import DEBlendRegressor, DEChebyshevRegressor, DEStackingRegressor


@pytest.fixture(params=[DEChebyshevRegressor, DEBlendRegressor, DEStackingRegressor])
def model(request):
    return request.param(max_iter=7, tol=0, random_state=0)


@pytest.fixture
def callbacks():
    return pytest.importorskip("sklearn.callback")


class Recorder:
    def __init__(self, stop_after=None):
        self.stop_after, self.begun, self.ended = stop_after, [], []
        self.max_propagation_depth = None

    def setup(self, estimator, context):
        pass

    def teardown(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        self.begun.append(context.task_name)

    def on_fit_task_end(self, estimator, context):
        self.ended.append(context.task_name)
        return self.ended.count("generation") == self.stop_after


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


@pytest.mark.usefixtures("callbacks")
@pytest.mark.parametrize(("stop_after", "n_iter"), [(None, 7), (3, 3)])
def test_callbacks_follow_and_stop_the_search(model, regression, stop_after, n_iter):
    recorder = Recorder(stop_after)
    model.set_callbacks(recorder).fit(*regression)
    assert recorder.ended.count("generation") == model.n_iter_ == n_iter
    assert sorted(recorder.begun) == sorted(recorder.ended)


def test_progress_bar(callbacks, model, regression, capsys):
    model.set_callbacks(callbacks.ProgressBar()).fit(*regression)
    output = capsys.readouterr().out
    assert type(model).__name__ in output
    assert "100%" in output


def test_progress_bar_on_a_search(callbacks, regression, capsys):
    grid = {"final_estimator": [None, Ridge()]}
    search = GridSearchCV(DEStackingRegressor(regressors(), max_iter=3), grid, cv=2)
    search.set_callbacks(callbacks.ProgressBar()).fit(*regression)
    assert "DEStackingRegressor" in capsys.readouterr().out


def test_scoring_monitor(callbacks, regression):
    monitor = callbacks.ScoringMonitor(scoring="neg_mean_squared_error")
    model = DEBlendRegressor(max_iter=7, random_state=0).set_callbacks(monitor)
    model.fit(*regression)
    rows = [row for row in monitor.get_logs().data if row["task_name"] == "generation"]
    scores = [-row["neg_mean_squared_error"] for row in rows]
    assert scores == pytest.approx(model.loss_curve_)
