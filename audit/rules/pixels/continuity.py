"""Whether each camera follows its episode from the first frame to the last."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dr_audit.audit.foundation.text import named
from dr_audit.audit.rules import Audit, NotChecked, Notes, Results, rule, subjects
from dr_audit.audit.rules.integrity.common import ACTION, state_column
from dr_audit.audit.rules.integrity.values import jumps
from dr_audit.audit.rules.pixels.evidence import (
    FIRST,
    LAST,
    SECOND,
    THIRD,
    Motion,
    View,
    suspected,
    unseen,
    views,
)
from dr_audit.audit.sources.frames import FrameSource
from dr_audit.audit.sources.scan import StretchScan
from dr_audit.audit.sources.similarity.thumbnails import cell_change, codec_noise, difference

# The least mean difference, in levels of 255, that is a change of scene and not codec noise.
_VISIBLE = 0.6
# A cell has changed past this many levels, and fingers before the lens change up to this share of cells.
_CHANGED, _FINGERS = 9, 0.4


@rule("integrity", needs=("video",), about=subjects.colour_cameras(1))
def frames_blank(audit: Audit) -> Results:
    """A camera shows one flat colour.

    The renderer failed, the camera was not ready, or it is inside an object. The policy is blind there.

    Remedy: look at the episodes with `dr-audit inspect DATASET`. Check that the camera has started, and that
    nothing covers it.
    """
    notes = {
        episode: f"{view.camera.name}, {_blank_frames(scan)}"
        for view in views(audit)
        for episode, scan in view.scans.items()
        if scan.blank
    }
    yield from suspected(audit, notes, "a camera shows nothing in {episodes}")


def _blank_frames(scan: StretchScan) -> str:
    return "every frame decoded" if len(scan.blank) == len(scan.decoded) else named("frame", scan.blank)


@rule("integrity", needs=("video",), about=subjects.ROWS, caused_by=("frames-blank", "camera-frozen"))
def first_frame_stale(audit: Audit) -> Results:
    """Frame 0 shows the scene, or the state, from before the reset.

    A driver can hand over an old reading, and some simulators render from the last step's buffers until they
    are stepped again. The first action is then paired with the previous attempt's end.

    Remedy: read the cameras and the state afresh after each reset, before the first `add_frame`.
    """
    notes: Notes = {}
    for view in views(audit):
        for episode, note in _stale_frames(audit, view):
            notes.setdefault(episode, f"{view.camera.name} {note}")
    for episode in (episode for episode, frame in jumps(audit).items() if frame == 1):
        notes.setdefault(episode, "the state leaps from frame 0 to frame 1")
    yield from suspected(audit, notes, "frame 0 of {episodes} is from before the reset")


def _stale_frames(audit: Audit, view: View) -> Iterator[tuple[int, str]]:
    unexplained = {}
    for place, (episode, frames) in enumerate(zip(view.episodes, view.thumbnails, strict=True)):
        leap = float(difference(frames[FIRST], frames[SECOND]))
        if leap < _VISIBLE / 2 or audit.dataset.episodes[episode].length < 4:
            continue
        step = float(difference(frames[SECOND], frames[THIRD]))
        reach = difference(frames[SECOND], frames[THIRD:]).max()
        scan = view.scans[episode]
        if leap < max(1.5 * step, 0.4 * reach) or cell_change(*frames[:2]) < 2 * codec_noise(scan.sizes):
            continue
        follows = place > 0 and view.episodes[place - 1] == episode - 1
        if follows and leap > 3 * difference(frames[FIRST], view.thumbnails[place - 1, LAST]):
            yield episode, f"starts on the last frame of episode {episode - 1}, then leaps"
        elif leap > max(_VISIBLE, 0.5 * reach):
            # After a failed attempt, the stale picture is one that the dataset does not have.
            unexplained[episode] = (
                f"changes by {leap:.1f} levels from frame 0 to 1, and {step:.1f} from 1 to 2"
            )
    for episode, state in audit.shared(Motion).states(list(unexplained)) if unexplained else ():
        first, second = np.abs(np.diff(state[:3], axis=0)).mean(axis=1)
        if first > max(1.3 * second, 0.1):
            del unexplained[episode]  # the robot itself starts fast
    yield from unexplained.items()


_CUT_CAUSES = (
    "frames-repeated",
    "frames-blank",
    "camera-frozen",
    "rollouts-joined",
    "first-frame-stale",
    "timestamp-gap",
)


@rule("integrity", needs=("video",), about=subjects.colour_cameras(1), caused_by=_CUT_CAUSES)
def video_cut(audit: Audit) -> Results:
    """The picture cuts to another scene in the middle of an episode.

    Frames of another episode or camera are mixed in, the windows have slipped, or the simulator was reset
    without saving. A gripper that snaps shut is no cut. Only `--deep` looks for this.

    Remedy: look at the episodes with `dr-audit inspect DATASET`. If another scene is mixed in, correct
    their windows or the recording loop.
    """
    changing = [
        parameter.name
        for parameter in audit.catalog.provenance.parameters
        if parameter.category in ("appearance", "sensor") and parameter.when in ("step", "event")
    ]
    if not views(audit):
        yield from unseen(audit)
    elif audit.depth != "deep":
        yield NotChecked("only --deep decodes every frame")
    elif changing:
        yield NotChecked(f"{changing[0]} is drawn anew during an episode")
    else:
        notes = {
            episode: f"{view.camera.name} cuts at {named('frame', frames)}"
            for view in views(audit)
            for (episode, scan), samples, backdrop in zip(
                view.scans.items(), view.thumbnails, view.medians, strict=True
            )
            if (frames := cuts(scan, least=float(np.median(difference(samples, backdrop)))))
            if (frames := _unexplained(audit, view, episode, frames))
        }
        yield from suspected(audit, notes, "the picture cuts to another scene within {episodes}")


def _unexplained(audit: Audit, view: View, episode: int, frames: list[int]) -> list[int]:
    """Without those where one or two values switch, as a gripper does right in front of a wrist camera."""
    switching: set[int] = set()
    for values in audit.dataset.read(episode, [state_column(audit.dataset) or "", ACTION]).values.values():
        with np.errstate(all="ignore"):
            shares = (values.astype(float) - values.min(axis=0)) / np.ptp(values.astype(float), axis=0)
            two_state = (np.abs(shares - 0.5) > 0.3).mean(axis=0) > 0.9
            leaps = (two_state & (np.abs(np.diff(shares, axis=0)) > 0.7)).sum(axis=1)
        # The fingers may follow their command by a frame.
        switching |= {
            row + lag for row in np.flatnonzero((leaps > 0) & (leaps <= 2)).tolist() for lag in (1, 2)
        }
    with FrameSource(audit.dataset) as source:

        def is_local(frame: int) -> bool:
            before, after = view.decoded(source, episode, [frame - 1, frame])
            changed = np.abs(before.astype(int) - after).max(axis=-1) > _CHANGED
            return bool(changed.mean() < _FINGERS)

        return [frame for frame in frames if frame not in switching or not is_local(frame)]


def cuts(scan: StretchScan, least: float = 0) -> list[int]:
    """The frames that differ from the one before far more than their neighbours do."""
    steps = scan.steps[1:]
    if len(steps) < 4 or len(scan.decoded) <= scan.decoded[-1]:
        return []
    # The third largest of seven, since one foreign frame makes two cuts.
    around = np.sort(sliding_window_view(np.pad(steps, 3, mode="reflect"), 7))[:, -3]
    usual = float(np.quantile(steps, 0.9, method="lower"))
    frames: list[int] = (
        np.flatnonzero(steps > np.maximum(3 * around, max(_VISIBLE, least, usual))) + 1
    ).tolist()
    return frames
