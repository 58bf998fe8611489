"""The stored normalization statistics, against the values that they should describe."""

import math

import numpy as np

from dr_audit.audit.foundation.arrays import Floats
from dr_audit.audit.rules import (
    Audit,
    Finding,
    NotChecked,
    Results,
    Subject,
    examples,
    row_measure,
    rule,
    subjects,
)
from dr_audit.audit.rules.integrity.common import incomplete
from dr_audit.audit.rules.integrity.moments import WIDEST, Moments, moments
from dr_audit.audit.sources.dataset import RowBatch
from dr_audit.audit.sources.dataset.stats import FeatureStats, Stats
from dr_audit.schemas.fingerprint import INDEX_COLUMNS

# An error of this share of a feature's spread changes what a policy sees.
_TOLERANCE = 0.1
_SAMPLED_ROWS = 2000
_CAUSES = ("file-unfinished", "dataset-empty", "non-finite", "column-shape", "column-undeclared")


def _vectors(audit: Audit) -> dict[str, int]:
    """The width of each feature whose statistics can be compared. LeRobot leaves index statistics stale."""
    return {
        name: math.prod(feature.shape)
        for name, feature in audit.dataset.info.features.items()
        if name not in INDEX_COLUMNS and len(feature.shape) <= 1 and name in audit.dataset.value_columns
        if feature.dtype.startswith(("float", "int", "uint"))
    }


def _normalized(name: str) -> bool:
    return name.startswith(("observation", "action"))


_STORED = Subject("no readable statistics", lambda audit: not audit.catalog.stats.fault)


@rule("integrity", about=(subjects.EPISODES, subjects.LEROBOT), caused_by=("dataset-empty",))
def stats_missing(audit: Audit) -> Results:
    """The normalization statistics are absent or unreadable, or lack an observation or an action.

    A policy then fails to build, or trains on values that were never normalized.

    Remedy: restore the file, or compute the statistics again, with `lerobot-edit-dataset --operation.type
    recompute_stats`.
    """
    stats = audit.catalog.stats
    if audit.catalog.provenance.is_recording:
        yield NotChecked("the dataset is being recorded")
    elif stats.fault and (
        stats.fault.own_remedy or stats.fault.kind in ("file-lfs-pointer", "file-unfinished")
    ):
        yield Finding(message=str(stats.fault), files=[stats.path], remedy=stats.fault.remedy)
    elif stats.fault:
        yield Finding(message=str(stats.fault), files=[stats.path])
    elif absent := [
        n for n in _vectors(audit) if _normalized(n) and n not in stats.features | stats.malformed
    ]:
        message = f"{stats.path} has no statistics for {', '.join(absent)}"
        yield Finding(message=message, files=[stats.path])


@rule("integrity", about=(subjects.ROWS, _STORED), caused_by=_CAUSES)
def stats_invalid(audit: Audit) -> Results:
    """A feature's statistics are not finite, have the wrong length, or contradict themselves.

    Normalizing with them fails, or turns every value into NaN. A colour camera whose deviation is 0, though
    its minimum and maximum differ, is a warning: only a policy that normalizes images by it is harmed.

    Remedy: compute the statistics again, with `lerobot-edit-dataset --operation.type recompute_stats`.
    """
    stats, features = audit.catalog.stats, audit.dataset.info.features
    wrong = {n: why for n, why in stats.malformed.items() if n in features and n not in INDEX_COLUMNS}
    for name, width in _vectors(audit).items():
        if name in stats.features and (found := stats.features[name].mean.size) != width:
            wrong[name] = f"it has {found} elements, not {width}"
    if wrong:
        yield _wrong_for(stats, "cannot be used for", wrong)
    flat = {
        camera.key: f"its values go from {own.low.min():.4g} to {own.high.max():.4g}"
        for camera in audit.dataset.cameras
        if not camera.is_depth
        if (own := stats.features.get(camera.key)) and ((own.std == 0) & (own.low < own.high)).any()
    }
    if flat:
        finding = _wrong_for(stats, "has a deviation of 0 for", flat)
        yield finding.model_copy(update={"severity": "warning"})


@rule(
    "integrity",
    about=(subjects.ROWS, subjects.LEROBOT),
    caused_by=(*_CAUSES, "rows-repeated", "provenance-mismatch", "episode-length"),
)
def stats_mismatch(audit: Audit) -> Results:
    """The stored mean, standard deviation, minimum or maximum does not describe the data.

    The values were changed, or the statistics are another dataset's, so a policy sees inputs on the wrong
    scale. Statistics of some of the episodes, such as the training side, are accepted. Quantiles, index
    columns and cameras are not compared: LeRobot only estimates them.

    Remedy: compute the statistics again, with `lerobot-edit-dataset --operation.type recompute_stats`.
    """
    stats = audit.catalog.stats
    if reason := (NotChecked("the statistics cannot be read") if stats.fault else incomplete(audit)):
        yield reason
        return
    wrong, unjudged = {}, []
    for name, width in _vectors(audit).items():
        stored, found = stats.features.get(name), moments(audit).get(name)
        if stored is None or stored.mean.size != width or not audit.dataset.episodes:
            continue
        if found is None or found.mean.shape[1] != width or not np.isfinite(found.variance).all():
            unjudged.append(name)
        elif (why := _against_all(stored, found)) and not _fits_a_part(stored, found):
            wrong[name] = why
    if wrong:
        yield _wrong_for(stats, "does not describe", wrong)
    if unjudged:
        yield NotChecked(f"{', '.join(unjudged)}: damaged, or wider than {WIDEST} values")


def _with_quantiles(audit: Audit) -> dict[str, FeatureStats]:
    stored = audit.catalog.stats.features
    return {
        name: stored[name]
        for name, width in _vectors(audit).items()
        if _normalized(name) and name in stored and stored[name].quantiles and stored[name].mean.size == width
    }


@row_measure
def _beyond_quantiles(audit: Audit, batch: RowBatch) -> dict[str, Floats]:
    """For each element, how many rows lie within the extremes, outside q01 to q99, and far outside."""
    found = {}
    for name, stored in audit.shared(_with_quantiles).items():
        if stored.quantiles and name in batch.values and batch.values[name].shape[1] == stored.mean.size:
            stride = batch.offsets[-1] // _SAMPLED_ROWS | 1
            rows, (low, high) = batch.values[name][::stride], stored.quantiles
            # A histogram misses the two values of a gripper a little.
            slack = 0.02 * (stored.high - stored.low) + 1e-6 * np.abs(high)
            known = (rows >= stored.low - slack) & (rows <= stored.high + slack)
            beyond = np.where(known, np.maximum(low - rows, rows - high) - slack, 0)
            found[name] = np.sum([known, beyond > 0, beyond > high - low], axis=1, dtype=float) * stride
    return found


@rule(
    "integrity",
    about=(subjects.episodes(8), subjects.LEROBOT, Subject("no stored quantiles", _with_quantiles)),
    caused_by=(*_CAUSES, "stats-mismatch", "rows-repeated", "two-conventions"),
)
def stats_quantiles(audit: Audit) -> Results:
    """Most values of some element lie outside its stored q01 to q99.

    LeRobot averages each episode's quantiles, which squeezes them together for a joint that moves little
    within an episode. Normalizing by quantiles should give values from -1 to 1. It is a warning where most
    would lie beyond -3 to 3, and is otherwise only noted.

    Remedy: if your policy normalizes by quantiles, compute q01 and q99 over all frames, for example with
    `quantile_cont` in `dr-audit sql`, and write them to `meta/stats.json`.
    """
    wrong, is_far, parts = {}, False, audit.measured(_beyond_quantiles)
    for name, stored in audit.shared(_with_quantiles).items():
        counts = sum((part[name] for part in parts if name in part), np.zeros((3, stored.mean.size)))
        extent = stored.high - stored.low
        outside, far = np.where(extent > extent.max() / 100, counts[1:] / counts[0].clip(1), 0)
        if outside[at := int(outside.argmax())] > 0.5:
            wrong[name] = f"{outside[at]:.0%} of element {at} lies outside them"
            is_far |= far.max() > 0.5
    if wrong:
        finding = _wrong_for(audit.catalog.stats, "has too narrow quantiles for", wrong)
        yield finding.model_copy(update={"severity": "warning" if is_far else "info"})


def _wrong_for(stats: Stats, how: str, reasons: dict[str, str]) -> Finding:
    evidence = examples(f"{feature}: {why}" for feature, why in reasons.items())
    return Finding(message=f"{stats.path} {how} {', '.join(reasons)}", files=[stats.path], evidence=evidence)


def _slack(found: Moments) -> dict[str, np.ndarray]:
    mean, std = found.pooled()
    # LeRobot sums in float32, and subtracts two such sums for the variance.
    rounding = 1e-4 * np.abs(mean) + 1e-6
    ends = _TOLERANCE * (found.high.max(axis=0) - found.low.min(axis=0)) + rounding
    return {
        "mean": _TOLERANCE * std + rounding,
        "std": _TOLERANCE * std + 50 * rounding,
        "min": ends,
        "max": ends,
    }


def _against_all(stored: FeatureStats, found: Moments) -> str | None:
    """The worst disagreement with all the episodes, if there is one."""
    mean, std = found.pooled()
    pairs = {
        "mean": (stored.mean, mean),
        "std": (stored.std, std),
        "min": (stored.low, found.low.min(axis=0)),
        "max": (stored.high, found.high.max(axis=0)),
    }
    slack = _slack(found)
    excess = {name: np.abs(said - true) / slack[name] for name, (said, true) in pairs.items()}
    name = max(excess, key=lambda name: excess[name].max())
    element = int(excess[name].argmax())
    said, true = (values[element] for values in pairs[name])
    return f"{name}[{element}] is stored as {said:.4g}, but is {true:.4g}" if excess[name].max() > 1 else None


def _fits_a_part(stored: FeatureStats, found: Moments) -> bool:
    """Whether some of the episodes could have these statistics. Their extremes must be real values."""
    if stored.count is not None and stored.count >= found.counts.sum():
        return False
    rounding = 1e-5 * np.maximum(np.abs(stored.low), np.abs(stored.high)) + 1e-6
    part = ((found.low >= stored.low - rounding) & (found.high <= stored.high + rounding)).all(axis=1)
    if not part.any():
        return False
    slack = _slack(found)
    means, spreads = found.mean[part], np.sqrt(found.variance[part] + (found.mean[part] - stored.mean) ** 2)
    return bool(
        (found.low[part].min(axis=0) <= stored.low + rounding).all()
        and (found.high[part].max(axis=0) >= stored.high - rounding).all()
        and (
            np.abs(stored.mean.clip(means.min(axis=0), means.max(axis=0)) - stored.mean) <= slack["mean"]
        ).all()
        and (
            np.abs(stored.std.clip(spreads.min(axis=0), spreads.max(axis=0)) - stored.std) <= slack["std"]
        ).all()
    )
