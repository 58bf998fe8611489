"""Whether depth and colour show the same moment: what moves in one must move in the other, there and then."""

from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.text import count, named
from dr_audit.audit.rules import Audit, Finding, NotChecked, Results, rule, subjects
from dr_audit.audit.rules.observations.depth_survey import sampled_episodes
from dr_audit.audit.sources.frames import (
    Footage,
    FrameSource,
    Picture,
    colour_partner,
    episode_footage,
    with_frames,
)
from dr_audit.audit.sources.similarity.thumbnails import thumbnail

Cells = NDArray[np.float32]

_EPISODES = 24
_WINDOW = {"default": 40, "deep": 400}
_FEWEST_FRAMES = 6
_LONGEST_LAG = 10
_GRID = (48, 36)
# Changes below these are a codec's or a sensor's noise: levels of 255, and a share of the distance.
_COLOUR_NOISE, _DEPTH_NOISE = 5.0, 0.005
_AGREEMENT, _MARGIN = 0.4, 0.05
_PARALLAX_CELLS = 3


@rule(
    "observations",
    about=(subjects.DEPTH, subjects.colour_cameras(1)),
    caused_by=("video-length", "video-window-overlap", "video-frames-dropped", "video-fps", "video-off-grid"),
)
def depth_out_of_step(audit: Audit) -> Results:
    """Movement shows in a depth camera some frames before or after it shows in its colour camera.

    One of the two was read before the simulator rendered, or through a queue. A policy then sees objects
    in one place and measures them in another. Cameras are paired by their names.

    Remedy: take colour and depth from the same moment, and record again.
    """
    cameras = audit.dataset.cameras
    pairs = [(camera, colour_partner(cameras, camera)) for camera in cameras if camera.is_depth]
    episodes, omitted = sampled_episodes(audit, _EPISODES, "depth was compared with colour")
    yield from omitted
    for depth, colour in pairs if episodes else ():
        if colour is None:
            yield NotChecked(f"the names do not say which colour camera {depth.key} belongs to")
            continue
        timed = partial(_lag_if_readable, colour.key, depth.key, _WINDOW[audit.depth])
        found = with_frames(audit.dataset, timed, episodes, "Comparing depth with colour", audit.progress)
        lags = {episode: lag for each in found for episode, lag in each.items()}
        if unread := set(episodes) - lags.keys():
            yield NotChecked(f"{depth.key} or {colour.key} cannot be read in {named('episode', unread)}")
        judged = sum(lag is not None for lag in lags.values())
        if lags and not judged:
            yield NotChecked(f"{depth.key} and {colour.key} show too little movement in common")
        if off := {episode: lag for episode, lag in lags.items() if lag}:
            ((usual, _),) = Counter(off.values()).most_common(1)
            gap = f"{count(abs(usual), 'frame')} {'behind' if usual > 0 else 'ahead of'}"
            yield Finding(
                severity="warning",
                message=f"{depth.key} is {gap} {colour.key} in {named('episode', off)}",
                episodes=list(off),
                evidence=[f"out of step in {len(off)} of the {count(judged, 'episode')} that could be timed"],
            )


def _lag_if_readable(
    colour: str, depth: str, window: int, source: FrameSource, episode: int
) -> dict[int, int | None]:
    with suppress(UnreadableError):
        return {
            episode: _episode_lag(source, episode_footage(source.dataset, episode), colour, depth, window)
        }
    return {}


def _episode_lag(source: FrameSource, footage: Footage, colour: str, depth: str, window: int) -> int | None:
    """How many frames depth is behind. None if that cannot be told. Raises UnreadableError."""
    start = max((footage.frame_count - window) // 2, 0)
    frames = range(start, min(start + window, footage.frame_count))
    if len(frames) < _FEWEST_FRAMES:
        return None
    seen, measured = (_movement(source, footage, key, frames) for key in (colour, depth))
    reach = min(_LONGEST_LAG, len(seen) // 2)
    agreement = {lag: _agreement(seen, measured, (lag, 0, 0)) for lag in range(-reach, reach + 1)}
    best = max(agreement, key=lambda lag: (agreement[lag], -abs(lag)))
    if agreement[best] < _AGREEMENT:
        return None
    if agreement[best] < agreement[0] + _MARGIN:
        return 0
    # Two lenses side by side see a moving thing in different places, which can pass for different times.
    offsets = product(range(-_PARALLAX_CELLS, _PARALLAX_CELLS + 1), repeat=2)
    beside = max(_agreement(seen, measured, (0, down, across)) for down, across in offsets)
    return 0 if beside > agreement[best] + _MARGIN / 2 else best


def _movement(source: FrameSource, footage: Footage, key: str, frames: range) -> Cells:
    """(frames - 1, rows, columns): how surely each cell changed, from 0 to 1."""
    cells = np.stack([_cells(source.decode(footage, key, frame)) for frame in frames])
    change = np.nan_to_num(np.abs(np.diff(cells, axis=0))).max(axis=-1)
    noise = max(1.0, 3 * float(np.quantile(change, 0.25)))
    return np.asarray(np.clip((change / noise - 1) / 3, 0, 1), np.float32)


def _cells(picture: Picture) -> Cells:
    """A coarse grid, in multiples of the noise."""
    if picture.depth is None:
        return thumbnail(picture.rgb, _GRID).astype(np.float32) / _COLOUR_NOISE
    valid = np.isfinite(picture.depth)
    total, share = (
        np.asarray(Image.fromarray(values.astype(np.float32)).resize(_GRID, Image.Resampling.BOX))
        for values in (np.log(np.where(valid & (picture.depth > 0), picture.depth, 1)), valid)
    )
    return np.asarray(total / np.where(share > 0.5, share, np.nan) / _DEPTH_NOISE, np.float32)[..., None]


def _agreement(a: Cells, b: Cells, shift: tuple[int, int, int]) -> float:
    """The correlation of `a` with `b` shifted back along each axis."""
    a = a[tuple(slice(max(-by, 0), size - max(by, 0)) for by, size in zip(shift, a.shape, strict=True))]
    b = b[tuple(slice(max(by, 0), size - max(-by, 0)) for by, size in zip(shift, b.shape, strict=True))]
    a, b = a - a.mean(), b - b.mean()
    spread = float(np.sqrt((a * a).sum() * (b * b).sum()))
    return float((a * b).sum()) / spread if spread else 0.0
