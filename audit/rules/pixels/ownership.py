"""Whether frames belong to the episode and the camera that they are stored under."""

from collections.abc import Container, Iterator
from functools import cache, partial
from itertools import combinations

import numpy as np

from dr_audit.audit.analyses.copies.neighbours import nearest
from dr_audit.audit.foundation.arrays import Floats, Integers, Mask, short_median
from dr_audit.audit.rules import Audit, NotChecked, Results, rule, subjects
from dr_audit.audit.rules.pixels.evidence import (
    LAST,
    MIDDLE,
    THIRD,
    Motion,
    Sighting,
    Sightings,
    View,
    once,
    proven,
    suspected,
    views,
)
from dr_audit.audit.sources.frames import FrameSource
from dr_audit.audit.sources.scan.results import Pixels
from dr_audit.audit.sources.similarity.thumbnails import cell_change, cells, codec_noise, difference

# How many episodes with nearly the same brightness each one is held against.
_NEIGHBOURS = 8
_DECODED_PAIRS, _PAIRS_AT_ONCE = 32, 32
# Suspects are compared at the ends of so many equal parts: the more only where the fewer leave it open.
# The scan has kept the frames at the quarters.
_PARTS = 8, 16
# In standard deviations of the state.
_OTHER_MOVEMENT = 0.1
_COMPARING = "Comparing videos"


Pair = tuple[int, int]


def _match(these: Pixels, those: Pixels, noise: float | Floats, typically: float = 1) -> Mask:
    """Whether two rows of thumbnails are one video. A codec's worst errors come in few frames."""
    changes = np.abs(cells(np.subtract(these, those, dtype=np.int16))).max(axis=-1)
    return np.asarray((changes.max(axis=-1) <= 1.5 * noise) & (short_median(changes) <= typically * noise))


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
@once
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
    for view in views(audit):
        pairs = [*_equal_thumbnails(audit, view), *_equal_openings(audit, view)]
        news = [(a, b) for a, b in pairs if a not in sightings or b not in sightings]
        for a, b, at in _shared_frames(audit, view, news, sightings.keys()):
            for one, other in ((a, b), (b, a)):
                text = f"{view.camera.name} is the same as in episode {other}"
                sightings[one] = Sighting(text, view.cite(one, at) + view.cite(other, at))
    yield from suspected(
        audit, sightings, "{episodes} share frames, though the robot moves differently in them"
    )


def _shared_frames(
    audit: Audit, view: View, pairs: list[Pair], known: Container[int]
) -> Iterator[tuple[int, int, int]]:
    """The pairs with one video, unless both are `known` by then, and a frame that shows it."""
    states = dict(audit.shared(Motion).states({e for pair in pairs for e in pair})) if pairs else {}

    @cache
    def movement(episode: int, length: int, parts: int) -> Floats:
        # A camera on the wrist sees the same movement alike, wherever it began.
        return np.asarray(states[episode][_moments(length, parts)] - states[episode][0])

    def apart(a: int, b: int, length: int, parts: int) -> Floats:
        return short_median(np.abs(movement(a, length, parts) - movement(b, length, parts)))

    def decoded(parts: int, source: FrameSource, span: tuple[int, int]) -> Pixels:
        episode, length = span
        return view.decoded(source, episode, _moments(length, parts))

    compared = ((a, b, min(len(states[a]), len(states[b]))) for a, b in pairs if a in states and b in states)
    unclear = [each for each in compared if apart(*each, max(_PARTS)).max() > _OTHER_MOVEMENT]
    for parts in _PARTS:
        suspects, unclear = unclear, []
        # However many others an episode resembles, it is decoded once.
        spans = sorted({(episode, length) for *pair, length in suspects for episode in pair})
        seen = proven(audit, spans, partial(decoded, parts))
        for done, (a, b, length) in enumerate(suspects):
            these, those = seen.get((a, length)), seen.get((b, length))
            if (a in known and b in known) or these is None or those is None:
                continue
            audit.progress(_COMPARING, done, len(suspects))
            if not _match(these, those, noise := codec_noise(view.scans[a].sizes)):
                continue
            # Where the picture stands still, it says nothing about the robot.
            gaps = apart(a, b, length, parts) * _has_moved(these, noise)
            # So few frames cannot tell a codec's worst error from a real difference.
            is_marginal = parts < max(_PARTS) and cell_change(these, those) > noise
            if (telling := gaps > _OTHER_MOVEMENT).sum() < 2 or is_marginal:
                unclear.append((a, b, length))
            elif _match(these[telling], those[telling], noise, typically=0.6):
                yield a, b, _moments(length, parts)[gaps.argmax()]


def _moments(length: int, parts: int) -> list[int]:
    return sorted({min(length * part // parts, length - 1) for part in range(parts + 1)})


def _has_moved(frames: Pixels, noise: float) -> Mask:
    """Each, since the one before."""
    return np.asarray(np.abs(np.diff(cells(frames), axis=0, prepend=cells(frames[:1]))).max(axis=1) > noise)


def _matching(audit: Audit, view: View, pairs: Integers, frames: slice, typically: float = 1) -> list[Pair]:
    """Those of these pairs of places whose thumbnails match: each once, in order, and as episodes."""
    size, thumbnails = len(view.episodes), view.thumbnails[:, frames]
    first, second = np.divmod(np.unique(pairs.min(axis=0) * size + pairs.max(axis=0)), size)
    noises = np.array([codec_noise(scan.sizes) for scan in view.scans.values()])
    found: list[Pair] = []
    for start in range(0, len(first), _PAIRS_AT_ONCE):
        audit.progress(_COMPARING, start, len(first))
        a, b = first[start : start + _PAIRS_AT_ONCE], second[start : start + _PAIRS_AT_ONCE]
        same = _match(thumbnails[a], thumbnails[b], noises[a], typically)
        found += [(view.episodes[x], view.episodes[y]) for x, y in zip(a[same], b[same], strict=True)]
    return found


def _equal_openings(audit: Audit, view: View) -> list[Pair]:
    """Of two lengths, only the openings line up. These are the likeliest such pairs, if alike midway too."""
    lengths = np.array([audit.dataset.episodes[episode].length for episode in view.episodes])
    if not np.ptp(lengths):
        return []
    points = (view.thumbnails[:, at].reshape(len(lengths), -1) for at in (THIRD, MIDDLE, LAST))
    partners = np.concatenate(
        [nearest(each.astype(np.float32), seed=0, window=_NEIGHBOURS) for each in points]
    )
    pairs = np.stack([np.tile(np.arange(len(lengths)), 3), partners])
    pairs = pairs[:, lengths[pairs[0]] != lengths[pairs[1]]]

    def distance(pair: Pair) -> float:
        return float(difference(*(view.thumbnails[view.places[episode]] for episode in pair)).mean())

    def is_alike_midway(source: FrameSource, pair: Pair) -> bool:
        middle = [int(min(lengths[view.places[episode]] for episode in pair)) // 2]
        these, those = (view.decoded(source, episode, middle) for episode in pair)
        return bool(_match(these, those, codec_noise(view.scans[pair[0]].sizes), typically=1.5))

    likeliest = sorted(_matching(audit, view, pairs, slice(THIRD + 1), typically=1.5), key=distance)
    return [
        pair for pair, alike in proven(audit, likeliest[:_DECODED_PAIRS], is_alike_midway).items() if alike
    ]


def _equal_thumbnails(audit: Audit, view: View) -> list[Pair]:
    """Episodes with the same thumbnails lie close together in any ordering by a sum of their cells."""
    flat = view.thumbnails.reshape(len(view.thumbnails), -1)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (flat.shape[1], 8))
    sums = np.concatenate([part @ signs for part in np.array_split(flat, len(flat) // 1000 + 1)])
    lengths = np.array([audit.dataset.episodes[episode].length for episode in view.episodes])
    # Noise of a level or two in each cell adds up to about this much.
    slack, pairs = 6 * np.sqrt(flat.shape[1]), []
    for column in sums.T:
        order = np.lexsort((column, lengths))
        for apart in range(1, _NEIGHBOURS + 1):
            a, b = order[:-apart], order[apart:]
            close = (lengths[a] == lengths[b]) & (np.abs(sums[a] - sums[b]).max(axis=1, initial=0) < slack)
            pairs.append([a[close], b[close]])

    @cache
    def moves(episode: int) -> bool:
        frames = view.thumbnails[view.places[episode]]
        return cell_change(frames[:1], frames[1:]) > 2 * codec_noise(view.scans[episode].sizes)

    return [(a, b) for a, b in _matching(audit, view, np.hstack(pairs), slice(None)) if moves(a)]
