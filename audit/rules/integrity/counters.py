"""The columns that count frames: `frame_index`, `timestamp` and `index`."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.rules import Audit, Finding, Notes, Results, noted, row_measure, rule, subjects
from dr_audit.audit.rules.integrity.common import first_hits
from dr_audit.audit.sources.dataset import RowBatch
from dr_audit.audit.sources.dataset.info import INFO_PATH
from dr_audit.audit.sources.scan.results import TOLERANCE

# A wall clock jitters. A step of this many frame periods has lost at least one frame.
_GAP = 1.75
# How far a wall clock's usual step may be from the declared period.
_RATE_TOLERANCE = 0.15


@dataclass
class Counters:
    """An episode has a note under its first cause only."""

    restarts: Notes = field(default_factory=dict)
    frame_breaks: Notes = field(default_factory=dict)
    index_breaks: Notes = field(default_factory=dict)
    time_breaks: Notes = field(default_factory=dict)
    rates: dict[int, float] = field(default_factory=dict)
    """Frames a second, where that is not the declared rate."""
    gaps: Notes = field(default_factory=dict)
    uneven: dict[int, float] = field(default_factory=dict)
    """The last timestamp, where timestamps are usable but are not frame number / fps."""
    first_index: dict[int, float] = field(default_factory=dict)

    @property
    def broken(self) -> set[int]:
        """The episodes whose rows are not one unbroken recording."""
        return {*self.restarts, *self.frame_breaks, *self.time_breaks, *self.gaps}


def counters(audit: Audit) -> Counters:
    return audit.shared(_all_counters)


def _all_counters(audit: Audit) -> Counters:
    merged = Counters()
    for part in audit.measured(_counters):
        for each in fields(Counters):
            getattr(merged, each.name).update(getattr(part, each.name))
    return merged


@row_measure
def _counters(audit: Audit, batch: RowBatch) -> Counters:
    found, starts = Counters(), batch.offsets[:-1]
    lengths = np.diff(batch.offsets)
    due = np.arange(batch.offsets[-1]) - np.repeat(starts, lengths)
    frames, index, times = (_scalar(batch, name) for name in ("frame_index", "index", "timestamp"))
    if frames is not None:
        for episode, frame, row in first_hits(batch, frames != due):
            if frame and _counts_anew(frames[row : row + 3]):
                found.restarts[episode] = f"frame_index starts again at frame {frame}"
            else:
                found.frame_breaks[episode] = f"frame {frame} has the frame_index {frames[row]:,.0f}"
    if index is not None:
        found.first_index = dict(zip(batch.episodes, index[starts].tolist(), strict=True))
        with np.errstate(invalid="ignore"):
            wrong = index != np.repeat(index[starts], lengths) + due
        for episode, frame, row in first_hits(batch, wrong):
            if episode not in found.frame_breaks and episode not in found.restarts:
                found.index_breaks[episode] = f"frame {frame} has the index {index[row]:,.0f}"
    if times is not None:
        with np.errstate(all="ignore"):
            periods = times.astype(np.float64) * audit.dataset.info.fps
            slack = TOLERANCE / 2 * audit.dataset.info.fps + 2e-7 * due
            for episode, frame, row in first_hits(batch, ~(np.abs(periods - due) <= slack)):
                if episode not in found.frame_breaks and episode not in found.restarts:
                    own = periods[row - frame :][: audit.dataset.episodes[episode].length]
                    _judge_times(found, episode, own, audit.dataset.info.fps)
    return found


def _scalar(batch: RowBatch, name: str) -> NDArray[Any] | None:
    column = batch.values.get(name)
    return column[:, 0] if column is not None and column.shape[1] == 1 else None


def _counts_anew(numbers: NDArray[Any]) -> bool:
    return np.array_equal(numbers.round(), [0, 1, 2])


def _judge_times(found: Counters, episode: int, periods: NDArray[np.float64], fps: float) -> None:
    """`periods` are the episode's timestamps, in frame periods."""
    steps = np.diff(periods)
    if not np.isfinite(periods).all():
        return  # that is a finding of its own
    if (steps > 0).all():
        found.uneven[episode] = periods[-1] / fps
    if periods[0] < -0.5:
        found.time_breaks[episode] = f"it starts at {periods[0] / fps:.4g} s"
    elif (steps <= 0).any():
        frame = int(np.argmax(steps <= 0)) + 1
        if _counts_anew(periods[frame : frame + 3]):
            found.restarts[episode] = f"its timestamps start again at frame {frame}"
        else:
            before, after = periods[frame - 1 : frame + 1] / fps
            found.time_breaks[episode] = f"frame {frame} is at {after:.4g} s, after {before:.4g} s"
    elif len(steps) > 3 and abs((usual := np.sort(steps)[len(steps) // 2]) - 1) > _RATE_TOLERANCE:
        found.rates[episode] = fps / usual
    elif periods[0] > _GAP + 1:
        found.gaps[episode] = f"its first frame is at {periods[0] / fps:.4g} s"
    elif (steps > _GAP).any():
        found.gaps[episode] = f"{steps.max() / fps:.3g} s pass before frame {steps.argmax() + 1}"


@rule("integrity", about=subjects.column("frame_index"), caused_by=("episode-length",))
def frame_index(audit: Audit) -> Results:
    """`frame_index` does not count 0, 1, 2 and so on through an episode.

    Rows were dropped, repeated or reordered, so neighbouring rows are not neighbouring moments.

    Remedy: restore the files from a good copy, or delete the episodes with `dr-audit edit`.
    """
    return noted(counters(audit).frame_breaks, "frame_index is out of step in {episodes}")


@rule("integrity", about=subjects.column("timestamp"), caused_by=("episode-length",))
def timestamp_order(audit: Audit) -> Results:
    """An episode's timestamps stand still, run backwards or are negative.

    LeRobot fetches each video frame by its row's timestamp, so those rows get the wrong picture.

    Remedy: restore the files from a good copy, or delete the episodes with `dr-audit edit`.
    """
    return noted(counters(audit).time_breaks, "time does not run forward in {episodes}")


@rule("integrity", about=subjects.column("timestamp"), caused_by=("episode-length", "timestamp-off-frames"))
def timestamp_gap(audit: Audit) -> Results:
    """An episode's timestamps skip a frame or more, or start late.

    Policies take rows as evenly spaced, so an action chunk across the gap spans more time than it seems
    to. The jitter of a wall clock is not a gap.

    Remedy: find what stalled the recording. Where the gap falls in a part that matters, leave the episodes
    out with `dr-audit split --exclude`.
    """
    return noted(
        counters(audit).gaps,
        f"the timestamps of {{episodes}} have gaps; a frame lasts {1 / audit.dataset.info.fps:.3g} s",
        "warning",
    )


@rule("integrity", about=subjects.column("timestamp"), caused_by=("episode-length",))
def fps_mismatch(audit: Audit) -> Results:
    """The timestamps advance at another rate than the `fps` of `meta/info.json`.

    LeRobot turns seconds into rows with that rate, and a deployed policy is run at it.

    Remedy: correct `fps` in `meta/info.json`, or the timestamps, which are in seconds.
    """
    rates, dataset = counters(audit).rates, audit.dataset
    message = (
        f"advance at {np.median(list(rates.values()) or 0):.4g} fps, not the declared {dataset.info.fps:g}"
    )
    if rates and len(rates) >= sum(episode.length > 4 for episode in dataset.episodes.values()):
        yield Finding(message=f"the timestamps {message}", files=[INFO_PATH])
    else:
        notes = {episode: f"{rate:.4g} fps" for episode, rate in rates.items()}
        yield from noted(notes, f"the timestamps of {{episodes}} {message}")
