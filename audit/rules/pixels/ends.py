"""An episode's first and last frame, which a reset can leave on its wrong side."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dr_audit.audit.foundation.arrays import Floats
from dr_audit.audit.rules import Audit, Results, rule, subjects
from dr_audit.audit.rules.integrity.values import jumps
from dr_audit.audit.rules.pixels.evidence import (
    FIRST,
    LAST,
    SECOND,
    THIRD,
    Motion,
    Sighting,
    Sightings,
    View,
    examined,
    once,
    suspected,
    unexamined,
    views,
)
from dr_audit.audit.sources.frames import FrameSource
from dr_audit.audit.sources.scan.results import Pixels
from dr_audit.audit.sources.similarity.thumbnails import LUMA, cell_change, codec_noise, difference

_CAUSES = ("frames-blank", "camera-frozen", "frames-repeated")
_SHORTEST = 5
# Shares of the most that the picture changes in the episode. A leap needs the first if it comes from the
# neighbouring episode, the second if other leaps do, and the third to stand alone.
_MATCHED, _ACCOMPANIED, _ALONE = 0.35, 0.5, 1.0
# Where a whole file was encoded again, frame 0 may be predicted from the episode before. A codec does that
# so poorly that an unmatched leap needs this share.
_PREDICTED = 2.0


@dataclass(frozen=True)
class _Leap:
    """The change between an episode's outermost frame and the one next to it."""

    size: float
    share: float
    is_in_brightness: bool
    """A codec can shift the hue of a whole frame, but not this."""
    is_matched: bool
    """Whether the outermost frame is much more like what lies across the reset."""


@rule("integrity", needs=("video",), about=subjects.ROWS, caused_by=_CAUSES)
def first_frame_stale(audit: Audit) -> Results:
    """Frame 0 shows the scene, or the state, from before the reset.

    A driver can hand over an old reading, and some simulators render from the last step's buffers until they
    are stepped again. The first action is then paired with the previous attempt's end.

    Remedy: look at the episodes with `dr-audit inspect DATASET`. If frame 0 is stale, read the cameras and
    the state afresh after each reset, before the first `add_frame`.
    """
    sightings: Sightings = {}
    for view in views(audit):
        sizes = difference(view.thumbnails[:, FIRST], view.thumbnails[:, SECOND])
        leaps = {}
        for place in np.flatnonzero(sizes > _MATCHED * _reaches(view)):
            episode, frames = view.episodes[place], view.thumbnails[place]
            before = view.thumbnails[view.places[episode - 1], LAST] if episode - 1 in view.places else None
            gap = np.inf if before is None else float(difference(frames[FIRST], before))
            if leap := _leap(audit, view, episode, frames[: THIRD + 1], gap):
                leaps[episode] = leap
        leaps = _unexplained(audit, leaps, slice(None))
        is_known = any(leap.is_matched for leap in leaps.values())
        for episode, leap in leaps.items():
            text, cited = (
                f"{view.camera.name} leaps by {leap.size:.1f} levels after frame 0",
                view.cite(episode, 0, 1),
            )
            if leap.is_matched:
                text, cited = (
                    f"{text}, which is episode {episode - 1}'s last",
                    view.cite(episode - 1, -1) + cited,
                )
            # After a failed attempt, the stale picture is one that the dataset does not have.
            is_plain = leap.share > _ALONE and leap.is_in_brightness
            is_accompanied = is_known and leap.share > _ACCOMPANIED
            may_be_codec = leap.share < _PREDICTED and view.scans[episode].costs[:1].any()
            if leap.is_matched or ((is_plain or is_accompanied) and not may_be_codec):
                sightings.setdefault(episode, Sighting(text, cited))
    for episode in (episode for episode, frame in jumps(audit).items() if frame == 1):
        sightings.setdefault(episode, Sighting("the state leaps from frame 0 to frame 1"))
    yield from suspected(audit, sightings, "frame 0 of {episodes} is from before the reset")


@rule(
    "integrity", needs=("video",), about=subjects.colour_cameras(1), caused_by=(*_CAUSES, "rollouts-joined")
)
@once
def last_frame_reset(audit: Audit) -> Results:
    """An episode's last frame shows the start of the next one.

    An environment that resets itself returns the new scene from the step that ends the old one, and a
    video's window can slip by a frame while every count stays right. The policy never sees the task done.

    Remedy: look at the episodes with `dr-audit inspect DATASET`. If they end on another scene, store the
    observation from before each step, or the final one that the environment keeps in its `info`.
    """
    sightings: Sightings = {}
    left: set[int] = set()
    for view in views(audit):
        ends, starts = view.thumbnails[:, LAST], view.thumbnails[:, FIRST]
        # After the last episode, and before a failed attempt, its own start must stand in.
        gaps = np.minimum(difference(ends, np.roll(starts, -1, axis=0)), difference(ends, starts))
        likeness = difference(ends, view.thumbnails[:, LAST - 1]) / (gaps + 0.05)
        ranked = [view.episodes[place] for place in np.argsort(-likeness, kind="stable")]
        prove = partial(_last_leap, audit, view, gaps)
        leaps, _ = examined(audit, ranked[: (likeness > 1.5).sum()], prove)
        if not any(leap.is_matched for leap in _unexplained(audit, leaps, slice(None, None, -1)).values()):
            continue
        leaps, rest = examined(audit, ranked, prove)
        left.update(rest)
        for episode, leap in _unexplained(audit, leaps, slice(None, None, -1)).items():
            if leap.is_matched or leap.share > _ACCOMPANIED:
                after = view.cite(episode + 1, 0) if episode + 1 in view.places else ()
                text = f"{view.camera.name} leaps by {leap.size:.1f} levels at its last frame"
                sightings.setdefault(episode, Sighting(text, view.cite(episode, -2, -1) + after))
    yield from suspected(audit, sightings, "the last frame of {episodes} is from after the next reset")
    yield from unexamined(sorted(left - sightings.keys()))


def _reaches(view: View, places: slice = slice(None)) -> Floats:
    """The most that the picture changes in each episode, without its outermost frames."""
    inner = view.thumbnails[places, SECOND:LAST]
    return np.asarray(np.max([difference(inner[:, 0], inner[:, at]) for at in (2, 3, 4)], axis=0))


def _last_leap(audit: Audit, view: View, gaps: Floats, source: FrameSource, episode: int) -> _Leap | None:
    length = audit.dataset.episodes[episode].length
    frames = view.decoded(source, episode, range(max(length - 3, 0), length))[::-1]
    return _leap(audit, view, episode, frames, gaps[view.places[episode]])


def _leap(audit: Audit, view: View, episode: int, frames: Pixels, gap: float) -> _Leap | None:
    """`frames` run inward from the outermost, which is `gap` from what lies across the reset."""
    if audit.dataset.episodes[episode].length < _SHORTEST:
        return None
    size, step = difference(frames[:2], frames[1:]).tolist()
    place = view.places[episode]
    reach = float(_reaches(view, slice(place, place + 1))[0])
    if size <= max(1.5 * step, _MATCHED * reach) or cell_change(*frames[:2]) < 2 * codec_noise(
        view.scans[episode].sizes
    ):
        return None
    reach = max(reach, 0.3)
    greys = (frames[:2] @ LUMA).astype(np.uint8)[..., None]
    return _Leap(size, size / reach, bool(difference(*greys) > _ACCOMPANIED * reach), size > 2.5 * gap)


def _unexplained(audit: Audit, leaps: dict[int, _Leap], inward: slice) -> dict[int, _Leap]:
    """Without those in which the robot itself moves fast at that end."""
    fast = set()
    for episode, state in audit.shared(Motion).states(leaps) if leaps else ():
        steps = np.abs(np.diff(state[inward], axis=0)).mean(axis=1)
        usual = np.quantile(steps, 0.9)
        # A state that leaps far beyond any movement was taken on the wrong side of the reset too.
        if max(1.3 * steps[1], usual / 2) < steps[0] and not (
            leaps[episode].is_matched and steps[0] > 3 * usual
        ):
            fast.add(episode)
    return {episode: leap for episode, leap in leaps.items() if episode not in fast}
