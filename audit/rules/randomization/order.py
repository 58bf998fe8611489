"""Whether a draw depends on when it was made."""

import numpy as np

from dr_audit.audit.foundation.arrays import Floats
from dr_audit.audit.foundation.text import number
from dr_audit.audit.rules.randomization import statistics
from dr_audit.audit.rules.randomization.draws import DrawSeries, Positions
from dr_audit.audit.rules.randomization.faults import Fault, odds
from dr_audit.audit.rules.randomization.timeline import grouped

_LEVEL_Z = 3


def follows_level(series: DrawSeries) -> bool:
    """Its size or spread goes with the environment's level, as a terrain's roughness should."""
    values, levels = series.values[series.sample], series.timeline.level[series.rows[series.sample]]
    if len(levels) < 2 or not np.ptp(levels):
        return False
    ranked = statistics.ranks(values)
    strongest = max(abs(statistics.correlation(each, levels)) for each in (ranked, _extremity(ranked)))
    return bool(strongest * np.sqrt(len(levels)) > _LEVEL_Z)


def drift(series: DrawSeries, alpha: float) -> Fault | None:
    if series.labels is not None or not series.is_countable or (series.parts and not series.distribution):
        return None
    sample = series.sample
    levels = grouped(series.timeline.level[series.rows[sample]] * follows_level(series))
    found = [_departure(series, sample[members]) for members in levels]
    p_value, claim, seen = min(found, default=(1.0, "", ""))
    if (p_value := p_value * len(found)) >= alpha or not found:
        return None
    evidence = f"{series.title}: {seen} ({odds(p_value)})"
    return Fault("draw-drift", series.name, claim, series.attempts(), evidence, "warning")


def _departure(series: DrawSeries, sample: Positions) -> tuple[float, str, str]:
    # A value that is held for a while, as by a build or a pre-drawn bucket, counts once.
    in_time = _without_repeats(series.values[sample])
    envs = series.timeline.env[series.rows[sample]]
    by_env = _without_repeats(series.values[sample[np.argsort(envs, kind="stable")]])
    if len(by_env) < len(in_time):
        in_time = series.values[sample][np.sort(np.unique(series.values[sample], return_index=True)[1])]
    if len(in_time) < 4:
        return 1.0, "", ""
    if step := _fixed_step(in_time):
        return 0.0, "drifted across resets", f"each draw is the one before {step}"
    ranked = statistics.ranks(in_time)
    third = max(len(in_time) // 3, 1)
    early, late = in_time[:third], in_time[-third:]
    tests = [
        (
            statistics.trend(ranked),
            f"the mean moves {_change(early.mean(), late.mean())}",
        ),
        (
            statistics.smoothness(statistics.ranks(by_env) if np.ptp(envs) else ranked),
            "each draw stays close to the one before, as if resets compound",
        ),
        (
            statistics.trend(statistics.ranks(_extremity(ranked))),
            f"the spread moves {_change(early.std(), late.std())}",
        ),
    ]
    p_value, seen = min(tests)
    return p_value * len(tests), "drifted across resets", seen


def _change(early: float, late: float) -> str:
    return f"from {number(early)} in the first third of the draws to {number(late)} in the last"


def _without_repeats(values: Floats) -> Floats:
    return values.compress(np.diff(values, prepend=np.nan) != 0)


def _extremity(ranked: Positions) -> Floats:
    return np.asarray(np.abs(ranked - (len(ranked) - 1) / 2))


def _fixed_step(values: Floats) -> str | None:
    """An exact progression needs no statistics, unless a few values of a coarse grid could make it."""
    with np.errstate(all="ignore"):
        factors, steps = values[1:] / values[:-1], np.diff(values)
        is_fine = abs(steps[0]) < 0.02 * abs(values[0])
        if factors[0] > 0 and np.ptp(factors) < 1e-5 * abs(factors[0] - 1):
            return f"times {factors[0]:.6g}"
        if (len(values) >= 7 or is_fine) and np.ptp(steps) < 1e-5 * abs(steps[0]):
            return f"plus {steps[0]:.6g}"
    return None
