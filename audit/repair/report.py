"""What `repair` will do or did, as a document and as text."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from rich.console import RenderableType

from dr_audit.audit.findings import Document
from dr_audit.audit.reports.console import grid, indented, plain
from dr_audit.audit.text import count, index_list, named
from dr_audit.schemas.base import Model


class Step(Model):
    action: Literal["settle", "rewrite", "set aside"]
    """`settle` finishes or undoes a save, a pack or a repair that was cut off."""
    path: str
    reason: str


class RepairReport(Document):
    dataset: str
    steps: list[Step]
    episodes: int | None = None
    """How many are whole. A dry run cannot tell this, or the other steps, while one is to `settle`."""
    lost_episodes: list[int] = []
    """Counted or listed, but not whole. These are their numbers before the repair."""
    renumbered: dict[int, int] = {}
    """From the old number to the new."""
    set_aside: str | None = None
    """The folder that gets the former content of every file that is rewritten or set aside."""
    written: bool = False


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
