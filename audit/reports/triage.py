"""The text of `triage`, and the wording that the HTML page shares: the cause first, then what to run."""

import shlex
from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from dr_audit.audit.analyses.replay import has_replayer
from dr_audit.audit.analyses.triage import Driver, Selection, TriageReport, YieldTable
from dr_audit.audit.analyses.triage.selection import Recollection
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.catalog.footage import attempt_footage
from dr_audit.audit.foundation.text import count, percent, printable
from dr_audit.audit.reports.console import facts, finding_lines, grid, heading, indented, plain

_ROWS = 8
_PARAMETERS = 10
# Of more parameters than this, the ten that would be listed owe their place to chance.
_CROWD = 50
_FEWEST_IN_A_GAP = 3
_BAR = 16
_LEVELS = "▁▂▃▄▅▆▇█"
_TITLES = {"failure_reason": "reason", "failure_phase": "phase", "run_id": "run"}


def causes(report: TriageReport) -> list[list[Driver]]:
    """Each driver with those that matter only with it."""
    firsts = [driver for driver in report.drivers if driver.partner is None]
    return [[first, *(d for d in report.drivers if d.partner == first.parameter)] for first in firsts]


def cause_facts(report: TriageReport, cause: list[Driver]) -> Iterator[tuple[str, str]]:
    first = cause[0]
    reason = f"; most often: {first.usual_reason}" if first.usual_reason else ""
    apart = ", leaving out attempts that a cause above explains" * (first is not report.drivers[0])
    yield "failed there", f"{first.failures_inside}{apart}{reason}"
    yield (
        "elsewhere",
        f"{first.failures_outside}{', where none of the causes holds' * (len(causes(report)) > 1)}",
    )
    for driver in cause:
        # Between 0 and 1 lies no threshold, but the step from false to true.
        if (span := driver.threshold_interval) and (span.low, span.high) != (0, 1):
            digits = next((n for n in range(3, 7) if f"{span.low:.{n}g}" != f"{span.high:.{n}g}"), 3)
            whose = f", for {driver.parameter}" if cause[1:] else "; the change is gradual" * driver.gradual
            yield (
                "threshold",
                f"{span.low:.{digits}g} to {span.high:.{digits}g} ({span.interval} interval){whose}",
            )
    p_value = max(driver.p_value for driver in cause)
    chance = f"p = {p_value:.1g}" if p_value > 1e-12 else "p < 1e-12"
    builds = f", from {count(first.builds, 'build')}" if first.builds else ""
    yield (
        "evidence",
        f"{chance}{builds}, corrected for the {count(report.parameters_tried, 'parameter')} tried",
    )
    for other in report.bystanders:
        if other.moves_with in [driver.parameter for driver in cause]:
            if other.could_be_the_cause:
                yield (
                    "or else",
                    f"{other.parameter}: it moves with {other.moves_with} too closely to tell apart",
                )
            else:
                yield "not blamed", f"{other.parameter}: it only moves with {other.moves_with}"


def next_steps(catalog: Catalog, dataset: str, cause: list[Driver]) -> Iterator[tuple[str, str, bool]]:
    """What to do, how, and whether that is a command. With no cause, the steps are for the first failure."""
    first_failure = "SELECT min(attempt) FROM attempts WHERE outcome IN ('failure', 'crashed')"
    attempt = cause[0].example if cause else catalog.value(first_failure)
    if attempt is None:
        return

    def command(name: str, *arguments: str) -> str:
        return printable(shlex.join(["dr-audit", name, dataset, "--attempt", str(attempt), *arguments]))

    if attempt_footage(catalog, attempt).why_none:
        yield "see one", command("show"), True
    else:
        yield "watch it", command("inspect"), True
    if not has_replayer(catalog, attempt):
        yield (
            "confirm it",
            "no replayer is installed for this run's collector, so it cannot be replayed",
            False,
        )
    elif cause and cause[-1].safe_value is not None:
        yield "confirm it", command("replay", "--set", f"{cause[-1].parameter}={cause[-1].safe_value}"), True
    else:
        yield "explain it", command("replay", "--explain"), True


def recollection_line(again: Recollection) -> str:
    ranges = "; ".join(
        f"{name} {' and '.join(f'{low:.4g} to {high:.4g}' for low, high in spans)}"
        for name, spans in again.ranges.items()
    )
    where = ranges if len(again.ranges) == 1 and " and " not in again.summary else f"where {again.summary}"
    cost = (
        f"about {count(again.attempts_needed, 'attempt')} at the yield there, {again.success}"
        if again.attempts_needed
        else f"all {again.success.total:,} attempts there failed, "
        "so improve the controller that collects the data, or narrow the range"
    )
    return f"{where}: {count(again.episodes_short, 'episode')} short; {cost}."


def caveat_lines(report: TriageReport) -> list[str]:
    named = {driver.parameter for driver in report.drivers}
    followers = [each for each in report.bystanders if each.moves_with not in named]
    if not followers:
        return report.caveats
    names = ", ".join(each.parameter for each in followers)
    return [
        f"Not blamed, since they go with failure only as {followers[0].moves_with} does: {names}.",
        *report.caveats,
    ]


def table_header(table: YieldTable) -> list[str]:
    counts = (
        ["failures", "of", "share"] if table.measures == "share of failures" else ["successes", "of", "yield"]
    )
    return [_TITLES.get(table.by, table.by.removeprefix("groups.")), *counts, table.rows[0].share.interval]


def shown_rows(table: YieldTable) -> tuple[list[list[str]], int]:
    """The cells of the worst few rows, and how many more there are."""
    rows = table.rows
    if rows[_ROWS:] and table.measures != "share of failures":
        rows = sorted(rows, key=lambda row: row.share.high or 0)
    cells = [
        [row.title, f"{share.count:,}", f"{share.total:,}", percent(share.rate), share.span]
        for row in rows[:_ROWS]
        for share in [row.share]
    ]
    return cells, len(rows) - len(cells) + table.omitted


def triage_text(catalog: Catalog, dataset: str, report: TriageReport) -> Iterator[RenderableType]:
    among = catalog.narrowed(report.where) if report.where else catalog
    if report.where:
        yield plain(f"Among the attempts where {report.where}:", "dim")
    for place, cause in enumerate(causes(report) or [[]]):
        if place:
            yield heading(f"They also fail when {cause[0].summary}.")
        else:
            yield plain(report.headline, "bold yellow" if cause else "bold")
        if cause:
            yield indented(facts((name.ljust(12), value) for name, value in cause_facts(report, cause)))
        for name, step, is_command in next_steps(among, dataset, cause):
            if is_command:
                yield Text.assemble(f"  {name:14}", (step, "bold cyan"), no_wrap=True)
            else:
                yield indented(facts([(name.ljust(12), step)]))
    yield heading(f"Yield: {report.success}")
    for table in report.tables:
        yield from _table(table)
    if report.conclusion != "no failures" and report.effects:
        yield from _selection(dataset, report)
    if lines := caveat_lines(report):
        yield heading("Limits")
        yield from map(indented, lines)
    for finding in report.findings:
        yield ""
        yield from finding_lines(finding)


def _table(table: YieldTable) -> Iterator[RenderableType]:
    cells, more = shown_rows(table)
    yield ""
    yield indented(grid(cells, header=table_header(table), right=[1, 2, 3]))
    if more:
        yield indented(plain(f"the worst are shown; there are {more:,} more", "dim"))


def _selection(dataset: str, report: TriageReport) -> Iterator[RenderableType]:
    blamed = {driver.parameter for driver in report.drivers}
    yield heading("Selection effect: what keeping only the successes left")
    for selection in (each for each in report.selection if each.parameter in blamed):
        yield ""
        yield from _driver_selection(selection)
    others = [each for each in report.effects if each.parameter not in blamed]
    others.sort(key=lambda each: -max((gap.attempts for gap in each.unkept), default=0))
    if blamed and len(others) > _CROWD:
        yield ""
        yield indented(
            plain(f"The other {len(others):,} parameters have no clear effect; see --format json.", "dim")
        )
    elif others:
        yield ""
        header = ["no clear effect" if blamed else "parameter", "requested", "attempted", "kept"]
        yield indented(grid(map(_sparklines, others[:_PARAMETERS]), header=header))
        if others[_PARAMETERS:]:
            yield indented(plain(f"and {len(others) - _PARAMETERS} more in --format json", "dim"))
    if report.collect_again:
        yield heading("Collect again")
        yield from (indented(recollection_line(again)) for again in report.collect_again)
    if report.drivers and (weights := report.reweighting):
        yield heading("Or reweight")
        where = ["--where", report.where] if report.where else []
        command = printable(shlex.join(["dr-audit", "triage", dataset, *where, "--weights", "weights.csv"]))
        yield Text.assemble("  ", (command, "bold cyan"), no_wrap=True)
        worth = (
            f"With these weights, the {count(weights.episodes, 'episode')} carry as much information as "
            f"{weights.effective_episodes:,.0f} unweighted ones."
        )
        lost = f" {percent(weights.unsupported_share)} of attempts lie where there is no episode to weight."
        yield indented(worth + lost * bool(weights.unsupported_share))


def _driver_selection(selection: Selection) -> Iterator[RenderableType]:
    most = max(each.attempted for each in selection.bins) or 1
    rows = []
    for each in selection.bins:
        kept, tried = (-(-_BAR * n // most) for n in (each.kept, each.attempted))
        bar = Text.assemble(("█" * kept, "green"), ("░" * (tried - kept), "red"))
        rows.append([each.label, percent(each.requested), f"{each.attempted:,}", f"{each.kept:,}", bar])
    header = [selection.parameter, "requested", "attempted", "kept", "█ kept ░ lost"]
    yield indented(grid(rows, header=header, right=[1, 2, 3]))
    for gap in selection.unkept:
        if gap.attempts >= _FEWEST_IN_A_GAP or (gap.attempts and gap is selection.unkept[0]):
            share = f"{percent(gap.share_of_range)} of the range, " * (gap.low is not None)
            yield indented(
                plain(f"No kept episode: {gap.label} ({share}{count(gap.attempts, 'attempt')})", "yellow")
            )


def _sparklines(selection: Selection) -> list[str]:
    bins = selection.bins
    requested = [each.requested for each in bins if each.requested is not None]
    attempted, kept = [each.attempted for each in bins], [each.kept for each in bins]
    return [selection.parameter, _sparkline(requested), _sparkline(attempted), _sparkline(kept)]


def _sparkline(amounts: Sequence[float]) -> str:
    most = max(amounts, default=0) or 1
    return "".join(_LEVELS[round(amount / most * 5)] if amount else "·" for amount in amounts) or "-"
