"""Whether each camera follows its episode from the first frame to the last."""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dr_audit.audit.foundation.text import named
from dr_audit.audit.rules import Audit, NotChecked, Results, rule, subjects
from dr_audit.audit.rules.integrity.common import ACTION, state_column
from dr_audit.audit.rules.pixels.evidence import (
    LOOKING_CLOSER,
    Sighting,
    View,
    once,
    suspected,
    unseen,
    views,
)
from dr_audit.audit.sources.frames import FrameSource, with_frames
from dr_audit.audit.sources.scan import StretchScan
from dr_audit.audit.sources.scan.results import Pixels
from dr_audit.audit.sources.similarity.thumbnails import difference

# The least mean difference, in levels of 255, that is a change of scene and not codec noise.
_VISIBLE = 0.6
# A cut changes at least this share of all that the episode changes. The first move after a pause does not.
_CUT_SHARE = 0.8
# A cell has changed past this many levels, and fingers before the lens change up to this share of cells.
_CHANGED, _FINGERS = 9, 0.4


@rule("integrity", needs=("video",), about=subjects.colour_cameras(1))
def frames_blank(audit: Audit) -> Results:
    """A camera shows one flat colour, or black with a few specks.

    The renderer failed, the camera was not ready, or it is inside an object. The policy is blind there.

    Remedy: look at the episodes with `dr-audit inspect DATASET`. Check that the camera has started, and that
    nothing covers it.
    """
    notes = {
        episode: Sighting(f"{view.camera.name}, {_blank_frames(scan)}", view.cite(episode, scan.blank[0]))
        for view in views(audit)
        for episode, scan in view.scans.items()
        if scan.blank
    }
    yield from suspected(audit, notes, "a camera shows nothing in {episodes}")


def _blank_frames(scan: StretchScan) -> str:
    return "every frame decoded" if len(scan.blank) == len(scan.decoded) else named("frame", scan.blank)


_CUT_CAUSES = (
    "frames-repeated",
    "frames-blank",
    "camera-frozen",
    "rollouts-joined",
    "first-frame-stale",
    "last-frame-reset",
    "frames-trail-rows",
    "timestamp-gap",
)


@rule("integrity", needs=("video",), about=subjects.colour_cameras(1), caused_by=_CUT_CAUSES)
@once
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
            episode: Sighting(
                f"{view.camera.name} cuts at {named('frame', frames)}",
                view.cite(episode, frames[0] - 1, frames[0]),
            )
            for view in views(audit)
            for episode, frames in _cuts_in(audit, view).items()
        }
        yield from suspected(audit, notes, "the picture cuts to another scene within {episodes}")


def _cuts_in(audit: Audit, view: View) -> dict[int, list[int]]:
    suspects = {
        episode: frames
        for (episode, scan), samples in zip(view.scans.items(), view.thumbnails, strict=True)
        if (frames := _cuts(scan, samples))
    }
    closer = partial(_unexplained, view, suspects)
    left = with_frames(audit.dataset, closer, list(suspects), LOOKING_CLOSER, audit.progress)
    return {episode: frames for episode, frames in zip(suspects, left, strict=True) if frames}


def _unexplained(view: View, cuts: dict[int, list[int]], source: FrameSource, episode: int) -> list[int]:
    """Without those that change only a part of the picture, as fast movements and a snapping gripper do."""
    frames, dataset = cuts[episode], source.dataset
    switching: set[int] = set()
    for values in dataset.read(episode, [state_column(dataset) or "", ACTION]).values.values():
        with np.errstate(all="ignore"):
            shares = (values.astype(float) - values.min(axis=0)) / np.ptp(values.astype(float), axis=0)
            two_state = (np.abs(shares - 0.5) > 0.3).mean(axis=0) > 0.9
            leaps = (two_state & (np.abs(np.diff(shares, axis=0)) > 0.7)).sum(axis=1)
        # The fingers may follow their command by a frame.
        switching |= {
            row + lag for row in np.flatnonzero((leaps > 0) & (leaps <= 2)).tolist() for lag in (1, 2)
        }

    def is_local(frame: int) -> bool:
        before, after = view.decoded(source, episode, [frame - 1, frame])
        changed = np.abs(before.astype(int) - after).max(axis=-1) > _CHANGED
        return bool(changed.mean() < _FINGERS)

    steps = view.scans[episode].steps
    ordinary = switching | {frame for frame in frames if steps[frame] < 3 * view.largest_step}
    return [frame for frame in frames if frame not in ordinary or not is_local(frame)]


def _cuts(scan: StretchScan, samples: Pixels) -> list[int]:
    """The frames that differ from the one before far more than their neighbours do."""
    steps = scan.steps[1:]
    if len(steps) < 4 or len(scan.decoded) <= scan.decoded[-1]:
        return []
    least = max(_VISIBLE, _CUT_SHARE * float(difference(samples[:, None], samples).max()))
    if steps.max() <= least:
        return []
    # The third largest of seven, since one foreign frame makes two cuts.
    around = np.sort(sliding_window_view(np.pad(steps, 3, mode="reflect"), 7))[:, -3]
    usual = float(np.quantile(steps, 0.9, method="lower"))
    frames = np.flatnonzero(steps > np.maximum(3 * around, max(least, 2 * usual))) + 1
    # The first and last frames have rules of their own.
    return [frame for frame in frames.tolist() if 1 < frame < len(steps)]
