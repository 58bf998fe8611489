"""What a video's packets tell without being decoded: their times, and where a look would pay."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from av import Packet
from av.container import InputContainer
from numpy.typing import NDArray

from dr_audit.audit.foundation.arrays import short_median
from dr_audit.audit.sources.frames.threads import Checkpoint
from dr_audit.audit.sources.scan.results import TOLERANCE, Stretch, Timing

# No codec shows a frame more than this many packets away from where it is stored.
_REORDERING = 16

# Quoted, because Packet is generic only in the type stubs.
PacketList = list["Packet[Any]"]


@dataclass(frozen=True)
class Packets:
    """Those around one stretch, in the order of decoding, from a keyframe."""

    packets: PacketList
    times: NDArray[np.float64]
    """Seconds from the start of the stretch."""
    inside: NDArray[np.intp]
    """The positions of those within the stretch, in the order in which they are shown."""
    reaches_end: bool
    """Whether the file ends with them."""


def read_packets(container: InputContainer, stretch: Stretch, fps: float, checkpoint: Checkpoint) -> Packets:
    stream = container.streams.video[0]
    tick, half = float(stream.time_base or 1), 0.5 / fps
    end = np.inf if stretch.end is None else stretch.end - half
    # Seeking goes by decoding time, and may land on a keyframe that is shown after the wanted frame.
    for back in (0, _REORDERING / fps):
        container.seek(int(min(max(stretch.start + half - back, 0) / tick, 2**62)), stream=stream)
        packets, ticks, beyond = [], [], 0
        for packet in container.demux(stream):
            checkpoint()
            if (pts := packet.pts) is not None and packet.size:
                packets.append(packet)
                ticks.append(pts)
                beyond += pts * tick >= end
                if beyond > _REORDERING:
                    break
        if not ticks or ticks[0] * tick < stretch.start + half:
            break
    times = np.array(ticks, np.float64) * tick
    order = np.argsort(times, kind="stable")
    shown = times[order]
    inside = order[(shown >= max(stretch.start - half, 0)) & (shown < end)]
    return Packets(packets, times - stretch.start, inside, not beyond)


def line_up(packets: Packets, stretch: Stretch, fps: float) -> tuple[NDArray[np.intp], Timing]:
    """For each row, the position of the packet that LeRobot would take, or -1; and how well they fit."""
    asked = np.arange(stretch.length) / fps if stretch.timestamps is None else stretch.timestamps
    times = packets.times[packets.inside]
    file_end = float(packets.times.max(initial=-stretch.start - 1 / fps)) if packets.reaches_end else None
    if not len(times):
        return np.full(stretch.length, -1), Timing(0, None, file_end, stretch.length, 0, np.inf, np.inf)
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, asked)
    misses = np.abs(times[nearest] - asked)
    # Timestamps are stored as float32, which is coarser than the tolerance late in a long episode.
    missed = np.flatnonzero(misses > TOLERANCE + np.spacing(np.abs(asked).astype(np.float32)))
    timing = Timing(
        frames=len(times),
        period=float(short_median(np.diff(times))) if len(times) > 2 else None,
        file_end=file_end,
        missed=len(missed),
        first_missed=int(missed[0]) if len(missed) else None,
        typical_miss=float(short_median(misses)),
        worst_miss=float(misses.max()),
    )
    return np.where(misses <= 0.5 / fps + TOLERANCE, packets.inside[nearest], -1), timing


def malformed(packets: PacketList, codec: str) -> list[int]:
    """Which packets are not framed as the rest are. A decoder may turn such bytes into a picture."""
    is_sound = {"h264": _sound_nal_units, "hevc": _sound_nal_units, "av1": _sound_obus}.get(codec)
    found = [at for at, packet in enumerate(packets) if is_sound and not is_sound(memoryview(packet))]
    # If most are not, the container frames them in another way, and only decoding can tell.
    return found if len(found) < len(packets) / 2 else []


def costs_of(packets: PacketList) -> NDArray[np.float32]:
    """The bytes of each, or 0 for a keyframe."""
    return np.array([0 if packet.is_keyframe else packet.size for packet in packets], np.float32)


def quietest(costs: NDArray[np.float32]) -> list[int]:
    """Where a freeze would be: the ends of the two longest runs of frames that cost next to nothing."""
    predicted = np.flatnonzero(costs)
    if not len(predicted):
        return []
    sizes = costs[predicted].astype(np.int64)
    quiet = sizes <= sizes.min() + 0.2 * (short_median(sizes) - sizes.min())
    runs = np.flatnonzero(np.diff(quiet, prepend=False, append=False)).reshape(-1, 2)
    longest = sorted(runs.tolist(), key=lambda run: run[0] - run[1])[:2]
    return [int(predicted[at]) for start, stop in longest if stop - start > 1 for at in (start, stop - 1)]


def _sound_nal_units(content: memoryview) -> bool:
    """In MP4, a packet is a row of units that each state their length."""
    at = 0
    while at + 4 < len(content):
        length = int.from_bytes(content[at : at + 4])
        if not length:
            return False
        at += 4 + length
    return at == len(content)


def _sound_obus(content: memoryview) -> bool:
    """The same in AV1, where a unit has a header of one or two bytes, then a length in base 128."""
    at = 0
    while at < len(content):
        header = content[at]
        if header & 0b1000_0011 != 0b10:
            return False
        at += 2 if header & 0b100 else 1
        length = 0
        for digit, byte in enumerate(content[at : at + 8]):
            length |= (byte & 0x7F) << 7 * digit
            at += 1
            if byte < 0x80:
                break
        at += length
    return at == len(content)
