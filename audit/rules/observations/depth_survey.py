"""What a few frames of each episode show of a depth camera. The depth rules share it."""

from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.text import count
from dr_audit.audit.rules import Audit, NotChecked
from dr_audit.audit.sources.dataset import Camera
from dr_audit.audit.sources.frames import FrameSource, Picture, episode_footage, with_frames
from dr_audit.audit.sources.frames.depth import DepthMap
from dr_audit.audit.sources.frames.footage import spread

_EPISODES = 200
_FRAMES = {"default": 3, "deep": 12}
# A renderer gives its far plane where it hits nothing. Anything nearer that is as flat is a table or a floor.
_FAR_PLANE_METRES = 4.0
_LEVELS = 256
# Chroma subsampling leaves a grey picture this far from grey.
_GREY_TOLERANCE = 8


@dataclass(frozen=True)
class EpisodeDepth:
    invalid: float
    """The share of pixels with no reading."""
    clipped: float
    """The share at the far limit."""
    typical: float | None
    """The median of the other pixels, in metres."""
    mean: float
    """Of all pixels, as LeRobot's statistics count them."""


@dataclass
class DepthSurvey:
    camera: Camera
    episodes: dict[int, EpisodeDepth] = field(default_factory=dict)
    omitted: list[NotChecked] = field(default_factory=list)
    bits: int | None = None
    """The fewest that any frame has. None if no frame held depth."""
    resolution: float = 0.0
    levels: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    """The distinct readings, as far as there are no more than 8 bits can hold."""
    flat_shares: list[float] = field(default_factory=list)
    """For each frame, the share of pixels that equal their neighbours to the right and below."""
    _lock: Lock = field(default_factory=Lock)

    @property
    def has_few_levels(self) -> bool:
        return len(self.levels) <= _LEVELS

    def add(self, episode: int, pictures: list[Picture]) -> None:
        """From any thread, and in any order."""
        maps = [picture.content for picture in pictures if isinstance(picture.content, DepthMap)]
        if maps:
            self.episodes[episode] = _measure(maps)
        with self._lock:
            # Without metres, a picture is known to be depth by its marker, or by being grey.
            if any(p.depth is None and (self.camera.is_marked_depth or _is_grey(p)) for p in pictures):
                self.bits = 8
            for depth in maps:
                self.bits = min(self.bits or depth.bits, depth.bits)
                self.resolution = max(self.resolution, depth.resolution)
                if self.has_few_levels:
                    self._add_levels(depth)

    def _add_levels(self, depth: DepthMap) -> None:
        metres, corner = depth.metres, depth.metres[:-1, :-1]
        self.levels = np.union1d(self.levels, metres[metres < depth.limit])
        flat = (corner == metres[1:, :-1]) & (corner == metres[:-1, 1:])
        self.flat_shares.append(flat.sum() / max(np.isfinite(corner).sum(), 1))


def depth_surveys(audit: Audit) -> list[DepthSurvey]:
    return audit.shared(_surveys)


def sampled_episodes(audit: Audit, most: int, what: str) -> tuple[list[int], list[NotChecked]]:
    """The episodes whose frames to look at, and what that leaves out."""
    episodes = [index for index, episode in audit.dataset.episodes.items() if episode.length]
    if audit.depth == "quick":
        return [], [NotChecked("--quick reads no frames")]
    if audit.depth == "deep" or len(episodes) <= most:
        return episodes, []
    reason = f"{what} in {most} of {count(len(episodes), 'episode')}; --deep takes all"
    return [episodes[at] for at in spread(len(episodes), most)], [NotChecked(reason)]


def _surveys(audit: Audit) -> list[DepthSurvey]:
    surveys = [DepthSurvey(camera) for camera in audit.dataset.cameras if camera.is_depth]
    episodes, omitted = sampled_episodes(audit, _EPISODES, "depth was measured")

    def look(source: FrameSource, episode: int) -> None:
        footage = episode_footage(audit.dataset, episode)
        for survey in surveys:
            pictures = []
            for frame in spread(footage.frame_count, _FRAMES[audit.depth]):
                # The integrity rules report frames that cannot be read.
                with suppress(UnreadableError):
                    pictures.append(source.decode(footage, survey.camera.key, frame))
            survey.add(episode, pictures)

    with_frames(audit.dataset, look, episodes, "Measuring depth", audit.progress)
    for survey in surveys:
        survey.episodes = dict(sorted(survey.episodes.items()))
        survey.omitted = list(omitted)
        if episodes and survey.bits is None:
            survey.omitted = [NotChecked(f"no frame of {survey.camera.key} could be read as depth")]
    return surveys


def _measure(maps: list[DepthMap]) -> EpisodeDepth:
    stride = max(min(maps[0].metres.shape) // 120, 1)
    metres = np.concatenate([depth.metres[::stride, ::stride].ravel() for depth in maps])
    readings = metres[~np.isnan(metres)]
    farthest = float(readings.max(initial=0))
    limit = farthest if farthest >= _FAR_PLANE_METRES else maps[0].limit
    usable = readings[readings < limit]
    return EpisodeDepth(
        invalid=1 - len(readings) / len(metres),
        clipped=(len(readings) - len(usable)) / len(metres),
        typical=float(np.median(usable)) if len(usable) else None,
        mean=float(readings.sum(dtype=np.float64)) / len(metres),
    )


def _is_grey(picture: Picture) -> bool:
    return bool(np.ptp(picture.rgb[::4, ::4], axis=2).max() <= _GREY_TOLERANCE)
