"""Finding two sets of episodes whose values match once a change of convention is undone.

A gap in some element's values parts the episodes. Each cohort then has an outline: where each element starts,
ends and lies on average, and its extremes. Another home pose or goal bends the outline. Another convention
moves, mirrors, scales or reorders it whole.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from dr_audit.audit.foundation.arrays import Floats, Mask
from dr_audit.audit.foundation.text import number

START, END, MEAN, LOW, HIGH = range(5)
_MIRRORED = [START, END, MEAN, HIGH, LOW]
_OTHER_UNIT = (8, 2000)
_DEGREES = math.degrees(1)
_MOST_PARTITIONS = 6


@dataclass(frozen=True)
class Change:
    """What turns one element of the first cohort into the second's."""

    element: int
    kind: Literal["scale", "order", "sign", "offset"]
    amount: float
    """The factor, the element that it stands for, or the distance between the starts."""
    is_evident: bool
    """False if moving in another way from the same start would look the same."""

    def describe(self, names: list[str]) -> str:
        if self.kind == "order":
            return f"{names[self.element]} holds what the first has in {names[int(self.amount)]}"
        how = {
            "scale": f"is {number(self.amount)} times as large",
            "sign": "runs the other way",
            "offset": f"is shifted by {number(self.amount)}",
        }
        return f"{names[self.element]} {how[self.kind]}"


@dataclass(frozen=True)
class _Outline:
    values: Floats
    """(element, statistic)"""
    scatter: Floats
    """How much episodes differ in each."""
    size: int
    starts: Floats
    """Each element's least and greatest start."""

    @classmethod
    def of(cls, episodes: Floats) -> "_Outline":
        middle = np.median(episodes, axis=0)
        starts = np.column_stack([episodes[..., START].min(axis=0), episodes[..., START].max(axis=0)])
        return cls(middle, 1.25 * np.abs(episodes - middle).mean(axis=0), len(episodes), starts)

    @property
    def travel(self) -> Floats:
        return self.values[:, HIGH] - self.values[:, LOW]

    @property
    def magnitude(self) -> Floats:
        return np.asarray(np.abs(self.values).max(axis=1))


def partitions(episodes: Floats, alpha: float) -> Iterator[Mask]:
    """Ways to part (episode, element, statistic) at a gap that chance would hardly leave, clearest first."""
    size = len(episodes)
    magnitude = np.maximum(-episodes[..., LOW], episodes[..., HIGH])
    with np.errstate(all="ignore"):
        keys = np.hstack([episodes[..., START], episodes[..., MEAN], np.log(magnitude)]).T
        ordered = np.sort(keys, axis=1)
        gaps = np.diff(ordered, axis=1)
        shares = np.nan_to_num(gaps.max(axis=1) / (ordered[:, -1] - ordered[:, 0]))
    seen: set[bytes] = set()
    for key in np.argsort(-shares, kind="stable")[: (shares > 0.3).sum()]:
        above = keys[key] > ordered[key, gaps[key].argmax()]
        second = above != above[0]
        turns = int((second[1:] != second[:-1]).sum())
        by_gap = (size - 1) * (1 - shares[key]) ** (size - 2)
        # Cohorts that follow one another are evidence in themselves.
        by_order = _log_choices(size - 1, turns) - _log_choices(size, int(second.sum())) + math.log(4)
        chance = by_gap * math.exp(min(by_order, 0)) * len(keys)
        if chance < alpha and (turns <= 2 or shares[key] > 0.6) and second.tobytes() not in seen:
            seen.add(second.tobytes())
            yield second
            if len(seen) == _MOST_PARTITIONS:
                return


def _log_choices(among: int, chosen: int) -> float:
    return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)


def changes(first: Floats, second: Floats, vectors: list[range]) -> list[Change]:
    """Empty unless they account for every element in which the cohorts differ. The state is first."""
    ours, theirs = _Outline.of(first), _Outline.of(second)
    found: list[Change] = []
    scatter = 3 * np.maximum(ours.scatter, theirs.scatter)[:, START]
    for vector in vectors:
        own = []
        for element in vector:
            if _fits(ours, theirs, element, element, ours.values[element], 1):
                continue
            if (change := _change(ours, theirs, element, vector)) is None:
                return []
            own.append(
                replace(change, is_evident=False) if _is_one_rotation(ours, theirs, element) else change
            )
        if not _is_one_convention(own, ours.travel[vector], theirs.travel[vector]):
            return []
        # Another pose, or a recording that began late, moves the starts of joints that no change explains.
        explained = {each.element for each in own if each.is_evident}
        elsewhere = _start_gaps(ours, theirs) > 0.05 * np.maximum(ours.travel, theirs.travel) + scatter
        is_rescaled = any(each.kind == "scale" for each in own)
        if not vector.start and not is_rescaled and set(np.flatnonzero(elsewhere[vector])) - explained:
            return []
        found += own
        # Where the robot only moves in another way, its first actions differ for that reason.
        if found and not any(change.is_evident for change in found):
            return []
    return found


def _start_gaps(ours: _Outline, theirs: _Outline) -> Floats:
    """For each element, the room between the cohorts' starts. It is negative where they overlap."""
    return np.maximum(ours.starts[:, 0] - theirs.starts[:, 1], theirs.starts[:, 0] - ours.starts[:, 1])


def _is_one_rotation(ours: _Outline, theirs: _Outline, element: int) -> bool:
    """Half a turn may be written with either sign, and so may any quaternion."""
    was, now = ours.values[:, START], theirs.values[:, START]
    if any(
        np.allclose(sorted([was[element], now[element]]), [-half, half], rtol=0.1) for half in (math.pi, 180)
    ):
        return True
    fours = (slice(at, at + 4) for at in range(max(element - 3, 0), min(element + 1, len(was) - 3)))
    return any(abs(np.linalg.norm(was[four]) - 1) < 0.03 and was[four] @ now[four] < -0.95 for four in fours)


def _is_one_convention(found: list[Change], ours: Floats, theirs: Floats) -> bool:
    """`ours` and `theirs` are how far each element of a vector travels."""
    moving = int((np.maximum(ours, theirs) > 0).sum())
    swapped = {
        change.element: change.amount for change in found if change.kind == "order" and change.is_evident
    }
    if not set(swapped.values()) <= {change.element for change in found if change.kind == "order"}:
        return False
    for grows in {change.amount > 1 for change in found if change.kind == "scale"}:
        # An arm that rests in one cohort is small there, but a unit concerns most of a vector.
        small, large = (ours, theirs) if grows else (theirs, ours)
        if 2 * (large > _OTHER_UNIT[0] * small).sum() <= moving:
            return False
    # The same motion in another place or direction changes every joint.
    return 2 * sum(change.kind in ("offset", "sign") for change in found) <= max(moving, 2)


def _change(ours: _Outline, theirs: _Outline, element: int, vector: range) -> Change | None:
    """The likeliest, which is one that shows in the starts."""
    was, shift = ours.values[element], theirs.values[element, START] - ours.values[element, START]
    travels = ours.travel[element], theirs.travel[element]
    starts_differ = bool(_start_gaps(ours, theirs)[element] > 0.25 * max(abs(shift), min(travels)))
    # A first action differs with the way that the robot is about to go, but not by its whole range.
    is_clear = starts_differ and bool(abs(shift) > max(travels) * (0.8 if vector.start else 0.25))
    is_whole = is_clear and not _may_be_a_tail(ours, theirs, element)
    options = [_in_place(ours, theirs, element, starts_differ, is_whole)]
    for other in vector:
        if _fits(ours, theirs, other, element, ours.values[other], 1):
            left = not _fits(ours, theirs, other, other, ours.values[other], 1)
            if left or _fits(ours, theirs, element, other, was, 1):
                options.insert(0, Change(element, "order", other, is_clear and left))
    return max(filter(None, options), key=lambda change: change.is_evident, default=None)


def _may_be_a_tail(ours: _Outline, theirs: _Outline, element: int) -> bool:
    """A recording that began late ends where the others do, and stays within their range."""
    part, whole = sorted([ours, theirs], key=lambda each: each.travel[element])
    inner, outer = part.values[element], whole.values[element]
    scatter = np.maximum(part.scatter[element], whole.scatter[element])
    slack = 2 * scatter * math.sqrt(1 / part.size + 1 / whole.size) + 0.15 * whole.travel[element]
    beyond = [abs(inner[END] - outer[END]), outer[LOW] - inner[LOW], inner[HIGH] - outer[HIGH]]
    return bool((beyond <= slack[[END, LOW, HIGH]]).all())


def _in_place(
    ours: _Outline, theirs: _Outline, element: int, starts_differ: bool, is_clear: bool
) -> Change | None:
    was, now = ours.values[element], theirs.values[element]
    travel, shift = max(ours.travel[element], theirs.travel[element]), now[START] - was[START]
    if not min(ours.travel[element], theirs.travel[element]) > 0:
        return None
    factor = theirs.travel[element] / ours.travel[element]
    if _OTHER_UNIT[0] < max(factor, 1 / factor) < _OTHER_UNIT[1]:
        for ratio in (_DEGREES, 1 / _DEGREES):
            if 1 / 3 < factor / ratio < 3 and _fits(ours, theirs, element, element, was * ratio, ratio):
                exact = abs(theirs.magnitude[element] / ours.magnitude[element] / ratio - 1) < 0.1
                return Change(element, "scale", ratio, starts_differ or bool(exact))
        stretched = (was - was[START]) * factor + now[START]
        grown = theirs.magnitude[element] / ours.magnitude[element]
        if _fits(ours, theirs, element, element, stretched, factor):
            return Change(element, "scale", factor, starts_differ and max(grown, 1 / grown) > _OTHER_UNIT[0])
        return None
    # A joint that is parked elsewhere, or a goal in the state, hardly moves.
    is_evident = is_clear and bool(travel > 0.1 * abs(shift))
    moved, mirrored = was + shift, (now[START] + was[START] - was)[_MIRRORED]
    if np.abs(mirrored - now).max() < np.abs(moved - now).max():
        fits = _fits(ours, theirs, element, element, mirrored, 1)
        return Change(element, "sign", shift, is_evident) if fits else None
    fits = _fits(ours, theirs, element, element, moved, 1)
    # From another start, the same goal is reached: some of the outline stays where it was.
    scatter = np.maximum(ours.scatter[element], theirs.scatter[element]).max()
    is_evident &= abs(shift) > 2 * scatter * math.sqrt(1 / ours.size + 1 / theirs.size)
    whole = bool(((now - was) * np.sign(shift) > 0.4 * abs(shift)).all())
    return Change(element, "offset", shift, is_evident and whole) if fits else None


def _fits(
    ours: _Outline, theirs: _Outline, source: int, element: int, expected: Floats, scale: float
) -> bool:
    """Whether the second cohort's element has the outline that is expected from the first's `source`."""
    scatter = np.maximum(ours.scatter[source] * scale, theirs.scatter[element])
    scatter[[LOW, HIGH]] = scatter[[LOW, HIGH]].max()
    travel = max(ours.travel[source] * scale, theirs.travel[element])
    slack = 4 * scatter * math.sqrt(1 / ours.size + 1 / theirs.size) + 0.15 * travel
    return bool((np.abs(theirs.values[element] - expected) <= slack + 1e-6 * np.abs(expected)).all())
