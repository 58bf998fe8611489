"""Which episodes hold the same content: their values say which might, and their frames say which do."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from dr_audit.audit.analyses.copies.appearance import Appearances
from dr_audit.audit.analyses.copies.closeness import EQUAL, Closeness, Link, close_tracks
from dr_audit.audit.analyses.copies.neighbours import nearest, squared
from dr_audit.audit.analyses.copies.pixels import Pixels
from dr_audit.audit.analyses.copies.resampling import contained_tracks
from dr_audit.audit.analyses.copies.tracks import Projection, Ref, TrackBatch, Tracks, fit_projection
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.sets import Sets
from dr_audit.audit.foundation.text import count
from dr_audit.audit.foundation.work import Progress, unreported
from dr_audit.audit.sources.similarity.thumbnails import Likeness

_FEW = 6
_CURVES, _WINDOW, _SKETCH_WIDTH = 3, 16, 48


@dataclass(frozen=True)
class Trajectory:
    """Episodes whose values match."""

    starts: dict[Ref, int]
    """For each, its frame at one common moment."""
    links: dict[Ref, Link | None]
    """The match that brought each one's values in. None for those of the first."""
    informative: bool
    """False where the values never change and the cameras carry all there is."""

    def shift(self, first: Ref, second: Ref) -> int:
        return self.starts[second] - self.starts[first]

    def weakest(self, first: Ref, second: Ref) -> Link | None:
        """None if their values are the very same."""
        links = {self.links[first], self.links[second]}
        known = [link for link in links if link and len(links) > 1]
        return min(known, key=lambda link: (link.closeness, -link.difference), default=None)


@dataclass(frozen=True)
class Copy:
    first: Ref
    second: Ref
    certain: bool
    trajectory: Trajectory
    frames: Likeness | None
    """None where there were no frames to read."""

    def describe(self, first: Ref, second: Ref) -> str:
        """The evidence for two episodes that this copy joins, directly or through others."""
        link, shift = self.trajectory.weakest(first, second), self.trajectory.shift(first, second)
        if link is None:
            values = "equal values"
        elif link.difference < EQUAL:
            values = "equal values where they overlap"
        else:
            values = f"values within {link.difference:.2%} of their spread (neighbours: {link.usual:.1%})"
        frames = {
            None: "no frames compared",
            Likeness.DIFFERENT: "but other frames",
            Likeness.UNREAD: "frames unreadable",
            Likeness.UNCLEAR: "frames nearly agree",
        }.get(self.frames, "frames agree on every camera")
        return ", ".join([values, *([f"shifted by {count(abs(shift), 'frame')}"] if shift else []), frames])


@dataclass
class Content:
    """The copies among the episodes of a dataset and of its eval dataset."""

    catalogs: Sequence[Catalog]
    tracks: Tracks
    _copies: dict[bool, list[Copy]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.compared = set(self.tracks.refs)
        self._links = close_tracks(self.tracks)
        self.trajectories = self._trajectories(Closeness.DOUBTFUL)
        repeated = sum(len(each.starts) for each in self.trajectories)
        self._routine = 2 * repeated > len(self.compared)
        self.appearances = Appearances(self.catalogs if self._links or repeated else [])

    def copies(self, *, frames: bool, progress: Progress = unreported) -> list[Copy]:
        """Enough pairs to join each set of copies. Without `frames`, no video is touched."""
        with Pixels([catalog.dataset for catalog in self.catalogs]) as pixels:
            frames = frames and bool(pixels.cameras)
            if frames not in self._copies:
                found = self._by_frames(pixels, progress) if frames else self._by_values()
                self._copies[frames] = list(found)
        return self._copies[frames]

    @cached_property
    def equal_rows(self) -> list[list[Ref]]:
        """Sets of episodes that make one motion to the last bit, or a part of it, whatever they look like."""
        tracks, joined = self.tracks, Sets[Ref]()
        pairs = [(link.first, link.second) for link in self._links if link.difference < EQUAL]
        pairs += [(track, track) for track, owners in enumerate(tracks.owners) if owners[1:]]
        for first, second in [*pairs, *contained_tracks(tracks)]:
            if np.ptp(tracks[first], axis=0).max() > EQUAL:
                for ref in (*tracks.owners[first], *tracks.owners[second]):
                    joined.join(tracks.owners[first][0], ref)
        return sorted(map(sorted, joined.all()))

    def _trajectories(self, least: Closeness) -> list[Trajectory]:
        joined: Sets[int] = Sets()
        edges = defaultdict(list)
        for link in sorted(self._links, key=lambda link: -link.closeness):
            if link.closeness >= least and joined.root(link.first) != joined.root(link.second):
                joined.join(link.first, link.second)
                edges[link.first].append((link.second, link.shift, link))
                edges[link.second].append((link.first, -link.shift, link))
        trajectories, seen, filmed = [], set(), bool(self.catalogs[0].dataset.cameras)
        for root, owners in enumerate(self.tracks.owners):
            if root in seen or (len(owners) == 1 and root not in edges):
                continue
            trajectory = Trajectory(
                {}, {}, not filmed or bool(np.ptp(self.tracks[root], axis=0).max() > EQUAL)
            )
            waiting: list[tuple[int, int, Link | None]] = [(root, 0, None)]
            while waiting:
                track, start, through = waiting.pop()
                seen.add(track)
                trajectory.starts.update(dict.fromkeys(self.tracks.owners[track], start))
                trajectory.links.update(dict.fromkeys(self.tracks.owners[track], through))
                waiting += [(to, start + shift, link) for to, shift, link in edges[track] if to not in seen]
            trajectories.append(trajectory)
        return trajectories

    def _by_values(self) -> Iterator[Copy]:
        for trajectory in self.trajectories:
            yield from self._unseen(trajectory, list(trajectory.starts), None)

    def _unseen(self, trajectory: Trajectory, refs: list[Ref], frames: Likeness | None) -> Iterator[Copy]:
        """Without frames that settle it, the provenance may still show that appearance tells them apart."""
        alike = defaultdict(list)
        by_appearance = self.appearances.only_appearance_varies(refs, routine=self._routine)
        for ref in refs:
            alike[self.appearances.recorded[ref].appearance if by_appearance else None].append(ref)
        for members in alike.values():
            with_values: dict[Link | None, Ref] = {}
            for ref in members:
                first = with_values.setdefault(trajectory.links[ref], ref)
                if (first := members[0] if first == ref else first) == ref:
                    continue
                link = trajectory.weakest(first, ref)
                if link is None or link.closeness >= Closeness.DOUBTFUL:
                    certain = link is None or link.closeness is Closeness.FAR_CLOSER
                    # Where one trajectory is routinely filmed again, a slight difference may be appearance.
                    unknown = self._routine and not {first, ref} <= self.appearances.recorded.keys()
                    certain &= trajectory.informative and not (frames is Likeness.UNCLEAR and unknown)
                    yield Copy(first, ref, certain, trajectory, frames)

    def _by_frames(self, pixels: Pixels, progress: Progress) -> Iterator[Copy]:
        trajectories = self._trajectories(Closeness.NEAR)
        done, total = 0, sum(len(each.starts) for each in trajectories)
        for trajectory in trajectories:
            joined: Sets[Ref] = Sets()
            tick = partial(progress, "Comparing frames", done, total)
            for first, second in _worth_comparing(trajectory, pixels, tick):
                if joined.root(first) == joined.root(second):
                    continue
                tick()
                for copy in self._seen(trajectory, first, second, pixels):
                    yield copy
                    if copy.certain:
                        joined.join(first, second)
            done += len(trajectory.starts)

    def _seen(self, trajectory: Trajectory, first: Ref, second: Ref, pixels: Pixels) -> Iterator[Copy]:
        likeness = pixels.compare(first, second, trajectory.shift(first, second))
        # Among many appearances of one trajectory, some differ by less than a codec does.
        subtle = self._routine and self.appearances.only_appearance_varies([first, second], routine=True)
        if likeness is Likeness.IDENTICAL or (likeness is Likeness.SAME and not subtle):
            yield Copy(first, second, True, trajectory, likeness)
        elif likeness in (Likeness.UNREAD, Likeness.UNCLEAR):
            yield from self._unseen(trajectory, [first, second], likeness)
        elif trajectory.informative and not self._routine and trajectory.weakest(first, second) is None:
            # Equal values under one recorded appearance are a copy whose frames were retouched.
            appearances = [
                self.appearances.recorded[ref].appearance
                for ref in (first, second)
                if ref in self.appearances.recorded
            ]
            if len(appearances) == 2 and appearances[0] == appearances[1]:
                yield Copy(first, second, False, trajectory, likeness)


def projection_of(catalogs: Sequence[Catalog]) -> Projection:
    datasets = [catalog.dataset for catalog in catalogs]
    return catalogs[0].remember((Projection, *catalogs[1:]), lambda: fit_projection(datasets))


def content_of(
    catalogs: Sequence[Catalog], measured: Callable[[], list[TrackBatch | None]] | None = None
) -> Content:
    """Of a dataset and, if given, its eval dataset. `measured` can spare a pass over the first one's rows."""

    def compare() -> Content:
        read = projection_of(catalogs).read
        first = measured() if measured else read(catalogs[0].dataset)
        return Content(catalogs, Tracks([first, *(read(other.dataset) for other in catalogs[1:])]))

    return catalogs[0].remember((Content, *catalogs[1:]), compare)


def _worth_comparing(
    trajectory: Trajectory, pixels: Pixels, tick: Callable[[], None]
) -> list[tuple[Ref, Ref]]:
    """Of many episodes with one trajectory, each is paired with those most like it at one moment."""
    refs = list(trajectory.starts)
    if len(refs) <= _FEW:
        return list(combinations(refs, 2))
    moment = int(np.median([pixels.length(ref) // 2 - start for ref, start in trajectory.starts.items()]))
    sketches, unread, squeeze = {}, [], None
    for ref, start in trajectory.starts.items():
        tick()
        views = pixels.views(ref, min(max(moment + start, 0), pixels.length(ref) - 1))
        if views is None:
            unread.append(ref)
            continue
        if squeeze is None:
            squeeze = np.random.default_rng(0).standard_normal((views.size, _SKETCH_WIDTH), np.float32)
        sketches[ref] = views.ravel() @ squeeze
    pairs = [(refs[0], ref) for ref in unread if ref != refs[0]] + [(ref, refs[-1]) for ref in unread[:1]]
    left, points = list(sketches), np.array(list(sketches.values()))
    joined: Sets[int] = Sets()
    chosen = np.arange(len(left))
    # Copies pair up among themselves first, so each round goes on with one episode of every set so far.
    while len(chosen) > 1:
        options = np.stack([nearest(points[chosen], curve, _WINDOW) for curve in range(_CURVES)])
        gaps = squared(points[chosen][options] - points[chosen])
        partners = chosen[options[gaps.argmin(axis=0), np.arange(len(chosen))]]
        for this, that in zip(chosen.tolist(), partners.tolist(), strict=True):
            if joined.root(this) != joined.root(that):
                joined.join(that, this)
                pairs.append((left[this], left[that]))
        chosen = np.unique([joined.root(each) for each in chosen.tolist()])
    return pairs
