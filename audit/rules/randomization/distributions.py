"""Draws against their declaration."""

from collections.abc import Iterator

from dr_audit.audit.foundation.text import some
from dr_audit.audit.rules import Audit, Finding, NotChecked, Results
from dr_audit.audit.rules.randomization.diagnosis import diagnose
from dr_audit.audit.rules.randomization.draws import CONTINUOUS, NUMBERS, all_series, any_series, draw_rule
from dr_audit.audit.rules.randomization.faults import findings, quantity
from dr_audit.schemas import Jitter

# With fewer, not even draws that only ever rise are evidence enough.
ENOUGH_DRAWS = 8


def diagnosed(audit: Audit, name: str) -> Iterator[Finding]:
    return findings(fault for fault in audit.shared(diagnose).values() if fault.rule == name)


def _tested(audit: Audit, name: str) -> Results:
    yield from diagnosed(audit, name)
    if name == "draw-drift" and any(run.imported for run in audit.catalog.provenance.runs):
        yield NotChecked("imported attempts need not be in the order in which they were made")
    sizes: dict[str, int] = {}
    for series in audit.shared(all_series):
        varies = len(series.parts) > 1 or series.is_continuous
        if varies and series.distribution != Jitter(half_width=0) and series not in audit.shared(diagnose):
            sizes[series.name] = max(sizes.get(series.name, 0), len(series.sample))
    if few := [parameter for parameter, size in sizes.items() if size < ENOUGH_DRAWS]:
        which = "" if len(few) == len(sizes) else f" of {some(map(quantity, few))}"
        yield NotChecked(
            f"fewer than {ENOUGH_DRAWS} independent draws{which}, too few for a statistical test"
        )


_DECLARED = any_series("no draws with a declared distribution", lambda series: series.parts)


@draw_rule(about=_DECLARED, diagnosis=diagnosed)
def draw_out_of_range() -> None:
    """A draw is one that its declared distribution cannot give.

    Each draw is judged against the curriculum stage in force, and against its bucket if it names one. A
    jitter has no recorded centre, so its draws must only fit into a window of its width. Either the
    declaration is not what ran, or each reset starts from the last one's value instead of the nominal one.

    Remedy: draw and declare from the same settings, and apply each draw to a nominal value captured once.
    """


@draw_rule(about=CONTINUOUS, diagnosis=diagnosed)
def draw_constant() -> None:
    """A parameter that is declared to vary has the same value in every attempt.

    The data has none of the variety that its settings promise. A generator that is seeded anew with one
    seed at each reset does this, and so does a randomizer that skips one of its targets.

    Remedy: check that the randomizer runs at every reset, for every target, from the attempt's own seed.
    """


@draw_rule(about=CONTINUOUS, caused_by=("draws-repeated",), diagnosis=diagnosed)
def draw_few_values() -> None:
    """A parameter that is declared continuous takes a few values over and over, under many seeds.

    The dataset has far fewer starts than episodes, and any split has the same ones on both sides. Two values
    are too few for any parameter. For the task's own, such as where an object lies, so are a handful. Physics
    from pre-drawn buckets is not reported.

    Remedy: check that every reset draws anew from the attempt's seed. If the list is meant, declare it with
    `Choice`.
    """


@draw_rule(about=NUMBERS, statistical=True, diagnosis=_tested)
def draw_drift() -> None:
    """A parameter's draws depend on when they were made, even if they stay in range.

    They rise, fall or spread over the run, or each stays close to the one before. That happens when a reset
    scales the current value instead of the nominal one. Early and late episodes then differ, and so do the
    sides of a split by index. Each curriculum stage is judged alone, and so is each level for a parameter
    that goes with the level.

    Remedy: capture the nominal value once, and apply each draw to that. Declare a curriculum as stages.
    """


@draw_rule(about=_DECLARED, statistical=True, caused_by=("draws-repeated",), diagnosis=_tested)
def draw_distribution() -> None:
    """A parameter's draws are in range, but are not spread as declared.

    They cover a part of the range, lean to one side, or pile up on one value. All attempts count, kept or
    not. A value that repeats because it was drawn for a build or a batch, or comes from pre-drawn buckets,
    counts once.

    Remedy: draw and declare from the same settings, and record failed attempts too.
    """
