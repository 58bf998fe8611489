"""One group on two sides, by the provenance and by the frames."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product

from dr_audit.audit.analyses.copies import Ref
from dr_audit.audit.analyses.copies.pixels import Pixels
from dr_audit.audit.analyses.copies.tracks import Floats
from dr_audit.audit.analyses.splits import GroupSides, episode_groups, group_sides
from dr_audit.audit.analyses.splits.overlaps import appearance_overlaps
from dr_audit.audit.foundation.sets import Sets
from dr_audit.audit.foundation.text import some
from dr_audit.audit.rules import Audit, NotChecked, Results, Subject, Unverifiable, rule, subjects
from dr_audit.audit.rules.leakage.content import certain_copies
from dr_audit.audit.rules.leakage.leaks import (
    Leak,
    among,
    by_cause,
    catalogs,
    crosses,
    leak_finding,
    listed,
    other_claim,
    sharing,
    side_refs,
    split_of,
)
from dr_audit.audit.sources.similarity.thumbnails import backdrop_distance
from dr_audit.schemas import APPEARANCE

# In 8-bit levels, over most of a picture.
_UNCHANGED, _PLAINLY_SAME, _PLAINLY_OTHER = 1.5, 3, 12
_SAMPLED_EPISODES = 3
# Among more pairs of unrelated groups than this, two would have the same colours by chance.
_FEW_PAIRS, _FEW_REBUILDS = 32, 6


def _is_claimed(audit: Audit) -> bool:
    """A claim that was made without eval episodes is group-leak's to refuse."""
    split = split_of(audit)
    return (
        split.by_group
        if split.eval_sides
        else split.claim != "in-distribution" and not split.claim_is_default
    )


_BY_GROUP = Subject("no groups are held out", lambda audit: split_of(audit).by_group)
_CLAIMED = Subject(_BY_GROUP.lacking, _is_claimed)
_BY_APPEARANCE = Subject(
    "no appearance groups are held out",
    lambda audit: split_of(audit).group == APPEARANCE and audit.shared(_groups),
)


def _groups(audit: Audit) -> list[tuple[GroupSides, list[Ref]]]:
    split = split_of(audit)
    return [
        (group, sorted({ref for side, own in group.episodes.items() for ref in side_refs(split, side, own)}))
        for group in group_sides(audit.catalog, split)
    ]


def _origins(audit: Audit) -> dict[Ref, tuple[str, str]]:
    """Each episode's collector and run."""

    def read() -> dict[Ref, tuple[str, str]]:
        return {
            Ref(position > 0, row["episode_index"]): (row["collector"], row["run_id"])
            for position, catalog in enumerate(catalogs(audit))
            for row in catalog.rows(
                "SELECT episode_index, collector, run_id FROM episodes JOIN runs USING (run_id)"
            )
        }

    return audit.catalog.remember((_origins, split_of(audit).eval_catalog), read)


def _backdrops(audit: Audit, pixels: Pixels, refs: list[Ref]) -> list[Floats]:
    """Early frames of a few of the episodes. Frame 0 may show the scene from before the reset."""
    if audit.depth == "quick" or not pixels.cameras:
        return []
    views = [pixels.views(ref, min(1, pixels.length(ref) - 1)) for ref in refs[:_SAMPLED_EPISODES]]
    return [each for each in views if each is not None]


def _as_seen(audit: Audit, pixels: Pixels, refs: list[Ref]) -> list[list[Ref]]:
    """One seed looks different under other settings, so this parts the runs where frames show that."""
    by_run = defaultdict(list)
    for ref in refs:
        by_run[audit.shared(_origins).get(ref)].append(ref)
    if len(by_run) == 1:
        return [refs]
    seen = {run: _backdrops(audit, pixels, own) for run, own in by_run.items()}
    within = max(
        (backdrop_distance(*two) for views in seen.values() for two in combinations(views, 2)), default=0
    )
    sets = Sets(by_run.values())
    for first, second in combinations(by_run, 2):
        apart = min((backdrop_distance(*two) for two in product(seen[first], seen[second])), default=0)
        if apart < max(_PLAINLY_OTHER, 2 * within):
            sets.join(by_run[first][0], by_run[second][0])
    return sets.all()


@rule("leakage", needs=("split",), about=_CLAIMED, caused_by=("episode-leak", "content-leak"))
def group_leak(audit: Audit) -> Results:
    """Under the claim `held-out`, a group is on two sides.

    The score then says nothing about new appearances. LeRobot's own `eval_split` cuts through groups. A
    group is known by the evidence, not by its index. Equal appearance draws from a continuous range are one
    group, and so is an equal seed with equal draws, whatever script built them. Without draws, it takes the
    same label, or the same collector and seed, unless frames show otherwise. `--group` names another kind of
    group, or a column.

    Remedy: hold out whole groups with `dr-audit split`, or claim only `in-distribution`.
    """
    split = split_of(audit)
    if not split.eval_sides:
        yield Unverifiable(f"--eval-seeds alone names no eval episodes to test the claim {split.claim} on")
        return
    leaks, labels = [], dict[Ref, str]()
    with Pixels([catalog.dataset for catalog in catalogs(audit)]) as pixels:
        for group, refs in audit.shared(_groups):
            if group.is_shared:
                by_frames = split.group == APPEARANCE and group.key.draws_hash is None
                seed = "" if group.key.seed is None else f" (seed {group.key.seed})"
                for members in _as_seen(audit, pixels, refs) if by_frames else [refs]:
                    leaks.append(sharing(members, f"{split.group} {group.key.label}{seed}"))
                labels |= dict.fromkeys(refs, group.key.label)
    advice = other_claim(split, "if eval is meant to show familiar groups, pass --claim in-distribution")
    for shared in by_cause(audit, leaks, audit.shared(certain_copies)):
        which = some(labels[leak.refs[0]] for leak in shared)
        what = f"share {split.group} {'groups' if shared[1:] else 'group'} {which}"
        yield leak_finding(audit, shared, what, advice=advice)
    for shared in by_cause(audit, _same_values(audit, certain=True), audit.shared(certain_copies)):
        yield leak_finding(
            audit, shared, "share appearance seeds and draws, under other names", advice=advice
        )

    if any(split.group.removeprefix("groups.") in each.inferred_groups for each in catalogs(audit)):
        yield NotChecked(f"the {split.group} groups are inferred, and cannot prove that the sides share none")

    ungrouped = among(
        audit, lambda each: each.dataset.episodes.keys() - episode_groups(each, split.group).keys()
    )
    if ungrouped and len(audit.shared(_groups)):
        yield Unverifiable(
            f"held-out cannot be verified: no {split.group} group is known for {listed(ungrouped)}"
        )
    elif ungrouped:
        yield Unverifiable(
            f"held-out cannot be verified: there are no {split.group} groups to compare; name others with "
            "--group, or claim in-distribution"
        )


@rule(
    "leakage",
    needs=("split",),
    about=(subjects.EVAL_EPISODES, _BY_GROUP, _BY_APPEARANCE),
    caused_by=("episode-leak", "content-leak", "group-leak"),
)
def group_lookalike(audit: Audit) -> Results:
    """Under the claim `held-out`, two groups that plainly show one appearance are on two sides.

    By the provenance these are different groups. But two collectors drew the same values for them, from
    other seeds or beside other parameters; or their frames have the same colours where other groups differ.
    A copied collector does this, and so does a rebuild that did not take.

    Remedy: look at the two episodes. If they show one scene, put both groups on one side.
    """
    for leaks in by_cause(
        audit, [*_lookalikes(audit), *_same_values(audit, certain=False)], audit.shared(certain_copies)
    ):
        finding = leak_finding(audit, leaks, "seem to show one appearance", "warning")
        yield finding.model_copy(update={"remedy": "If they show one scene, put both groups on one side."})
    if audit.depth == "quick" and audit.dataset.cameras:
        yield NotChecked("--quick reads no frames")
    elif not audit.dataset.cameras and _same_seed_unseen(audit):
        yield NotChecked(
            "two collectors used the same appearance seeds, and no draws or frames show what those built"
        )


def _same_seed_unseen(audit: Audit) -> bool:
    by_seed = defaultdict(list)
    for group, refs in audit.shared(_groups):
        by_seed[group.key.seed].append((group.key.draws_hash, refs[0]))
    return any(
        seed is not None
        and crosses(audit, (ref for _, ref in own))
        and any(drawn is None for drawn, _ in own)
        for seed, own in by_seed.items()
    )


def _same_values(audit: Audit, *, certain: bool) -> list[Leak]:
    found = appearance_overlaps(catalogs(audit)) if split_of(audit).by_appearance else []
    return [sharing(each.refs, each.shared) for each in found if each.certain == certain]


def _lookalikes(audit: Audit) -> Iterator[Leak]:
    collectors = {run.collector for catalog in catalogs(audit) for run in catalog.provenance.runs}
    if len(collectors) < 2 and not audit.dataset.cameras:
        return
    groups, origins = audit.shared(_groups), audit.shared(_origins)
    alike = defaultdict(list)
    for position, (group, _) in enumerate(groups):
        for kind, value in (("draws", group.key.draws_hash), ("seed", group.key.seed)):
            if value is not None:
                alike[kind, value].append(position)

    def is_candidate(two: tuple[int, int]) -> bool:
        these, those = groups[two[0]][1], groups[two[1]][1]
        return origins[these[0]][0] != origins[those[0]][0] and crosses(audit, [*these, *those])

    pairs = {
        two for each in alike.values() for two in combinations(each[:_FEW_PAIRS], 2) if is_candidate(two)
    }
    if len(groups) <= _FEW_PAIRS:
        every = set(filter(is_candidate, combinations(range(len(groups)), 2)))
        pairs |= every if len(every) <= _FEW_PAIRS else set()
    # A rebuild that did not take leaves a group with the appearance of the one before.
    unrecorded = [n for n in range(1, len(groups)) if groups[n][0].key.draws_hash is None]
    rebuilt = [(n - 1, n) for n in unrecorded if crosses(audit, [*groups[n - 1][1], *groups[n][1]])]
    pairs |= set(rebuilt[:_FEW_REBUILDS])
    with Pixels([catalog.dataset for catalog in catalogs(audit)]) as pixels:

        def distance(first: int, second: int) -> float | None:
            views = product(
                _backdrops(audit, pixels, groups[first][1]), _backdrops(audit, pixels, groups[second][1])
            )
            return min((backdrop_distance(*two) for two in views), default=None)

        # Equal colours mean something only where groups differ in colour.
        others = (distance(*two) for two in combinations(range(min(len(groups), 5)), 2))
        colours_vary = bool(pairs) and any(apart is not None and apart > _PLAINLY_OTHER for apart in others)
        for first, second in sorted(pairs):
            (this, these), (that, those) = groups[first], groups[second]
            builders = list(dict.fromkeys(origins[refs[0]][0] for refs in (these, those)))
            built = f"built by {' and by '.join(builders)}" if builders[1:] else "built one after the other"
            same = _PLAINLY_SAME if builders[1:] else _UNCHANGED
            if None not in (this.key.draws_hash, that.key.draws_hash):
                if this.key.draws_hash == that.key.draws_hash:
                    yield sharing([*these, *those], f"{built}, with equal appearance draws")
            elif colours_vary and (apart := distance(first, second)) is not None and apart <= same:
                yield sharing([*these, *those], f"{built}, with the same colours on every camera")
