"""Appearance groups, inferred from the frames of a dataset that has nothing else."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.foundation.errors import AuditError, UnreadableError
from dr_audit.audit.foundation.text import named
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.frames import FrameSource, episode_footage, with_frames
from dr_audit.audit.sources.importing.kind import ImportKind, ImportRequest
from dr_audit.audit.sources.similarity.looks import SIDE, look_groups
from dr_audit.audit.sources.similarity.thumbnails import thumbnail
from dr_audit.audit.sources.source_records import Grouping, SourceRecords, attempt_table
from dr_audit.schemas import APPEARANCE

_FEWEST_EPISODES = 3

_NO_GROUPS = {
    "all alike": "the episodes look alike, or differ only in details that are too small to tell",
    "all different": "most episodes have an appearance of their own",
}

_Views = dict[str, NDArray[np.uint8]]
"""An episode's thumbnails, from each camera that can be read."""


class PixelsKind(ImportKind):
    name = "pixels"
    is_general = describes_episodes = infers = True

    def recognizes(self, source: Path) -> bool:
        return False  # an inference must be asked for

    def seems_to_describe(self, source: Path, dataset: Dataset) -> bool:
        has_colour = any(not camera.is_depth for camera in dataset.cameras)
        return source == dataset.root and has_colour and len(dataset.episodes) >= _FEWEST_EPISODES

    def read(self, request: ImportRequest) -> Iterator[SourceRecords]:
        dataset = request.dataset
        assert dataset
        keys = [camera.key for camera in dataset.cameras if not camera.is_depth]
        if not keys:
            raise UnreadableError("it has no colour camera to infer groups from")
        dataset.download_footage()
        everyone = list(dataset.episodes)
        read = with_frames(dataset, partial(_views, keys), everyone, "Reading frames", request.progress)
        views = dict(zip(everyone, read, strict=True))
        # One absent camera must not cost every episode its group.
        counts = {key: sum(key in own for own in views.values()) for key in keys}
        used = [key for key in keys if counts[key] >= 0.9 * max(*counts.values(), 1)]
        episodes = [episode for episode, own in views.items() if used and own.keys() >= set(used)]
        if len(episodes) < _FEWEST_EPISODES:
            raise UnreadableError(f"fewer than {_FEWEST_EPISODES} episodes have frames that can be read")
        cameras = [np.stack([views[episode][key] for episode in episodes]) for key in used]
        groups = look_groups(cameras, request.progress)
        if isinstance(groups, str):
            raise AuditError(
                f"there are no appearance groups to find in {dataset.name}: {_NO_GROUPS[groups]}"
            )
        # Equal labels are one group in any dataset, so these name the frames that they came from.
        frames = hashlib.sha256(cameras[0].tobytes()).hexdigest()[:6]
        notes = [f"Left out, as its frames cannot be read: {key}." for key in keys if key not in used]
        if unread := views.keys() - set(episodes):
            notes.append(f"No group, as frames cannot be read: {named('episode', unread)}.")
        yield SourceRecords(
            self.name,
            attempt_table(episode_index=episodes),
            groups={APPEARANCE: Grouping(index=groups, label=[f"inferred-{frames}-{n}" for n in groups])},
            notes=[*notes, "Inferred groups can show a leak, but cannot prove that there is none."],
        )


def _views(keys: list[str], source: FrameSource, episode: int) -> _Views:
    footage, views = episode_footage(source.dataset, episode), {}
    # Frame 0 may show the scene from before the reset.
    frames = [min(1, footage.frame_count - 1), *(footage.frame_count * quarter // 4 for quarter in (1, 2, 3))]
    for key in keys:
        with suppress(UnreadableError):
            views[key] = np.stack(
                [thumbnail(source.decode(footage, key, n).rgb, (SIDE, SIDE)) for n in frames]
            )
    return views
