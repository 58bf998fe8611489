"""What a file from another pipeline says about its attempts, in columns with a row for each attempt."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import JsonValue

from dr_audit.schemas import Distribution
from dr_audit.schemas.base import Model
from dr_audit.schemas.records import Category, Operation, When

Column: TypeAlias = Sequence[Any] | NDArray[Any] | pa.Array
"""An item for each attempt. None stands for what the source does not say."""

RecordedValues = Iterable[tuple[int, Mapping[str, NDArray[Any]]]]
"""For each attempt that has them: its row, and arrays by any names, with a row for each frame."""

ATTEMPT_COLUMNS = pa.schema(
    {
        "name": pa.string(),  # what the source calls it, for messages: `demo_10`, `line 7`
        "outcome": pa.string(),  # success, failure or crashed
        "failure_reason": pa.string(),
        "seed": pa.uint64(),
        "seed_scope": pa.string(),  # attempt (the default), batch or run
        "env_index": pa.int64(),
        "task": pa.string(),
        "frame_count": pa.int64(),
        "episode_index": pa.int64(),  # only where the source states the dataset's own number
    }
)


class Declaration(Model):
    """What is known of a parameter. The fields are those of `schemas.Parameter`."""

    category: Category = "task"
    """What kind of thing it randomizes."""
    distribution: Distribution | None = None
    """What its draws were asked to follow, if that is known."""
    unit: str | None = None
    """Any text, such as `kg`."""
    when: When = "reset"
    """When a new value is drawn."""
    operation: Operation = "absolute"
    """Whether a draw replaces, multiplies or is added to the nominal value."""
    nominal: float | str | None = None
    """The value without randomization."""


@dataclass(frozen=True)
class Grouping:
    """Which group of one kind each attempt is in, by any of these. An attempt with none is in no group."""

    seed: Column | None = None
    """For each attempt, the seed that built its group."""
    label: Column | None = None
    """For each attempt, its group's name."""
    index: Column | None = None
    """For each attempt, its group's number within the collection."""


@dataclass(frozen=True)
class SourceRecords:
    """The attempts of one collection, which become one run."""

    collector: str
    """The program and its task, such as `maniskill PickCube-v1`. With a seed, it identifies a scene."""
    attempts: pa.Table
    """As `attempt_table` makes it."""
    draws: Mapping[str, Column] = field(default_factory=dict)
    """By parameter: numbers, or names. A two-dimensional array is a parameter for each of its columns."""
    declarations: Mapping[str, Declaration] = field(default_factory=dict)
    """By parameter, or by the start of several names: `cube` covers `cube.x` and `cube.y`."""
    groups: Mapping[str, Grouping] = field(default_factory=dict)
    """By kind of group, such as `schemas.APPEARANCE`."""
    metrics: Mapping[str, Column] = field(default_factory=dict)
    """Numbers that resulted from an attempt, and so cannot have caused its outcome."""
    values: Callable[[], RecordedValues] | None = None
    """Reads the actions or states that tie attempts to episodes. It may be called twice, or never."""
    settings: Mapping[str, JsonValue] = field(default_factory=dict)
    """The collection's settings. They are published with the dataset, so they hold no paths or names."""
    fps: float | None = None
    """Frames a second, if the source says."""
    notes: Sequence[str] = ()
    """Sentences for the user, about what was left out or cannot be trusted."""
    location: Path | None = None
    """Where a collection of several files lies, so that naming two of them imports it once."""

    def __len__(self) -> int:
        return len(self.attempts)


def attempt_table(**columns: Column | None) -> pa.Table:
    """Any of `ATTEMPT_COLUMNS`, as a table that has them all. Raises ValueError for what does not fit."""
    given = {name: column for name, column in columns.items() if column is not None}
    rows = len(next(iter(given.values())))
    arrays = {name: as_arrow(column, ATTEMPT_COLUMNS.field(name).type) for name, column in given.items()}
    return pa.table({f.name: arrays.get(f.name, pa.nulls(rows, f.type)) for f in ATTEMPT_COLUMNS})


def as_arrow(column: Column, kind: pa.DataType | None = None) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    try:
        if isinstance(column, pa.Array | np.ndarray):
            return pa.array(column) if kind is None else pa.array(column).cast(kind)
        return pa.array(column, kind)
    except (OverflowError, TypeError) as error:
        raise ValueError(f"a value does not fit its column ({error})") from error
