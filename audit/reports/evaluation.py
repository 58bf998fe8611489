"""The words and the verdict of `eval`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import RenderableType

from dr_audit.audit.analyses.evaluation import EvalReport, Evaluation, WeakRegion
from dr_audit.audit.analyses.evaluation.report import RULES
from dr_audit.audit.analyses.evaluation.summary import PartScore, PolicyResult, Score
from dr_audit.audit.foundation.text import count, percent, some
from dr_audit.audit.reports.console import grid, heading, indented, plain
from dr_audit.audit.reports.verdict import Verdict
from dr_audit.audit.sources.dataset.locate import name_of

_SHOWN_ROWS, _SHOWN_FACTORS = 12, 3

Breakdown = dict[str, list[PartScore | None]]
"""For each task or bin: its score under each policy."""


def eval_verdict(report: EvalReport, evaluation: Evaluation | None = None) -> Verdict:
    names = some(policy.name for policy in report.policies)
    subject = [f"{names}: {count(sum(policy.rollouts for policy in report.policies), 'rollout')}"]
    subject += [f"trained on {name_of(Path(report.trained_on))}"] if report.trained_on else []
    subject += [f"baseline {report.baseline}"] if report.baseline else []
    results = {
        "Success": [f"{policy.name}: {policy_line(policy)}" for policy in report.policies],
        "Comparisons": [" ".join([each.summary, *each.caveats]) for each in report.comparisons],
        "Weak regions": [
            " ".join(filter(None, [region_line(r), cause_line(r)])) for r in report.weak_regions
        ],
        "Caveats": report.caveats,
    }
    undecided = [
        each for each in report.comparisons if report.baseline in (each.a, each.b) and not each.better
    ]
    return Verdict(
        document=report,
        folder=Path(report.trained_on or "."),
        title=names,
        subject="; ".join(subject),
        headline=report.headline,
        exit_status=report.exit_status,
        families=RULES,
        findings=report.findings,
        skipped=report.skipped,
        passed=report.passed,
        scope="undecided against the baseline, which does not mean as good"
        * bool(undecided and not report.exit_status),
        not_applicable=report.not_applicable_reasons,
        results={title: lines for title, lines in results.items() if lines},
        body=list(_text(report)),
        evaluation=evaluation,
    )


def rate(value: float | None) -> str:
    return f"{value:.1%}" if value is not None and 0.001 <= value <= 0.999 else percent(value)


def span(interval: tuple[float, float] | None) -> str:
    return " to ".join(map(rate, interval)) if interval else "-"


def tally(score: Score) -> str:
    return f"{score.successes:,} of {score.rollouts - score.errors:,}"


def shared(policy: PolicyResult) -> str:
    """What its interval allows for."""
    return ", ".join(count(n, kind) for kind, n in policy.clusters.items())


def policy_line(policy: PolicyResult) -> str:
    parts = [f"{rate(policy.rate)} ({tally(policy)}; 95% interval {span(policy.interval)})"]
    parts += [f"over {shared(policy)}"] if policy.clusters else []
    parts += [f"without {count(policy.errors, 'harness error')}"] if policy.errors else []
    return ", ".join(parts)


def region_line(region: WeakRegion) -> str:
    return (
        f"{region.policy} is weak where {region.summary}: {percent(region.rate)} of "
        f"{count(region.rollouts, 'rollout')} succeed, against {percent(region.rate_elsewhere)} elsewhere."
    )


def cause_line(region: WeakRegion) -> str:
    return f"{region.cause or 'unknown'}: {region.explanation}" if region.explanation else ""


def breakdowns(policies: Sequence[PolicyResult]) -> dict[str, Breakdown]:
    """By task, then by each factor, with the policies side by side."""
    tables: dict[str, Breakdown] = {}
    for place, policy in enumerate(policies):
        for name, parts in {"task": policy.by_task, **policy.by_factor}.items():
            for part in parts:
                tables.setdefault(name, {}).setdefault(part.value, [None] * len(policies))[place] = part
    return {name: rows for name, rows in tables.items() if len(rows) > 1}


def part_text(part: PartScore | None) -> str:
    return (
        f"{percent(part.rate)} of {part.rollouts - part.errors:,}" if part and part.rate is not None else "-"
    )


def _text(report: EvalReport) -> Iterator[RenderableType]:
    policies = report.policies
    rows = [[p.name, rate(p.rate), span(p.interval), tally(p), f"{p.errors:,}", shared(p)] for p in policies]
    clustered = "allows for" * any(policy.clusters for policy in policies)
    yield ""
    yield grid(
        rows, ["policy", "success", "95% interval", "rollouts", "errors", clustered], right=[1, 2, 3, 4]
    )
    if report.comparisons:
        yield heading("Comparisons" + ", with p corrected for their number" * bool(report.comparisons[1:]))
    for each in report.comparisons:
        yield indented(each.summary)
        yield from (indented(plain(caveat, "dim"), 4) for caveat in each.caveats)
    yield heading("Weak regions")
    for region in report.weak_regions:
        yield indented(region_line(region))
        if region.explanation:
            yield indented(plain(cause_line(region), "cyan"), 4)
    if not report.weak_regions:
        yield indented("No task or factor goes with failure beyond chance.")
    elif not report.trained_on:
        yield indented(plain("To see what the training data held there, name it with --trained-on.", "dim"))
    tables = breakdowns(policies)
    for name, table in list(tables.items())[:_SHOWN_FACTORS]:
        yield heading(f"Success by {name}")
        lines = [[value, *map(part_text, parts)] for value, parts in list(table.items())[:_SHOWN_ROWS]]
        yield indented(grid(lines, ["", *(p.name for p in policies)], right=range(1, len(policies) + 1)))
        if len(table) > _SHOWN_ROWS:
            yield indented(plain("and more, in --format json or html", "dim"))
    if more := list(tables)[_SHOWN_FACTORS:]:
        yield indented(plain(f"--format json and html also have {some(more)}.", "dim"))
    if report.caveats:
        yield heading("Caveats")
        yield from (indented(caveat) for caveat in report.caveats)
