"""What there is to watch of an attempt or an episode, or why there is nothing."""

from dataclasses import dataclass

from dr_audit.audit.catalog import Catalog
from dr_audit.audit.dataset import Camera, Dataset, Feature
from dr_audit.audit.frames.pairs import viewing_order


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
    return next((c for c in dataset.cameras if c.key == key), Camera(key, Feature(dtype="video")))


def episode_footage(dataset: Dataset, episode: int) -> Footage:
    keys, length = tuple(c.key for c in viewing_order(dataset.cameras)), dataset.episodes[episode].length
    why_none = "The dataset has no cameras." if not keys else None if length else "The episode is empty."
    return Footage(length, keys, episode, why_none=why_none)


def attempt_footage(catalog: Catalog, attempt: int) -> Footage:
    (row,) = catalog.attempt_rows([attempt])
    if row["episode_index"] is not None:
        return episode_footage(catalog.dataset, row["episode_index"])
    record = catalog.provenance.record(attempt)
    if record.clips and record.frame_count:
        return Footage(
            record.frame_count, tuple(record.clips), None, tuple(record.clips.items()), record.trace
        )
    doubt = catalog.value("SELECT link_note FROM links WHERE attempt = $attempt", attempt=attempt)
    reasons = {
        "unmatched": f"It cannot be matched to an episode: {doubt}.",
        "pending": "Its episode is pending: LeRobot has not closed the files yet.",
        "removed": "Its episode was removed by an edit.",
        "lost": "Its episode was lost in a crash.",
    }
    unsaved = "It was not saved as an episode, and " + (
        f"has no clip: {record.clip_note}." if record.clip_note else "has no clip."
    )
    why_none = reasons.get(
        row["episode_status"], "It is still running." if row["outcome"] == "running" else unsaved
    )
    return Footage(record.frame_count or 0, trace=record.trace, why_none=why_none)
