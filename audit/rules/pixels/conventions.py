"""Two sets of episodes whose pictures match once a flip, or a swap of cameras or colours, is undone."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from dr_audit.audit.foundation.arrays import Floats, Integers, Mask
from dr_audit.audit.foundation.findings import CitedFrame
from dr_audit.audit.foundation.text import named
from dr_audit.audit.rules import Audit, Finding, Results, rule, subjects
from dr_audit.audit.rules.pixels.appearances import appearances
from dr_audit.audit.rules.pixels.evidence import SECOND, View, spaced, unseen, views
from dr_audit.audit.rules.pixels.regression import best_cut, residuals, sums_before, unexplained

_REFERENCES = 64
# A camera's layouts must correlate this well with their mean, for there to be a convention at all.
_SETTLED = 0.6
# In the logarithm of red over blue: what a codec does, and a tint that is plain to see.
_NOISE, _TINT = 0.02, 0.08
# Undoing a swap must divide some measure's squared misfit by this much.
_GAIN = 10
# A convention seldom changes from one episode to the next, so each change must earn this much.
_PER_CHANGE = 4
_RUNS = 16
_QUANTILES = [0, 0.03, 0.15, 0.5, 0.85, 0.97, 1]
_FEW = (subjects.colour_cameras(1), subjects.episodes(3))


@rule(
    "integrity",
    needs=("video",),
    about=(subjects.colour_cameras(2), subjects.episodes(2)),
    caused_by=("frames-blank", "camera-duplicate"),
)
def camera_swapped(audit: Audit) -> Results:
    """In some episodes, a camera shows what another camera shows in the rest.

    Cameras that are opened by number can change places between sessions. A policy then gets the wrist view
    where it expects the world's. The pictures do not tell which episodes are right, so both sets are named.

    Remedy: look at an episode of each set with `dr-audit inspect DATASET`. If the views have changed places,
    swap the frames back in the set that is wrong.
    """
    layouts = {view.camera.key: _layouts(view) for view in views(audit)}
    for own, other in permutations(views(audit), 2):
        episodes = sorted(own.places.keys() & other.places.keys())
        shown, instead = (layouts[v.camera.key][[v.places[e] for e in episodes]] for v in (own, other))
        # Where one video is stored twice, nothing has changed places.
        if (odd := _minority(shown, instead) & ((shown * instead).sum(axis=1) < 0.9)).any():
            yield _two_cohorts(
                own, episodes, odd, f"{own.camera.name} shows the view of {other.camera.name}", other
            )
            break
    yield from unseen(audit)


@rule("integrity", needs=("video",), about=_FEW, caused_by=("frames-blank", "camera-swapped"))
def frames_flipped(audit: Audit) -> Results:
    """In some episodes, a camera's picture is upside down compared with the rest.

    OpenGL counts rows from the bottom, and only some scripts turn the picture over. A policy then has two
    worlds to learn. The pictures do not tell which way is up, so both sets of episodes are named.

    Remedy: look at an episode of each set with `dr-audit inspect DATASET`. If one set is upside down, turn
    its frames over.
    """
    turned: dict[bytes, Finding] = {}
    for view in views(audit):
        layouts = _layouts(view)
        grid = layouts.reshape(len(layouts), 2, *view.thumbnails.shape[2:4])
        odd = max(
            (_minority(layouts, np.flip(grid, axes).reshape(layouts.shape)) for axes in (2, (2, 3))),
            key=np.sum,
        )
        if odd.any():
            turned.setdefault(
                odd.tobytes(), _two_cohorts(view, view.episodes, odd, f"{view.camera.name} is upside down")
            )
    yield from turned.values()
    yield from unseen(audit)


def _layouts(view: View) -> Floats:
    """The edges of each episode's start and backdrop, as unit vectors: much the same in any colours."""
    pictures = np.stack([view.thumbnails[:, SECOND], view.medians], axis=1).astype(np.int16)
    edges = np.zeros(pictures.shape[:-1], np.float32)
    for axis in (2, 3):
        steps = np.moveaxis(np.abs(np.diff(pictures, axis=axis)).sum(axis=-1, dtype=np.int16), axis, 0)
        along = np.moveaxis(edges, axis, 0)
        along[1:] += steps
        along[:-1] += steps
    flat = np.sqrt(edges + 16).reshape(len(edges), -1)
    flat -= flat.mean(axis=1, keepdims=True)
    return np.asarray(flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-3))


def _minority(shown: Floats, instead: Floats) -> Mask:
    """The fewer episodes, if they show what the others have in `instead`."""
    nobody = np.zeros(len(shown), bool)
    if len(shown) < 2:
        return nobody
    contrasts = shown - instead
    sample = contrasts[spaced(list(range(len(shown))), _REFERENCES)]
    sides = contrasts @ (np.linalg.eigh(sample @ sample.T)[1][:, -1] @ sample) > 0
    odd = sides != sides[0] if 2 * (sides != sides[0]).sum() <= len(sides) else sides == sides[0]
    if not odd.any():
        return nobody
    usual, expected = (each[~odd].mean(axis=0) for each in (shown, instead))
    like_usual, like_expected = (shown @ each / max(np.linalg.norm(each), 1e-6) for each in (usual, expected))
    # Each against the others alone, since a few episodes are always much like their own mean.
    others = shown[~odd].sum(axis=0) - shown[~odd] * ((~odd).sum() > 1)
    settled = np.quantile(
        (shown[~odd] * others).sum(axis=1) / np.linalg.norm(others, axis=1).clip(1e-6), 0.25
    )
    proven = (
        odd & (like_expected > max(0.75 * settled, _SETTLED)) & (1 - like_expected < 0.5 * (1 - like_usual))
    )
    # With the object now above the middle and now below it, some episodes mirror others by chance.
    undecided = np.abs(like_usual - like_expected) < np.median((like_usual - like_expected)[~odd]) / 3
    if settled < _SETTLED or undecided.mean() > 0.15:
        return nobody
    is_sure = odd & ~undecided
    beside_one = np.convolve(is_sure, [1, 1, 1])[1:-1] > 0
    return np.asarray(odd & beside_one if 2 * proven.sum() >= odd.sum() else proven)


def _two_cohorts(view: View, episodes: list[int], odd: Mask, claim: str, *more: View) -> Finding:
    rest, few = (np.array(episodes)[side].tolist() for side in (~odd, odd))
    return Finding(
        severity="warning",
        message=f"{claim} in {named('episode', few)}, or else in {named('episode', rest)}",
        episodes=few if 3 * len(few) < len(episodes) else episodes,
        cohorts=[rest, few],
        frames=_one_of_each([view, *more], rest, few),
        evidence=["the two sets match once that is undone, but the pictures do not tell which is right"],
    )


def _one_of_each(cameras: list[View], *cohorts: list[int]) -> list[CitedFrame]:
    return [
        frame
        for view in cameras
        for cohort in cohorts
        if cohort
        for frame in view.cite(cohort[len(cohort) // 2])
    ]


@rule(
    "integrity",
    needs=("video",),
    about=_FEW,
    caused_by=("frames-blank", "camera-swapped", "frames-repeated", "content-leak", "duplicate-episodes"),
)
def colours_swapped(audit: Audit) -> Results:
    """Red and blue are swapped in some episodes.

    OpenCV gives blue first, and LeRobot expects red first. Where the colour of something large was drawn, the
    draws tell which episodes are wrong, even if all are. Otherwise both sets are named. A grey scene looks
    the same either way.

    Remedy: look at the episodes with `dr-audit inspect DATASET`. If the colours are wrong, convert the frames
    to RGB before `add_frame`.
    """
    cameras = views(audit)
    alone = [[view] for view in cameras if len(cameras) > 1]
    # One script usually handles all the cameras, and together they say more.
    yield from next(
        filter(None, (list(_swapped_colours(audit, each)) for each in (cameras, *alone) if each)), []
    )
    yield from unseen(audit)


def _swapped_colours(audit: Audit, cameras: list[View]) -> Iterator[Finding]:
    everyone = appearances(audit)
    episodes = sorted(set(everyone.episodes).intersection(*(view.scans for view in cameras)))
    if len(episodes) < 3:
        return
    rows = everyone.rows(episodes)
    drawn = [appearance for appearance in everyone.drawn if np.isfinite(appearance.values[rows]).all()]
    colours = [appearance for appearance in drawn if appearance.kind == "colour"]
    design = np.column_stack(
        [appearance.values[rows] @ [1, 0, -1] for appearance in colours]
        + [appearance.values[rows] for appearance in drawn if appearance.kind == "choice"]
        + [np.ones(len(rows))]
    )
    tints, greens = (
        np.hstack(each) for each in zip(*(_tints(view, episodes) for view in cameras), strict=True)
    )
    odd = _reversed(design, tints, np.array(everyone.runs)[rows])
    undone = np.where(odd[:, None], -tints, tints)
    # Colours that vary with no record can mirror each other by chance. Some tint must be the scene's own.
    is_settled = (
        np.abs(undone - residuals(design, undone)).mean(axis=0) > 6 * _scatter(design, undone)
    ).any()
    if odd.any() and not colours and not (is_settled and _alike(residuals(design, greens), odd)):
        return
    claim = "red and blue are swapped" + f" on {cameras[0].camera.name}" * (len(cameras) < len(views(audit)))
    for at, appearance in enumerate(colours):
        own = residuals(np.delete(design, at, axis=1), np.column_stack([design[:, at], undone]))
        fits = (
            own[:, 0] @ own[:, 1:] / (np.linalg.norm(own[:, 0]) * np.linalg.norm(own[:, 1:], axis=0) + 1e-9)
        )
        fits = fits[own[:, 1:].std(axis=0) > _TINT]
        is_told = (
            appearance.is_large
            and appearance.names_channels
            and len(np.unique(design[:, at])) > design.shape[1] + 2
        )
        if is_told and np.abs(fits).max(initial=0) > 0.98:
            wrong = odd if fits[np.abs(fits).argmax()] > 0 else ~odd
            right, swapped = (np.array(episodes)[side].tolist() for side in (~wrong, wrong))
            if swapped:
                yield Finding(
                    severity="warning",
                    message=f"{claim} in {named('episode', swapped)}",
                    episodes=swapped,
                    frames=_one_of_each(cameras[:1], swapped, right),
                    evidence=[
                        f"their red follows the blue drawn for {appearance.name}, and their blue the red"
                    ],
                )
            return
    if odd.any():
        yield _two_cohorts(cameras[0], episodes, odd if 2 * odd.sum() <= len(odd) else ~odd, claim)


def _tints(view: View, episodes: list[int]) -> tuple[Floats, Floats]:
    """Measures whose sign a swap reverses, from the smallest areas to the largest; and one that it keeps."""
    places = [view.places[episode] for episode in episodes]
    red, green, blue = np.log(view.medians[places].reshape(len(places), -1, 3).T + np.float32(16))
    ranked = np.quantile(red - blue, _QUANTILES, axis=0).T
    return (ranked + ranked[:, ::-1])[:, : len(_QUANTILES) // 2 + 1] / 2, np.median(
        green - (red + blue) / 2, axis=0
    )[:, None]


def _scatter(design: Floats, measures: Floats) -> Floats:
    return np.asarray(np.sqrt(np.square(residuals(design, measures)).mean(axis=0) + _NOISE**2))


def _alike(measures: Floats, odd: Mask) -> bool:
    return bool(np.abs(measures[odd].mean(axis=0) - measures[~odd].mean(axis=0)).max() < 2 * _NOISE)


def _reversed(design: Floats, tints: Floats, runs: np.ndarray) -> Mask:
    """The episodes whose tints fit the draws and the other episodes only with the opposite sign."""
    size, nobody = len(tints), np.zeros(len(tints), bool)

    def misfit(odd: Mask) -> Floats:
        return _scatter(design, np.where(odd[:, None], -tints, tints)) ** 2

    def refined(start: Mask) -> Mask:
        """An episode that is plainly of the other kind changes sides. A grey one stays where it is."""
        odd, trusted = start, ~nobody
        for _ in range(4):
            undone = np.where(odd[:, None], -tints, tints)
            expected = design @ (np.linalg.pinv(design[trusted], 1e-8) @ undone[trusted])
            noise = np.maximum(2 * np.median(np.abs(undone - expected), axis=0), _NOISE)
            plain, swapped = (
                np.log1p(np.square((each - expected) / noise)).sum(axis=1) for each in (tints, -tints)
            )
            odd = np.where(np.abs(plain - swapped) > tints.shape[1] / 2, swapped < plain, start)
            trusted = np.minimum(plain, swapped) <= np.quantile(np.minimum(plain, swapped), 0.9)
        return odd

    def by_cut(cuts: Integers) -> Floats:
        gram, moments, squares = sums_before(design[:, None], tints[:, None], cuts)
        left = unexplained(gram[-1], 2 * moments[:-1] - moments[-1], squares[-1])
        return np.asarray(np.log(left / size + _NOISE**2).sum(axis=1))

    def cost(odd: Mask) -> float:
        return float(np.log(misfit(odd)).sum() + _PER_CHANGE * np.diff(odd).sum() / size)

    by_run = (runs == run for run in np.unique(runs)[1:_RUNS])
    starts = [nobody, np.arange(size) >= best_cut(size, by_cut), *by_run]
    odd = min((each for start in starts for each in (start, refined(start))), key=cost)
    if odd.all() or not odd.any():
        return nobody
    gains, fewer = misfit(nobody) / misfit(odd), odd if 2 * odd.sum() <= size else ~odd
    # A few episodes add little to the whole misfit, so theirs is held against it.
    own = np.square(residuals(design, tints)[fewer]).mean(axis=0) / misfit(odd)
    is_plain = (np.maximum(gains, own * (gains > 2)) > _GAIN) & (np.abs(tints[fewer]).max(axis=0) > _TINT)
    return odd if (is_plain & (misfit(odd) < _TINT**2)).any() and gains.min() > 0.7 else nobody
