"""The same episode twice, whatever its provenance says."""

from collections import defaultdict
from collections.abc import Iterable

from dr_audit.audit.analyses.copies import Content, Copy, Ref, content_of
from dr_audit.audit.analyses.copies.search import projection_of
from dr_audit.audit.analyses.copies.tracks import TrackBatch
from dr_audit.audit.analyses.splits.groups import episode_groups
from dr_audit.audit.analyses.splits.overlaps import seed_overlaps
from dr_audit.audit.foundation.findings import EVIDENCE_LINES, Finding, Pair
from dr_audit.audit.foundation.sets import Sets
from dr_audit.audit.foundation.text import count, named
from dr_audit.audit.rules import Audit, NotChecked, Results, Unverifiable, row_measure, rule, subjects
from dr_audit.audit.rules.leakage.leaks import (
    Leak,
    among,
    by_cause,
    by_side,
    catalogs,
    crosses,
    leak_finding,
    listed,
    placed,
    sharing,
    split_of,
)
from dr_audit.audit.sources.dataset import RowBatch
from dr_audit.audit.sources.similarity.thumbnails import Likeness

_MANY_TAKES = 3
_ONLY_APPEARANCE = "Read the score as a test of new appearances, and not of new motions."


@row_measure
def _tracks(audit: Audit, batch: RowBatch) -> TrackBatch | None:
    return projection_of(catalogs(audit))(batch)


def content(audit: Audit) -> Content:
    return content_of(catalogs(audit), lambda: audit.measured(_tracks, keep=False))


def _copies(audit: Audit) -> list[Copy]:
    return content(audit).copies(frames=audit.depth != "quick", progress=audit.progress)


def certain_copies(audit: Audit) -> list[Leak]:
    return _joined(copy for copy in audit.shared(_copies) if copy.certain)


def _all_copies(audit: Audit) -> list[Leak]:
    return _joined(audit.shared(_copies))


def _joined(copies: Iterable[Copy]) -> list[Leak]:
    sets: Sets[Ref] = Sets()
    through: dict[Ref, Copy] = {}
    for copy in sorted(copies, key=lambda copy: not copy.certain):
        sets.join(copy.first, copy.second)
        through |= {copy.first: copy, copy.second: copy}
    return [
        Leak(
            refs,
            lambda first, second: through[second].describe(first, second),
            through[refs[0]].trajectory.shift,
        )
        for refs in sorted(map(sorted, sets.all()))
    ]


def shared_seeds(audit: Audit, *, certain: bool = True) -> list[Leak]:
    return [
        sharing(overlap.refs, overlap.shared)
        for overlap in seed_overlaps(catalogs(audit))
        if overlap.certain == certain
    ]


def _unseen(audit: Audit) -> Results:
    if audit.depth == "quick" and audit.dataset.cameras:
        yield NotChecked("--quick reads no frames, so episodes were compared by their values alone")
    elif any(copy.frames is Likeness.UNREAD for copy in audit.shared(_copies)):
        yield NotChecked("some frames cannot be read, so those episodes were compared by their values alone")


def _replays_by_design(audit: Audit) -> bool:
    """Whether most motions are filmed many times, or the claim cannot be met without parting them."""
    split, found = split_of(audit), content(audit)
    often = sum(len(refs) for refs in found.equal_rows if len(refs) >= _MANY_TAKES)
    repeated = sum(map(len, found.equal_rows))
    if 2 * often > len(found.compared):
        return True
    if split.hold_out is not None or split.claim == "ood":
        return 2 * repeated > len(found.compared)
    if not split.by_group or split.eval_catalog:
        return False
    members = defaultdict(list)
    for episode, group in episode_groups(audit.catalog, split.group).items():
        members[group].append(Ref(False, episode))
    tied = Sets([*found.equal_rows, *members.values()])
    return len({tied.root(refs[0]) for refs in members.values()}) == 1


@rule(
    "leakage",
    needs=("split",),
    about=subjects.EVAL_EPISODES,
    caused_by=("episode-leak", "seed-leak"),
    statistical=True,
)
def content_leak(audit: Audit) -> Results:
    """The same content is on two sides: an exact copy, or one re-encoded, perturbed, trimmed or shifted.

    The policy is then scored on what it was trained on. Episodes whose values match are copies if their
    frames agree on every camera. Without frames, a match far closer than the dataset's own nearest
    neighbours is an error, unless the provenance shows that only appearance differs. A doubtful match is a
    warning. So are rows that are equal to the last bit under other frames or at another rate. That is only
    noted where the dataset films its trajectories under many appearances, or no split could part them.

    Remedy: let `dr-audit split` keep the copies on one side.
    """
    certain, seeds = audit.shared(certain_copies), shared_seeds(audit)
    proven = {ref for leak in certain if crosses(audit, leak.refs) for ref in leak.refs}
    doubtful = [leak for leak in audit.shared(_all_copies) if proven.isdisjoint(leak.refs)]
    told = proven | {ref for leak in doubtful if crosses(audit, leak.refs) for ref in leak.refs}
    replays = [
        sharing(refs, "rows that are equal to the last bit")
        for refs in content(audit).equal_rows
        if crosses(audit, set(refs) - told)
    ]
    by_design = bool(replays) and _replays_by_design(audit)
    if proven and not by_design:
        certain, replays = [*certain, *replays], []
    for leaks in by_cause(audit, certain, seeds):
        yield leak_finding(audit, leaks, "hold the same content")
    for leaks in by_cause(audit, doubtful, seeds):
        yield leak_finding(audit, leaks, "may hold the same content", "warning")
    for leaks in by_cause(audit, replays, seeds):
        finding = leak_finding(audit, leaks, "make the same motion", "info" if by_design else "warning")
        yield finding.model_copy(update={"remedy": _ONLY_APPEARANCE}) if by_design else finding

    compared, both = content(audit).compared, catalogs(audit)
    if not projection_of(both).weights:
        yield Unverifiable("the sides have no readable numeric feature in common to compare their content by")
    elif unread := among(
        audit, lambda each: (e for e in each.dataset.episodes if (each is not both[0], e) not in compared)
    ):
        yield Unverifiable(
            f"the values of {listed(unread)} cannot be read, so their content was not compared"
        )
    else:
        yield from _unseen(audit)


_OTHER_CAUSES = (
    "episode-leak",
    "seed-leak",
    "content-leak",
    "seed-reused",
    "rows-repeated",
    "reset-constant",
)


@rule("leakage", about=subjects.episodes(2), caused_by=_OTHER_CAUSES, follows_split=True)
def duplicate_episodes(audit: Audit) -> Results:
    """The dataset holds the same content more than once, though not on two sides of a split.

    Training weighs those episodes more than the others, an eval score counts them twice, and the next split
    may part them.

    Remedy: `dr-audit split` keeps them on one side, and its `--exclude` can leave all but one out.
    """
    sets = [leak for leak in audit.shared(_all_copies) if not crosses(audit, leak.refs)]
    if sets:
        refs = [ref for leak in sets for ref in leak.refs]
        shown = [
            f"{named('episode', (ref.episode for ref in leak.refs))}"
            + (" of the eval dataset" if leak.refs[0].in_eval_dataset else "")
            + f": {leak.shared(*leak.refs[:2])}"
            for leak in sets[:EVIDENCE_LINES]
        ]
        sure = len(refs) <= sum(len(leak.refs) for leak in audit.shared(certain_copies))
        sides = by_side(audit, refs)
        which = (
            listed(sides)
            if sum(map(len, sides.values())) == len(refs)
            else named("episode", (r.episode for r in refs))
        )
        pairs = [
            Pair(train=first.episode, eval=second.episode, shift=leak.shift(first, second))
            for leak in sets
            for first, second in [leak.refs[:2]]
            if not first.in_eval_dataset
        ]
        yield placed(
            audit,
            refs,
            Finding(
                severity="warning",
                message=f"{which} {'repeat' if sure else 'may repeat'} the same content "
                f"({count(len(refs) - len(sets), 'copy', 'copies')})",
                evidence=shown,
                pairs=pairs,
            ),
        )
    yield from _unseen(audit)
