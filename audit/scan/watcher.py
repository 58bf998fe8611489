"""Measuring an episode's frames as they are decoded, so that none has to be kept."""

from collections.abc import Callable
from typing import Any

import av
import numpy as np
from av import VideoFrame
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray
from PIL import Image

from dr_audit.audit.frames import Picture
from dr_audit.audit.scan.results import Pixels, StretchScan, sample_frames
from dr_audit.schemas.fingerprint import frame_signature, signature_frames

# Averaged down to this many cells a side, codec noise is gone and a gripper's movement is not.
_SIDE = 32
# The most that a cell differs between two lossy encodings of one picture, in levels of 255.
CODEC_NOISE = 6
_BATCH = 128
# From version 18, PyAV starts a thread a core for each scaler. Our tasks already fill the cores.
_ONE_THREAD: dict[str, Any] = {"threads": 1} if int(av.__version__.split(".")[0]) >= 18 else {}


class Scaler:
    """Keeps FFmpeg's scaling tables from one frame to the next."""

    def __init__(self) -> None:
        self._small, self._whole = VideoReformatter(), VideoReformatter()

    def small(self, frame: VideoFrame) -> NDArray[Any]:
        scaled = self._small.reformat(frame, _SIDE, _SIDE, "rgb24", interpolation="AREA", **_ONE_THREAD)
        return scaled.to_ndarray()

    def whole(self, frame: VideoFrame) -> NDArray[Any]:
        return self._whole.reformat(frame, format="rgb24", **_ONE_THREAD).to_ndarray()


class Watcher:
    """Takes the frames of one camera in one episode, in order."""

    def __init__(self, length: int) -> None:
        self.scan = StretchScan()
        self._samples, self._signed = sample_frames(length), signature_frames(length)
        self._thumbnails: dict[int, Pixels] = {}
        self._signatures: dict[int, bytes] = {}
        self._rows: list[int] = []
        self._steps: list[NDArray[np.float32]] = []
        self._waiting: list[Pixels] = []
        self._previous: NDArray[np.int16] | None = None
        self._still: NDArray[np.int16] | None = None

    def add_frame(self, row: int, frame: VideoFrame, scaler: Scaler) -> None:
        self.scan.sizes.add((frame.width, frame.height))
        self._add(row, scaler.small(frame), lambda: scaler.whole(frame))

    def add_picture(self, row: int, picture: Picture) -> None:
        image = Image.fromarray(picture.rgb)
        self.scan.sizes.add(image.size)
        self.scan.is_depth |= picture.depth is not None
        self._add(row, np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BOX)), lambda: picture.rgb)

    def fail(self, row: int, why: str) -> None:
        self.scan.broken.append(row)
        self.scan.why_broken = self.scan.why_broken or why

    def finish(self) -> StretchScan:
        self._measure_waiting()
        scan = self.scan
        if self._rows:
            scan.decoded, scan.steps = np.array(self._rows, np.int32), np.concatenate(self._steps)
        if self._thumbnails.keys() == set(self._samples):
            cells = np.stack([self._thumbnails[row] for row in self._samples]).astype(np.uint16)
            cells = cells[:, ::2] + cells[:, 1::2]
            scan.thumbnails = ((cells[:, :, ::2] + cells[:, :, 1::2] + 2) // 4).astype(np.uint8)
            scan.signature = b"".join(self._signatures[row] for row in self._signed)
        return scan

    def _add(self, row: int, small: Pixels, whole: Callable[[], Pixels]) -> None:
        self._rows.append(row)
        self._waiting.append(small)
        if row in self._samples:
            self._thumbnails[row] = small
        if row in self._signed:
            self._signatures[row] = frame_signature([whole()])
        if len(self._waiting) == _BATCH:
            self._measure_waiting()

    def _measure_waiting(self) -> None:
        if not self._waiting:
            return
        first = len(self._rows) - len(self._waiting)
        frames = np.stack(self._waiting).reshape(len(self._waiting), -1).astype(np.int16)
        self._waiting.clear()
        before = np.vstack([frames[0] if self._previous is None else self._previous, frames[:-1]])
        self._previous = frames[-1]
        changes = np.abs(frames - before)
        self._steps.append(changes.mean(axis=1, dtype=np.float32))
        flat = np.abs(frames - np.tile(frames[:, :3], _SIDE**2)).max(axis=1) <= CODEC_NOISE // 2
        self.scan.blank += [self._rows[first + at] for at in np.flatnonzero(flat)]
        for at in np.flatnonzero(changes.max(axis=1) <= CODEC_NOISE):
            if first + at:
                self._extend_still(self._rows[first + at - 1], self._rows[first + at], before[at], frames[at])

    def _extend_still(
        self, earlier: int, row: int, earlier_frame: NDArray[np.int16], frame: NDArray[np.int16]
    ) -> None:
        """Slow movement makes small steps too, so a run is held against the picture that began it."""
        stills = self.scan.stills
        if self._still is None or stills[-1][1] != earlier:
            stills.append((earlier, row))
            self._still = earlier_frame
        elif np.abs(frame - self._still).max() <= CODEC_NOISE:
            stills[-1] = (stills[-1][0], row)
