"""Find the built-in loss that a user's function, scorer or class amounts to."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from itertools import pairwise, product

import numpy as np
from scipy.optimize import brentq

from skde import losses
from skde._utils import EPSILON, Floats
from skde._weights.methods._probing import Prober
from skde.losses import Loss

_MAX_COSTED_CLASSES = 20


@dataclass(frozen=True)
class Conversion:
    """An increasing map, such as that from squared error to its root or to -R²."""

    offset: float = 0.0
    factor: float = 1.0
    power: float = 1.0

    def __call__(self, values: Floats) -> Floats:
        return self.offset + self.factor * values**self.power


def recognise(loss: Loss, prober: Prober) -> tuple[Loss, Conversion] | None:
    """Return a built-in that gives the loss's value on every probe, and how."""
    probe = lru_cache(3)(prober.prediction)
    own = cache(lambda index: prober.rate(loss, probe(index)))
    first = np.array([own(index) for index in range(3)])
    if not (np.isfinite(first).all() and first[1] > first[0]):
        return None

    def first_values(built_in: Loss) -> Floats:
        return np.array([prober.rate(built_in, probe(index)) for index in range(3)])

    def misfit(built_in: Loss) -> float:
        """Return what no offset and factor can remove from the first three values."""
        theirs, ours = first_values(built_in), first - first[0]
        rises = theirs[1:] - theirs[0]
        return (rises[1] * ours[1] - rises[0] * ours[2]) / np.abs(rises).sum()

    def always_agrees(built_in: Loss, convert: Conversion) -> bool:
        is_close = _comparison(built_in, convert, prober, 1e-6)
        return all(is_close(own(i), probe(i)) for i in range(2, prober.n_predictions))

    with np.errstate(all="ignore"):
        for built_in in _candidates(loss, prober, misfit):
            for power in (1.0, 0.5):
                values = first_values(built_in) ** power
                factor = (first[1] - first[0]) / (values[1] - values[0])
                convert = Conversion(first[0] - factor * values[0], factor, power)
                if 0 < factor < np.inf and always_agrees(built_in, convert):
                    return _as_named(built_in, convert)
    return None


def agrees(
    loss: Loss, built_in: Loss, convert: Conversion, prober: Prober, prediction: Floats
) -> bool:
    """Tell whether a recognised loss still equals its built-in on a prediction."""
    with np.errstate(all="ignore"):
        # Looser than on the probes, since real predictions have ties to break.
        is_close = _comparison(built_in, convert, prober, 1e-4)
        return is_close(prober.rate(loss, prediction), prediction)


def _comparison(
    built_in: Loss, convert: Conversion, prober: Prober, rtol: float
) -> Callable[[float, Floats], bool]:
    """Return a test of whether a value is what the built-in says of a prediction."""

    def rise(prediction: Floats) -> float:
        return convert.factor * prober.rate(built_in, prediction) ** convert.power

    rounding = 64 * EPSILON * abs(convert.offset) + 1e-9 * abs(rise(prober.ordinary()))
    return lambda value, prediction: bool(
        np.isclose(value - convert.offset, rise(prediction), rtol, rounding)
    )


def _as_named(built_in: Loss, convert: Conversion) -> tuple[Loss, Conversion]:
    """Take half the absolute error for the median's pinball loss, which it is."""
    if isinstance(built_in, losses.AbsoluteError) and np.isclose(convert.factor, 0.5):
        return losses.Quantile(0.5), replace(convert, factor=1.0)
    return built_in, convert


def _candidates(
    loss: Loss, prober: Prober, misfit: Callable[[Loss], float]
) -> Iterator[Loss]:
    """Yield the built-ins that suit the targets, with any setting solved for."""
    if prober.n_classes is not None:
        yield from (losses.LogLoss(), losses.Brier(), losses.RocAuc())
        yield from (losses.Accuracy(), losses.BalancedAccuracy())
        for kind in (losses.F1, losses.AveragePrecision):
            yield from (kind(positive=1), kind(positive=0))
        yield from (losses.MatthewsCorrelation(), losses.QuadraticKappa())
        if prober.n_classes <= _MAX_COSTED_CLASSES and prober.sees_only_labels(loss):
            yield losses.Cost(_costs(loss, prober, prober.n_classes))
        return
    yield from (losses.SquaredError(), losses.AbsoluteError(), losses.MaxError())
    typical, largest = prober.scales
    families: list[tuple[Callable[[float], Loss], list[float]]] = [
        (lambda _: losses.MAPE(), [0]),
        (lambda _: losses.SquaredLogError(), [0]),
        (losses.Quantile, [1e-6, 1 - 1e-6]),
        (losses.Tweedie, [1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4]),
        (losses.Trimmed, [0, 0.1, 0.25, 0.5]),
        (lambda edge: losses.Huber(1.0, edge), [1e-4 * typical, typical, largest]),
        (losses.Huber, [0.1, 1, 2, 10]),
    ]
    for family, grid in families:
        for setting in _settings(prober, family, grid, misfit):
            yield family(setting)


def _costs(loss: Loss, prober: Prober, n_classes: int) -> Floats:
    """Measure what each mistake costs, by making it on all the rows of a class."""
    y, costs = prober.y, np.zeros((n_classes, n_classes))
    perfect = prober.rate(loss, prober.with_labels(y))
    for true, given in product(np.unique(y), range(n_classes)):
        value = prober.rate(loss, prober.with_labels(np.where(y == true, given, y)))
        costs[true, given] = (value - perfect) / prober.weights[y == true].sum()
    return costs


def _settings(
    prober: Prober,
    family: Callable[[float], Loss],
    grid: list[float],
    misfit: Callable[[Loss], float],
) -> list[float]:
    """Return the grid's settings that suit the targets, then the roots between them."""
    misfits = {}
    for setting in grid:
        with suppress(ValueError):
            family(setting).check_target(prober.y, prober.weights)
            misfits[setting] = misfit(family(setting))
    solve = partial(brentq, xtol=1e-300, rtol=1e-12, disp=False)
    roots = [
        solve(lambda setting: misfit(family(setting)), low, high)
        for low, high in pairwise(misfits)
        if misfits[low] * misfits[high] < 0
    ]
    # Rounded, so that 0.9 comes back as 0.9.
    return [*misfits, *(float(f"{root:.9g}") for root in roots)]
