"""Matching two datasets' episodes by content. An index counts only to choose among exact copies."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.analyses.diff.contents import SURE, Content, read_contents
from dr_audit.audit.analyses.diff.results import (
    Changed,
    Difference,
    EpisodeChanges,
    NotCompared,
    Outcome,
    Pair,
)
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.catalog.matching import with_equal_values
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.text import named
from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.frames import FrameSource, episode_footage
from dr_audit.audit.sources.frames.footage import spread
from dr_audit.audit.sources.frames.source import with_frames_of
from dr_audit.audit.sources.similarity.sequences import Frames, first_change, pair_off, sketch
from dr_audit.schemas.fingerprint import INDEX_COLUMNS

QUICK_FRAMES = 7

Match = tuple[int, int]
Gap = tuple[str, bool, bool]
"""What could not be compared, and whether each side has it."""


@dataclass
class _Side:
    dataset: Dataset
    source: FrameSource
    contents: dict[int, Content]
    unmatched: set[int]

    def frames(self, episode: int, key: str) -> Frames:
        return partial(self.source.decode, episode_footage(self.dataset, episode), key)

    def sketches(self, episodes: list[int], cameras: list[str]) -> NDArray[np.float64]:
        return np.array(
            [sketch([self.frames(e, k) for k in cameras], self.contents[e].length) for e in episodes]
        )

    def hashed(self, key: Callable[[Content], Hashable]) -> list[tuple[int, Hashable]]:
        """The unmatched episodes that can be read."""
        return [(i, key(self.contents[i])) for i in sorted(self.unmatched) if self.contents[i].values]

    def distinctive(self) -> dict[Hashable, int]:
        """Each unmatched episode's clues that no other has. A home pose is in all, and is no clue."""
        times = Counter(clue for content in self.contents.values() for clue in content.clues)
        return {clue: i for i in self.unmatched for clue in self.contents[i].clues if times[clue] == 1}


@dataclass
class Matching:
    same: list[Pair] = field(default_factory=list)
    reencoded: list[Pair] = field(default_factory=list)
    changed: list[Changed] = field(default_factory=list)
    removed: list[int] = field(default_factory=list)
    added: list[int] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def changes(self) -> EpisodeChanges:
        return EpisodeChanges(
            same=len(self.same),
            removed=self.removed,
            added=self.added,
            changed=self.changed,
            renumbered=[pair for pair in self.same if pair.a != pair.b],
            reencoded=self.reencoded,
        )


def match_episodes(first: Catalog, second: Catalog, quick: bool, progress: Progress) -> Matching:
    """By the features and cameras that both have, so that one added to all episodes changes none."""
    theirs = second.dataset
    columns = [
        c
        for c in first.dataset.value_columns
        if c in theirs.value_columns and c not in INDEX_COLUMNS - {"timestamp"}
    ]
    cameras = [c.key for c in first.dataset.cameras if any(c.key == other.key for other in theirs.cameras)]
    if not cameras and not set(columns) - INDEX_COLUMNS:
        return Matching(removed=list(first.dataset.episodes), added=list(theirs.episodes))
    with FrameSource(first.dataset) as our_frames, FrameSource(theirs) as their_frames:
        a, b = (
            _Side(c.dataset, source, read_contents(c, columns, cameras, progress), set(c.dataset.episodes))
            for c, source in ((first, our_frames), (second, their_frames))
        )
        matches = []
        for stage in (_identical, _equal_values, _edited, _unreadable):
            for ours, other in stage(a, b, cameras):
                if ours in a.unmatched and other in b.unmatched:
                    a.unmatched.remove(ours)
                    b.unmatched.remove(other)
                    matches.append((ours, other))
    matching = Matching(removed=sorted(a.unmatched), added=sorted(b.unmatched))

    def judge(sources: list[FrameSource], match: Match) -> tuple[Matching, list[Gap]]:
        ours, theirs = (replace(side, source=source) for side, source in zip((a, b), sources, strict=True))
        return (own := Matching()), _judge(ours, theirs, match, cameras, quick, own)

    matches.sort()
    gaps: dict[Gap, list[int]] = defaultdict(list)
    judged = with_frames_of([a.dataset, b.dataset], judge, matches, "Comparing episodes", progress)
    for match, (own, lacking) in zip(matches, judged, strict=True):
        matching.same += own.same
        matching.reencoded += own.reencoded
        matching.changed += own.changed
        for gap in lacking:
            gaps[gap].append(match[0])
    matching.outcomes = [_gap(*gap, episodes) for gap, episodes in gaps.items()]
    if quick and matching.reencoded:
        reason = f"--quick compares {QUICK_FRAMES} frames of each"
        matching.outcomes.append(NotCompared(subject="most frames of re-encoded episodes", reason=reason))
    return matching


def _values(content: Content) -> Hashable:
    """A task may be reworded, and a clock corrected, in what is still the same motion."""
    return content.length, frozenset(
        item for item in content.values.items() if item[0] not in ("task", "timestamp")
    )


def _identical(a: _Side, b: _Side, cameras: list[str]) -> Iterator[Match]:
    def whole(content: Content) -> Hashable:
        return frozenset(content.values.items()), frozenset(content.pixels.items())

    for ours, theirs in with_equal_values(a.hashed(whole), b.hashed(whole)):
        in_place = set(ours).intersection(theirs)
        yield from ((index, index) for index in in_place)
        yield from zip(*([i for i in side if i not in in_place] for side in (ours, theirs)), strict=False)


def _equal_values(a: _Side, b: _Side, cameras: list[str]) -> Iterator[Match]:
    """Appearance alone can be randomized, so among episodes of one motion the pictures decide."""
    for ours, theirs in with_equal_values(a.hashed(_values), b.hashed(_values)):
        if not cameras or len(ours) * len(theirs) <= 1:
            yield from zip(ours, theirs, strict=False)
            continue
        pairs = pair_off(a.sketches(ours, cameras), b.sketches(theirs, cameras))
        yield from ((ours[i], theirs[j]) for i, j in pairs)


def _edited(a: _Side, b: _Side, cameras: list[str]) -> Iterator[Match]:
    theirs = b.distinctive()
    votes: Counter[Match] = Counter()
    for clue, ours in a.distinctive().items():
        if clue in theirs:
            votes[ours, theirs[clue]] += a.contents[ours].clues[clue]
    yield from (
        match for match in sorted(votes, key=lambda match: (-votes[match], match)) if votes[match] >= SURE
    )


def _unreadable(a: _Side, b: _Side, cameras: list[str]) -> Iterator[Match]:
    """An episode without rows has no content to go by, and must not pass for one that was removed."""
    yield from (
        (i, i) for i in a.unmatched & b.unmatched if not (a.contents[i].values and b.contents[i].values)
    )


def _judge(
    a: _Side, b: _Side, match: Match, cameras: list[str], quick: bool, matching: Matching
) -> list[Gap]:
    """Files the match."""
    ours, theirs = a.contents[match[0]], b.contents[match[1]]
    if not (ours.values and theirs.values):
        return [("rows", bool(ours.values), bool(theirs.values))] if ours.length or theirs.length else []
    what = [name for name in ours.values | theirs.values if ours.values.get(name) != theirs.values.get(name)]
    if ours.length != theirs.length:
        what, cameras = ["length", *(["task"] if "task" in what else [])], []
    gaps, reencoded = [], False
    changes: dict[str, int] = {}
    for key in cameras:
        if key not in ours.pixels or key not in theirs.pixels:
            gaps.append((key, key in ours.pixels, key in theirs.pixels))
        elif ours.pixels[key] != theirs.pixels[key]:
            frames = spread(ours.length, QUICK_FRAMES if quick else ours.length)
            exact = key in ours.lossless & theirs.lossless
            try:
                frame = first_change(a.frames(match[0], key), b.frames(match[1], key), frames, exact)
            except UnreadableError:
                gaps.append((key, False, False))
                continue
            changes |= {} if frame is None else {key: frame}
            reencoded = True
    pair = Pair(a=match[0], b=match[1])
    if what or changes:
        matching.changed.append(
            Changed(**dict(pair), what=[*what, *changes], frame=min(changes.values(), default=None))
        )
    elif not gaps:
        matching.same.append(pair)
        matching.reencoded += [pair] * reencoded
    return gaps


def _gap(what: str, in_a: bool, in_b: bool, episodes: list[int]) -> Outcome:
    subject = f"{what} of {named('episode', episodes)}"
    if not (in_a or in_b):
        return NotCompared(subject=subject, reason="they cannot be read; `check` says why", blocking=True)
    a, b = ("readable" if present else "missing or damaged" for present in (in_a, in_b))
    return Difference(section="features" if what == "rows" else "cameras", subject=subject, a=a, b=b)
