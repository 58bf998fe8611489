"""A small H.264 clip of one camera, encoded only if it turns out to be wanted."""

import io
import weakref
from fractions import Fraction
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

LONGEST_SIDE = 320
# Frames wait unencoded, so a success costs a resize a frame. Past this, they are encoded as they come.
WAITING_BYTES = 48 * 2**20
_ENCODING = {"crf": "28", "preset": "veryfast", "g": "5", "bf": "0", "threads": "1"}
# LeRobot routes FFmpeg's log to stderr, where x264 would print statistics for every clip.
_QUIET = {"x264-params": "log=-1"}


class Clip:
    def __init__(self, fps: float) -> None:
        self.frame_count = 0
        self._rate = Fraction(fps).limit_denominator(1001)
        self._waiting: list[NDArray[np.uint8]] = []
        self._encoded = io.BytesIO()
        self._container: Any = None
        self._stream: Any = None

    @property
    def encoded_bytes(self) -> int:
        return self._encoded.tell()

    def add(self, picture: NDArray[np.uint8]) -> None:
        factor = -(-max(picture.shape[:2]) // LONGEST_SIDE)
        small = picture.copy() if factor == 1 else np.asarray(Image.fromarray(picture).reduce(factor))
        self._waiting.append(small)
        self.frame_count += 1
        if len(self._waiting) * small.nbytes > WAITING_BYTES:
            self._encode_waiting()

    def finish(self) -> bytes:
        """The MP4 file, with frame `i` at `i / fps` seconds."""
        self._encode_waiting()
        self._container.mux(self._stream.encode())
        self._container.close()
        return self._encoded.getvalue()

    def _encode_waiting(self) -> None:
        if self._container is None:
            self._container = av.open(self._encoded, "w", format="mp4")
            # PyAV 15 segfaults when it collects an open container. At exit, the recorder still needs it.
            weakref.finalize(self, self._container.close).atexit = False
            self._stream = self._container.add_stream("libx264", rate=self._rate, options=_ENCODING | _QUIET)
            # 4:2:0 chroma needs even sides; the encoder scales each frame to them.
            self._stream.height, self._stream.width = (side + side % 2 for side in self._waiting[0].shape[:2])
            self._stream.pix_fmt = "yuv420p"
        for number, picture in enumerate(self._waiting, self.frame_count - len(self._waiting)):
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts, frame.time_base = number, 1 / self._rate
            self._container.mux(self._stream.encode(frame))
        self._waiting.clear()
