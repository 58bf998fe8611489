"""What callers pass, checked as a settings file is, and what they get when the job cannot be done."""

import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any, TypedDict

import pyarrow as pa
from pydantic import ValidationError

from dr_audit.audit.analyses.splits import Claim, SplitOptions
from dr_audit.audit.analyses.splits.options import OPTION_NAMES
from dr_audit.audit.api.settings import Settings
from dr_audit.audit.foundation.errors import AuditError, UnreadableError
from dr_audit.audit.foundation.jsonfile import first_complaint
from dr_audit.audit.foundation.text import suggestion

Place = str | os.PathLike[str]
Rollouts = Place | Iterable[Place] | Mapping[str, Place | Iterable[Place]]
Indices = str | int | Iterable[int]


class SplitArguments(TypedDict, total=False):
    """The SPLIT options of the command line, with underscores for hyphens."""

    train: Indices | None
    """The training episodes, such as `"0:20,31"` or `range(20)`."""
    eval: Indices | None
    """The evaluation episodes. One side alone implies the rest."""
    split: Place | None
    """A JSON file with both sides, as `split` writes it."""
    eval_split: float | None
    """The share that `lerobot-train --dataset.eval_split` holds out."""
    train_config: Place | None
    """A training run's `train_config.json`, to take the sides from."""
    trained_as: str | None
    """What that run called the dataset, if it has moved or been renamed."""
    eval_dataset: Place | None
    """Another dataset that evaluates, while this one trains."""
    eval_seeds: Indices | None
    """The seeds of closed-loop rollouts."""
    claim: Claim | None
    """What evaluation is meant to show."""
    group: str | None
    """What held-out sides must not share: a group or a column. By default it is the appearance."""
    hold_out: str | None
    """A SQL condition for the region that is held out, such as `friction_ratio > 1.15`."""


def as_settings(**arguments: Any) -> Settings:
    """Those that are None stay unset."""
    given = {name: value for name, value in arguments.items() if value is not None}
    plain = {name: _plain(value) for name, value in given.items()}
    try:
        return Settings.model_validate(plain)
    except ValidationError as error:
        raise AuditError(first_complaint(error)) from error


def _plain(value: Any) -> Any:
    if isinstance(value, pa.Array | pa.ChunkedArray):  # a column of what `sql` returned
        return value.to_pylist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def as_flags(arguments: Mapping[str, Any]) -> SplitOptions:
    for name in arguments.keys() - OPTION_NAMES:
        raise AuditError(f"there is no option {name}{suggestion(name, OPTION_NAMES)}")
    return as_settings(**arguments).own_split_options


def several(value: Any) -> list[Any]:
    """One name or path, or any number of them."""
    return [value] if isinstance(value, str | Integral | os.PathLike) else list(value)


def number(value: int | None) -> int | None:
    """An episode's or attempt's number may come from NumPy or Arrow."""
    return None if value is None else operator.index(value.as_py() if isinstance(value, pa.Scalar) else value)


def named_paths(rollouts: Rollouts) -> list[tuple[str | None, Path]]:
    """From `[NAME=]PATH`, several of those, or paths by name. A path that exists may hold a `=`."""
    if isinstance(rollouts, Mapping):
        return [(name, Path(path)) for name, paths in rollouts.items() for path in several(paths)]
    found: list[tuple[str | None, Path]] = []
    for each in several(rollouts):
        name, _, path = os.fspath(each).partition("=")
        found.append((name, Path(path)) if name and path and not Path(each).exists() else (None, Path(each)))
    return found


@contextmanager
def refusing() -> Iterator[None]:
    """Whatever makes the command line exit with 2 is an AuditError."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (UnreadableError, OSError) as error:
        raise AuditError(str(error)) from error
