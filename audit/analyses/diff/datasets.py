"""A dataset against another, or against what a deployment will feed."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, get_args

from dr_audit.audit.analyses.diff.declarations import compare_interfaces, differing
from dr_audit.audit.analyses.diff.deployment import deployment_file, read_deployment
from dr_audit.audit.analyses.diff.episodes import match_episodes
from dr_audit.audit.analyses.diff.interface import Interface, dataset_interface
from dr_audit.audit.analyses.diff.records import compare_provenance
from dr_audit.audit.analyses.diff.results import (
    Diff,
    Difference,
    Drawn,
    EpisodeChanges,
    Kind,
    NotCompared,
    Outcome,
    Section,
)
from dr_audit.audit.analyses.diff.sheet import write_side_by_side
from dr_audit.audit.analyses.diff.statistics import compare_statistics, compare_with_policy
from dr_audit.audit.catalog import Catalog, open_catalog
from dr_audit.audit.catalog.contracts import declared_contracts
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.work import Progress, unreported
from dr_audit.audit.sources.frames.image_file import IMAGE_FILE


def diff(a: Catalog, b: Catalog | Path, quick: bool, frames: Path | None, progress: Progress) -> Diff:
    """`frames` is a picture to write of the episodes that differ."""
    if isinstance(b, Path) and (file := deployment_file(b)):
        if frames:
            raise AuditError(f"--frames needs two datasets, and {b} is not one")
        return diff_deployment(a, file)
    if frames:
        IMAGE_FILE.require_writable(frames)
    b = open_catalog(b, progress) if isinstance(b, Path) else b
    result = diff_datasets(a, b, quick=quick, progress=progress)
    if frames and result.episodes:
        write_side_by_side(frames, a.dataset, b.dataset, result.episodes)
    return result


def diff_datasets(a: Catalog, b: Catalog, *, quick: bool = False, progress: Progress = unreported) -> Diff:
    matching = match_episodes(a, b, quick, progress)
    ours, theirs = interfaces(a), interfaces(b)
    # Runs may each have a contract. Those that both sides have need no comparing.
    ours, theirs = ([i for i in x if i not in y] or x[-1:] for x, y in ((ours, theirs), (theirs, ours)))
    outcomes = [
        *_formats(a, b),
        *(outcome for mine in ours for yours in theirs for outcome in compare_interfaces(mine, yours)),
        *matching.outcomes,
        *compare_provenance(a, b, matching.same),
    ]
    if len(matching.same) == len(a.dataset.episodes) == len(b.dataset.episodes):
        outcomes += compare_statistics(a.dataset, b.dataset)
    for name, side in (("A", a), ("B", b)):
        faults = [*side.dataset.listing.faults, *side.dataset.rows.faults.values()]
        outcomes += [
            NotCompared(subject=f"a file of {name}", reason=str(f), blocking=True) for f in faults[:3]
        ]
    return _document(a, b.dataset.root, "dataset", outcomes, matching.changes)


def diff_deployment(a: Catalog, path: Path) -> Diff:
    """`path` is a contract file or a policy's config. Raises AuditError if it is neither."""
    deployment = read_deployment(path)
    outcomes = [o for mine in interfaces(a) for o in compare_interfaces(mine, deployment.interface)]
    if deployment.interface.kind == "policy":
        outcomes += compare_with_policy(a.dataset, deployment)
    return _document(a, path, deployment.interface.kind, outcomes, None)


def interfaces(catalog: Catalog) -> list[Interface]:
    """One for each contract that the dataset's runs declare, the latest last."""
    contracts = declared_contracts(catalog)
    return [dataset_interface(catalog.dataset, c) for c in contracts] or [
        dataset_interface(catalog.dataset, None)
    ]


def _formats(a: Catalog, b: Catalog) -> Iterator[Difference]:
    ours, theirs = a.dataset.info, b.dataset.info
    yield from differing("format", "LeRobot format", ours.codebase_version, theirs.codebase_version)
    yield from differing("format", "robot", ours.robot_type, theirs.robot_type)
    # One split is only LeRobot's way of saying that there is none.
    splits = (
        [f"{name} {part}" for name, part in sorted(i.splits.items())] if len(i.splits) > 1 else None
        for i in (ours, theirs)
    )
    yield from differing("format", "splits", *splits)


def _document(
    a: Catalog, b: Path, kind: Kind, outcomes: Iterable[Outcome | Drawn], episodes: EpisodeChanges | None
) -> Diff:
    distinct = list(dict.fromkeys(outcomes))
    differences = [outcome for outcome in distinct if isinstance(outcome, Difference)]
    not_compared = [outcome for outcome in distinct if isinstance(outcome, NotCompared)]
    differ = differences or (episodes and (episodes.removed or episodes.added or episodes.changed))
    status: Literal[0, 1, 2] = 1 if differ else 2 if any(each.blocking for each in not_compared) else 0
    return Diff(
        a=str(a.dataset.root),
        b=str(b),
        b_kind=kind,
        verdict="different" if differ else "unverified" if status else "same",
        exit_status=status,
        differences=sorted(differences, key=lambda difference: get_args(Section).index(difference.section)),
        episodes=episodes,
        drawn=[outcome for outcome in distinct if isinstance(outcome, Drawn)],
        not_compared=not_compared,
    )
