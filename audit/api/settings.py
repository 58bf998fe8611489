"""Options kept in `dr-audit.toml`, or under `[tool.dr-audit]` in `pyproject.toml`."""

import json
import os
import tomllib
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, StringConstraints, ValidationError, model_validator

from dr_audit.audit.analyses.regions import Over, Region, parse_share
from dr_audit.audit.analyses.splits import Claim, SplitOptions
from dr_audit.audit.analyses.splits.options import OPTION_NAMES
from dr_audit.audit.foundation import limits
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.index_lists import parse_ranges
from dr_audit.audit.foundation.jsonfile import first_complaint
from dr_audit.audit.foundation.text import first_line, suggestion
from dr_audit.audit.rules import Depth
from dr_audit.audit.rules.rule import known_rule
from dr_audit.audit.rules.verdict import Waiver
from dr_audit.audit.sources.fingerprint import parse_fingerprint
from dr_audit.schemas.base import Model

SETTINGS_FILE = "dr-audit.toml"
PROJECT_FILE = "pyproject.toml"


def _as_text(value: object) -> object:
    """A list of indices may be written `"0:20,31"`, `[0, 1, "5:9"]`, `3` or `range(20)`."""
    if isinstance(value, range) and value.step == 1:
        return f"{value.start}:{value.stop}"
    parts = list(value) if isinstance(value, Iterable) and not isinstance(value, str | dict) else [value]
    whole = all(isinstance(part, Integral | str) and not isinstance(part, bool) for part in parts)
    return ",".join(map(str, parts)) if whole else value


IndexList = Annotated[str, BeforeValidator(_as_text)]


class Table(Model):
    """A TOML table whose keys are spelled like flags, with hyphens or underscores."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        known = [name.replace("_", "-") for name in cls.model_fields]
        spelled = [key.replace("_", "-") for key in table]
        for key in spelled:
            if key == "ignore":
                raise ValueError("a waiver in a file needs a reason: write a [[waive]] with rule and reason")
            if key not in known:
                raise ValueError(f"unknown key {key}{suggestion(key, known)}")
            if spelled.count(key) > 1:
                raise ValueError(f"{key} is given twice")
        return {key.replace("-", "_"): value for key, value in table.items()}


class WaiverTable(Table):
    rule: Annotated[str, AfterValidator(lambda name: known_rule(name).name)]
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    episodes: IndexList | None = None


class RequireTable(Table):
    where: str
    min_share: Annotated[float, BeforeValidator(parse_share)]
    over: Over = "episodes"
    name: str | None = None


class Settings(Table):
    fail_on: Literal["error", "warning"] = "error"
    depth: Depth = "default"
    train: IndexList | None = None
    eval: IndexList | None = None
    split: Path | None = None
    eval_split: float | None = None
    train_config: Path | None = None
    eval_dataset: str | None = None
    eval_seeds: IndexList | None = None
    claim: Claim | None = None
    group: str | None = None
    hold_out: str | None = None
    trained_as: str | None = None
    expect: Annotated[str, AfterValidator(parse_fingerprint)] | None = None
    waive: list[WaiverTable] = []
    require: list[RequireTable] = []

    @property
    def regions(self) -> tuple[Region, ...]:
        return tuple(Region(**table.model_dump()) for table in self.require)

    @property
    def waivers(self) -> list[Waiver]:
        return [
            Waiver(
                w.rule, w.reason, None if w.episodes is None else parse_ranges(w.episodes, "waive.episodes")
            )
            for w in self.waive
        ]

    @property
    def own_split_options(self) -> SplitOptions:
        return SplitOptions(**{name: getattr(self, name) for name in OPTION_NAMES})

    def under(self, flags: "Settings") -> Self:
        """A flag outranks the file. Waivers and required regions add up."""
        given = {name: getattr(flags, name) for name in flags.model_fields_set}
        both = {"waive": [*self.waive, *flags.waive], "require": [*self.require, *flags.require]}
        return self.model_copy(update=given | both)

    def relative_to(self, folder: Path) -> Self:
        paths: dict[str, Any] = {
            name: folder / os.path.expanduser(getattr(self, name))  # noqa: PTH111 (pathlib raises on "~x")
            for name in ("split", "train_config")
            if getattr(self, name)
        }
        # What is no folder there may be a repo id.
        if self.eval_dataset and (folder / self.eval_dataset).exists():
            paths["eval_dataset"] = str(folder / self.eval_dataset)
        return self.model_copy(update=paths)


def settings_file(path: Path | None = None) -> Path | None:
    """`path`, or the nearest file with settings from the working folder up to its repository's top.

    Nothing is ever looked up in the dataset, which could otherwise waive its own findings.
    """
    return path or next((each for each in _candidates() if _table(each) is not None), None)


def load_settings(path: Path | None = None) -> Settings:
    if (path := settings_file(path)) is None:
        return Settings()
    if (table := _table(path)) is None:
        raise AuditError(f"{path} has no [tool.dr-audit] table")
    try:
        return Settings.model_validate(table).relative_to(path.parent)
    except ValidationError as error:
        raise AuditError(f"{path}: {first_complaint(error)}") from error
    except AuditError as error:
        raise AuditError(f"{path}: {error}") from error


def _candidates() -> list[Path]:
    here = Path.cwd()
    top = next((depth for depth, folder in enumerate([here, *here.parents]) if (folder / ".git").exists()), 0)
    folders = [folder for folder in [here, *here.parents[:top]] if not (folder / "meta/info.json").exists()]
    return [
        folder / name
        for folder in folders
        for name in (SETTINGS_FILE, PROJECT_FILE)
        if (folder / name).is_file()
    ]


def _table(path: Path) -> Any:
    try:
        if path.stat().st_size > limits.SETTINGS_BYTES:
            raise ValueError(f"it is larger than the limit of {limits.SETTINGS_BYTES >> 20} MB")
        document = tomllib.loads(path.read_text(json.detect_encoding(path.read_bytes()), errors="replace"))
    except (OSError, ValueError, RecursionError) as error:
        raise AuditError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or first_line(error)}"
        ) from error
    tools = document.get("tool")
    for name, table in tools.items() if isinstance(tools, dict) else ():
        if name.lower().replace("_", "").replace("-", "") == "draudit":
            return table if path.name == PROJECT_FILE or len(document) == 1 else document
    return None if path.name == PROJECT_FILE else document
