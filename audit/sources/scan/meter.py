"""Measuring an episode's frames as they are decoded, so that none has to be kept."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.sources.frames import Picture
from dr_audit.audit.sources.scan.results import Pixels, StretchScan, sample_frames
from dr_audit.audit.sources.similarity.thumbnails import cells, codec_noise, difference
from dr_audit.schemas.fingerprint import frame_signature, signature_frames

# Frames are measured at this many cells a side, and thumbnails kept at half as many.
_SIDE = 32
# The most that the cells of a blank frame differ, in levels of 255.
_BLANK = 4
# A black frame with specks: its mean, and the most that they lift a cell of its thumbnail.
_BLACK, _SPECK = 2, 48
# The arrays of a larger batch are so big that the system is asked for their memory anew each time.
_BATCH = 32


def measured_thumbnails(pictures: Iterable[Picture]) -> Pixels:
    """Exactly those that a scan would keep of them."""
    return _halved(np.array([picture.shrunk(_SIDE) for picture in pictures]))


class FrameMeter:
    """Takes the frames of one camera in one episode, in order."""

    def __init__(self, length: int, signs: bool) -> None:
        self.scan = StretchScan()
        self._samples, self._signed = sample_frames(length), signature_frames(length) if signs else ()
        self._thumbnails: dict[int, Pixels] = {}
        self._signatures: dict[int, bytes] = {}
        self._rows: list[int] = []
        self._steps: list[NDArray[np.float32]] = []
        self._waiting: list[Pixels] = []
        self._previous: Pixels | None = None
        self._still: NDArray[np.float32] | None = None

    def add(self, row: int, picture: Picture) -> None:
        self.scan.sizes.add(picture.size)
        self.scan.is_depth |= picture.depth is not None
        if self.scan.is_depth:
            return
        small = picture.shrunk(_SIDE)
        if row in self._samples:
            self._thumbnails[row] = small
        if row in self._signed:
            self._signatures[row] = frame_signature([picture.rgb])
        self._rows.append(row)
        self._waiting.append(small)
        if len(self._waiting) == _BATCH:
            self._measure_waiting()

    def fail(self, row: int, why: str) -> None:
        self.scan.broken.append(row)
        self.scan.why_broken = self.scan.why_broken or why

    def finish(self) -> StretchScan:
        self._measure_waiting()
        scan = self.scan
        if self._rows:
            scan.decoded, scan.steps = (
                np.array(self._rows, np.int32),
                np.concatenate(self._steps),
            )
        if self._thumbnails.keys() == set(self._samples):
            scan.thumbnails = _halved(np.array([self._thumbnails[row] for row in self._samples]))
            scan.signature = b"".join(self._signatures[row] for row in self._signed) or None
        return scan

    def _measure_waiting(self) -> None:
        if not self._waiting:
            return
        rows = self._rows[-len(self._waiting) :]
        rows_before = [rows[0], *self._rows[-len(rows) - 1 :]][-len(rows) - 1 : -1]
        # With the frame before them, which for the very first is itself.
        frames = np.array([self._waiting[0] if self._previous is None else self._previous, *self._waiting])
        self._previous = self._waiting[-1]
        self._waiting.clear()
        self._steps.append(difference(frames[1:], frames[:-1]))
        pictures, noise = cells(_halved(frames)), codec_noise(self.scan.sizes)
        brightness = pictures[1:, ::4]
        black = (brightness.mean(axis=1) <= _BLACK) & (brightness.max(axis=1) <= _SPECK)
        for at in np.flatnonzero(black | (np.ptp(brightness, axis=1) <= _BLANK)):
            if black[at] or np.ptp(frames[at + 1], axis=(0, 1)).max() <= _BLANK:
                self.scan.blank.append(rows[at])
        for at in np.flatnonzero(np.abs(pictures[1:] - pictures[:-1]).max(axis=1) <= noise):
            if rows_before[at] == rows[at]:
                continue
            # Slow movement makes small steps too, so a run is held against the picture that began it.
            stills = self.scan.stills
            if self._still is None or stills[-1][1] != rows_before[at]:
                stills.append((rows_before[at], rows[at]))
                self._still = pictures[at]
            elif np.abs(pictures[at + 1] - self._still).max() <= noise:
                stills[-1] = (stills[-1][0], rows[at])


def _halved(frames: Pixels) -> Pixels:
    # NumPy is slow along an axis of three channels, so each pixel is added to the next in one long row.
    sums = np.add(frames[:, ::2], frames[:, 1::2], dtype=np.uint16).ravel()
    sums[:-3] += sums[3:]
    pixels = ((sums + 2) >> 2).astype(np.uint8).view("V3")
    return np.reshape(pixels[::2].copy().view(np.uint8), (-1, _SIDE // 2, _SIDE // 2, 3))
