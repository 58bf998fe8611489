"""What there is to watch of an attempt or an episode, or why there is nothing."""

from dataclasses import dataclass

from dr_audit.audit.sources.dataset import Camera, Dataset, Feature
from dr_audit.audit.sources.frames.pairs import viewing_order


@dataclass(frozen=True)
class Footage:
    frame_count: int = 0
    camera_keys: tuple[str, ...] = ()
    episode: int | None = None
    """Set if the frames are an episode's."""
    clips: tuple[tuple[str, str], ...] = ()
    """Otherwise, the path of each camera's clip."""
    trace: str | None = None
    why_none: str | None = None
    """Set if there are no frames: a sentence for the user."""


def spread(total: int, wanted: int) -> list[int]:
    """At most `wanted` numbers below `total`, evenly spaced from the first to the last."""
    chosen = min(total, wanted)
    return [round(step * (total - 1) / max(chosen - 1, 1)) for step in range(chosen)]


def camera_of(dataset: Dataset, key: str) -> Camera:
    """A clip may be from a camera that the dataset does not declare."""
    return next((c for c in dataset.cameras if c.key == key), None) or Camera(key, Feature(dtype="video"))


def episode_footage(dataset: Dataset, episode: int) -> Footage:
    keys, length = tuple(c.key for c in viewing_order(dataset.cameras)), dataset.episodes[episode].length
    why_none = "The dataset has no cameras." if not keys else None if length else "The episode is empty."
    return Footage(length, keys, episode, why_none=why_none)
