"""Cameras that stand still while the robot does not."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.rules import Audit, NotChecked, Results, rule, subjects
from dr_audit.audit.rules.pixels.continuity import cuts
from dr_audit.audit.rules.pixels.evidence import Motion, View, spaced, suspected, views
from dr_audit.audit.sources.frames import FrameSource, episode_footage
from dr_audit.audit.sources.similarity.thumbnails import cell_change, codec_noise, difference

# A robot that travels this far, in standard deviations, shows in any camera that sees it.
_VISIBLE_TRAVEL = 0.25
# So does a change of this share of the largest that the camera sees in an episode.
_VISIBLE_SHARE = 0.15
# A camera may run slower than the rows, and repeat frames for less than this.
_SHORTEST_SECONDS = 0.4
# How many other episodes show what the camera should have seen, and for how many stills that is tested.
_REFERENCE_EPISODES, _MOST_TESTED = 5, 40


@dataclass(frozen=True)
class _Still:
    """A run of equal frames during which the robot travels."""

    episode: int
    first: int
    last: int
    pose: NDArray[np.float64]
    """The state at its start."""
    duration: int
    """How many frames later the robot is furthest from there."""
    certain: bool
    """It fills the episode, or ends with the picture leaping to catch up."""


@rule(
    "integrity",
    needs=("video",),
    about=subjects.colour_cameras(1),
    caused_by=("frames-blank", "camera-swapped", "rollouts-joined"),
)
def camera_frozen(audit: Audit) -> Results:
    """A camera repeats one picture while the robot moves.

    The policy learns that its actions change nothing. A still scene at the start or end is normal. So is
    a movement that this camera does not see in other episodes either, such as a lift seen from the wrist.
    Only `--deep` finds every short freeze.

    Remedy: look at the episodes with `dr-audit inspect DATASET`. If the camera is frozen, take a new
    frame at every step and copy it before `add_frame`.
    """
    cameras = views(audit)
    if cameras and not audit.shared(Motion).is_known:
        yield NotChecked("no state column shows when the robot moves")
        return
    notes = {
        still.episode: f"{view.camera.name} is the same from frame {still.first} to {still.last}"
        for view, stills in zip(cameras, _stills(audit, cameras), strict=True)
        for still in _freezes(audit, view, stills)
    }
    yield from suspected(audit, notes, "a camera freezes while the robot moves, in {episodes}")


def _stills(audit: Audit, cameras: list[View]) -> list[list[_Still]]:
    shortest = max(_SHORTEST_SECONDS * audit.dataset.info.fps, 2)
    runs = defaultdict(list)
    for number, view in enumerate(cameras):
        for episode, scan in view.scans.items():
            for first, last in scan.stills:
                if last - first >= shortest and first not in scan.blank:
                    runs[episode].append((number, scan, first, last))
    found: list[list[_Still]] = [[] for _ in cameras]
    for episode, state in audit.shared(Motion).states(runs) if runs else ():
        for number, scan, first, last in runs[episode]:
            # Between two samples that look alike, the robot may have left and come back.
            seen = scan.decoded[(scan.decoded >= first) & (scan.decoded <= last)]
            # By the typical element, since a gripper alone is easy for a camera to miss.
            travel = np.median(np.abs(state[seen] - state[first]), axis=1)
            if travel.max() > _VISIBLE_TRAVEL:
                certain = (first <= 1 and last == len(state) - 1) or last + 1 in cuts(scan)
                duration = int(seen[travel.argmax()]) - first
                found[number].append(_Still(episode, first, last, state[first], duration, certain))
    return found


def _freezes(audit: Audit, view: View, stills: list[_Still]) -> Iterator[_Still]:
    """Those in which the camera should have seen something, to judge by the same movement elsewhere."""
    yield from (still for still in stills if still.certain)
    if not (doubtful := [still for still in stills if not still.certain]):
        return
    states = dict(audit.shared(Motion).states(spaced(view.episodes, _REFERENCE_EPISODES)))
    with FrameSource(audit.dataset) as source:
        verdicts = {
            at: _should_show(audit, source, view, doubtful[at], states)
            for at in spaced(list(range(len(doubtful))), _MOST_TESTED)
        }
    majority = sum(verdicts.values()) > len(verdicts) / 2
    yield from (still for at, still in enumerate(doubtful) if verdicts.get(at, majority))


def _should_show(
    audit: Audit, source: FrameSource, view: View, still: _Still, states: dict[int, NDArray[np.float64]]
) -> bool:
    votes = []
    for episode in states.keys() - {still.episode}:
        footage = episode_footage(audit.dataset, episode)
        # The same pose at the same stage of the task: the way down is not the way up.
        stages = np.arange(footage.frame_count) / footage.frame_count
        stage = still.first / audit.dataset.episodes[still.episode].length
        start = int(
            (np.abs(states[episode] - still.pose).mean(axis=1) + 10 * np.abs(stages - stage)).argmin()
        )
        frames = (start, min(start + still.duration, footage.frame_count - 1))
        try:
            before, after = (_small(source.picture(footage, view.camera.key, at).rgb) for at in frames)
        except UnreadableError:
            continue
        samples = view.thumbnails[view.places[episode]]
        reach = difference(samples[:, None], samples[None]).max()
        plain = cell_change(before, after) > 3 * codec_noise(view.scans[episode].sizes)
        votes.append(plain and difference(before, after) > _VISIBLE_SHARE * reach)
    return sum(votes) > len(votes) / 2


def _small(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(Image.fromarray(rgb).resize((16, 16), Image.Resampling.BOX))
