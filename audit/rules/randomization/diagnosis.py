"""One explanation for each series that is wrong. The first that holds is it, so no fault is told twice."""

from dataclasses import replace

from dr_audit.audit.foundation.text import count
from dr_audit.audit.rules import Audit
from dr_audit.audit.rules.randomization import bounds, fit, order
from dr_audit.audit.rules.randomization.draws import DrawSeries, all_series
from dr_audit.audit.rules.randomization.faults import Fault, odds
from dr_audit.schemas import Distribution, Mixture
from dr_audit.schemas.parts import Part, parts_of, share_within

# Draws look like an earlier stage's if a test at this level has nothing against that.
_PLAUSIBLE = 0.001


def diagnose(audit: Audit) -> dict[DrawSeries, Fault]:
    everything = audit.shared(all_series)
    # Each rule divides its share of the budget among the series that it can raise an alarm on.
    varying = sum(len(series.parts) != 1 or series.is_continuous for series in everything)
    mixed = sum(isinstance(series.distribution, Mixture) for series in everything)
    staged = sum(bool(_earlier(series)) for series in everything)
    imported = {run.run_id for run in audit.catalog.provenance.runs if run.imported}
    faults = {}
    for series in everything:
        fault = (
            bounds.out_of_range(series)
            or bounds.never_varies(series)
            or bounds.few_values(series)
            or _too_cautious(series, audit.alpha / max(staged, 1))
            or (None if series.lineage in imported else order.drift(series, audit.alpha / max(varying, 1)))
            or _bucket_share(series, audit.alpha / max(mixed, 1))
            or _misshapen(series, audit.alpha / max(varying, 1))
        )
        if fault:
            faults[series] = _as_idle_stage(series, fault)
    return faults


def _bucket_share(series: DrawSeries, alpha: float) -> Fault | None:
    if not isinstance(series.distribution, Mixture) or order.follows_level(series):
        return None
    p_value, seen = fit.bucket_misfit(series, series.parts)
    if p_value >= alpha:
        return None
    claim, evidence = "did not give each bucket its share", f"{series.title}: {seen} ({odds(p_value)})"
    return Fault("bucket-share", series.name, claim, series.attempts(), evidence, "warning")


def _misshapen(series: DrawSeries, alpha: float) -> Fault | None:
    if series.distribution is None or order.follows_level(series):
        return None
    p_value, seen = fit.misfit(series, series.parts)
    if p_value >= alpha:
        return None
    evidence = f"{series.title}: declared {series.distribution}; {seen} ({odds(p_value)})"
    claim = "did not follow the declared distribution"
    attempts = series.attempts(fit.piled(series.values) if series.is_continuous else slice(None))
    return Fault("draw-distribution", series.name, claim, attempts, evidence, "warning")


def _earlier(series: DrawSeries) -> list[Distribution]:
    """What was in force before its stage, where that differs, oldest first."""
    if not series.declared or series.stage < 0 or not series.distribution:
        return []
    before = [series.declared.distribution, *(s.distribution for s in series.declared.stages[: series.stage])]
    return [each for each in before if each not in (None, series.distribution) and each]


def _resembles(series: DrawSeries, parts: list[Part]) -> bool:
    if bounds.strays(series, parts).any():
        return False
    stuck = any(part.shape for part in parts) and len(set(series.values[:50])) == 1 < len(series.values)
    return not stuck and min(fit.misfit(series, parts)[0], fit.bucket_misfit(series, parts)[0]) > _PLAUSIBLE


def _too_cautious(series: DrawSeries, alpha: float) -> Fault | None:
    """No draw uses the room that a stage added. This needs fewer draws than a test of their shape."""
    earlier = _earlier(series)
    if not earlier or order.follows_level(series):
        return None
    values = series.values[series.sample]
    size = len(set(values.tolist())) if series.is_continuous else len(values)
    for parts in map(parts_of, earlier):
        p_value = share_within(series.parts, parts) ** size * len(earlier)
        if p_value < alpha and _resembles(series, parts):
            return Fault("stage-no-effect", series.name, "", series.attempts(), odds(p_value), "warning")
    return None


def _as_idle_stage(series: DrawSeries, fault: Fault) -> Fault:
    """Whatever showed it, draws that look like an earlier stage's have that as their cause."""
    before = next((each for each in _earlier(series) if _resembles(series, parts_of(each))), None)
    if before is None or fault.rule == "draw-drift":
        return fault
    evidence = (
        f"{series.title}: declared {series.distribution}, "
        f"but its {count(len(series.values), 'draw')} are still {before}"
    )
    if fault.rule == "stage-no-effect":
        evidence += f" ({fault.evidence})"
    claim = "kept an earlier stage's distribution"
    return replace(fault, rule="stage-no-effect", claim=claim, attempts=series.attempts(), evidence=evidence)
