"""The report of `plan` for a terminal."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from rich.console import RenderableType
from rich.text import Text

from dr_audit.audit.foundation.text import count, printable
from dr_audit.audit.reports.console import heading, indented, plain
from dr_audit.schemas.plan import PlanFile, PlannedRegion


def plan_text(dataset: str, output: Path, plan: PlanFile) -> Iterator[RenderableType]:
    cost = f"{count(plan.episodes, 'episode')} in about {count(plan.attempts, 'attempt')}"
    yield plain(f"Wrote {output}: {cost}, planned from {plan.basis}", "bold")
    for region in plan.regions:
        where = "everywhere" if region.condition == "true" else f"where {region.condition}"
        what = count(region.episodes, "episode") if region.episodes else "Nothing"
        yield heading(f"{what} {where} ({region.cause})")
        yield indented(region.reason)
        if region.episodes:
            yield indented(plain(f"About {count(region.attempts, 'attempt')}, {_seeds(region)}.", "dim"))
    if plan.notes:
        yield heading("Notes")
        yield from map(indented, plan.notes)
    yield heading("Carry it out")
    ways = {
        "in your loop": f"for case in Plan({str(output)!r}).cases(recorder):",
        "in Genesis": shlex.join(["dr-audit", "record", "--output-dir", dataset, "--plan", str(output)]),
    }
    for name, line in ways.items():
        yield Text.assemble(f"  {name:14}", (printable(line), "bold cyan"), no_wrap=True)


def _seeds(region: PlannedRegion) -> str:
    kinds = {"seeds": region.seeds, "appearance seeds": region.appearance_seeds}
    return "with " + " and ".join(f"{name} {own.start}:{own.stop}" for name, own in kinds.items() if own)
