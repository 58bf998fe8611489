"""What a training run held out, from its `train_config.json`."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from dr_audit.audit.analyses.splits.split_file import read_model
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.sources.dataset import open_dataset


class TrainedDataset(BaseModel):
    repo_id: str | None = None
    root: str | None = None
    episodes: list[int] | None = None
    exclude_episodes: list[int] | None = None
    eval_split: Annotated[float, Field(ge=0, lt=1)] | None = None


class _TrainConfig(BaseModel):
    dataset: TrainedDataset


def trained_dataset(catalog: Catalog, path: Path, trained_as: str | None) -> TrainedDataset:
    """Raises AuditError unless the run trained on this dataset, or on one that was called `trained_as`."""
    config = read_model(path, _TrainConfig).dataset
    names = [name for name in (config.repo_id, config.root) if name]
    if names and trained_as not in names and not _is_this(catalog, config):
        raise AuditError(
            f"{path} is of a run that trained on {' at '.join(names)}, not on {catalog.dataset.argument}. "
            f"If that is this dataset, moved or renamed, add --trained-as {shlex.quote(names[0])}"
        )
    return config


def _is_this(catalog: Catalog, config: TrainedDataset) -> bool:
    dataset = catalog.dataset
    # Where the trained dataset is on this machine, its episodes decide, whatever the two are called.
    with suppress(AuditError, OSError, ValueError):
        trained = open_dataset(config.root or config.repo_id or "")
        return trained.root == dataset.root or trained.episodes_fingerprint == dataset.episodes_fingerprint
    if catalog.repo_id and config.repo_id:
        return config.repo_id == catalog.repo_id
    return dataset.root.name == Path(config.root or config.repo_id or "").name
