"""The scan of a video file."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import av
import numpy as np
from av import VideoFrame
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.frames import Picture
from dr_audit.audit.sources.frames.threads import Checkpoint
from dr_audit.audit.sources.frames.video import DECODE_ERRORS, open_video
from dr_audit.audit.sources.scan.meter import FrameMeter
from dr_audit.audit.sources.scan.packets import (
    PacketList,
    Packets,
    costs_of,
    line_up,
    malformed,
    quietest,
    read_packets,
)
from dr_audit.audit.sources.scan.results import FileScan, ScanTask, Stretch, StretchScan, sample_frames


def scan_video(task: ScanTask, checkpoint: Checkpoint) -> FileScan:
    try:
        with open_video(task.storage.video(task.path)) as container:
            stream = container.streams.video[0]
            decoder = stream.codec_context
            decoder.thread_count = 1
            # Left alone, H.264 paints over damage and says nothing.
            decoder.options = {**decoder.options, "err_detect": "explode"}
            scans = {s.number: _scan_stretch(container, task, s, checkpoint) for s in task.stretches}
            return FileScan(scans, codec=decoder.codec.canonical_name, frames=stream.frames or None)
    except (*DECODE_ERRORS, UnreadableError) as error:
        return FileScan(fault=task.storage.diagnose(task.path, getattr(error, "strerror", None) or error))


def _scan_stretch(
    container: InputContainer, task: ScanTask, stretch: Stretch, checkpoint: Checkpoint
) -> StretchScan:
    decoder = container.streams.video[0].codec_context
    packets = read_packets(container, stretch, task.fps, checkpoint)
    positions, timing = line_up(packets, stretch, task.fps)
    rows = np.flatnonzero(positions >= 0).tolist()
    own = [packets.packets[at] for at in positions[positions >= 0].tolist()]
    costs = costs_of(own)
    broken = {rows[at] for at in malformed(own, decoder.codec.canonical_name)}
    if not task.deep:
        rows = sorted(
            {*sample_frames(stretch.length), *(rows[at] for at in quietest(costs))}.intersection(rows)
        )
    rows_at: dict[int | None, list[int]] = defaultdict(list)
    wanted = positions[rows].tolist()
    for row, position in zip(rows, wanted, strict=True):
        rows_at[packets.packets[position].pts].append(row)
    meter = FrameMeter(stretch.length, task.signs)
    meter.scan.timing, meter.scan.is_depth, meter.scan.costs = timing, task.camera.is_depth, costs
    for run in _runs(packets, set(wanted)):
        for frame in _decode(decoder, run, checkpoint):
            for row in rows_at.pop(frame.pts, ()):
                meter.add(row, Picture(frame))
    for row in sorted(broken.union(*rows_at.values())):
        meter.fail(row, "the video data is corrupt")
    return meter.finish()


def _runs(packets: Packets, wanted: Collection[int]) -> Iterator[PacketList]:
    """The fewest packets that give the wanted ones, in runs that each begin at a keyframe."""
    keyframes = np.flatnonzero([packet.is_keyframe for packet in packets.packets])
    wanted = sorted(wanted)
    # By when they are shown: a frame stored after a keyframe but shown before it needs the one before.
    before = np.searchsorted(packets.times[keyframes], packets.times[wanted], side="right")
    runs: list[list[int]] = []
    for position, start in zip(wanted, np.append(0, keyframes)[before].tolist(), strict=True):
        while runs and start <= runs[-1][1]:
            start = min(start, runs.pop()[0])
        runs.append([start, position + 1])
    return (packets.packets[start:stop] for start, stop in runs)


def _decode(decoder: VideoCodecContext, run: PacketList, checkpoint: Checkpoint) -> Iterator[VideoFrame]:
    """The frames that decode. A bad packet does not stop the ones after it."""
    for packet in (*run, None):
        checkpoint()
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            continue
        yield from (frame for frame in frames if not frame.is_corrupt)
    decoder.flush_buffers()
