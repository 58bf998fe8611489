"""Choosing and reading the frames by which two episodes are compared."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import numpy as np

from dr_audit.audit.analyses.copies.alignment import overlap
from dr_audit.audit.analyses.copies.tracks import Floats, Ref
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.frames import FrameSource, episode_footage
from dr_audit.audit.sources.similarity.thumbnails import Likeness, likeness, thumbnail

_COMPARED_FRAMES = 3
_MOST_CELLS, _CELL_PIXELS = 64, 4


class Pixels:
    """The frames of a dataset and, if there is one, of its eval dataset."""

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        self._datasets = datasets
        self._sources = [FrameSource(dataset) for dataset in datasets]
        self._thumbnail = lru_cache(maxsize=256)(self._read_thumbnail)
        colour, depth = (
            [[c for c in d.cameras if c.is_depth == kind] for d in datasets] for kind in (False, True)
        )
        # A depth camera cannot tell one appearance from another.
        cameras = colour if all(colour) else depth
        shared = [camera.key for camera in cameras[0] if camera.key in {c.key for c in cameras[-1]}]
        self.cameras = [(key, key) for key in shared] or [
            (first.key, second.key) for first, second in zip(cameras[0], cameras[-1], strict=False)
        ]
        """Each camera's key in either dataset. Renamed cameras are matched by their order."""
        declared = [camera.size for each in cameras for camera in each if camera.size]
        width, height = np.min([*declared, (10_000, 10_000)], axis=0) // _CELL_PIXELS
        self._size = tuple(
            (np.array([width, height]) * min(_MOST_CELLS / max(width, height, 1), 1)).clip(2).astype(int)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for source in self._sources:
            source.close()

    def compare(self, first: Ref, second: Ref, shift: int) -> Likeness:
        """Over every camera. Frame `f` of the first goes with `f + shift` of the second."""
        shifted = self._compare(first, second, shift)
        # Whatever shifted the rows may have left the video as it was.
        if (
            shift
            and shifted is Likeness.DIFFERENT
            and (unshifted := self._compare(first, second, 0)) >= Likeness.SAME
        ):
            return unshifted
        return shifted

    def views(self, ref: Ref, frame: int) -> Floats | None:
        """One frame from each camera, as (camera, height, width, 3). None if one cannot be read."""
        try:
            return np.stack([self._thumbnail(ref, keys[ref.in_eval_dataset], frame) for keys in self.cameras])
        except UnreadableError:
            return None

    def length(self, ref: Ref) -> int:
        return self._datasets[ref.in_eval_dataset].episodes[ref.episode].length

    def _compare(self, first: Ref, second: Ref, shift: int) -> Likeness:
        start, count = map(int, overlap(self.length(first), self.length(second), shift))
        frames = [start + count * (2 * i + 1) // (2 * _COMPARED_FRAMES) for i in range(_COMPARED_FRAMES)]
        least = Likeness.IDENTICAL
        for keys in self.cameras:
            try:
                these, those = (
                    np.stack(
                        [self._thumbnail(ref, keys[ref.in_eval_dataset], frame + by) for frame in frames]
                    )
                    for ref, by in ((first, 0), (second, shift))
                )
                least = min(least, likeness(these, those))
            except UnreadableError:
                least = Likeness.UNREAD
            if least is Likeness.DIFFERENT:
                break
        return least

    def _read_thumbnail(self, ref: Ref, key: str, frame: int) -> Floats:
        footage = episode_footage(self._datasets[ref.in_eval_dataset], ref.episode)
        rgb = self._sources[ref.in_eval_dataset].picture(footage, key, frame).rgb
        return thumbnail(rgb, self._size).astype(np.float32)
