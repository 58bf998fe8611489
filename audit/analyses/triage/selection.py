"""The selection effect: what was requested, what was attempted, and what is left in the dataset."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from dr_audit.audit.analyses.bins import Bin, Binned, cut, floats
from dr_audit.audit.analyses.triage.drivers import Driver
from dr_audit.audit.analyses.triage.rates import FINISHED, Rate
from dr_audit.audit.catalog import Catalog, DrawnParameter
from dr_audit.audit.foundation.arrays import Floats, Integers, Mask
from dr_audit.schemas import Distribution, Jitter
from dr_audit.schemas.base import Model
from dr_audit.schemas.parts import parts_of, position, share_between

# Between two kept values there is always a gap. A wider one than this share of the range is listed.
_INNER_GAP = 0.15


class SelectionBin(Bin):
    requested: float | None
    """The share of draws that were meant to fall here; null if no distribution says."""
    attempted: int
    """How many finished attempts drew a value here."""
    succeeded: int
    """How many of those succeeded."""
    kept: int
    """How many of those attempts are in the dataset."""


class Gap(Model):
    """A part of a range, or a category, with no kept episode."""

    label: str
    """The range or the category, as a short text."""
    low: float | None = None
    """Where it starts. Null for a category or a single value."""
    high: float | None = None
    """Where it ends. Null for a category or a single value."""
    share_of_range: float
    """Its share of the parameter's range, or of its categories."""
    attempts: int
    """How many attempts were made there and not kept."""


class Selection(Model):
    parameter: str
    """The parameter's name."""
    requested: str
    """The distributions that it was meant to follow, in words."""
    bins: list[SelectionBin]
    """Its range in parts, or its categories."""
    unkept: list[Gap]
    """The widest first."""


class Recollection(Model):
    """A failing region that has fewer episodes than its share of the attempts."""

    summary: str
    """The region in words."""
    condition: str
    """The same as a filter on `attempts`."""
    ranges: dict[str, list[tuple[float, float]]]
    """For each numeric parameter, what to draw from."""
    episodes_short: int
    """How many more would restore its share."""
    success: Rate
    """Among the finished attempts there."""
    attempts_needed: int | None
    """At that rate of success; null if nothing has succeeded there."""


@dataclass(frozen=True)
class _Finished:
    """What is the same for every parameter: an item for each finished attempt."""

    attempts: Integers
    succeeded: Mask
    kept: Mask
    period: Integers
    """A position in `periods`."""
    periods: list[tuple[str, str | None]]
    """The distinct runs and stages."""


def _finished(catalog: Catalog) -> _Finished:
    table = catalog.table(f"""
        SELECT attempt, outcome = 'success', {catalog.kept}, dense_rank() OVER (ORDER BY run_id, stage) - 1
        FROM attempts WHERE {FINISHED}
    """)
    periods = catalog.rows(f"SELECT DISTINCT run_id, stage FROM attempts WHERE {FINISHED} ORDER BY ALL")
    attempts, succeeded, kept, period = (column.to_numpy() for column in table.columns)
    return _Finished(attempts, succeeded, kept, period, [(row["run_id"], row["stage"]) for row in periods])


def selection_of(catalog: Catalog, parameter: DrawnParameter, bins: int = 8) -> Selection:
    finished = catalog.remember(_finished, lambda: _finished(catalog))
    drawn = catalog.drawn(parameter, finished.attempts)
    succeeded, kept = finished.succeeded, finished.kept
    binned = cut(drawn, bins, parameter)
    shares, counts = _requested(finished, drawn.is_valid().to_numpy(), parameter, binned.bins), binned.counts
    rows = zip(binned.bins, shares, counts(), counts(succeeded), counts(kept), strict=True)
    is_range = any(each.values is None for each in binned.bins)
    gaps = _range_gaps(parameter, floats(drawn), kept) if is_range else _value_gaps(binned, kept)
    return Selection(
        parameter=parameter.name,
        requested=parameter.requested,
        bins=[
            SelectionBin(
                **dict(each), requested=requested, attempted=attempts, succeeded=successes, kept=episodes
            )
            for each, requested, attempts, successes, episodes in rows
        ],
        unkept=sorted(gaps, key=lambda gap: -gap.share_of_range),
    )


def recollections(
    catalog: Catalog, drivers: list[Driver], selections: list[Selection]
) -> Iterator[Recollection]:
    spans = {s.parameter: (s.bins[0], s.bins[-1]) for s in selections}
    for first in (driver for driver in drivers if driver.partner is None):
        (outside,) = catalog.rows(f"""
            SELECT count(*) AS attempts, count(*) FILTER ({catalog.kept}) AS kept
            FROM attempts WHERE {FINISHED} AND {first.outside_condition}
        """)
        kept = catalog.value(
            f"SELECT count(*) FROM attempts WHERE {FINISHED} AND {catalog.kept} AND {first.inside_condition}"
        )
        inside = first.failures_inside
        short = round(inside.total * outside["kept"] / max(outside["attempts"], 1) - kept)
        if short > 0:
            success = Rate.of(inside.total - inside.count, inside.total)
            members = [d for d in drivers if first.parameter in (d.parameter, d.partner) and not d.categories]
            yield Recollection(
                summary=first.summary,
                condition=first.inside_condition,
                ranges={d.parameter: _failing_ranges(d, *spans[d.parameter]) for d in members},
                episodes_short=short,
                success=success,
                attempts_needed=math.ceil(short / success.rate) if success.rate else None,
            )


def _failing_ranges(driver: Driver, first: Bin, last: Bin) -> list[tuple[float, float]]:
    low, high = (
        float(b.values[0] if b.values else end or 0) for b, end in ((first, first.low), (last, last.high))
    )
    if driver.band:
        return [driver.band] if driver.fails_in_band else [(low, driver.band[0]), (driver.band[1], high)]
    threshold = driver.threshold or 0
    return [(threshold, high) if driver.fails == "above" else (low, threshold)]


def _range_gaps(parameter: DrawnParameter, values: Floats, kept: Mask) -> Iterator[Gap]:
    known = ~np.isnan(values)
    reach = np.append(values[known], parameter.bounds or ())
    low, high = reach.min(), reach.max()
    edges = np.array([low, *np.sort(values[known & kept]), high])
    shares = np.diff(position(edges, low, high))
    dropped = values[known & ~kept]
    for place in sorted({0, len(shares) - 1, *np.flatnonzero(shares > _INNER_GAP).tolist()}):
        start, end = edges[place : place + 2]
        if start < end:
            attempts = int(np.count_nonzero((dropped >= start) & (dropped <= end)))
            label = f"{start:.3g} to {end:.3g}"
            yield Gap(label=label, low=start, high=end, share_of_range=shares[place], attempts=attempts)


def _value_gaps(binned: Binned, kept: Mask) -> Iterator[Gap]:
    for each, attempts, episodes in zip(binned.bins, binned.counts(), binned.counts(kept), strict=True):
        if not episodes:
            yield Gap(label=each.label, share_of_range=1 / len(binned.bins), attempts=attempts)


def _requested(
    finished: _Finished, has_draw: Mask, parameter: DrawnParameter, bins: list[Bin]
) -> list[float | None]:
    """Each run's and stage's distribution counts for as many attempts as it had."""
    attempts = np.bincount(finished.period[has_draw])
    in_force = (parameter.distribution(*finished.periods[period]) for period in np.flatnonzero(attempts))
    each_period: list[list[float]] = []
    for distribution, alike in groupby(in_force):
        each_period += [[_share(distribution, each) for each in bins]] * len(list(alike))
    shares = sum(map(np.multiply, attempts[attempts > 0], each_period), np.zeros(len(bins)))
    total = attempts.sum()
    return [None if math.isnan(share) or not total else share / total for share in shares]


def _share(distribution: Distribution | None, within: Bin) -> float:
    if distribution is None or isinstance(distribution, Jitter):
        return math.nan
    if within.values is not None:
        return sum(part.weight for part in parts_of(distribution) if part.what in within.values)
    return share_between(parts_of(distribution), within.low or 0, within.high or 0, closed=within.is_last)
