"""Whether frames belong to the episode and the camera that they are stored under."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import combinations

import numpy as np

from dr_audit.audit.analyses.copies.neighbours import nearest
from dr_audit.audit.foundation.arrays import Floats
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.rules import Audit, NotChecked, Results, rule, subjects
from dr_audit.audit.rules.pixels.evidence import (
    LAST,
    MIDDLE,
    THIRD,
    Motion,
    Sighting,
    Sightings,
    View,
    suspected,
    views,
)
from dr_audit.audit.sources.frames import FrameSource
from dr_audit.audit.sources.frames.footage import spread
from dr_audit.audit.sources.scan import StretchScan
from dr_audit.audit.sources.scan.results import Pixels
from dr_audit.audit.sources.similarity.thumbnails import cell_change, cells, codec_noise, difference

# How many episodes with nearly the same brightness each one is held against.
_NEIGHBOURS = 8
_DECODED_PAIRS, _DECODED_FRAMES, _KEPT_DECODED = 32, 12, 1024
# In standard deviations of the state.
_OTHER_MOVEMENT = 0.1


def _match(these: Pixels, those: Pixels, noise: float, typically: float = 1) -> bool:
    """Whether two rows of thumbnails are one video. A codec's worst errors come in few frames."""
    changes = np.abs(cells(these) - cells(those)).max(axis=1)
    return bool(changes.max() <= 1.5 * noise and np.median(changes) <= typically * noise)


@rule("integrity", needs=("video",), about=subjects.colour_cameras(2), caused_by=("frames-blank",))
def camera_duplicate(audit: Audit) -> Results:
    """Two cameras show the same frames.

    One buffer or one file was stored under both keys, and the other view is lost.

    Remedy: look at the episodes with `dr-audit inspect DATASET`. If a view is lost, restore the videos from
    a good copy, or give each camera its own buffer and record again.
    """
    notes = {
        episode: Sighting(
            f"{a.camera.name} and {b.camera.name} are the same", a.cite(episode) + b.cite(episode)
        )
        for a, b in combinations(views(audit), 2)
        for episode in _same_on_both(a, b)
    }
    yield from suspected(audit, notes, "two cameras show the same frames in {episodes}")


def _same_on_both(a: View, b: View) -> list[int]:
    episodes = sorted(a.places.keys() & b.places.keys())
    changes = [cell_change(a.thumbnails[a.places[e]], b.thumbnails[b.places[e]]) for e in episodes]
    # Cameras that usually differ by far more leave room for a poor codec. A stereo pair does not.
    room = sorted(changes)[len(changes) * 3 // 5] / 3 if changes else 0
    noises = (codec_noise(a.scans[e].sizes | b.scans[e].sizes) for e in episodes)
    return [
        e
        for e, change, noise in zip(episodes, changes, noises, strict=True)
        if change <= min(max(room, noise), 1.5 * noise)
    ]


@rule(
    "integrity",
    needs=("video",),
    about=(subjects.colour_cameras(1), subjects.episodes(2)),
    caused_by=("frames-blank",),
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
    sightings: Sightings = {}
    with FrameSource(audit.dataset) as source:
        for view in views(audit):
            pairs = [*_equal_thumbnails(audit, view), *_equal_openings(audit, view)]
            involved = {episode for pair in pairs for episode in pair}
            states = dict(audit.shared(Motion).states(involved)) if pairs else {}
            decoded = lru_cache(_KEPT_DECODED)(partial(view.decoded, source))
            for a, b in pairs:
                is_news = a in states and b in states and not {a, b} <= sightings.keys()
                if is_news and (at := _shared_frame(decoded, view, a, b, states)):
                    for one, other in ((a, b), (b, a)):
                        text = f"{view.camera.name} is the same as in episode {other}"
                        sightings[one] = Sighting(text, view.cite(one, at) + view.cite(other, at))
    yield from suspected(
        audit, sightings, "{episodes} share frames, though the robot moves differently in them"
    )


def _shared_frame(
    decoded: Callable[[int, tuple[int, ...]], Pixels], view: View, a: int, b: int, states: dict[int, Floats]
) -> int | None:
    """If the two have one video: where it shows a movement that they do not both make."""
    frames = spread(min(len(states[a]), len(states[b])), _DECODED_FRAMES)
    # A camera on the wrist sees the same movement alike, wherever it began.
    ours, theirs = (states[episode][frames] - states[episode][0] for episode in (a, b))
    apart, noise = np.median(np.abs(ours - theirs), axis=1), codec_noise(view.scans[a].sizes)
    if apart.max() <= _OTHER_MOVEMENT:
        return None
    try:
        for chosen in ([frames[len(frames) // 2]], frames):
            these, those = (decoded(episode, tuple(chosen)) for episode in (a, b))
            if not _match(these, those, noise if chosen is frames else 1.5 * noise):
                return None
    except UnreadableError:
        return None
    # Where the picture stands still, it says nothing about the robot.
    moved = np.abs(np.diff(cells(these), axis=0, prepend=cells(these[:1]))).max(axis=1) > noise
    telling = moved & (apart > _OTHER_MOVEMENT)
    if telling.sum() < 2 or not _match(these[telling], those[telling], noise, typically=0.6):
        return None
    return frames[int((apart * telling).argmax())]


def _moves(scan: StretchScan, frames: Pixels) -> bool:
    return cell_change(frames[:1], frames[1:]) > 2 * codec_noise(scan.sizes)


def _equal_openings(audit: Audit, view: View) -> list[tuple[int, int]]:
    """Of two lengths, only the openings line up. These are the likeliest such pairs."""
    lengths, thumbnails = [audit.dataset.episodes[e].length for e in view.episodes], view.thumbnails
    noise = codec_noise(view.scans[view.episodes[0]].sizes)
    pairs: set[tuple[int, int]] = set()
    for frame in (THIRD, MIDDLE, LAST) if len(set(lengths)) > 1 else ():
        points = thumbnails[:, frame].reshape(len(lengths), -1).astype(np.float32)
        for a, b in enumerate(nearest(points, seed=0, window=_NEIGHBOURS).tolist()):
            these, those = thumbnails[[a, b], : THIRD + 1]
            if lengths[a] != lengths[b] and _match(these, those, noise, typically=1.5):
                pairs.add((min(a, b), max(a, b)))
    likeliest = sorted(pairs, key=lambda pair: (float(difference(*thumbnails[list(pair)]).mean()), pair))
    return [(view.episodes[a], view.episodes[b]) for a, b in likeliest[:_DECODED_PAIRS]]


def _equal_thumbnails(audit: Audit, view: View) -> Iterator[tuple[int, int]]:
    """Episodes with the same thumbnails lie close together in any ordering by a sum of their cells."""
    flat = view.thumbnails.reshape(len(view.thumbnails), -1)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (flat.shape[1], 8))
    sums = np.concatenate([part @ signs for part in np.array_split(flat, len(flat) // 1000 + 1)])
    lengths = np.array([audit.dataset.episodes[episode].length for episode in view.episodes])
    # Noise of a level or two in each cell adds up to about this much.
    slack, found = 6 * np.sqrt(flat.shape[1]), set()
    for column in sums.T:
        order = np.lexsort((column, lengths))
        for apart in range(1, _NEIGHBOURS + 1):
            a, b = order[:-apart], order[apart:]
            close = (lengths[a] == lengths[b]) & (np.abs(sums[a] - sums[b]).max(axis=1, initial=0) < slack)
            found |= set(zip(np.minimum(a, b)[close].tolist(), np.maximum(a, b)[close].tolist(), strict=True))
    for first, second in sorted(found):
        frames, pair = view.thumbnails[first], (view.episodes[first], view.episodes[second])
        scan = view.scans[pair[0]]
        if _match(frames, view.thumbnails[second], codec_noise(scan.sizes)) and _moves(scan, frames):
            yield pair
