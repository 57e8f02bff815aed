import numpy as np
from numpy.testing import assert_array_equal

from skde._held_out import first_adequate, fold_masks


def test_one_standard_error_rule():
    # The second is 0.1 worse than the third on average, with an error of 0.115.
    losses = np.array([[np.inf, 0, 0, 0], [1.3, 0.9, 1.3, 0.9], [1, 1, 1, 1]])
    assert [first_adequate(losses, margin) for margin in (1, 0.8, 0)] == [1, 2, 2]
    assert first_adequate(losses, 0, floor=5) == 1


def test_folds_are_runs_within_each_stratum():
    masks = fold_masks(np.array([0, 1, 0, 0, 1, 0]), 2)
    assert_array_equal(masks, [[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]])
