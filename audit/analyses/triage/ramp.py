"""A failure rate that rises gradually: its best single cut wanders, but its halfway point does not."""

from dataclasses import dataclass

import numpy as np
import scipy

from dr_audit.audit.foundation.arrays import Floats, Mask

_BINS = 150
_WIDTHS = np.geomspace(0.01, 0.4, 9)
_ROUNDS = 60
# Half the 95% point of chi-squared with one degree of freedom.
_PLAUSIBLE_DROP = 1.92


@dataclass(frozen=True)
class Ramp:
    halfway: float
    """Where the rate is halfway between those at the two ends of the range."""
    plausible: tuple[float, float]
    likelihood: float


def fit_ramp(values: Floats, failed: Mask) -> Ramp:
    """The likeliest logistic curve between two levels, among a grid of centres and widths."""
    # In units of a power of two, which loses nothing, and in which no sum of the values overflows.
    unit = 2.0 ** (int(np.frexp(np.abs(values).max())[1]) - 1)
    order, values = np.argsort(values, kind="stable"), values / unit
    starts = np.unique(np.linspace(0, len(values), _BINS, endpoint=False).astype(int))
    rows = np.diff([*starts, len(values)])
    places, hits = np.add.reduceat(values[order], starts) / rows, np.add.reduceat(failed[order] * 1.0, starts)
    low, span = places[0], places[-1] - places[0]
    centres, widths = (each.reshape(-1, 1) for each in np.meshgrid(places, _WIDTHS * span))
    curves = scipy.special.expit((places - centres) / widths)
    first, last = curves[:, :1], curves[:, -1:]
    halfways = (centres + widths * scipy.special.logit((first + last) / 2))[:, 0]

    # Each curve mixes two rates with known shares, which EM fits for all curves at once.
    upper = (curves - first) / (last - first)
    shares, rates = np.stack([1 - upper, upper]), np.full((2, len(curves), 1), hits.sum() / rows.sum())
    for _ in range(_ROUNDS):
        chance = np.clip((shares * rates).sum(axis=0), 1e-12, 1 - 1e-12)
        failures = rates * (shares * (hits / chance)).sum(axis=2, keepdims=True)
        successes = (1 - rates) * (shares * ((rows - hits) / (1 - chance))).sum(axis=2, keepdims=True)
        rates = failures / (failures + successes)
    likelihoods = np.log(chance) @ hits + np.log1p(-chance) @ (rows - hits)
    near, step = halfways[likelihoods >= likelihoods.max() - _PLAUSIBLE_DROP], span / len(places)
    plausible = unit * max(near.min() - step, low), unit * min(near.max() + step, low + span)
    return Ramp(unit * float(halfways[likelihoods.argmax()]), plausible, float(likelihoods.max()))
