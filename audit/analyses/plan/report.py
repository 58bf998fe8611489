"""The whole of a plan, and its file."""

from collections.abc import Sequence
from pathlib import Path

from dr_audit.audit.analyses.evaluation import Policy, Training
from dr_audit.audit.analyses.plan.planner import Planner
from dr_audit.audit.foundation.document import Document
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.jsonfile import read_json
from dr_audit.audit.foundation.outputs import OutputKind
from dr_audit.schemas.plan import PlanFile

MOST_EPISODES = 10_000_000


class CollectionPlan(PlanFile, Document):
    """What `plan` gives, and saves: what to collect next."""


PLAN_FILE = OutputKind("a plan", lambda path: {"basis", "regions", "episodes"} <= read_json(path).keys())


def plan(training: Training, policies: Sequence[Policy], episodes: int, output: Path) -> CollectionPlan:
    """Raises AuditError if nothing can be collected."""
    catalog = training.catalog
    if not isinstance(episodes, int) or not 1 <= episodes <= MOST_EPISODES:
        raise AuditError(f"--episodes takes a whole number from 1 to {MOST_EPISODES:,}, not {episodes}")
    if not catalog.provenance.runs:
        raise AuditError(f"cannot plan for {catalog.dataset.root}: {catalog.provenance.findings[0].message}")
    PLAN_FILE.require_writable(output)
    planner = Planner(training, policies)
    weak = [need for each in policies for need in planner.for_policy(each)]
    regions = planner.regions(weak or planner.for_coverage(episodes), episodes)
    if policies and not weak:
        planner.notes.append(
            "The rollouts show no weak region that data can cure, so this evens the coverage."
        )
    last = catalog.provenance.runs[-1]
    document = CollectionPlan(
        dataset=str(catalog.dataset.root),
        basis="rollouts" if weak else "coverage",
        episodes=episodes,
        attempts=sum(region.attempts for region in regions),
        regions=[*regions, *planner.declined],
        notes=list(
            dict.fromkeys([*planner.notes, *(f.message for f in catalog.reading_findings(videos=False))])
        ),
        collector=last.collector,
        settings=last.settings,
    )
    with PLAN_FILE.write(output) as file:
        file.write(document.model_dump_json(indent=2).encode() + b"\n")
    return document
