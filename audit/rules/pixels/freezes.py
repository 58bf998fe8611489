"""Cameras that stand still while the robot does not.

Stillness alone proves nothing: the robot may have its background's colour, or carry the camera over a bare
table. A freeze also leaves an edge. The picture stops dead in mid-movement, or leaps to catch up.
"""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from dr_audit.audit.foundation.arrays import Floats
from dr_audit.audit.rules import Audit, NotChecked, Results, rule, subjects
from dr_audit.audit.rules.pixels.evidence import (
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
from dr_audit.audit.sources.frames.footage import spread
from dr_audit.audit.sources.scan.results import Pixels
from dr_audit.audit.sources.similarity.thumbnails import cell_change, cells, codec_noise, difference

# In standard deviations, by the typical element of the state, since a gripper alone is easy to miss.
_SOME_TRAVEL, _FAR = 0.25, 0.4
# A camera may run slower than the rows, and repeat frames for less than this.
_SHORTEST_SECONDS = 0.4
# At a low quality, a codec can pass over a faint movement for this long.
_STALL_SECONDS = 0.8
# One picture, encoded a few times, comes out at least twice within this share of the codec's noise.
_REPEATED = 0.3
# The most frames of a still that are decoded.
_VERIFIED = 24
# A long still holds these shares of the episode's path and of its frames.
_LONG_PATH, _LONG_TIME = 0.38, 0.45
# No camera misses this much of an episode by where it is placed.
_MOST_PATH, _MOST_TIME = 0.55, 0.65


@dataclass(frozen=True, eq=False)
class _Still:
    """A run of like frames during which the robot travels."""

    episode: int
    state: Floats
    first: int
    last: int
    stops_dead: bool = False

    @property
    def lasts(self) -> bool:
        return self.last == len(self.state) - 1

    @property
    def travel(self) -> float:
        return float(
            np.median(np.abs(self.state[self.first : self.last + 1] - self.state[self.first]), axis=1).max()
        )

    @property
    def share(self) -> float:
        """Of the robot's whole path."""
        steps = np.abs(np.diff(self.state, axis=0)).sum(axis=1)
        return float(steps[self.first : self.last].sum() / steps.sum())

    @property
    def time(self) -> float:
        return (self.last - self.first) / len(self.state)

    @property
    def is_long(self) -> bool:
        return self.share > _LONG_PATH and self.time > _LONG_TIME

    @property
    def is_most(self) -> bool:
        return self.share > _MOST_PATH and self.time > _MOST_TIME and self.travel > _FAR


@rule(
    "integrity",
    needs=("video",),
    about=subjects.colour_cameras(1),
    caused_by=("frames-blank", "camera-swapped", "rollouts-joined", "frames-trail-rows", "frames-repeated"),
)
@once
def camera_frozen(audit: Audit) -> Results:
    """A camera repeats one picture while the robot moves.

    The policy learns that its actions change nothing. A still scene at the start or end is normal. So is a
    movement that the camera cannot see, such as a lift seen from the wrist, or a robot in the colour of its
    background. Only `--deep` finds every short freeze.

    Remedy: look at the episodes with `dr-audit inspect DATASET`. If the camera is frozen, take a new
    frame at every step and copy it before `add_frame`.
    """
    cameras = views(audit)
    if cameras and not audit.shared(Motion).is_known:
        yield NotChecked("no state column shows when the robot moves")
        return
    sightings: Sightings = {}
    left: set[int] = set()
    for view, stills in zip(cameras, _stills(audit, cameras), strict=True):
        stills.sort(key=lambda still: -still.share)
        lasting = [still for still in stills if still.lasts]
        usual = lasting[len(view.scans) // 2].share if len(view.scans) // 2 < len(lasting) else 0
        # What most episodes end with is taken for a movement that cannot be seen, unless it is long.
        suspects = [
            still
            for still in lasting
            if still.is_long or still.time > _MOST_TIME or 4 * len(lasting) <= max(len(view.scans), 4)
        ]
        closer = partial(_closer, view, audit.dataset.info.fps)
        early, more = examined(audit, [still for still in stills if not still.lasts], closer)
        late, rest = examined(audit, suspects, closer)
        proven = [*early.values(), *late.values()]
        frozen = [still for still in proven if not still.lasts]
        # A camera that missed an earlier movement without freezing cannot see this episode's robot well.
        blind = {
            still.episode
            for still in stills
            if not still.lasts and still not in early and still.travel > _FAR
        }
        ends = [still for still in proven if still.lasts and (still.is_most or still.episode not in blind)]
        frozen += _frozen_to_the_end(ends, usual, len(lasting))
        for still in frozen:
            text = f"{view.camera.name} is the same from frame {still.first} to {still.last}"
            sightings[still.episode] = Sighting(text, view.cite(still.episode, still.first, still.last))
        left |= {still.episode for still in (*more, *rest) if frozen}
    yield from suspected(audit, sightings, "a camera freezes while the robot moves, in {episodes}")
    yield from unexamined(sorted(left - sightings.keys()))


def _stills(audit: Audit, cameras: list[View]) -> list[list[_Still]]:
    shortest = max(_SHORTEST_SECONDS * audit.dataset.info.fps, 2)
    runs = defaultdict(list)
    for number, view in enumerate(cameras):
        for episode, scan in view.scans.items():
            for first, last in scan.stills:
                if last - first >= shortest and first not in scan.blank:
                    runs[episode].append((number, first, last))
    found: list[list[_Still]] = [[] for _ in cameras]
    for episode, state in audit.shared(Motion).states(runs) if runs else ():
        for number, first, last in runs[episode]:
            if (still := _Still(episode, state, first, last)).travel > _SOME_TRAVEL:
                found[number].append(still)
    return found


def _frozen_to_the_end(stills: list[_Still], usual: float, lasting: int) -> list[_Still]:
    """`lasting` episodes end in stillness, and the typical one for the `usual` share of its path."""
    long = [still for still in stills if still.is_long]
    # Among many shorter ones, a long still is only the slowest case of something leaving the view.
    is_typical = 2 * len(long) >= lasting
    proofs = [(still.stops_dead and is_typical) or still.is_most for still in long]
    if 3 * sum(proofs) < len(long) and all(still.share < 1.8 * usual for still in long):
        return []
    return [s for s in stills if s.is_long or (usual == 0 and s.stops_dead and s.travel > _FAR)]


def _closer(view: View, fps: float, source: FrameSource, still: _Still) -> _Still | None:
    """With its exact ends, if it repeats one picture and, unless it lasts, ends with a leap."""
    scan, state, end = view.scans[still.episode], still.state, len(still.state) - 1
    noise = codec_noise(scan.sizes)

    @cache
    def picture(frame: int) -> Pixels:
        return np.asarray(view.decoded(source, still.episode, [frame])[0])

    def is_like(anchor: int, frame: int, slack: float = 1) -> bool:
        return cell_change(picture(frame), picture(anchor)) <= slack * noise

    # Between the frames that the scan decoded, the still may begin earlier and end later.
    first, last = still.first, still.last
    gap = range(last + 1, int(scan.decoded[scan.decoded > last].min(initial=end)) + 1)
    last += bisect_left(gap, True, key=lambda frame: not is_like(still.last, frame))
    sudden, large, snaps = 0.0, 0.0, False
    if last < end:
        after = np.stack([picture(frame) for frame in range(last, min(last + 4, end) + 1)])
        size, *steps = difference(after[1:], after[:-1]).tolist()
        # A gripper that snaps shut leaps in the state too.
        snaps = (
            2 * np.abs(state[last + 1] - state[last]).sum()
            > np.abs(state[first:last] - state[last]).sum(axis=1).max()
        )
        if not steps or cell_change(*after[:2]) < 2 * noise:
            return None
        samples = view.thumbnails[view.places[still.episode]]
        sudden = size / max(float(np.mean(steps)), 0.01)
        large = float(difference(after[0], after[1:3]).min()) / max(
            difference(samples[0], samples).max(), 0.01
        )
        if not _catches_up(sudden, large, stopped_dead=True):
            return None
    # Between two of them that look alike, the picture may also have left and come back.
    between = [first + at for at in spread(last - first + 1, _VERIFIED)]
    if (unlike := max((at for at in between if not is_like(still.last, at, 1.3)), default=None)) is None:
        unlike = int(scan.decoded[scan.decoded < first].max(initial=-1))
    gap = range(unlike + 1, next((at for at in between if at > unlike), last))
    first = gap.start + bisect_left(gap, True, key=partial(is_like, gap.stop))
    if last - first < 2 or replace(still, first=first, last=last).travel <= _SOME_TRAVEL:
        return None

    # A faint movement stays within the codec's noise too, but never gives the same picture twice.
    inner = np.arange(first + (last - first) // 3, last + 1)
    far = int(inner[np.abs(state[inner] - state[last]).sum(axis=1).argmax()])
    early, late = (
        cells(np.stack([picture(at) for at in range(a, a + 3) if first <= at <= last]))
        for a in (far - 1, last - 2)
    )
    if np.abs(early[:, None] - late).max(axis=-1).min() > _REPEATED * noise:
        return None

    stops_dead = False
    if 2 <= first <= last - 2:
        before, onward = state[first] - state[first - 2], state[first + 2] - state[first]
        goes_on = np.linalg.norm(onward - before) < 0.7 * np.linalg.norm(onward)
        stops_dead = bool(goes_on) and cell_change(picture(first - 2), picture(first)) > 1.5 * noise
    is_brief = last - first < _STALL_SECONDS * fps
    if last < end and (
        not _catches_up(sudden, large, stops_dead) or ((snaps or is_brief) and not stops_dead)
    ):
        return None
    return replace(still, first=first, last=last, stops_dead=stops_dead)


def _catches_up(sudden: float, large: float, stopped_dead: bool) -> bool:
    """By the leap's ratio to the steps after it, and its share of all that the episode changes."""
    return sudden > 1.5 and large > (0.2 if stopped_dead else 0.4 if sudden > 2.5 else 0.55)
