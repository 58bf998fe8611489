"""Where a series plainly contradicts its declaration: draws that it cannot give, or no variation at all."""

import numpy as np

from dr_audit.audit.foundation.arrays import Floats, Mask
from dr_audit.audit.foundation.text import count, number, some
from dr_audit.audit.rules.randomization.draws import DrawSeries
from dr_audit.audit.rules.randomization.faults import Fault
from dr_audit.audit.rules.randomization.timeline import UNKNOWN, firsts
from dr_audit.schemas import Jitter
from dr_audit.schemas.parts import ROUNDING, Part, held

# Fewer draws than this can be equal by chance, if they come from a few pre-drawn buckets.
_TOO_MANY_TO_BE_EQUAL = 4
_MANY_STARTS = 32


def strays(series: DrawSeries, parts: list[Part]) -> Mask:
    """The draws that these parts cannot give."""
    if series.labels is None and len(parts) == 1 and isinstance(jitter := parts[0].what, Jitter):
        return _outside_best_window(series.values, 2 * jitter.half_width)
    return series.outside(parts) if parts else np.zeros(len(series.values), bool)


def out_of_range(series: DrawSeries) -> Fault | None:
    outside = strays(series, series.parts)
    if not outside.any():
        return None
    first, declared = np.flatnonzero(outside)[0], " or ".join(map(str, series.allowed))
    drawn = series.values[outside]
    if isinstance(series.distribution, Jitter) and series.labels is None:
        seen = f"the draws span {number(float(np.ptp(series.values)))}"
    elif len(drawn) == 1 or series.labels is not None:
        bucket = series.buckets[first]
        seen = f"attempt {series.attempts()[first]} drew {series.shown(first)}"
        seen += "" if bucket == UNKNOWN else f" in bucket {series.bucket_names[bucket]}"
    else:
        seen = f"{len(drawn):,} of {len(outside):,} draws lie outside"
        seen += f", from {drawn.min():.6g} to {drawn.max():.6g}"
    evidence = f"{series.title}: declared {declared}; {seen}{_compounding(series)}"
    return Fault(
        "draw-out-of-range", series.name, "left the declared range", series.attempts(outside), evidence
    )


def never_varies(series: DrawSeries) -> Fault | None:
    distribution = series.distribution
    values = series.values[firsts(series.rows)] if series.is_array else series.values
    fixed = isinstance(distribution, Jitter) and not distribution.half_width
    if fixed or not (distribution and series.is_continuous and series.is_countable):
        return None
    if np.ptp(values) > 1e-12 * abs(values[0]):
        return None
    is_nominal = values[0] == (series.declared and series.declared.nominal_draw)
    if len(series.sample) < (2 if is_nominal else _TOO_MANY_TO_BE_EQUAL):
        return None
    evidence = (
        f"{series.title}: declared {distribution}; all {count(len(series.sample), 'draw')} are "
        + series.shown(0)
        + (", its nominal value" if is_nominal else "")
    )
    return Fault("draw-constant", series.name, "never varied", series.attempts(), evidence)


def few_values(series: DrawSeries) -> Fault | None:
    """Physics often comes from a handful of pre-drawn buckets, so there it takes two values to tell."""
    if not (series.distribution and series.is_continuous and series.when == "reset") or series.is_array:
        return None
    drawn, most = series.values[series.sample], 2
    if series.declared and series.declared.category == "task":
        # A start has several coordinates, and repeats in each.
        most = max(3, min(len(drawn) // 4, _MANY_STARTS - 1)) if "." in series.name else 3
    if len(np.unique(drawn[: 50 * most])) > most:
        return None
    distinct, counts = np.unique(drawn, return_counts=True)
    if not 1 < len(distinct) <= most or len(drawn) < max(4 * len(distinct), 12) or counts.min() < 2:
        return None
    # Whole numbers, or other rounded draws, cover the range that was declared.
    gaps = np.diff(distinct)
    if len(distinct) > 3 and np.allclose(gaps / gaps.min(), (gaps / gaps.min()).round(), atol=0.01):
        return None
    evidence = (
        f"{series.title}: declared {series.distribution}; "
        f"{count(len(drawn), 'draw')} are only {some(map(number, distinct.tolist()))}"
    )
    return Fault("draw-few-values", series.name, "took few values", series.attempts(), evidence, "warning")


def _outside_best_window(values: Floats, width: float) -> Mask:
    """Without a centre, the draws to blame are those outside the window that holds the most."""
    ordered = np.sort(values)
    width += 2 * ROUNDING * max(abs(ordered[len(ordered) // 2]), width)
    low = ordered[np.argmax(np.searchsorted(ordered, ordered + width, side="right") - np.arange(len(values)))]
    return np.asarray((values < low) | (values > low + width))


def _compounding(series: DrawSeries) -> str:
    """Says so if it is the steps from each draw to the next that fill the declared range."""
    bounds = series.distribution and series.distribution.bounds()
    if not bounds or not series.is_continuous:
        return ""
    order = np.argsort(series.timeline.env[series.rows], kind="stable")
    values, same_env = series.values[order], np.diff(series.timeline.env[series.rows][order]) == 0
    with np.errstate(all="ignore"):
        steps = {"times": values[1:] / values[:-1], "plus": np.diff(values)}
    for word, each in ((word, each[same_env]) for word, each in steps.items()):
        if len(each) >= 3 and held(series.parts, each).all() and np.ptp(each) > np.ptp(bounds) / 3:
            return f"; each is the one before {word} a value in that range, as if resets compound"
    return ""
