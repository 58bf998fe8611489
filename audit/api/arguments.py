"""What callers pass, checked as a settings file is, and what they get when the job cannot be done."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypedDict

from pydantic import ValidationError

from dr_audit.audit.analyses.splits import Claim, SplitOptions
from dr_audit.audit.analyses.splits.options import OPTION_NAMES
from dr_audit.audit.api.settings import Settings
from dr_audit.audit.foundation.errors import AuditError, UnreadableError
from dr_audit.audit.foundation.jsonfile import first_complaint
from dr_audit.audit.foundation.text import suggestion

Place = str | os.PathLike[str]
Indices = str | int | Iterable[int]


class SplitArguments(TypedDict, total=False):
    """The SPLIT options of the command line, with underscores for hyphens."""

    train: Indices | None
    eval: Indices | None
    split: Place | None
    eval_split: float | None
    train_config: Place | None
    trained_as: str | None
    eval_dataset: Place | None
    eval_seeds: Indices | None
    claim: Claim | None
    group: str | None
    hold_out: str | None


def as_settings(**arguments: Any) -> Settings:
    """Those that are None stay unset."""
    given = {name: value for name, value in arguments.items() if value is not None}
    plain = {name: os.fspath(v) if isinstance(v, os.PathLike) else v for name, v in given.items()}
    try:
        return Settings.model_validate(plain)
    except ValidationError as error:
        raise AuditError(first_complaint(error)) from error


def as_flags(arguments: Mapping[str, Any]) -> SplitOptions:
    for name in arguments.keys() - OPTION_NAMES:
        raise AuditError(f"there is no option {name}{suggestion(name, OPTION_NAMES)}")
    return as_settings(**arguments).own_split_options


def several(value: Any) -> list[Any]:
    """One name or path, or any number of them."""
    return [value] if isinstance(value, str | int | os.PathLike) else list(value)


@contextmanager
def refusing() -> Iterator[None]:
    """Whatever makes the command line exit with 2 is an AuditError."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (UnreadableError, OSError) as error:
        raise AuditError(str(error)) from error
