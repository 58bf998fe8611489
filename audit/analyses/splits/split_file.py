"""The split file. People write and edit these too."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from dr_audit.audit.analyses.splits.split import EVAL, TRAIN, Claim
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.errors import AuditError, UnreadableError
from dr_audit.audit.foundation.jsonfile import first_complaint, read_json
from dr_audit.schemas.base import Model


def _episode_list(value: object) -> object:
    """A spreadsheet or pandas writes 2 as 2.0."""
    items = value if isinstance(value, list) else [] if value is None else [value]
    whole = [int(item) if isinstance(item, float) and item.is_integer() else item for item in items]
    for item in whole:
        if type(item) not in (int, str):
            raise ValueError(f"{json.dumps(item)[:40]} is not an episode's number")
    return value if value is None or isinstance(value, str) else whole


Episodes = Annotated[list[int | str] | str | None, BeforeValidator(_episode_list)]


class Known(Model):
    """What tells an episode again once its number has changed."""

    episode: int | None = None
    """Its number in the file's lists. Null if it was no longer in the dataset."""
    values: str
    """A hash of its actions and states."""
    attempt: str | None = None
    """The run and index of the attempt that made it."""
    frames: dict[str, Annotated[str, Field(pattern=r"^([A-Za-z0-9+/]{4})*$")]] = {}
    """A tiny picture from each camera, where nothing else tells episodes with equal values apart."""
    side: Literal["train", "eval"] | None = None
    """For one that is on neither side now: the side that it was on."""


class SplitFile(Model):
    format_version: Literal[1] = 1
    train: Episodes = None
    eval: Episodes = None
    excluded: Episodes = None
    claim: Claim | None = None
    group: str | None = None
    hold_out: str | None = None
    eval_fraction: float | None = None
    exclude: str | None = None
    include_failures: bool | None = None
    fingerprint: str | None = None
    """Of the dataset's episodes when the split was made. It tells when an edit has renumbered them."""
    known: list[Known] | None = None

    def staleness(self, catalog: Catalog) -> str | None:
        """Why its numbers no longer name the same episodes, if they do not."""
        if self.fingerprint not in (None, catalog.dataset.episodes_fingerprint):
            return "the dataset's episodes have changed since it was written"
        then = {known.attempt: known.episode for known in self.known or () if known.attempt}
        if then and any(
            then.get(name, episode) != episode for episode, name in attempt_names(catalog).items()
        ):
            return "episodes with equal values have changed places since it was written"
        return None


def attempt_names(catalog: Catalog) -> dict[int, str]:
    """By episode: a name for its attempt that no edit of the dataset changes."""
    query = "SELECT episode_index, run_id || '/' || attempt_index FROM episodes WHERE attempt NOT NULL"
    return catalog.remember(
        attempt_names, lambda: dict(zip(*catalog.table(query).to_pydict().values(), strict=True))
    )


def holds_a_split(path: Path) -> bool:
    try:
        document = read_json(path) if path.is_file() else {}
    except UnreadableError:
        return False
    return document.keys() <= SplitFile.model_fields.keys() and any(
        isinstance(document.get(side), list | str) for side in (TRAIN, EVAL)
    )


M = TypeVar("M", bound=BaseModel)


def read_model(path: Path, model: type[M]) -> M:
    try:
        return model.model_validate(read_json(path))
    except UnreadableError as error:
        raise AuditError(f"cannot read {path}: {error}") from error
    except ValidationError as error:
        raise AuditError(f"cannot read {path}: {first_complaint(error)}") from error


def stated_fraction(path: Path) -> float | None:
    """The fraction that a split file was planned for, if there is one at `path`."""
    with suppress(AuditError):
        return read_model(path, SplitFile).eval_fraction
    return None
