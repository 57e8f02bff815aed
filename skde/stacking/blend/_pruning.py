"""Keep the few members that a blend needs most."""

from collections.abc import Sequence

import numpy as np

from skde._utils import Ints
from skde._weights import SearchSettings
from skde.stacking.blend._cross_fitting import quick_mix
from skde.stacking.blend._data import BlendData, Choice


def prune(
    targets: Sequence[tuple[BlendData, Choice]],
    most: int,
    settings: SearchSettings,
) -> Ints:
    """Drop the members of least weight over all targets, until few remain."""
    kept = np.arange(targets[0][0].n_members)
    while len(kept) > most:
        mixes = [quick_mix(d.select(kept), choice, settings) for d, choice in targets]
        sizes = np.abs(mixes).sum(axis=0)[1:]
        n_used = int(np.count_nonzero(sizes)) or 1
        # Half of the excess at a time, since near twins each hold half of their due.
        n_kept = n_used if n_used <= most else (n_used + most) // 2
        kept = kept[np.sort(np.argsort(-sizes, kind="stable")[:n_kept])]
    return kept
