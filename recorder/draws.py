"""Draws and read-backs as journal rows, for one attempt or many at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from dr_audit.recorder.declarations import Column, Declarations, nearest
from dr_audit.recorder.fields import Row, checked
from dr_audit.recorder.problems import Problems
from dr_audit.recorder.ranges import strays
from dr_audit.recorder.values import plain
from dr_audit.schemas import Draw, Parameter
from dr_audit.schemas.arrow import arrow_schema
from dr_audit.schemas.records import array_name

Values = Mapping[str, Any]
"""By parameter name: numbers, names, vectors or dicts of them, in Python, NumPy or torch."""

Block = dict[str, dict[str, Column]]
"""Draws made in one call: by parameter, then by field of Draw, an item for each attempt."""

_TIMED = ("step", "event")


@dataclass(slots=True)
class Entry:
    """An attempt that may still change: its row, and where its latest draws are, oldest first."""

    row: Row
    drawn: dict[tuple[str, ...], tuple[Block, int]] = field(default_factory=dict)
    written: Row | None = None
    """The row as the journal has it. A row's lists and dicts are only ever replaced, so they are shared."""

    def latest(self, parameter: str, name: str, absent: Any = None) -> Any:
        for block, position in reversed(self.drawn.values()):
            if parameter in block:
                return block[parameter][name][position]
        return absent


class Draws:
    def __init__(self, declarations: Declarations, problems: Problems) -> None:
        self._declarations, self._problems = declarations, problems

    def columns(self, values: Values | None, count: int | None) -> dict[str, Column]:
        """Flatten one attempt's values (`count` None) or a batch's, leaving out what cannot be stored."""
        result: dict[str, Column] = {}
        with self._problems.tolerating("something given in place of a dict by name"):
            for name, value in ({} if values is None else values).items():
                with self._problems.tolerating(f"the value of {name}"):
                    result |= self._declarations.flatten(str(plain(name)), value, count)
        return result

    def drawn(
        self,
        entries: Sequence[Entry],
        values: dict[str, Column],
        read_back: dict[str, Column],
        buckets: Values | None = None,
        frame: Any = None,
        now: int | None = None,
    ) -> Block:
        """New draws. Without a `frame`, those of step and event parameters are stamped `now`."""
        count = len(entries)
        nothing: Column = [None] * count
        frames, named = nothing, {}
        with self._problems.tolerating("the frame of a draw"):
            frames = checked(Draw, "frame", frame, count)
        with self._problems.tolerating("the bucket of a draw"):
            named = {key: checked(Draw, "bucket", value, count) for key, value in (buckets or {}).items()}
        block: Block = {}
        for name in values | read_back:
            drawn = values.get(name, nothing)
            parameter = self._declarations.find(name)
            timed = frame is None and parameter is not None and parameter.when in _TIMED
            labelled = str in set(map(type, drawn))
            block[name] = {
                "frame": [now] * count if timed else frames,
                "value": _only(float, drawn) if labelled else drawn,
                "label": _only(str, drawn) if labelled else nothing,
                "bucket": named.get(nearest(name, named) or "", nothing),
                "read_back": self._numbers(name, read_back[name]) if name in read_back else nothing,
            }
            if parameter is None:
                self._problems.report(
                    f"undeclared {array_name(name)}", f"{name} is recorded, but was not declared"
                )
            else:
                self._review(entries, parameter, drawn, block[name])
        names = tuple(block)
        for position, entry in enumerate(entries):
            entry.drawn.pop(names, None)
            entry.drawn[names] = block, position
        return block

    def read_back(self, entries: Sequence[Entry], values: dict[str, Column]) -> Block:
        """The latest draws again, with their read-backs: a journal row replaces an earlier one whole."""
        return {
            name: {
                key: [e.latest(name, key) for e in entries] for key in ("frame", "value", "label", "bucket")
            }
            | {"read_back": self._numbers(name, column)}
            for name, column in values.items()
        }

    def _review(
        self, entries: Sequence[Entry], parameter: Parameter, drawn: Column, fields: dict[str, Column]
    ) -> None:
        name = parameter.name
        stages = [entry.row["stage"] for entry in entries] if parameter.stages else [None] * len(entries)
        for positions, declared in strays(parameter, drawn, stages, fields["bucket"]):
            index, value = entries[positions[0]].row["attempt_index"], drawn[positions[0]]
            message = f"attempt {index} drew {name} = {value!r}, outside its declared range ({declared})"
            self._problems.report(f"range of {array_name(name)}", message, len(positions))
        if parameter.when in _TIMED and any(
            entry.latest(name, "frame", absent=-1) == frame
            for entry, frame in zip(entries, fields["frame"], strict=True)
        ):
            message = f"{name} was drawn twice at one frame, and only the later draw is kept: give frame="
            self._problems.report(f"frame of {array_name(name)}", message)

    def _numbers(self, name: str, column: Column) -> Column:
        if str not in set(map(type, column)):
            return column
        self._problems.report(
            f"read-back of {array_name(name)}", f"the read-back of {name} was not recorded: not a number"
        )
        return _only(float, column)


def to_rows(entries: Sequence[Entry], block: Block) -> pa.RecordBatch:
    schema = arrow_schema(Draw)
    columns: dict[str, Column] = {name: [] for name in schema.names}
    columns["run_id"] = [entries[0].row["run_id"]] * (len(entries) * len(block))
    columns["attempt_index"] = [entry.row["attempt_index"] for entry in entries] * len(block)
    for parameter, fields in block.items():
        columns["parameter"] += [parameter] * len(entries)
        for name, column in fields.items():
            columns[name] += column
    return pa.RecordBatch.from_pydict(columns, schema=schema)


def _only(kind: type, column: Column) -> Column:
    return [item if isinstance(item, kind) else None for item in column]
