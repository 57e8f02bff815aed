"""Keep the cycles of dates for which there is evidence."""

from dataclasses import replace

import numpy as np

from skde._utils import Ints
from skde.chebyshev.selection._effects import eliminate
from skde.chebyshev.selection._rules import TermRules
from skde.chebyshev.selection._scaling import scalings
from skde.chebyshev.selection._terms import select_terms
from skde.chebyshev.selection._working import WorkingData

#: Of many targets, so many are asked.
_MAX_TARGETS = 5
#: Chance gives a weekday's shrunk effect a higher Wald statistic in about 1 fit of 100.
_LEAST_WALD = 12


def evident_cycles(samples: list[WorkingData], rules: TermRules, cycles: Ints) -> Ints:
    """Return those of these columns that are significant beside all the others."""
    is_kept = np.zeros(len(cycles), bool)
    bases = scalings(samples[0], rules, "minmax")[0]
    for data in samples[:: -(-len(samples) // _MAX_TARGETS)]:
        steps = eliminate(select_terms(replace(data, bases=bases), rules), is_even=True)
        found = [
            j
            for effect in steps
            if steps[effect].strength > _LEAST_WALD
            for j in effect
        ]
        is_kept |= np.isin(cycles, found)
    return cycles[is_kept]
