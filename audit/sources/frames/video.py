"""Random access to a video by time."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import av
from av import VideoFrame
from av.container import InputContainer

from dr_audit.audit.foundation import limits
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.frames.picture import require_sane_size

DECODE_ERRORS = (av.FFmpegError, OSError, ValueError)

_SEEK_BACK = (0, 2, 8, 32)


def open_video(video: Path | BinaryIO) -> InputContainer:
    """A container with a video stream. Raises UnreadableError or one of DECODE_ERRORS."""
    # Left to guess, FFmpeg would follow a playlist disguised as a video to other files and hosts.
    options = {"format_whitelist": "mov,matroska,avi", "protocol_whitelist": "file"}
    source = str(video) if isinstance(video, Path) else video
    container = av.open(source, "r", container_options=options, metadata_errors="replace")
    try:
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise ValueError("it has no video stream in a known codec")
        codec = container.streams.video[0].codec_context
        require_sane_size(codec.width, codec.height)
        codec.options = {"max_pixels": str(limits.FRAME_PIXELS)}
    except (UnreadableError, ValueError):
        container.close()
        raise
    return container


def is_lossless(video: Path | BinaryIO) -> bool | None:
    """Whether a video gives back exactly what was encoded. None if its stream does not say."""
    with open_video(video) as container:
        stream = container.streams.video[0]
        if stream.codec_context.codec.lossless and not stream.codec_context.codec.lossy:
            return True
        header = (stream.codec_context.extradata or b"") + bytes(next(container.demux(stream)))
    # x264 and x265 write their options into the stream.
    options = re.search(rb"x26[45].{,300}? options: ([ -~]*)", header)
    if options is None:
        return None
    return (b"qp=0" if options[0].startswith(b"x264") else b"lossless") in options[1].split()


class VideoReader:
    def __init__(self, video: Path | BinaryIO, threads: int) -> None:
        """With 0 `threads`, the decoder chooses how many."""
        self._container = open_video(video)
        self._stream = self._container.streams.video[0]
        self._stream.codec_context.thread_count = threads
        self._frames: Iterator[VideoFrame] = iter(())
        self._latest: VideoFrame | None = None
        self._reach = 2
        """The most frames that were seen to hang on one keyframe. That far, decoding on beats seeking."""

    def frame_at(self, time: float, period: float) -> VideoFrame | None:
        """The frame within half a `period` of `time`, if there is one. Raises one of DECODE_ERRORS."""
        earliest = time - period / 2
        # Forgotten until decoding succeeds, so that the next call seeks after an error.
        frame, self._latest = self._latest, None
        if frame is None or not -period / 2 <= time - frame.time <= (self._reach + 0.5) * period:
            frame = self._seek(time, period)
        while frame is not None and frame.time < earliest:
            frame = next(self._frames, None)
        self._latest = frame
        return frame if frame is not None and frame.time <= time + period / 2 else None

    def _seek(self, time: float, period: float) -> VideoFrame | None:
        # In an open group of pictures, as HEVC depth has, a seek can land on the keyframe after `time`.
        for frames_back in _SEEK_BACK:
            target = max(time - frames_back * period, 0)
            self._container.seek(round(target / (self._stream.time_base or 1)), stream=self._stream)
            self._frames = self._decoded()
            frame = next(self._frames, None)
            if not target or (frame is not None and frame.time <= time + period / 2):
                break
        return frame

    def _decoded(self) -> Iterator[VideoFrame]:
        since_keyframe = 0
        for frame in self._container.decode(self._stream):
            since_keyframe = 1 if frame.key_frame else since_keyframe + 1
            self._reach = max(self._reach, since_keyframe)
            if frame.pts is not None:
                yield frame

    def close(self) -> None:
        self._frames, self._latest = iter(()), None
        self._container.close()
