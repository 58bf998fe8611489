"""The JSON files that can name a split: our own, and a training run's `train_config.json`."""

import json
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from dr_audit.audit.errors import AuditError, UnreadableError
from dr_audit.audit.jsonfile import first_complaint, read_json
from dr_audit.audit.splits.split import Claim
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


class SplitFile(Model):
    format_version: Literal[1] = 1
    train: Episodes = None
    eval: Episodes = None
    claim: Claim | None = None
    group: str | None = None
    hold_out: str | None = None
    fingerprint: str | None = None
    """Of the dataset's episodes when the split was made. It tells when an edit has renumbered them."""


class TrainedDataset(BaseModel):
    episodes: list[int] | None = None
    exclude_episodes: list[int] | None = None
    eval_split: Annotated[float, Field(ge=0, lt=1)] | None = None


class TrainConfig(BaseModel):
    dataset: TrainedDataset


M = TypeVar("M", bound=BaseModel)


def read_model(path: Path, model: type[M]) -> M:
    try:
        return model.model_validate(read_json(path))
    except UnreadableError as error:
        raise AuditError(f"cannot read {path}: {error}") from error
    except ValidationError as error:
        raise AuditError(f"cannot read {path}: {first_complaint(error)}") from error
