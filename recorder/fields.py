"""A caller's values as the fields of attempt rows, checked against the Attempt model a column at a time."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from dr_audit.recorder.declarations import Column
from dr_audit.recorder.privacy import scrub, scrub_label
from dr_audit.recorder.problems import Problems
from dr_audit.recorder.values import per_attempt, plain
from dr_audit.schemas import Attempt, Group, Phase
from dr_audit.schemas.base import Model

Row = dict[str, Any]
Groups = Group | Sequence[Group] | Mapping[str, Mapping[str, Any]]
"""Groups as models, or by name: `{"appearance": {"index": ..., "seed": ..., "label": ...}}`."""

_NUMBERS = TypeAdapter(list[float | None])


def blank_row(run_id: str) -> Row:
    return Attempt(run_id=run_id, attempt_index=0, outcome="running").model_dump()


def checked(model: type[Model], name: str, value: Any, count: int) -> list[Any]:
    """One valid value of the model's field, or None, for each attempt. Raises ValueError."""
    return _adapter(model, name).validate_python(per_attempt(value, count))


def set_fields(rows: Sequence[Row], values: Mapping[str, Any], problems: Problems) -> None:
    """Set each field that has a value. A bad one is reported and costs no other."""
    for name, value in values.items():
        if value is not None:
            with problems.tolerating(name):
                for row, item in zip(rows, _column(name, value, rows, problems), strict=True):
                    if item is not None:
                        row[name] = item


def _column(name: str, value: Any, rows: Sequence[Row], problems: Problems) -> list[Any]:
    if name == "groups":
        return _groups(value, rows)
    if name == "phases":
        return _phases(value, rows)
    if name == "metrics":
        return _metrics(value, rows, problems)
    column = checked(Attempt, name, value, len(rows))
    if name == "failure_reason":  # often the text of an exception
        scrubbed = {reason: reason and scrub(reason) for reason in set(column)}
        return [scrubbed[reason] for reason in column]
    return column


def _groups(groups: Groups, rows: Sequence[Row]) -> list[list[Row]]:
    if not isinstance(groups, Mapping):
        models = [groups] if isinstance(groups, Group) else groups
        groups = {group.name: group.model_dump(exclude={"name"}) for group in models}
    result = [[group for group in row["groups"] if group["name"] not in groups] for row in rows]
    for name, given in plain(groups).items():
        if not isinstance(given, dict) or not given.keys() <= {"index", "seed", "label"}:
            raise ValueError(f"the group {name} takes a dict of index, seed and label")
        columns = [checked(Group, key, given.get(key), len(rows)) for key in ("index", "seed", "label")]
        for own, index, seed, label in zip(result, *columns, strict=True):
            own.append({"name": name, "index": index, "seed": seed, "label": label and scrub_label(label)})
    return result


def _phases(starts: Mapping[str, Any], rows: Sequence[Row]) -> list[list[Row]]:
    count, result = len(rows), [list(row["phases"]) for row in rows]
    for name, given in plain(starts).items():
        reached = [None if frame is None or frame < 0 else frame for frame in per_attempt(given, count)]
        for own, frame in zip(result, checked(Phase, "start_frame", reached, count), strict=True):
            if frame is not None:
                own.append({"name": name, "start_frame": frame})
    return [sorted(own, key=lambda phase: phase["start_frame"]) for own in result]


def _metrics(
    metrics: Mapping[str, Column], rows: Sequence[Row], problems: Problems
) -> list[dict[str, float]]:
    result = [dict(row["metrics"]) for row in rows]
    for name, given in metrics.items():
        with problems.tolerating(f"the metric {name}"):
            for own, number in zip(result, _NUMBERS.validate_python(given), strict=True):
                if number is not None:
                    own[name] = number
    return result


@cache
def _adapter(model: type[Model], name: str) -> TypeAdapter[list[Any]]:
    annotation = get_type_hints(model, include_extras=True)[name]
    return TypeAdapter(list[annotation | None])  # type: ignore[valid-type]
