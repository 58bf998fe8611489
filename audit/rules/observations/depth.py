"""Depth that does not hold the distances that a policy will take it for."""

from contextlib import suppress

import numpy as np

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.text import named, number
from dr_audit.audit.rules import Audit, Finding, Results, rule, subjects
from dr_audit.audit.rules.observations.depth_survey import DepthSurvey, depth_surveys
from dr_audit.audit.sources.dataset import Camera, Dataset
from dr_audit.audit.sources.dataset.info import INFO_PATH
from dr_audit.audit.sources.frames.depth import METRES_PER_UNIT, declared_unit
from dr_audit.audit.sources.frames.footage import spread
from dr_audit.audit.sources.frames.video import DECODE_ERRORS, is_lossless

# No robot's camera has its typical reading outside these. A unit mistake moves it a thousandfold.
_NEAREST, _FARTHEST = 0.02, 60.0
_UNIT_MISTAKE = 300
_MOSTLY = 0.5
_FILES = 200
_FEWEST_TERRACES = 16


@rule("observations", about=subjects.DEPTH)
def depth_unit(audit: Audit) -> Results:
    """A depth camera names no unit, or its values are implausible in the unit that it names.

    LeRobot guesses the unit from the first frame: floats are metres, and integers millimetres. After a
    wrong guess, distances or their statistics are off a thousandfold, and in video they are clipped
    for good. With no unit, LeRobot converts nothing. Depth that is not marked as depth is only noted.

    Remedy: record floats in metres or uint16 in millimetres, and set `depth_unit` to match.
    """
    for survey in depth_surveys(audit):
        camera, said = survey.camera, survey.camera.feature.detail("depth_unit")
        if survey.bits == 8:
            continue
        if implausible := _implausible_unit(audit, survey):
            yield implausible
        elif not declared_unit(camera) and (camera.is_marked_depth or said):
            what = f"has the depth_unit {said!r}, which is neither m nor mm" if said else "has no depth_unit"
            yield Finding(
                severity="warning",
                message=f"{camera.key} {what}, so LeRobot cannot convert it or its statistics",
                files=[INFO_PATH],
                remedy=f'Set "depth_unit" to "m" or "mm" in its "info" in {INFO_PATH}.',
            )
        elif not camera.is_marked_depth and survey.episodes:
            yield Finding(
                severity="info",
                message=f"{camera.key} is not marked as depth, so LeRobot will not convert its unit",
                evidence=["whole numbers were read as millimetres, and floats as metres"] * (not said),
                remedy="",
            )
        yield from survey.omitted


@rule("observations", about=subjects.DEPTH)
def depth_invalid(audit: Audit) -> Results:
    """In some episodes, most pixels of a depth camera have no reading or sit at the far limit.

    The scene lies outside the camera's near and far planes, or outside the video's `depth_min` and
    `depth_max`. LeRobot hands a missing reading to the policy as the nearest possible distance.

    Remedy: set the camera's and the encoder's range around the scene, and record again.
    """
    for survey in depth_surveys(audit):
        if survey.bits == 8 or _implausible_unit(audit, survey):
            continue
        if empty := {i: e for i, e in survey.episodes.items() if e.invalid + e.clipped > _MOSTLY}:
            invalid, clipped = np.mean([[e.invalid, e.clipped] for e in empty.values()], axis=0)
            yield Finding(
                severity="warning",
                message=f"{invalid + clipped:.0%} of the pixels of {survey.camera.key} hold no distance "
                f"in {named('episode', empty)}",
                episodes=list(empty),
                evidence=[
                    f"{invalid:.0%} have no reading or are too near; {clipped:.0%} are at the far limit"
                ],
            )
        yield from survey.omitted


@rule("observations", about=subjects.DEPTH)
def depth_degraded(audit: Audit) -> Results:
    """Depth is stored in 8 bits, went through 8 bits on its way, or is in a lossy codec.

    256 levels over a few metres are steps of a centimetre or more. A lossy codec invents distances along
    every edge, where a grasp needs them most. Neither can be undone.

    Remedy: record it again from the full values. Mark the feature with `is_depth_map`, and keep LeRobot's
    lossless 12-bit depth encoder.
    """
    for survey in depth_surveys(audit):
        if how := _degradation(audit, survey):
            yield Finding(severity="warning", message=f"{survey.camera.key} {how}")
        elif not survey.episodes:
            yield from survey.omitted


@rule("observations", about=subjects.DEPTH)
def depth_stats_missing(audit: Audit) -> Results:
    """A depth camera has no statistics that could normalize it.

    Colour falls back on ImageNet's mean and deviation, but depth has only the dataset's own. Without
    them, a policy gets raw millimetres beside inputs of about 1.

    Remedy: compute the dataset's statistics again, with the depth feature marked as `is_depth_map`.
    """
    for survey in depth_surveys(audit):
        stats, is_depth = audit.catalog.stats, survey.bits or survey.camera.is_marked_depth
        # A file or an entry that cannot be read is the integrity rules' to report.
        if stats.fault or survey.camera.key in stats.malformed or survey.bits == 8 or not is_depth:
            continue
        mean, deviation = (_statistic(audit, survey.camera, name) for name in ("mean", "std"))
        ratio = _stats_ratio(audit, survey)
        if mean is None or deviation is None:
            what = "has no entry in the dataset's statistics"
        elif not deviation and any(episode.typical for episode in survey.episodes.values()):
            what = "has a std of 0 in the dataset's statistics"
        elif ratio and ratio < 1 / 20 and not _implausible_unit(audit, survey):
            what = f"has a mean of {number(mean)} in the statistics, {1 / ratio:.0f} times below its frames'"
        else:
            continue
        yield Finding(
            severity="warning",
            message=f"{survey.camera.key} {what}, so it cannot be normalized",
            files=[stats.path],
        )


def _implausible_unit(audit: Audit, survey: DepthSurvey) -> Finding | None:
    camera, unit = survey.camera, declared_unit(survey.camera)
    typical = {i: e.typical for i, e in survey.episodes.items() if e.typical is not None}
    odd = {i: metres for i, metres in typical.items() if not _NEAREST <= metres <= _FARTHEST}
    recorded = _recorded_metres(audit, camera, "mean")
    largest, ratio = _recorded_metres(audit, camera, "high"), _stats_ratio(audit, survey)
    if odd:
        what = f"its typical distance is {number(float(np.median(list(odd.values()))))} m"
        what += f" in {named('episode', odd)}" if len(odd) < len(typical) else ""
    elif ratio and not 1 / _UNIT_MISTAKE < ratio < _UNIT_MISTAKE:
        what = f"its statistics have a mean of {number(recorded)} m, unlike its frames"
    elif (
        not typical
        and recorded
        and largest
        and (largest < _NEAREST or (survey.episodes and recorded > _FARTHEST))
    ):
        # Video clips such values away. Only the statistics, taken before encoding, still show them.
        what = f"it was recorded with a mean distance of {number(recorded)} m"
    else:
        return None
    reading = f"read as {unit}" if unit else "with floats as metres and whole numbers as millimetres"
    return Finding(
        severity="warning",
        message=f"{camera.key} seems to be in the wrong unit: {reading}, {what}",
        episodes=list(odd) if len(odd) < len(typical) else [],
        files=[INFO_PATH],
        remedy="Correct depth_unit if the stored values are whole. If video clipped them, record again: "
        "floats in metres, or uint16 in millimetres.",
    )


def _degradation(audit: Audit, survey: DepthSurvey) -> str | None:
    camera = survey.camera
    if survey.bits is not None and survey.bits < 12:
        return f"is stored in {survey.bits} bits, which leave {2**survey.bits:,} levels of distance"
    if camera.is_video and survey.episodes and _is_lossy(audit.dataset, camera):
        return f"is in lossy {camera.codec} video, so the distances that come back are not those recorded"
    steps = np.diff(survey.levels)
    if survey.has_few_levels and len(steps) >= _FEWEST_TERRACES and np.median(survey.flat_shares) > _MOSTLY:
        # Terraces at even steps, far coarser than the storage needs.
        step = float(np.median(steps))
        if step > 2.5 * survey.resolution and np.mean(np.abs(steps / step - 1) < 0.35) > 0.8:
            return (
                f"has only {len(survey.levels)} distances, {step * 1000:.3g} mm apart: it went through 8 bits"
            )
    return None


def _is_lossy(dataset: Dataset, camera: Camera) -> bool:
    windows = (episode.videos.get(camera.key) for episode in dataset.episodes.values())
    paths = sorted({window.path for window in windows if window} - dataset.video_faults.keys())
    declared = "lossless" in str(camera.feature.detail("extra_options"))
    for at in spread(len(paths), _FILES):
        with suppress(UnreadableError, *DECODE_ERRORS):
            lossless = is_lossless(dataset.storage.video(paths[at]))
            if not (declared if lossless is None else lossless):
                return True
    return False


def _stats_ratio(audit: Audit, survey: DepthSurvey) -> float | None:
    """The mean in the statistics, over that of the frames."""
    recorded = _recorded_metres(audit, survey.camera, "mean")
    if not recorded or not any(episode.typical for episode in survey.episodes.values()):
        return None
    return abs(recorded) / float(np.mean([episode.mean for episode in survey.episodes.values()]))


def _recorded_metres(audit: Audit, camera: Camera, name: str) -> float | None:
    unit, value = declared_unit(camera), _statistic(audit, camera, name)
    return value * METRES_PER_UNIT[unit] if unit and value is not None else None


def _statistic(audit: Audit, camera: Camera, name: str) -> float | None:
    stored = audit.catalog.stats.features.get(camera.key)
    return float(getattr(stored, name).mean()) if stored else None
