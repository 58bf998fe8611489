"""Whether the pictures follow the appearance draws.

Light and paint multiply, so each cell's logarithm is fitted to those of all the draws together. A draw that
is applied has a slope near 1 wherever it shows. That no slope was found proves nothing: a warning needs the
fit to rule one out in most of every camera's picture.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from dr_audit.audit.foundation.arrays import Floats, Integers, Mask
from dr_audit.audit.foundation.text import named
from dr_audit.audit.rules import Audit, Finding, NotChecked, Results, Subject, all_rules, rule, subjects
from dr_audit.audit.rules.pixels.appearances import DrawnAppearance, appearance_draws, appearances
from dr_audit.audit.rules.pixels.evidence import SECOND, View, unseen, views
from dr_audit.audit.rules.pixels.regression import best_cut, residuals, sums_before, unexplained

# The least slope of an applied draw, and the least step in the logarithm between two options that differ.
_SLOPE, _STEP = 0.2, 0.08
# Draws that differ by less than this, beyond what the other draws explain, prove nothing.
_SPREAD = 0.05
# Shares of a camera's cells.
_SHOWN_IN, _RULED_OUT_IN = 0.06, 0.6
# No fit is trusted to be closer than this, and darker pixels than these many levels are mostly noise.
_NOISE, _DARK = 0.004, 8
# A table is in sight. A wall or a second lamp may not be.
_IN_SIGHT = re.compile(r"table|desk|counter", re.IGNORECASE)
_RUNS = 16
_HUES = np.array([[1, 0, -1], [-1, 2, -1]]) / np.sqrt([[2], [6]])

Verdict = Literal["shown", "absent", "unclear"]


@dataclass(frozen=True)
class _Model:
    """One look in the episodes that have all the draws and cameras."""

    appearance: DrawnAppearance
    episodes: np.ndarray
    runs: np.ndarray
    design: Floats
    """(episode, row, term). The look's own terms come last."""
    pictures: Floats
    """(episode, row, camera, cell, measure)"""

    @property
    def own_terms(self) -> int:
        return int(self.appearance.values.shape[1]) if self.appearance.kind == "choice" else 1


@rule(
    "randomization",
    needs=("provenance", "video"),
    about=(subjects.colour_cameras(1), Subject("no appearance draws", appearance_draws)),
    caused_by=("frames-unlike-record", "frames-blank"),
)
def draw_not_shown(audit: Audit) -> Results:
    """A colour, finish or light was drawn and recorded, but the pictures do not follow it.

    The value never reached the renderer, in all episodes or from some point on. The data is less varied than
    it claims, and a held-out look is nothing new. This is judged for something large, by the parameter's
    name: a table, floor, wall, background or light. Any other appearance draw that is not seen in the
    pictures, such as the colour of a small object, is listed as not checked.

    Remedy: look at the episodes with `dr-audit inspect DATASET`. If they look alike, set the value before the
    first frame is rendered; some simulators take appearance only when the scene is built.
    """
    cameras = views(audit)
    models = {model.appearance.name: model for model in _models(audit, cameras)} if cameras else {}
    verdicts = {name: _verdict(model, np.ones(len(model.episodes), bool)) for name, model in models.items()}
    lit = {
        models[name].appearance.kind == "brightness"
        for name in models
        if verdicts[name] == "shown" and models[name].appearance.is_large
    }
    unshown: dict[str, Mask] = {}
    for name, model in models.items():
        if not model.appearance.is_large:
            continue
        if verdicts[name] != "absent":
            if (cohort := _cohort(model)) is not None:
                unshown[name] = cohort
        elif _IN_SIGHT.search(name) or (model.appearance.kind == "brightness") not in lit:
            unshown[name] = np.ones(len(model.episodes), bool)
    if untold := [
        (models[name], cohort) for name, cohort in unshown.items() if not _read_back_tells(audit, name)
    ]:
        yield _finding(cameras[0], untold)
    drawn = appearances(audit).drawn if cameras else []
    if names := [
        appearance.name
        for appearance in drawn
        if verdicts.get(appearance.name) != "shown" and appearance.name not in unshown
    ]:
        more = f" and {len(names) - 4} more" * (len(names) > 4)
        yield NotChecked(f"the pictures cannot tell whether {', '.join(names[:4])}{more} took effect")
    yield from unseen(audit)


def _read_back_tells(audit: Audit, name: str) -> bool:
    """`caused_by` would not do: it would let the read-back of any other parameter hide this one."""
    results = (
        result
        for each in ("draw-not-applied", "read-back-differs")
        for result in all_rules()[each].check(audit)
    )
    return any(isinstance(result, Finding) and name in result.message for result in results)


def _finding(view: View, unshown: list[tuple[_Model, Mask]]) -> Finding:
    episodes = sorted({int(episode) for model, cohort in unshown for episode in model.episodes[cohort]})
    model, cohort = unshown[0]
    values = (
        model.design[cohort, :, -1].sum(axis=1)
        if model.appearance.kind != "choice"
        else model.design[cohort, 0, -1]
    )
    extremes = model.episodes[cohort][[values.argmin(), values.argmax()]].tolist()
    names = " and ".join(each.appearance.name for each, _ in unshown)
    where = "" if cohort.all() else f" in {named('episode', episodes)}"
    return Finding(
        severity="warning",
        message=f"the pictures do not follow the draws of {names}{where}",
        episodes=episodes,
        frames=[frame for episode in extremes for frame in view.cite(episode, 1)],
        evidence=[
            f"episodes {extremes[0]} and {extremes[1]} drew {model.appearance.name} far apart, and look alike"
        ]
        + [f"the other episodes do follow {model.appearance.name}"] * bool(where),
    )


def _models(audit: Audit, cameras: list[View]) -> Iterator[_Model]:
    everyone = appearances(audit)
    seen = sorted(set(everyone.episodes).intersection(*(view.scans for view in cameras)))
    if not seen:
        return
    rows = everyone.rows(seen)
    # Frame 0 may be stale, and soon after it the robot is somewhere else in each episode.
    starts = np.stack([view.thumbnails[[view.places[e] for e in seen], SECOND] for view in cameras], axis=1)
    coarse = starts.reshape(len(seen), len(cameras), 8, 2, 8, 2, 3).mean(axis=(3, 5), dtype=np.float32)
    logs = np.log(coarse.reshape(len(seen), len(cameras), -1, 3) + _DARK)
    for appearance in (appearance for appearance in everyone.drawn if appearance.kind != "other"):
        known = np.isfinite(appearance.values[rows]).all(axis=1)
        if known.sum() < 2:
            continue
        others = [
            o
            for o in everyone.drawn
            if o.is_large and o is not appearance and np.isfinite(o.values[rows[known]]).all()
        ]
        design, pictures = _terms(appearance, others, rows[known], logs[known])
        yield _Model(
            appearance, np.array(seen)[known], np.array(everyone.runs)[rows[known]], design, pictures
        )


def _terms(
    appearance: DrawnAppearance, others: list[DrawnAppearance], rows: np.ndarray, logs: Floats
) -> tuple[Floats, Floats]:
    """A colour is tested on hue, which no white light moves, and a brightness on the mean of the channels."""
    levels = np.hstack([np.ones((len(rows), 1)), *(o.values[rows] for o in others if o.kind == "choice")])
    if appearance.kind == "colour":
        hues = [each.values[rows] @ _HUES.T for each in (*others, appearance) if each.kind == "colour"]
        apart = np.einsum("rs,nk->nrsk", np.eye(2), levels).reshape(len(rows), 2, -1)
        return np.dstack([apart, *hues]), np.moveaxis(logs @ _HUES.T, -1, 1)[..., None]
    if appearance.kind == "brightness":
        means = [each.values[rows].mean(axis=1) for each in (*others, appearance) if each.kind != "choice"]
        return np.column_stack([levels, *means])[:, None], logs.mean(axis=-1, keepdims=True)[:, None]
    terms = [each.values[rows] for each in others if each.kind != "choice"]
    return np.hstack([levels, *terms, appearance.values[rows]])[:, None], logs[:, None]


def _verdict(model: _Model, chosen: Mask) -> Verdict:
    design, pictures, shape = model.design[chosen], model.pictures[chosen], model.pictures.shape[2:]
    is_choice = model.appearance.kind == "choice"
    if not is_choice:
        design, pictures = _merged(design, pictures)
    terms, own = design.reshape(-1, design.shape[-1]), model.own_terms
    freedom = len(terms) - np.linalg.matrix_rank(terms, 1e-6)
    draws = residuals(terms[:, :-own], terms[:, -own:])
    lacks_options = is_choice and (terms[:, -own:].sum(axis=0) >= 2).sum() < min(own, 3)
    if freedom < 1 or np.square(draws).sum() / len(design) < _SPREAD**2 or lacks_options:
        return "unclear"
    pictures = residuals(terms[:, :-own], pictures.reshape(len(terms), -1))
    slopes = np.linalg.pinv(draws, 1e-8) @ pictures
    noise = np.sqrt(np.square(pictures - draws @ slopes).sum(axis=0) / freedom)
    # Three standard errors, and more where few looks make the error itself unsure.
    margin = (3 + 6 / freedom) * np.maximum(noise, _NOISE) / np.linalg.norm(draws)
    effect, least = (np.ptp(slopes, axis=0), _STEP) if is_choice else (slopes[0], _SLOPE)
    if ((effect - margin > least).reshape(shape).any(axis=-1).mean(axis=1) > _SHOWN_IN).any():
        return "shown"
    ruled_out = (np.abs(effect) + margin < least).reshape(shape).all(axis=-1).mean(axis=1)
    return "absent" if (ruled_out > _RULED_OUT_IN).all() else "unclear"


def _merged(design: Floats, pictures: Floats) -> tuple[Floats, Floats]:
    """Episodes with the same draws repeat one measurement, so each such group counts once."""
    distinct, groups, sizes = np.unique(design, axis=0, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(pictures[np.argsort(groups.ravel())], sizes.cumsum() - sizes)
    return distinct, (sums.T / sizes).T


def _cohort(model: _Model) -> Mask | None:
    """Episodes that do not follow the draws while the rest do: a run, or all before or after some point."""
    size, order = len(model.episodes), np.arange(len(model.episodes))
    if size < 6:
        return None
    overall = np.median(model.pictures, axis=3).reshape(size, model.design.shape[1], -1)
    full, without = model.design, model.design[..., : -model.own_terms]

    def misfit(before: Floats, after: Floats, cuts: Integers) -> Floats:
        early = unexplained(*(sums[:-1] for sums in sums_before(before, overall, cuts)))
        late = unexplained(*(sums[-1] - sums[:-1] for sums in sums_before(after, overall, cuts)))
        return np.asarray((early + late).sum(axis=1))

    cohorts: list[Mask] = [
        order < best_cut(size, partial(misfit, without, full)),
        order >= best_cut(size, partial(misfit, full, without)),
        *(model.runs == run for run in np.unique(model.runs)[:_RUNS]),
    ]
    for cohort in sorted(cohorts, key=lambda cohort: -cohort.sum()):
        if not cohort.all() and _verdict(model, cohort) == "absent" and _verdict(model, ~cohort) != "absent":
            return cohort
    return None
