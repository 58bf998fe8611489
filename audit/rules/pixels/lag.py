"""Whether the pictures show each movement when the rows do."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dr_audit.audit.foundation.arrays import Floats
from dr_audit.audit.foundation.text import count
from dr_audit.audit.rules import Audit, NotChecked, Results, rule, subjects
from dr_audit.audit.rules.pixels.evidence import (
    Motion,
    Sighting,
    Sightings,
    View,
    examined,
    spaced,
    suspected,
    unexamined,
    views,
)
from dr_audit.audit.sources.frames import FrameSource
from dr_audit.audit.sources.similarity.thumbnails import cell_change, cells, codec_noise

# Real cameras are a little late, and healthy data seems a frame late. No longer lag is looked for.
_LEAST_SECONDS, _LEAST_FRAMES, _MOST_SECONDS = 0.15, 2, 0.6
_DECODED_SECONDS, _SCREENED, _HINTS = 10, 1000, 8
# By now the robot has plainly set off, in standard deviations of its state.
_SET_OFF = 0.08
# How much better than the rows' own time a lag must correlate.
_CLEARLY = 0.15


@dataclass(frozen=True)
class _Lag:
    frames: int
    gain: float
    onset: int
    """The row at which the robot has set off."""
    misses_onset: bool
    """Whether the picture has not by then. Without this, a correlation can mislead."""


@rule(
    "integrity",
    needs=("video",),
    about=(subjects.colour_cameras(1), subjects.episodes(2)),
    caused_by=("frames-blank", "frames-repeated"),
)
def frames_trail_rows(audit: Audit) -> Results:
    """The pictures show each movement later than the rows do.

    A camera's buffer hands over old frames, or the renderer runs behind the physics. The policy learns to act
    on a past that it will not be shown. This finds lags from 0.15 to 0.6 seconds, and of two frames at least,
    in episodes that start from rest. Of more than 1,000 episodes, it screens an even sample.

    Remedy: look at the episodes with `dr-audit inspect DATASET`, where the robot sets off. If the picture is
    late, take the newest frame at each step, and empty the camera's buffer first.
    """
    cameras = views(audit)
    if cameras and not audit.shared(Motion).is_known:
        yield NotChecked("no state column shows when the robot moves")
        return
    fps, everyone = audit.dataset.info.fps, list(audit.dataset.episodes)
    states = dict(audit.shared(Motion).states(spaced(everyone, _SCREENED))) if cameras else {}
    states = {episode: state[: int(_DECODED_SECONDS * fps)] for episode, state in states.items()}
    speeds = {episode: _speed(state) for episode, state in states.items()}
    sightings: Sightings = {}
    left: set[int] = set()
    for view in cameras:
        hints = {
            episode: _hint(view, episode, speeds[episode], fps) for episode in view.scans if episode in states
        }
        ranked = sorted(hints, key=lambda episode: -hints[episode])
        prove = partial(_closer, view, states, fps)
        hinted = [episode for episode in ranked[:_HINTS] if hints[episode] > _CLEARLY / 3]
        tried, _ = examined(audit, hinted, partial(prove, must_miss_onset=True))
        clear = np.array([lag.frames for lag in tried.values() if lag.gain > _CLEARLY and lag.misses_onset])
        # The more episodes there are, the likelier it is that a few agree by chance.
        if not len(clear) or (np.abs(clear - np.median(clear)) <= 1).sum() < np.clip(len(hints) // 40, 2, 5):
            continue
        lags, rest = examined(audit, ranked, prove)
        left |= {*rest, *(view.scans.keys() - states.keys())}
        for episode, lag in lags.items():
            if abs(lag.frames - np.median(clear)) <= 1 and (lag.misses_onset or lag.gain > _CLEARLY):
                text = f"{view.camera.name} is about {count(lag.frames, 'frame')} late"
                cited = view.cite(episode, 0, lag.onset, lag.onset + lag.frames + 1)
                sightings.setdefault(episode, Sighting(text, cited))
    yield from suspected(audit, sightings, "the pictures trail the rows in {episodes}")
    yield from unexamined(sorted(left - sightings.keys()))


def _speed(state: Floats) -> Floats:
    """On the way to each row. A root, since a picture's change levels off with distance."""
    return np.asarray(np.sqrt(np.linalg.norm(np.diff(state, axis=0, prepend=state[:1]), axis=1)))


def _best_lag(change: Floats, frames: np.ndarray, speed: Floats, fps: float) -> tuple[int, float]:
    """The lag at which the picture's change in these frames best follows the speed, and what it gains."""
    least = max(round(_LEAST_SECONDS * fps), _LEAST_FRAMES)
    lags = np.arange(-1, max(round(_MOST_SECONDS * fps), least + 2) + 1)
    if len(frames) < 6:
        return 0, 0
    shifted = speed[(frames - lags[:, None]).clip(0, len(speed) - 1)]
    shifted, change = shifted - shifted.mean(axis=1, keepdims=True), change - change.mean()
    fits = shifted @ change / (np.linalg.norm(shifted, axis=1) * np.linalg.norm(change) + 1e-9)
    best = int(fits.argmax())
    # A fit that still rises at the longest lag is no peak: a small robot reaches a large object.
    if not least <= lags[best] < lags[-1]:
        return 0, 0
    return int(lags[best]), float(fits[best] - fits[lags <= least // 2].max())


def _hint(view: View, episode: int, speed: Floats, fps: float) -> float:
    """What a lag gains by the bytes of the frames, which need no decoding. Without those, anything."""
    costs = view.scans[episode].costs[: len(speed)]
    frames = np.flatnonzero(costs)
    return _best_lag(np.log(costs[frames]), frames, speed, fps)[1] if len(frames) else 1


def _closer(
    view: View,
    states: dict[int, Floats],
    fps: float,
    source: FrameSource,
    episode: int,
    must_miss_onset: bool = False,
) -> _Lag | None:
    state, noise = states[episode], codec_noise(view.scans[episode].sizes)
    onset = int((np.abs(state - state[0]).mean(axis=1) > _SET_OFF).argmax())
    if not onset or (
        must_miss_onset and cell_change(*view.decoded(source, episode, [0, onset])) > 1.5 * noise
    ):
        return None
    pictures = cells(view.decoded(source, episode, range(len(state))))
    change = np.sqrt(np.linalg.norm(np.diff(pictures[:, ::4], axis=0), axis=1))
    frames, gain = _best_lag(change, np.arange(1, len(state)), _speed(state), fps)
    if not frames or onset + frames + 1 >= len(state):
        return None
    missed, seen = (np.abs(pictures[at] - pictures[0]).max() for at in (onset, onset + frames + 1))
    return _Lag(frames, gain, onset, bool(seen > max(2 * missed, noise / 2)))
