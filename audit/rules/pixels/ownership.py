"""Whether frames belong to the episode and the camera that they are stored under."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.analyses.copies.neighbours import nearest
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.rules import Audit, NotChecked, Notes, Results, rule, subjects
from dr_audit.audit.rules.pixels.evidence import MIDDLE, THIRD, Motion, View, spaced, suspected, views
from dr_audit.audit.sources.frames import FrameSource
from dr_audit.audit.sources.scan import StretchScan
from dr_audit.audit.sources.scan.results import sample_frames
from dr_audit.audit.sources.similarity.thumbnails import cell_change, codec_noise, difference

_REFERENCES = 32
# How many episodes with nearly the same brightness each one is held against.
_NEIGHBOURS = 8
_DECODED_PAIRS = 16


def _same(a: StretchScan, b: StretchScan) -> bool:
    if a.thumbnails is None or b.thumbnails is None:
        return False
    return cell_change(a.thumbnails, b.thumbnails) <= codec_noise(a.sizes | b.sizes)


@rule("integrity", needs=("video",), about=subjects.colour_cameras(2), caused_by=("frames-blank",))
def camera_duplicate(audit: Audit) -> Results:
    """Two cameras show the same frames.

    One buffer or one file was stored under both keys, and the other view is lost.

    Remedy: look at the episodes with `dr-audit inspect DATASET`. If a view is lost, restore the videos from
    a good copy, or give each camera its own buffer and record again.
    """
    notes = {
        episode: f"{a.camera.name} and {b.camera.name} are the same"
        for a, b in combinations(views(audit), 2)
        for episode in a.places.keys() & b.places.keys()
        if _same(a.scans[episode], b.scans[episode])
    }
    yield from suspected(audit, notes, "two cameras show the same frames in {episodes}")


@rule(
    "integrity",
    needs=("video",),
    about=(subjects.colour_cameras(2), subjects.episodes(2)),
    caused_by=("frames-blank", "camera-duplicate"),
)
def camera_swapped(audit: Audit) -> Results:
    """In some episodes, a camera shows what another camera shows in the rest.

    Cameras that are opened by number can change places between sessions. A policy then gets the wrist view
    where it expects the world's.

    Remedy: look at the episodes with `dr-audit inspect DATASET`. If the views have changed places, swap the
    frames back.
    """
    notes: Notes = {}
    layouts = {view.camera.key: _layouts(view) for view in views(audit)}
    for own, other in permutations(views(audit), 2):
        found = layouts[own.camera.key]
        like_own, like_other = (_likeness(found, own, layouts[v.camera.key], v) for v in (own, other))
        for place in np.flatnonzero((like_other > 0.6) & (1 - like_other < 0.4 * (1 - like_own))):
            notes.setdefault(own.episodes[place], f"{own.camera.name} shows the view of {other.camera.name}")
    yield from suspected(audit, notes, "a camera shows another camera's view in {episodes}")


def _layouts(view: View) -> NDArray[np.float32]:
    """Where each backdrop is light and dark, as unit vectors: much the same in any colours."""
    grey = view.medians.mean(axis=-1, dtype=np.float32).reshape(len(view.medians), -1)
    grey -= grey.mean(axis=1, keepdims=True)
    return np.asarray(grey / np.maximum(np.linalg.norm(grey, axis=1, keepdims=True), 1))


def _likeness(layouts: NDArray[Any], of: View, references: NDArray[Any], among: View) -> NDArray[Any]:
    """Each layout's median correlation with a camera's layouts in other episodes."""
    chosen = spaced(list(range(len(references))), _REFERENCES)
    correlations = layouts @ references[chosen].T
    itself = np.equal.outer(of.episodes, np.array(among.episodes)[chosen])
    return np.asarray(np.ma.median(np.ma.array(correlations, mask=itself), axis=1).filled(np.nan))  # type: ignore[no-untyped-call]


@rule(
    "integrity",
    needs=("video",),
    about=(subjects.colour_cameras(1), subjects.episodes(2)),
    caused_by=("frames-blank", "camera-frozen"),
)
def frames_repeated(audit: Audit) -> Results:
    """A camera shows the same frames in two episodes in which the robot moves differently.

    One of the two has the other's video. Episodes that are copies in their rows too are a matter for the
    leakage rules.

    Remedy: look at the episodes with `dr-audit inspect DATASET`. Restore the video of the one whose frames
    do not follow its state.
    """
    if views(audit) and not audit.shared(Motion).is_known:
        yield NotChecked("no state column shows when the robot moves")
        return
    pairs = [
        (v, *pair)
        for v in views(audit)
        for pair in (*_equal_thumbnails(audit, v), *_equal_openings(audit, v))
    ]
    involved = {episode for _, *pair in pairs for episode in pair}
    states = audit.shared(Motion).states(involved) if pairs else ()
    poses = dict(states)
    notes: Notes = {}
    for view, a, b in pairs:
        if a not in poses or b not in poses:
            continue
        frames = sample_frames(min(len(poses[a]), len(poses[b])))
        if np.median(np.abs(poses[a][frames] - poses[b][frames]), axis=1).max() > 0.1:
            notes[a], notes[b] = (f"{view.camera.name} is the same as in episode {e}" for e in (b, a))
    yield from suspected(audit, notes, "{episodes} share frames, though the robot moves differently in them")


def _moves(scan: StretchScan, frames: NDArray[Any]) -> bool:
    return cell_change(frames[:1], frames[1:]) > 3 * codec_noise(scan.sizes)


def _equal_openings(audit: Audit, view: View) -> Iterator[tuple[int, int]]:
    """Of two lengths, only the openings line up. The likeliest such pairs have their later frames decoded."""
    lengths, thumbnails = [audit.dataset.episodes[e].length for e in view.episodes], view.thumbnails
    noise = codec_noise(view.scans[view.episodes[0]].sizes)
    pairs: set[tuple[int, int]] = set()
    for frame in (THIRD, MIDDLE) if len(set(lengths)) > 1 else ():
        points = thumbnails[:, frame].reshape(len(lengths), -1).astype(np.float32)
        for a, b in enumerate(nearest(points, seed=0, window=_NEIGHBOURS).tolist()):
            if lengths[a] != lengths[b] and cell_change(*thumbnails[[a, b], : THIRD + 1]) <= noise:
                pairs.add((a, b) if lengths[a] < lengths[b] else (b, a))
    likeliest = sorted(pairs, key=lambda pair: (float(difference(*thumbnails[list(pair)]).mean()), pair))
    with FrameSource(audit.dataset) as source, suppress(UnreadableError):
        for short, long in likeliest[:_DECODED_PAIRS]:
            later = sample_frames(lengths[short])[THIRD + 1 :]
            changes = map(
                cell_change, *(view.decoded(source, view.episodes[at], later) for at in (short, long))
            )
            if _moves(view.scans[view.episodes[short]], thumbnails[short]) and all(
                c <= noise for c in changes
            ):
                yield view.episodes[short], view.episodes[long]


def _equal_thumbnails(audit: Audit, view: View) -> Iterator[tuple[int, int]]:
    """Episodes with the same thumbnails lie close together in any ordering by a sum of their cells."""
    cells = view.thumbnails.reshape(len(view.thumbnails), -1)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (cells.shape[1], 8))
    sums = np.concatenate([part @ signs for part in np.array_split(cells, len(cells) // 1000 + 1)])
    lengths = np.array([audit.dataset.episodes[episode].length for episode in view.episodes])
    # Noise of a level or two in each cell adds up to about this much.
    slack, found = 6 * np.sqrt(cells.shape[1]), set()
    for column in sums.T:
        order = np.lexsort((column, lengths))
        for apart in range(1, _NEIGHBOURS + 1):
            a, b = order[:-apart], order[apart:]
            close = (lengths[a] == lengths[b]) & (np.abs(sums[a] - sums[b]).max(axis=1, initial=0) < slack)
            found |= set(zip(np.minimum(a, b)[close].tolist(), np.maximum(a, b)[close].tolist(), strict=True))
    for first, second in sorted(found):
        frames, pair = view.thumbnails[first], (view.episodes[first], view.episodes[second])
        scans = [view.scans[episode] for episode in pair]
        if _same(*scans) and _moves(scans[0], frames):
            yield pair
