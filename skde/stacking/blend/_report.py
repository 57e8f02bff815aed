"""The table that compares a fitted blend with its members."""

from typing import Any

import numpy as np

from skde._summary import Summary


def summarise(
    blend: Any, members: list[dict[str, Any]], cv_loss: float, seconds: float
) -> Summary:
    """Return a row for each member, for their mean, and for their blend.

    Each member has a ``name``, and perhaps a ``fit_time`` and an ``error``. Any beyond
    those that the blend knows were dropped before it.
    """
    weights = np.atleast_2d(blend.coef_).mean(axis=0)
    figures = [*zip(weights, blend.member_losses_, strict=True)]
    figures += [(0, np.nan)] * (len(members) - len(weights))
    figures += [(np.nan, blend.mean_loss_), (np.nan, cv_loss)]
    rows = [*members, {"name": "mean"}, {"name": "blend", "fit_time": seconds}]
    has_errors = any(row.get("error") for row in rows)
    return Summary(
        {"name": row["name"], "weight": float(weight), "loss": float(loss)}
        | ({"score": -float(loss)} if blend.is_score_ else {})
        | {"fit_time": row.get("fit_time", np.nan)}
        | ({"error": row.get("error")} if has_errors else {})
        for row, (weight, loss) in zip(rows, figures, strict=True)
    )
