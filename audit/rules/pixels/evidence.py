"""The footage that pixel rules may judge, and how far the robot moves in it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.findings import CitedFrame
from dr_audit.audit.foundation.text import named
from dr_audit.audit.rules import Audit, NotChecked, Results, noted
from dr_audit.audit.rules.integrity.alignment import alignment
from dr_audit.audit.rules.integrity.common import shows_movement, state_column
from dr_audit.audit.rules.scanned import scanned
from dr_audit.audit.sources.dataset import Camera
from dr_audit.audit.sources.frames import FrameSource, episode_footage, with_frames
from dr_audit.audit.sources.scan import StretchScan
from dr_audit.audit.sources.scan.meter import measured_thumbnails
from dr_audit.audit.sources.scan.results import Pixels, sample_frames

# Positions in `View.thumbnails`.
FIRST, SECOND, THIRD, MIDDLE, LAST = 0, 1, 2, 4, 6
_MOTION_SAMPLE = 64
_CITED_FRAMES = 6
# Of suspects that need more frames decoded: how many get a trial, and how many are examined if one is guilty.
_TRIED, _EXAMINED = 8, 256
LOOKING_CLOSER = "Looking closer at suspect episodes"

Suspect = TypeVar("Suspect")
Proof = TypeVar("Proof")


@dataclass(frozen=True)
class Sighting:
    """What is wrong with an episode, as a line of evidence, and the frames that show it."""

    text: str
    frames: tuple[CitedFrame, ...] = ()


Sightings = dict[int, Sighting]


@dataclass(frozen=True)
class View:
    """One colour camera, in the episodes where its frames decode and line up with the rows."""

    camera: Camera
    scans: dict[int, StretchScan]
    thumbnails: Pixels
    """(episodes, 7, 16, 16, 3), in the order of `scans`."""

    @cached_property
    def episodes(self) -> list[int]:
        return list(self.scans)

    @cached_property
    def places(self) -> dict[int, int]:
        return {episode: place for place, episode in enumerate(self.scans)}

    def cite(self, episode: int, *frames: int) -> tuple[CitedFrame, ...]:
        """By default the middle frame. Negative numbers count from the end."""
        length = int(self.scans[episode].decoded[-1]) + 1
        chosen = [frame % length for frame in frames] or [length // 2]
        return tuple(CitedFrame(episode=episode, camera=self.camera.key, frame=frame) for frame in chosen)

    def decoded(self, source: FrameSource, episode: int, frames: Sequence[int]) -> Pixels:
        """Thumbnails of any frames, decoded unless the scan kept them. Raises UnreadableError."""
        samples = sample_frames(int(self.scans[episode].decoded[-1]) + 1)
        known = dict(zip(samples, self.thumbnails[self.places[episode]], strict=True))
        if others := sorted(set(frames) - known.keys()):
            footage = episode_footage(source.dataset, episode)
            pictures = (source.decode(footage, self.camera.key, at) for at in others)
            known.update(zip(others, measured_thumbnails(pictures), strict=True))
        return np.array([known[at] for at in frames])

    @cached_property
    def largest_step(self) -> float:
        """The most that the picture changes from one decoded frame to the next, in a calm episode."""
        return float(np.quantile([scan.steps.max() for scan in self.scans.values()], 0.25))

    @cached_property
    def medians(self) -> Pixels:
        """Each episode's backdrop: its thumbnails' median, which leaves out what moves."""
        return np.stack([np.sort(each[THIRD:], axis=0)[2] for each in self.thumbnails])

    @cached_property
    def backdrops(self) -> Pixels:
        """Two views of it, for `appearance_distance`: that median, and the start, before anything is held."""
        return np.stack([self.medians, self.thumbnails[:, THIRD]], axis=1)


def views(audit: Audit) -> list[View]:
    return audit.shared(_views)[0]


def unseen(audit: Audit) -> list[NotChecked]:
    """Every rule that judges `views` must yield this."""
    left_out = audit.shared(_views)[1]
    which = " and ".join(f"{name} in {named('episode', some)}" for name, some in left_out.items() if some)
    rest = "; the other cameras were checked" * (not all(left_out.values()))
    return [NotChecked(f"the frames of {which} are unreadable or misaligned{rest}")] if which else []


def suspected(audit: Audit, sightings: Mapping[int, Sighting], message: str) -> Results:
    """As `noted`, with frames to look at and what was not seen. It only warns, since pixels can mislead."""
    ordered = sorted(sightings.items())
    frames: list[CitedFrame] = []
    for _, sighting in ordered[:_CITED_FRAMES]:
        if len(frames) + len(sighting.frames) <= _CITED_FRAMES:
            frames += [frame for frame in sighting.frames if frame not in frames]
    for finding in noted({episode: each.text for episode, each in ordered}, message, "warning"):
        yield finding.model_copy(update={"frames": frames})
    yield from unseen(audit)


def once(check: Callable[[Audit], Results]) -> Callable[[Audit], Results]:
    """For a rule that decodes frames, and whose results another rule asks for."""

    def listed(audit: Audit) -> Results:
        return list(check(audit))

    return wraps(check)(lambda audit: audit.shared(listed))


def proven(
    audit: Audit, suspects: Sequence[Suspect], prove: Callable[[FrameSource, Suspect], Proof | None]
) -> dict[Suspect, Proof]:
    """What a closer look proves of each suspect, on all cores."""

    def look(source: FrameSource, suspect: Suspect) -> Proof | None:
        try:
            return prove(source, suspect)
        except UnreadableError:
            return None  # a matter for the rules on files

    proofs = with_frames(audit.dataset, look, suspects, LOOKING_CLOSER, audit.progress)
    return {suspect: proof for suspect, proof in zip(suspects, proofs, strict=True) if proof is not None}


def examined(
    audit: Audit, suspects: Sequence[Suspect], prove: Callable[[FrameSource, Suspect], Proof | None]
) -> tuple[dict[Suspect, Proof], Sequence[Suspect]]:
    """The same of the likeliest suspects, and which are left that may be guilty too.

    Decoding is slow, so it ends early if the first few are all innocent.
    """
    if not (first := proven(audit, suspects[:_TRIED], prove)):
        return {}, []
    return first | proven(audit, suspects[_TRIED:_EXAMINED], prove), suspects[_EXAMINED:]


def unexamined(episodes: Sequence[int]) -> list[NotChecked]:
    return [NotChecked(f"{named('episode', episodes)} may have the same fault")] if episodes else []


def _views(audit: Audit) -> tuple[list[View], dict[str, set[int]]]:
    found, left_out = [], {}
    misaligned = alignment(audit).misaligned
    for camera in audit.dataset.cameras:
        scans = scanned(audit).cameras.get(camera.key, {})
        if camera.is_depth or any(scan.is_depth for scan in scans.values()):
            continue
        sound = {
            episode: (scan, scan.thumbnails)
            for episode, scan in sorted(scans.items())
            if scan.thumbnails is not None and not scan.broken and (camera.key, episode) not in misaligned
        }
        left_out[camera.name] = audit.dataset.episodes.keys() - sound.keys()
        if sound:
            thumbnails = np.stack([each for _, each in sound.values()])
            for (scan, _), shared in zip(sound.values(), thumbnails, strict=True):
                scan.thumbnails = shared  # so that memory holds them once
            found.append(View(camera, {episode: scan for episode, (scan, _) in sound.items()}, thumbnails))
    return found, left_out


def spaced(items: list[int], most: int) -> list[int]:
    """At most `most` of them, evenly spread."""
    return items[:: -(-len(items) // most)] if items else []


class Motion:
    """How far the robot moves, in standard deviations of its state."""

    def __init__(self, audit: Audit) -> None:
        self._dataset, self._column = audit.dataset, state_column(audit.dataset) or ""
        sample = [state for _, state in self._read(spaced(list(audit.dataset.episodes), _MOTION_SAMPLE))]
        sample = [state for state in sample if state.shape[1] == sample[0].shape[1] and len(state) > 1]
        self._scale = np.empty(0)
        if sample:
            spread = np.concatenate(sample).std(axis=0)
            pace = np.concatenate([np.abs(np.diff(state, axis=0)) for state in sample]).mean(axis=0)
            self._scale = np.where(shows_movement(pace, spread), spread, 0)

    @property
    def is_known(self) -> bool:
        return bool(self._scale.any())

    def states(self, episodes: Iterable[int]) -> Iterator[tuple[int, NDArray[np.float64]]]:
        """The elements that move, on one scale."""
        moves = self._scale > 0
        for episode, state in self._read(episodes) if self.is_known else ():
            if state.shape[1] == len(moves):
                yield episode, state[:, moves] / self._scale[moves]

    def _read(self, episodes: Iterable[int]) -> Iterator[tuple[int, NDArray[np.float64]]]:
        for batch in self._dataset.batches([self._column], episodes) if self._column else ():
            for episode, values in batch.each_episode():
                if self._column in values and (np.abs(values[self._column]) < 1e30).all():
                    yield episode, values[self._column].astype(np.float64)
