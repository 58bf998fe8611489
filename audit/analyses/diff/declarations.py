"""Comparing what two sides declare: rate, features, element order, segments and cameras."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from dr_audit.audit.analyses.diff.interface import Interface, Lens, Values, is_policy_feature
from dr_audit.audit.analyses.diff.results import Difference, NotCompared, Outcome, Section
from dr_audit.audit.foundation.text import count
from dr_audit.schemas import Action, Segment, Vector

# Left out, these say nothing. Every other field of a segment has a meaning by default.
_OPTIONAL = ("unit", "frame", "quaternion_order", "history_init", "previous_action")
# These describe training, and a deployment need not repeat them.
_TRAINING_ONLY = ("noise", "command", "gripper", "unit_length", "privileged")
_SHOWN = 4


def compare_interfaces(a: Interface, b: Interface) -> Iterator[Outcome]:
    """`a` is a dataset's."""
    yield from _stated(b, "format", "fps", a.fps, b.fps)
    for key in a.features | b.features:
        if key in a.features and key in b.features:
            yield from _features(b, key, a.features[key], b.features[key])
        else:
            yield from _one_sided(b, key, a.features.get(key), b.features.get(key))
    if a.action or b.action:
        yield from _actions(b, a.action, b.action)
    ours = a.cameras or {}
    if b.cameras is None:
        yield from _stated(b, "cameras", "cameras", ours or None, None)
    for key in () if b.cameras is None else ours | b.cameras:
        yield from _cameras(b, key, ours.get(key), (b.cameras or {}).get(key))


def differing(section: Section, subject: str, a: Any, b: Any) -> Iterator[Difference]:
    if not _equal(a, b):
        yield Difference(section=section, subject=subject, a=_text(a), b=_text(b))


def _stated(other: Interface, section: Section, subject: str, a: Any, b: Any) -> Iterator[Outcome]:
    """Between datasets, saying nothing is a difference. Against a file, it leaves nothing to compare."""
    if other.kind == "dataset" or (a is None) == (b is None):
        yield from differing(section, subject, a, b)
    elif b is None:
        yield NotCompared(subject=subject, reason="B does not say")
    else:
        yield NotCompared(subject=subject, reason="B states it, but A does not declare it", blocking=True)


def _one_sided(other: Interface, key: str, a: Values | None, b: Values | None) -> Iterator[Outcome]:
    present = a or b
    assert present is not None
    privileged = present.vector is not None and present.vector.privileged
    if a and other.kind == "contract" and not a.vector and is_policy_feature(key):
        yield NotCompared(subject=key, reason="B does not say")
    elif b or other.kind == "dataset" or (not privileged and (present.vector or is_policy_feature(key))):
        text = present.storage or count(present.width, "value")
        yield Difference(section="features", subject=key, a=text if a else None, b=text if b else None)


def _features(other: Interface, key: str, a: Values, b: Values) -> Iterator[Outcome]:
    if other.kind == "dataset":
        yield from differing("features", key, a.storage, b.storage)
    elif a.width != b.width:
        yield from differing("features", key, count(a.width, "value"), count(b.width, "value"))
    if a.vector and b.vector:
        yield from _vectors(other, key, a, b)
    elif a.vector or b.vector:
        segments = (values.vector and [s.name for s in values.vector.segments] for values in (a, b))
        yield from _stated(other, "contract", f"{key} segments, units and scales", *segments)
    if a.width != b.width:
        return
    if other.kind == "dataset":
        yield from _order(other, "features", key, a.names, b.names)
    elif not (a.vector and b.vector) and a.width > 1:
        # A policy's config names nothing, and a reader should know that the order is unchecked.
        if other.kind == "policy" and not b.names:
            yield NotCompared(subject=f"{key} element order", reason="B does not say")
        else:
            yield from _order(other, "features", key, a.elements(), b.elements())


def _order(
    other: Interface,
    section: Section,
    subject: str,
    a: Sequence[str | None] | None,
    b: Sequence[str | None] | None,
) -> Iterator[Outcome]:
    if not (a and any(a)) or not (b and any(b)):
        yield from _stated(
            other, section, f"{subject} element names", *(x if x and any(x) else None for x in (a, b))
        )
        return
    if any(theirs and not ours for ours, theirs in zip(a, b, strict=True)):
        yield from _stated(other, section, f"{subject} element names", None, b)
    if places := [
        at for at, (ours, theirs) in enumerate(zip(a, b, strict=True)) if ours and theirs and ours != theirs
    ]:
        reordered = sorted(str(a[at]) for at in places) == sorted(str(b[at]) for at in places)
        ours, theirs = (
            ", ".join(f"[{at}] {names[at]}" for at in places[:_SHOWN]) + ", ..." * (len(places) > _SHOWN)
            for names in (a, b)
        )
        yield Difference(
            section=section,
            subject=f"{subject} element {'order' if reordered else 'names'}",
            a=ours,
            b=theirs,
            note=f"{len(places)} of {len(a)} differ",
        )


def _vectors(other: Interface, key: str, a: Values, b: Values) -> Iterator[Outcome]:
    assert a.vector and b.vector
    ours, theirs = (_segments(a.vector, a.names), _segments(b.vector, b.names))
    yield from differing("contract", f"{key} segments", list(ours), list(theirs))
    yield from differing("contract", f"{key} privileged", a.vector.privileged, b.vector.privileged)
    if all(any(segment.history > 1 for segment in side.values()) for side in (ours, theirs)):
        for field in ("history_layout", "history_order"):
            yield from differing(
                "contract", f"{key} {field}", getattr(a.vector, field), getattr(b.vector, field)
            )
    for name in (name for name in ours if name in theirs):
        for field in Segment.model_fields:
            subject, mine, yours = f"{key}: {name}", getattr(ours[name], field), getattr(theirs[name], field)
            if field == "elements":
                if ours[name].width == theirs[name].width:
                    yield from _order(other, "contract", subject, mine, yours)
            elif field in _OPTIONAL:
                yield from _stated(other, "contract", f"{subject} {field}", mine, yours)
            elif other.kind == "dataset" or field not in _TRAINING_ONLY:
                yield from differing("contract", f"{subject} {field}", mine, yours)


def _segments(vector: Vector, names: list[str] | None) -> dict[str, Segment]:
    """By name, with the feature's element names where the contract gives none."""
    return {
        segment.name: segment.model_copy(update={"elements": [names[place] for place in places[0]]})
        if names and not segment.elements
        else segment
        for segment, places in vector.positions()
    }


def _actions(other: Interface, a: Action | None, b: Action | None) -> Iterator[Outcome]:
    if a is None or b is None:
        yield from _stated(
            other, "contract", "action clip, scale and offset", a and "declared", b and "declared"
        )
        return
    for field in Action.model_fields:
        yield from differing("contract", f"action {field}", getattr(a, field), getattr(b, field))


def _cameras(other: Interface, key: str, a: Lens | None, b: Lens | None) -> Iterator[Outcome]:
    if a is None or b is None or a.view.depth != b.view.depth:
        yield from differing("cameras", key, *(lens and _describe(lens) for lens in (a, b)))
        return
    if b.view.width and b.view.height:
        yield from _stated(other, "cameras", f"{key} size", _size(a), _size(b))
    else:
        for side in ("width", "height"):
            yield from _stated(
                other, "cameras", f"{key} {side}", getattr(a.view, side), getattr(b.view, side)
            )
    yield from _stated(other, "cameras", f"{key} depth unit", a.view.unit, b.view.unit)
    if other.kind == "dataset":
        yield from differing("cameras", f"{key} encoding", a.storage, b.storage)
        yield from differing("cameras", f"{key} depth range", a.depth_range, b.depth_range)


def _size(lens: Lens) -> str | None:
    return f"{lens.view.width}x{lens.view.height}" if lens.view.width and lens.view.height else None


def _describe(lens: Lens) -> str:
    return " ".join(filter(None, ["depth" if lens.view.depth else "colour", _size(lens)]))


def _equal(a: Any, b: Any) -> bool:
    """Numbers may have been through float32, and one factor stands for a list of it."""
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-6)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_equal, a, b))
    if isinstance(a, float) and isinstance(b, list):
        return _equal([a] * len(b), b) and bool(b)
    return _equal(b, a) if isinstance(a, list) and isinstance(b, float) else bool(a == b)


def _text(value: Any) -> str | None:
    if isinstance(value, list | tuple):
        return ", ".join(_text(item) or "?" for item in value)
    return None if value is None else f"{value:.7g}" if isinstance(value, float) else str(value)
