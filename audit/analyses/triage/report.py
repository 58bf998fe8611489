"""The whole of a triage."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
from pydantic import AliasChoices, Field

from dr_audit.audit.analyses.triage.causes import find_causes
from dr_audit.audit.analyses.triage.drivers import Bystander, Driver, describe_bystanders, describe_drivers
from dr_audit.audit.analyses.triage.proposals import PAIRED_FACTORS
from dr_audit.audit.analyses.triage.rates import (
    FAILED,
    FINISHED,
    TRIED,
    Rate,
    YieldTable,
    overall_yield,
    uneven_groups,
    yield_tables,
)
from dr_audit.audit.analyses.triage.sample import Factor, Sample, load_sample
from dr_audit.audit.analyses.triage.search import MOST_DRIVERS, search
from dr_audit.audit.analyses.triage.selection import Recollection, Selection, recollections, selection_of
from dr_audit.audit.analyses.triage.weights import Reweighting, episode_weights
from dr_audit.audit.catalog import Catalog, QueryError
from dr_audit.audit.foundation.document import Document
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import count, named, some

Conclusion = Literal["drivers", "no failures", "too few", "nothing varies", "groups differ", "none found"]

_FEW = 5
_FEW_BUILDS = 12


class TriageReport(Document):
    """What `triage` gives: what failed, and which drawn parameters go with failure."""

    dataset: str
    """The dataset's folder."""
    where: str | None
    """The SQL condition that selected the attempts. Every count and condition holds among those."""
    conclusion: Conclusion
    """`drivers` if any were found, and else why not."""
    headline: str
    """The conclusion in a sentence."""
    drivers: list[Driver]
    """Strongest first, and only those that the evidence supports."""
    bystanders: list[Bystander]
    """Parameters that go with failure only as they move with something else."""
    outcomes: dict[str, int]
    """How many attempts ended in each way."""
    success: Rate = Field(serialization_alias="yield", validation_alias=AliasChoices("yield", "success"))
    """Among finished attempts."""
    tables: list[YieldTable]
    """Failures by reason and phase, and yield by task, group, stage, level and run."""
    selection: list[Selection]
    """For each parameter that varies; the drivers first."""
    unjudged: list[str] = []
    """Those of `selection` that have too few builds, failures or successes to show an effect."""
    collect_again: list[Recollection]
    """The failing regions that are short of episodes."""
    reweighting: Reweighting | None
    """What the episodes' weights would do. Null if there is no episode to weight."""
    parameters_tried: int
    """How many varying factors the search tested."""
    caveats: list[str]
    """What the search could not see."""
    findings: list[Finding]
    """What could not be read."""

    @property
    def effects(self) -> list[Selection]:
        """Those of `selection` that are worth drawing."""
        unjudged = set(self.unjudged)
        return [each for each in self.selection if each.parameter not in unjudged]


@dataclass(frozen=True)
class Triage:
    report: TriageReport
    weights: pa.Table


def triage(catalog: Catalog, where: str | None = None, train: Collection[int] | None = None) -> Triage:
    """`train` has the episodes to weight, if not all. Raises AuditError if there are no attempts to go on."""
    if not catalog.provenance.runs:
        raise AuditError(f"cannot triage {catalog.dataset.root}: {catalog.provenance.findings[0].message}")
    if where is not None:
        catalog = _selected(catalog, where)
    sample = load_sample(catalog, FAILED, FINISHED)
    found = search(sample)
    causes = find_causes(sample, found.parts)
    drivers = list(describe_drivers(catalog, sample, found, causes))
    factors = dict.fromkeys(
        [*(side.part.factor for cause in causes for side in cause.sides), *sample.factors]
    )
    bins = 6 if len(sample.attempts) < 60 else 10
    selection = [selection_of(catalog, factor.parameter, bins) for factor in factors if factor.parameter]
    weights, reweighting = episode_weights(catalog, sample, causes, train)
    counted = catalog.rows(
        f"SELECT outcome, count(*) AS n FROM attempts WHERE {TRIED} GROUP BY ALL ORDER BY outcome DESC"
    )
    outcomes = {row["outcome"]: row["n"] for row in counted}
    conclusion, headline = _conclusion(sample, drivers)
    if conclusion in ("none found", "nothing varies") and (worst := uneven_groups(catalog)):
        conclusion, headline = (
            "groups differ",
            (
                "No parameter goes with failure, but appearance groups differ in yield beyond chance: "
                f"it is lowest in {named('group', worst)}. Look at what was built there."
            ),
        )
    report = TriageReport(
        dataset=str(catalog.dataset.root),
        where=where,
        conclusion=conclusion,
        headline=headline,
        drivers=drivers,
        bystanders=describe_bystanders(sample, found),
        outcomes=outcomes,
        success=overall_yield(catalog),
        tables=yield_tables(catalog),
        selection=selection,
        unjudged=[f.name for f in (sample.factors if conclusion == "too few" else _scarce(sample, drivers))],
        collect_again=list(recollections(catalog, drivers, selection)),
        reweighting=reweighting,
        parameters_tried=len(sample.factors),
        caveats=_caveats(catalog, sample, outcomes, drivers) if sample.failed.any() else [],
        findings=catalog.reading_findings(videos=False),
    )
    return Triage(report, weights)


def drivers_of(catalog: Catalog, where: str | None = None) -> list[Driver]:
    """Those of `triage`, without the rest of its report."""
    catalog = catalog if where is None else _selected(catalog, where)
    sample = load_sample(catalog, FAILED, FINISHED)
    found = search(sample)
    return list(describe_drivers(catalog, sample, found, find_causes(sample, found.parts)))


def _selected(catalog: Catalog, where: str) -> Catalog:
    try:
        selected = catalog.narrowed(where)
    except QueryError as error:
        raise QueryError(f"--where: {error}") from error
    if not selected.value("SELECT count(*) FROM attempts"):
        raise AuditError(f"--where: no attempt has {where}")
    return selected


def _conclusion(sample: Sample, drivers: list[Driver]) -> tuple[Conclusion, str]:
    failures = int(sample.failed.sum())
    successes = len(sample.failed) - failures
    if drivers:
        undecided = "".join(
            f" The cause may as well be {some(each.alternatives)}: "
            f"the attempts cannot tell that from {each.parameter}."
            for each in drivers
            if each.alternatives and each.summary == drivers[0].summary
        )
        return "drivers", f"Attempts fail when {drivers[0].summary}.{undecided}"
    if not failures:
        return "no failures", "No attempt failed." if successes else "No attempt has a known outcome."
    if not sample.factors:
        return "nothing varies", "No recorded parameter varies, so none can explain the failures."
    if min(failures, successes) < _FEW:
        few = (
            count(failures, "failure") if failures <= successes else count(successes, "success", "successes")
        )
        return "too few", f"Too little evidence to name a parameter: {few}."
    return "none found", (
        "No parameter goes with failure beyond chance. The failures may be random, or their cause weak or "
        "not recorded."
    )


def _scarce(sample: Sample, drivers: list[Driver]) -> list[Factor]:
    """Those drawn at too few builds, unless the evidence blames them all the same."""
    blamed = {driver.parameter for driver in drivers}
    return [f for f in sample.factors if f.builds and len(f.values) < _FEW_BUILDS and f.name not in blamed]


def _caveats(catalog: Catalog, sample: Sample, outcomes: dict[str, int], drivers: list[Driver]) -> list[str]:
    caveats = []
    if sample.strata_names:
        caveats.append(f"Attempts were compared only within one {' and '.join(sample.strata_names)}.")
    if "crashed" in outcomes:
        caveats.append(f"Counted as failed: {count(outcomes['crashed'], 'crashed attempt')}.")
    if "unknown" in outcomes:
        caveats.append(f"Left out: {count(outcomes['unknown'], 'attempt')} whose outcome is unknown.")
    if "running" in outcomes:
        caveats.append(f"Left out: {count(outcomes['running'], 'attempt')} still running.")
    if scarce := _scarce(sample, drivers):
        builds = count(max(len(factor.values) for factor in scarce), "time")
        caveats.append(
            f"The scene was built only {builds}, which is too few to judge the "
            f"{count(len(scarce), 'parameter')} drawn once for each build."
        )
    if unrecorded := [parameter.name for parameter in catalog.parameters if not parameter.has_draws]:
        caveats.append(f"Not tried, since their draws were not recorded: {', '.join(unrecorded)}.")
    declared = [p.declaration for p in catalog.parameters if p.has_draws and p.declaration]
    if repeated := [parameter.name for parameter in declared if parameter.when in ("step", "event")]:
        caveats.append(f"Only each attempt's first draw was tried of: {', '.join(repeated)}.")
    if len(sample.factors) > PAIRED_FACTORS:
        caveats.append(f"Pairs were tried only among the {PAIRED_FACTORS} most suspect parameters.")
    if len(drivers) >= MOST_DRIVERS:
        caveats.append(f"The search stops at {MOST_DRIVERS} drivers; there may be more.")
    return caveats
