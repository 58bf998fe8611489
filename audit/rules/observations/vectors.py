"""Vectors whose shape or values are not what their contract declares."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dr_audit.audit.analyses.series import GRIPPER_NAME
from dr_audit.audit.foundation.arrays import Floats
from dr_audit.audit.foundation.text import named, number
from dr_audit.audit.rules import Audit, Finding, Results, Subject, row_measure, rule
from dr_audit.audit.rules.observations.declared import (
    CONTRACT,
    Breach,
    Declared,
    Rows,
    StoredSegment,
    breached,
    declarations,
    declared_rows,
    differs,
    segments,
)
from dr_audit.audit.sources.dataset import Info, RowBatch
from dr_audit.schemas import Segment, Vector

# Enough for half precision, and for a quaternion that an integrator has let drift.
_LENGTH_TOLERANCE = 0.01
_SATURATED = 0.1

# With the wrong layout, every segment is read from the wrong places.
LAYOUT_RULES = ("history-mismatch",)


_SEGMENT_CLIP = segments("clip", lambda segment: segment.clip)
_CLIP = Subject(
    _SEGMENT_CLIP.lacking,
    lambda audit: (
        _SEGMENT_CLIP.is_present(audit)
        or any(each.contract.action and each.contract.action.clip for each in declarations(audit))
    ),
)


@rule("observations", about=CONTRACT)
def contract_width(audit: Audit) -> Results:
    """The segments of a contract do not add up to the width of their feature, or name no feature.

    A term was added, dropped or given a history on one side only. Every later value is then taken for
    another, so the other contract rules leave that feature alone.

    Remedy: declare the segments that the environment really concatenates. Until then, the feature's values
    are not checked against the contract.
    """
    for declared in declarations(audit):
        for key, misfit in declared.misfits.items():
            vector = declared.contract.features.get(key)
            terms = [
                f"{s.name} {s.width}" + (f" x {s.history}" if s.history > 1 else "")
                for s in (vector.segments if vector else [])
            ]
            yield Finding(
                message=misfit,
                episodes=declared.episodes if len(declared.episodes) < len(audit.dataset.episodes) else [],
                evidence=[" + ".join(terms)] if terms else [],
            )


@rule("observations", about=CONTRACT)
def contract_mismatch(audit: Audit) -> Results:
    """The contract contradicts `meta/info.json`, or another run's contract.

    It has the same element names in another order, another frame rate, or other cameras; or one feature
    means different things in different episodes. A vector of the right shape can have its legs swapped.

    Remedy: find out which is right, and correct the other. Do not train on both meanings at once.
    """
    declared = declarations(audit)
    lines = [line for each in declared for line in _contradictions(each, audit.dataset.info)]
    for later in declared[1:]:
        lines += [
            f"{key} is declared one way for {named('episode', declared[0].episodes)} "
            f"and another for {named('episode', later.episodes)}"
            for key, vector in later.contract.features.items()
            if _meaning(vector) != _meaning(declared[0].contract.features.get(key, vector))
            and key not in later.misfits | declared[0].misfits
        ]
    if lines := list(dict.fromkeys(lines)):
        yield Finding(message=lines[0], evidence=lines[1:8])


@rule(
    "observations",
    about=(CONTRACT, segments("direction or quaternion", lambda s: s.quaternion_order or s.unit_length)),
    caused_by=LAYOUT_RULES,
)
def not_unit_length(audit: Audit) -> Results:
    """A declared direction or quaternion does not have length 1, within its declared noise.

    Gravity was left in m/s², a scale was applied but not declared, or the segments are in another order
    than the contract's. Deployment code that follows the contract will feed the policy something else.

    Remedy: normalize it in the environment, or correct the contract's scale or order.
    """
    yield from breached(audit.measured(_lengths), "the length is not 1 for {subjects}")


@rule("observations", about=(CONTRACT, _CLIP), caused_by=LAYOUT_RULES)
def values_at_clip(audit: Audit) -> Results:
    """A value sits at its declared clip in more than a tenth of all frames, or lies beyond it.

    At the clip, the policy cannot tell a little too much from far too much. Commands, grippers, other
    two-state values and a limit of 0 are meant to be reached, and do not count. A value beyond its clip
    is an error: the declared clip or scale is not what was applied.

    Remedy: if values lie beyond the clip, declare the clip and the scale that the environment applies; the
    clip comes first. If they sit at it, widen the clip, or check the value's unit and scale.
    """
    yield from breached(audit.measured(_beyond_clip), "values lie beyond the declared clip of {subjects}")
    by_element: dict[str, list[_Saturation]] = defaultdict(list)
    for saturation in (each for batch in audit.measured(_saturation) for each in batch):
        by_element[saturation.element].append(saturation)
    shares = {}
    for element, parts in by_element.items():
        low, high, frames = np.sum([(part.low, part.high, part.frames) for part in parts], axis=0)
        is_switch = low and high and low + high == frames
        if low + high > _SATURATED * frames and not is_switch:
            shares[element] = (low + high) / frames
    if worst := sorted(shares, key=lambda element: -shares[element]):
        yield Finding(
            severity="warning",
            message=f"{worst[0]} sits at its clip in {shares[worst[0]]:.0%} of frames",
            episodes=[
                episode for element in worst for part in by_element[element] for episode in part.episodes
            ],
            evidence=[f"so does {element}, in {shares[element]:.0%}" for element in worst[1:6]]
            + [f"and {len(worst) - 6} more"] * (len(worst) > 6),
        )


def _meaning(vector: Vector) -> list[object]:
    """Runs may differ in their noise, as in any other randomization."""
    return [
        (segment.model_dump(exclude={"noise"}), places.tolist()) for segment, places in vector.positions()
    ]


def _contradictions(declared: Declared, info: Info) -> Iterator[str]:
    contract = declared.contract
    if contract.fps and info.stored_fps and not math.isclose(contract.fps, info.fps, rel_tol=1e-3):
        yield f"the contract declares {contract.fps:g} fps, but the dataset has {info.fps:g}"
    for key, segment, places in declared.places:
        names = info.features[key].element_names
        stored = [names[place] for place in places[0]] if names else []
        if segment.elements and stored != segment.elements and set(segment.elements) <= set(names or []):
            at = next(at for at, name in enumerate(stored) if name != segment.elements[at])
            yield (
                f"{key}[{places[0, at]}] is {segment.elements[at]} in the contract, "
                f"but {stored[at]} in meta/info.json"
            )
    cameras = {camera.key: camera for camera in info.cameras}
    for key, view in (contract.cameras or {}).items():
        if key not in cameras:
            yield f"the contract declares the camera {key}, which the dataset lacks"
        elif view.depth != cameras[key].is_depth:
            yield f"{key} is depth in only one of the contract and the dataset"
        elif (size := cameras[key].size) and (view.width or size[0], view.height or size[1]) != size:
            yield f"{key} is {view.width}x{view.height} in the contract, but is {size[0]}x{size[1]}"


@row_measure
def _lengths(audit: Audit, batch: RowBatch) -> list[Breach]:
    breaches = []
    for rows in declared_rows(audit, batch):
        for part in rows.parts():
            segment = part.segment
            if not (segment.quaternion_order or segment.unit_length):
                continue
            size = 4 if segment.quaternion_order else segment.width
            lengths = np.linalg.norm(part.at_age().reshape(-1, segment.width // size, size), axis=2)
            wrong = np.isfinite(lengths) & (np.abs(lengths - 1) > _LENGTH_TOLERANCE + part.noise * size**0.5)
            if wrong.any():
                example = (
                    f"its length is typically {number(float(np.median(lengths[wrong])))} where it is off"
                )
                breaches.append(Breach(part.name, rows.episodes_with(np.asarray(wrong.any(axis=1))), example))
    return breaches


@row_measure
def _beyond_clip(audit: Audit, batch: RowBatch) -> list[Breach]:
    breaches = []
    for rows in declared_rows(audit, batch):
        for part in rows.parts():
            if clip := part.segment.clip:
                values = part.at_age()
                beyond = differs(values, values.clip(*clip), part) & np.isfinite(values)
                if beyond.any():
                    example = f"{number(values[beyond][0])} is outside {clip[0]:g} to {clip[1]:g}"
                    breaches.append(
                        Breach(part.name, rows.episodes_with(np.asarray(beyond.any(axis=1))), example)
                    )
    return breaches


@dataclass(frozen=True)
class _Saturation:
    element: str
    low: int
    high: int
    frames: int
    episodes: list[int]


@row_measure
def _saturation(audit: Audit, batch: RowBatch) -> list[_Saturation]:
    found = []
    for rows in declared_rows(audit, batch):
        for part, values, clip in _clipped(rows, audit.dataset.info):
            low, high = (~differs(values, limit, part) & np.isfinite(values) & bool(limit) for limit in clip)
            saturated = rows.per_episode(low | high) > _SATURATED * rows.lengths[:, None]
            found += [
                _Saturation(
                    name,
                    low[:, at].sum(),
                    high[:, at].sum(),
                    len(low),
                    rows.episodes[saturated[:, at]].tolist(),
                )
                for at in range(part.segment.width)
                if not GRIPPER_NAME.search(name := part.element(at))
            ]
    return found


def _clipped(rows: Rows, info: Info) -> Iterator[tuple[StoredSegment, Floats, tuple[float, float]]]:
    """Each segment that should stay off its clip, and the action as it is after its own."""
    action, parts = rows.declared.contract.action, list(rows.parts())
    for part in parts:
        segment = part.segment
        if segment.clip and not (segment.command or segment.gripper):
            yield part, part.at_age(), segment.clip
    if action and action.clip and action.feature in rows.values.keys() - rows.declared.misfits.keys():
        stored, feature = rows.values[action.feature], info.features.get(action.feature)
        width = stored.shape[1]
        names = feature.element_names if feature and feature.shape == [width] else None
        whole = Segment.model_construct(name="action", width=width, elements=names)
        clipped = stored.astype(np.float64)
        if action.stored == "target":
            clipped = (clipped - np.asarray(action.offset)) / np.asarray(action.scale)
        own = [part for part in parts if part.key == action.feature]
        for part in own or [StoredSegment(action.feature, whole, np.arange(width)[None], stored)]:
            if not (part.segment.clip or part.segment.gripper):
                yield part, clipped[:, part.places[0]].clip(*action.clip), action.clip
