"""Converting a video frame's size or pixel format."""

import threading
from collections import defaultdict
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from numpy.typing import NDArray

from dr_audit.audit.foundation.errors import UnreadableError

# From version 18, PyAV starts a thread a core for each converter. Our own threads already fill the cores, and
# a child process that inherits such a converter from another thread hangs as it is forked.
ONE_THREAD: dict[str, Any] = {"threads": 1} if int(av.__version__.split(".")[0]) >= 18 else {}

_SHRINKING: dict[str, Any] = {"interpolation": int(Interpolation.AREA), **ONE_THREAD}


class _Converters(threading.local):
    """Keeps FFmpeg's tables from one frame to the next."""

    def __init__(self) -> None:
        self.by_side: dict[int | None, VideoReformatter] = defaultdict(VideoReformatter)


_converters = _Converters()


def to_rgb(frame: av.VideoFrame, side: int | None = None) -> NDArray[np.uint8]:
    """The whole frame, or the mean colours of a square grid over it. Raises UnreadableError."""
    options = _SHRINKING if side else ONE_THREAD
    try:
        converted = _converters.by_side[side].reformat(frame, side, side, "rgb24", **options)
    except av.FFmpegError as error:
        raise UnreadableError(f"a frame's colours cannot be converted ({error.strerror})") from error
    return np.asarray(converted.to_ndarray(), np.uint8)
