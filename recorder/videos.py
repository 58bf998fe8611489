"""Joining video files without decoding them."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from pathlib import Path

import av


@dataclass(frozen=True)
class Outline:
    """What the packets of a video say. Times are in units of `time_base`."""

    encoding: tuple[object, ...]
    """Videos can be joined only if this is equal."""
    time_base: Fraction
    times: list[int]
    end: int
    lead: int
    """How long before 0 decoding starts, where frames are stored out of order."""


def outline(path: Path) -> Outline:
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        codec, time_base = stream.codec_context, stream.time_base or Fraction(1)
        packets = [(p.pts or 0, p.dts, p.duration or 0) for p in container.demux(stream) if p.dts is not None]
        return Outline(
            encoding=(codec.name, codec.width, codec.height, codec.pix_fmt, codec.extradata, time_base),
            time_base=time_base,
            times=sorted(shown for shown, _, _ in packets),
            end=max((shown + duration for shown, _, duration in packets), default=0),
            lead=-packets[0][1] if packets else 0,
        )


def join(parts: Sequence[tuple[Path, Outline]], target: Path) -> list[float]:
    """Returns the second at which each part starts. Raises ValueError if a frame is not where it belongs."""
    starts = [0, *accumulate(part.end for _, part in parts[:-1])]
    time_base, lead = parts[0][1].time_base, max(part.lead for _, part in parts)
    with av.open(str(target), "w", format="mp4", options={"movflags": "faststart"}) as joined:
        with av.open(str(parts[0][0])) as first:
            stream = joined.add_stream_from_template(first.streams.video[0], opaque=True)
        stream.time_base = time_base
        for (path, part), start in zip(parts, starts, strict=True):
            with av.open(str(path)) as source:
                for packet in source.demux(video=0):
                    if packet.dts is not None and packet.pts is not None:
                        packet.pts += start
                        packet.dts += start + part.lead - lead
                        packet.stream = stream
                        joined.mux(packet)
    due = [start + time for (_, part), start in zip(parts, starts, strict=True) for time in part.times]
    written = outline(target)
    if (written.time_base, written.times) != (time_base, due):
        raise ValueError(f"joining would move the frames of {parts[0][0]}")
    return [float(start * time_base) for start in starts]
