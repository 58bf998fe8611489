"""The text of `repair`."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import RenderableType

from dr_audit.audit.analyses.repair.report import RepairReport
from dr_audit.audit.foundation.text import count, index_list, named
from dr_audit.audit.reports.console import grid, indented, plain


def plan_text(report: RepairReport) -> Iterator[RenderableType]:
    name = Path(report.dataset).name
    if not report.steps:
        yield plain(f"{name}: nothing to repair", "bold green")
        return
    whole = "" if report.episodes is None else f", {count(report.episodes, 'whole episode')}"
    yield plain(f"{name}: {count(len(report.steps), 'step')}{whole}", "bold")
    yield indented(grid([(step.action, step.path, step.reason) for step in report.steps]))
    if report.lost_episodes:
        yield plain(f"Lost: {named('episode', report.lost_episodes)}.", "yellow")
    if moved := report.renumbered:
        yield plain(
            f"Renumbered: {named('episode', moved)} to {index_list(moved.values())}. "
            "Lists of episode numbers that you keep elsewhere need the same change."
        )


def outcome_text(report: RepairReport) -> Iterator[RenderableType]:
    if report.steps and not report.written:
        more = " More steps may follow those that settle." if report.episodes is None else ""
        yield plain(f"Nothing was written.{more}")
    elif report.steps:
        aside = f" What was replaced or set aside is in {report.set_aside}" if report.set_aside else ""
        yield plain(f"Repaired.{aside}", "bold green")
        if not report.episodes:
            yield plain(
                "No episode is left. LeRobot 0.6 cannot resume such a dataset: record into a new folder."
            )
