"""Planning a split that passes `check`. The same dataset and options always give the same one."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from dr_audit.audit.catalog import Catalog
from dr_audit.audit.content import Sets, content_of
from dr_audit.audit.errors import AuditError
from dr_audit.audit.splits.balance import Unit, choose_eval, spread_over_groups
from dr_audit.audit.splits.claims import novelty, regimes, subrange
from dr_audit.audit.splits.groups import episode_groups
from dr_audit.audit.splits.options import SplitOptions, with_claim
from dr_audit.audit.splits.split import EVAL, TRAIN, Claim, Split
from dr_audit.audit.splits.ties import scene_ties, seed_ties
from dr_audit.audit.text import count, named
from dr_audit.audit.work import Progress, unreported

DEFAULT_EVAL_FRACTION = 0.2

Sides = tuple[set[int], set[int]]


class ImpossibleSplitError(AuditError):
    """No split of this dataset bears out the claim. The message says why."""


@dataclass(frozen=True)
class Plan:
    split: Split
    notes: list[str]
    """Where it differs from what was asked, and why."""


def plan_split(
    catalog: Catalog,
    claim: Claim | None = None,
    eval_fraction: float = DEFAULT_EVAL_FRACTION,
    group: str | None = None,
    hold_out: str | None = None,
    progress: Progress = unreported,
) -> Plan:
    """Raises AuditError, with the reason, if the options are wrong or the split is impossible."""
    if not 0 < eval_fraction < 1:
        raise AuditError(f"--eval-fraction must be between 0 and 1, not {eval_fraction:g}")
    asked = with_claim(
        catalog, Split({}, "planned"), SplitOptions(claim=claim, group=group, hold_out=hold_out)
    )
    content = content_of([catalog])
    episodes = {ref.episode for ref in content.compared}
    if len(episodes) < 2:
        raise ImpossibleSplitError(
            f"a split needs two episodes with readable values; there are {len(episodes)}"
        )
    tied = [[ref.episode for ref in tie.refs] for tie in (*seed_ties([catalog]), *scene_ties(content))]
    seen, unseen = (
        [
            [copy.first.episode, copy.second.episode]
            for copy in content.copies(frames=frames, progress=progress)
        ]
        for frames in (True, False)
    )
    # Where it can, the plan also keeps together what only frames tell apart, and so passes `check --quick`.
    try:
        planner = _Planner(catalog, asked, episodes, [*tied, *seen, *unseen], eval_fraction)
        train, evaluate = planner.sides()
    except ImpossibleSplitError:
        planner = _Planner(catalog, asked, episodes, [*tied, *seen], eval_fraction)
        train, evaluate = planner.sides()
        planner.notes.append(
            "Only frames tell some of these episodes apart, so `check --quick` will not pass."
        )
    split = replace(asked, sides={TRAIN: frozenset(train), EVAL: frozenset(evaluate)}, claim_is_default=False)
    if unreadable := catalog.dataset.episodes.keys() - episodes:
        planner.notes.append(f"Left out, as the rows cannot be read: {named('episode', unreadable)}.")
    return Plan(split, planner.notes + _imbalance(catalog, split, eval_fraction))


class _Planner:
    def __init__(
        self, catalog: Catalog, asked: Split, episodes: set[int], tied: list[list[int]], fraction: float
    ) -> None:
        self.catalog, self.asked, self.episodes = catalog, asked, episodes
        self.tied, self.fraction = tied, fraction
        self.tasks = {index: episode.task for index, episode in catalog.dataset.episodes.items()}
        self.groups = episode_groups(catalog, asked.group)
        self.notes: list[str] = []

    def sides(self) -> Sides:
        if self.asked.hold_out is not None:
            return self._by_subrange(self.asked.hold_out)
        planners = {"held-out": self._held_out, "in-distribution": self._in_distribution, "ood": self._ood}
        return planners[self.asked.claim]()

    def _units(self, episodes: set[int], also: Iterable[list[int]] = ()) -> list[Unit]:
        sets = Sets([*self.tied, *also, *([episode] for episode in episodes)])
        return [*sorted(filter(None, (sorted(episodes.intersection(members)) for members in sets.all())))]

    def _leave_out(self, episodes: set[int], why: str) -> None:
        if episodes:
            self.notes.append(f"Left out, as {why}: {named('episode', episodes)}.")

    def _held_out(self) -> Sides:
        name, known = self.asked.group, self.episodes & self.groups.keys()
        members = defaultdict(list)
        for episode in known:
            members[self.groups[episode].scene, self.groups[episode].look].append(episode)
        if len(members) < 2:
            has = "only one" if members else "no known"
            raise ImpossibleSplitError(
                f"held-out needs two {name} groups, and the dataset has {has} {name} group. Record more, "
                "name another kind with --group, hold out a range with --hold-out, or claim in-distribution"
            )
        units = self._units(known, members.values())
        if len(units) < 2:
            raise ImpossibleSplitError(
                f"shared seeds, scenes or content tie all {len(members)} {name} groups together"
            )
        self._leave_out(self.episodes - known, f"the {name} group is not known")
        evaluate = self._choose(units[::-1], known, [self.tasks], [])
        return known - evaluate, evaluate

    def _in_distribution(self) -> Sides:
        units = self._units(self.episodes)
        if len(units) < 2:
            raise ImpossibleSplitError("shared seeds, scenes or content tie all the episodes together")
        declared = {
            e: n for n, each in enumerate(regimes(self.catalog, self.episodes)) for e in each.episodes
        }
        order = spread_over_groups(units, {e: (declared.get(e), self.groups.get(e)) for e in self.episodes})
        evaluate = self._choose(
            order, self.episodes, [declared, self.tasks, self.groups], [declared, self.tasks], [declared]
        )
        if not evaluate:
            raise ImpossibleSplitError("no two separate episodes were drawn from the same distributions")
        return self.episodes - evaluate, evaluate

    def _choose(
        self, units: list[Unit], episodes: set[int], *kept_in_training: Sequence[Mapping[int, Hashable]]
    ) -> set[int]:
        """By the first list of strata that leaves enough to evaluate on."""
        options = []
        for kinds in kept_in_training:
            strata = {e: [(n, kind[e]) for n, kind in enumerate(kinds) if e in kind] for e in episodes}
            options.append(choose_eval(units, self.tasks, self.fraction, strata))
            if 2 * len(options[-1]) >= self.fraction * len(episodes):
                break
        most = max(options, key=len)
        return set(most)

    def _by_subrange(self, condition: str) -> Sides:
        meets = subrange(self.catalog, condition)
        train, evaluate = ({e for e in self.episodes if meets[e] is side} for side in (False, True))
        if not train or not evaluate:
            raise ImpossibleSplitError(f"{'every' if evaluate else 'no'} episode has {condition}")
        self._leave_out(self.episodes - train - evaluate, f"it is not known whether {condition}")
        return self._untied(train, evaluate)

    def _ood(self) -> Sides:
        every = regimes(self.catalog, self.episodes)
        known = {episode for regime in every for episode in regime.episodes}
        options = []
        for regime in every if len(every) > 1 else []:
            for train in (set(regime.episodes), known - regime.episodes):
                if outside := novelty(self.catalog, train, self.catalog, known - train).outside:
                    options.append((train, set(outside)))
        if not options:
            raise ImpossibleSplitError(
                "ood needs episodes drawn outside the ranges that the others declare, "
                "and this dataset has none. "
                "Record an eval dataset with other ranges and use `check --eval-dataset`, or hold out a part "
                "of a range with --claim held-out --hold-out"
            )
        train, evaluate = min(options, key=lambda sides: abs(len(sides[0]) / len(known) - 1 + self.fraction))
        self._leave_out(
            self.episodes - train - evaluate, "no draw is known to lie outside the training ranges"
        )
        return self._untied(train, evaluate)

    def _untied(self, train: set[int], evaluate: set[int]) -> Sides:
        """The draws have decided the sides, so a tie between them is cut by leaving episodes out."""
        units = [
            unit
            for unit in self._units(train | evaluate)
            if train.intersection(unit) and evaluate.intersection(unit)
        ]
        crossing = {episode for unit in units for episode in unit}
        dropped = crossing & (evaluate if evaluate - crossing else train)
        if not train - dropped:
            raise ImpossibleSplitError("every episode shares a seed, a scene or content with the other side")
        self._leave_out(dropped, "a seed, a scene or content is shared with the other side")
        return train - dropped, evaluate - dropped


def _imbalance(catalog: Catalog, split: Split, fraction: float) -> list[str]:
    notes = []
    if split.hold_out is None and abs(split.eval_fraction - fraction) > max(0.02, fraction / 4):
        notes.append(
            f"{split.eval_fraction:.0%} evaluates, not {fraction:.0%}: the claim allows nothing closer."
        )
    tasks = {
        side: {catalog.dataset.episodes[e].task for e in episodes} for side, episodes in split.sides.items()
    }
    for side, other in ((TRAIN, EVAL), (EVAL, TRAIN)):
        if (absent := tasks[other] - tasks[side]) and split.group != "task":
            example = min(map(str, absent))
            notes.append(
                f"The {side} side has no episode of {count(len(absent), 'task')}, such as {example!r}."
            )
    return notes
