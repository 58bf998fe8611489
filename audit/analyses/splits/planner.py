"""Deciding each episode's side under a claim, around the episodes that an earlier split placed."""

import shlex
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Literal

from dr_audit.audit.analyses.splits.balance import Unit, choose_eval, spread_over_groups
from dr_audit.audit.analyses.splits.claims import meeting, novelty, regimes, untrained_declarations
from dr_audit.audit.analyses.splits.earlier import Earlier, sides_of_deleted
from dr_audit.audit.analyses.splits.groups import group_sides
from dr_audit.audit.analyses.splits.split import EVAL, TRAIN, Split
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.sets import Sets
from dr_audit.audit.foundation.text import named

NewTo = Literal["train", "eval", "both"]
Sides = tuple[set[int], set[int]]


class ImpossibleSplitError(AuditError):
    """No split of this dataset bears out the claim. The message says why."""


class Planner:
    def __init__(
        self,
        catalog: Catalog,
        asked: Split,
        episodes: set[int],
        overlaps: list[list[int]],
        fraction: float,
        kept: Earlier | None,
        new_to: NewTo,
    ) -> None:
        self.catalog, self.asked, self.episodes = catalog, asked, set(episodes)
        self.fraction, self.kept, self.new_to = fraction, kept, new_to
        self.tasks = {index: episode.task for index, episode in catalog.dataset.episodes.items()}
        everything = Split({TRAIN: frozenset(catalog.dataset.episodes)}, "all", group=asked.group)
        members = [group.episodes[TRAIN] for group in group_sides(catalog, everything)]
        self.groups = {episode: number for number, own in enumerate(members) for episode in own}
        self.overlaps = [*overlaps, *members] if asked.by_group else overlaps
        self.placed = {e: side for e, side in (kept.sides if kept else {}).items() if e in episodes}
        self.fixed: dict[int, str] = {}
        """The placed episodes, and the new ones that have no choice."""
        self.notes: list[str] = []

    def sides(self) -> Sides:
        if self.asked.by_group:
            self._require_groups()
        self._follow()
        if self.asked.hold_out is not None:
            train, evaluate = self._by_subrange(self.asked.hold_out)
        else:
            planners = {
                "held-out": self._held_out,
                "in-distribution": self._in_distribution,
                "ood": self._ood,
            }
            train, evaluate = planners[self.asked.claim]()
        if not train or not evaluate:
            raise ImpossibleSplitError(f"no episode is left for the {EVAL if train else TRAIN} side")
        return train, evaluate

    def _cannot_stay(self, episodes: set[int], why: str) -> ImpossibleSplitError:
        return ImpossibleSplitError(
            f"{named('episode', episodes)} cannot stay as {self.kept and self.kept.path} has them, as {why}. "
            "Leave some out with --exclude, or plan anew with --fresh"
        )

    def _leave_out(self, episodes: set[int], why: str) -> None:
        if placed := episodes & self.placed.keys():
            raise self._cannot_stay(placed, why)
        if episodes:
            self.notes.append(f"Left out, as {why}: {named('episode', episodes)}.")
            self.episodes -= episodes

    def _units(self, episodes: set[int]) -> list[Unit]:
        """The sets among `episodes` that must stay together."""
        sets = Sets(
            [*(episodes.intersection(overlap) for overlap in self.overlaps), *([e] for e in episodes)]
        )
        return [*sorted(map(sorted, sets.all()))]

    def _follow(self) -> None:
        """A new episode goes where those that it shares something with are, or last were."""
        formerly = self.kept.sides if self.kept else {}
        drawn_to: dict[int, set[str]] = defaultdict(set)
        shared = (
            "a group, a seed, a scene or content" if self.asked.by_group else "a seed, a scene or content"
        )
        for overlap in self.overlaps:
            if len({self.placed[e] for e in overlap if e in self.placed}) > 1:
                raise self._cannot_stay(self.placed.keys() & overlap, f"they share {shared} across the sides")
            sides = {formerly[episode] for episode in overlap if episode in formerly}
            for episode in self.episodes.intersection(overlap).difference(self.placed) if sides else ():
                drawn_to[episode] |= sides
        group = self.asked.group.removeprefix("groups.") if self.asked.by_group else None
        for episode, sides in (sides_of_deleted(self.catalog, self.kept, group) if self.kept else {}).items():
            if episode in self.episodes and episode not in self.placed:
                drawn_to[episode] |= sides
        torn = {episode for episode, sides in drawn_to.items() if len(sides) > 1}
        self.fixed = dict(self.placed)
        for unit in self._units(self.episodes - self.placed.keys() - torn) if formerly else ():
            sides = set().union(*(drawn_to[episode] for episode in unit))
            side = TRAIN if TRAIN in sides else EVAL if sides else self.new_to
            if side != "both":
                torn |= {episode for episode in unit if drawn_to[episode] - {side}}
                self.fixed |= dict.fromkeys(set(unit) - torn, side)
        self._leave_out(torn, f"{shared} is shared with both sides")

    def _require_groups(self) -> None:
        name, known = self.asked.group, self.episodes & self.groups.keys()
        if (groups := len({self.groups[episode] for episode in known})) < 2:
            if self.placed and not self.catalog.provenance.runs:
                raise ImpossibleSplitError(
                    "the dataset has no provenance, so its groups are not known. If an edit dropped it, run "
                    f"`dr-audit relink {shlex.quote(self.catalog.dataset.argument)} --from ORIGINAL` first"
                )
            has = "only one" if groups else "no known"
            raise ImpossibleSplitError(
                f"held-out needs two {name} groups, and the dataset has {has} {name} group. Record more, "
                "name another kind with --group, hold out a range with --hold-out, or claim in-distribution"
            )
        self._leave_out(self.episodes - known, f"the {name} group is not known")
        if not self.placed and len(self._units(known)) < 2:
            raise ImpossibleSplitError(
                f"shared seeds, scenes or content tie all {groups} {name} groups together"
            )

    def _held_out(self) -> Sides:
        evaluate = self._choose(self._units(self.episodes - self.fixed.keys())[::-1], [self.tasks], [])
        return self.episodes - evaluate, evaluate

    def _in_distribution(self) -> Sides:
        units = self._units(self.episodes - self.fixed.keys())
        if len(units) < 2 and not self.fixed:
            raise ImpossibleSplitError("shared seeds, scenes or content tie all the episodes together")
        declared = {
            e: n for n, each in enumerate(regimes(self.catalog, self.episodes)) for e in each.episodes
        }
        order = spread_over_groups(units, {e: (declared.get(e), self.groups.get(e)) for e in self.episodes})
        evaluate = self._choose(
            order, [declared, self.tasks, self.groups], [declared, self.tasks], [declared]
        )
        if not evaluate:
            raise ImpossibleSplitError("no two separate episodes were drawn from the same distributions")
        trained = regimes(self.catalog, self.episodes - evaluate)
        shifted = [
            r for r in regimes(self.catalog, evaluate) if trained and untrained_declarations(r, trained)
        ]
        self._leave_out(
            {e for r in shifted for e in r.episodes}, "no training episode has the same distributions"
        )
        return self.episodes - evaluate, self.episodes & evaluate

    def _choose(self, units: list[Unit], *kept_in_training: Sequence[Mapping[int, Hashable]]) -> set[int]:
        """By the first list of strata that leaves enough to evaluate on."""
        options = []
        for kinds in kept_in_training:
            strata = {e: [(n, kind[e]) for n, kind in enumerate(kinds) if e in kind] for e in self.episodes}
            options.append(choose_eval(units, self.tasks, self.fraction, strata, self.fixed))
            if 2 * len(options[-1]) >= self.fraction * len(self.episodes):
                break
        most = max(options, key=len)
        return set(most)

    def _by_subrange(self, condition: str) -> Sides:
        meets = meeting(self.catalog, condition, "--hold-out")
        train, evaluate = ({e for e in self.episodes if meets[e] is side} for side in (False, True))
        if not train or not evaluate:
            raise ImpossibleSplitError(f"{'every' if evaluate else 'no'} episode has {condition}")
        self._leave_out(self.episodes - train - evaluate, f"it is not known whether {condition}")
        return self._as_drawn(train, evaluate)

    def _ood(self) -> Sides:
        every = regimes(self.catalog, self.episodes)
        known = {episode for regime in every for episode in regime.episodes}
        if trained := {episode for episode, side in self.placed.items() if side == TRAIN}:
            trainings = [{e for regime in every if regime.episodes & trained for e in regime.episodes}]
        else:
            trainings = [t for r in every if every[1:] for t in (set(r.episodes), known - r.episodes)]
        options = [
            (train, set(outside))
            for train in trainings
            if (outside := novelty(self.catalog, train, self.catalog, known - train).outside)
        ]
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
        return self._as_drawn(train, evaluate)

    def _as_drawn(self, train: set[int], evaluate: set[int]) -> Sides:
        """The draws have decided the sides, so any conflict is met by leaving episodes out."""
        wrong = {e for e, side in self.fixed.items() if e in (evaluate if side == TRAIN else train)}
        self._leave_out(wrong, "the draws belong on the other side")
        train, evaluate = train - wrong, evaluate - wrong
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
