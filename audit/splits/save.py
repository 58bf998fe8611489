"""Saving a split: its file, the training side's statistics beside it, and how to train on it."""

import json
import shlex
from collections.abc import Callable, Iterable
from pathlib import Path

from dr_audit.audit.catalog import Catalog
from dr_audit.audit.dataset.stats import STATS_PATH
from dr_audit.audit.errors import AuditError, UnreadableError
from dr_audit.audit.findings import Document
from dr_audit.audit.jsonfile import read_json
from dr_audit.audit.splits.split import EVAL, TRAIN, Claim, Split
from dr_audit.audit.splits.split_file import SplitFile
from dr_audit.audit.splits.statistics import training_statistics
from dr_audit.audit.splits.trainer import trainer_flags
from dr_audit.schemas.files import atomic_write

_BACKUP = "meta/stats.original.json"


class SavedSplit(Document):
    dataset: str
    output: str
    claim: Claim
    group: str
    hold_out: str | None
    train: list[int]
    eval: list[int]
    unused: list[int]
    lerobot_flags: list[str]
    """Arguments for `lerobot-train`, not quoted."""
    flags_select_eval: bool
    """False if they select the training episodes alone."""
    statistics: str
    install_statistics: list[str]
    """Shell commands: the first backs up the dataset's statistics, the second installs these."""
    check_command: str
    notes: list[str]


def statistics_path(output: Path) -> Path:
    return output.with_name(f"{output.stem}.stats.json")


def require_writable(catalog: Catalog, output: Path) -> None:
    """Raises AuditError unless saving there would lose nothing and leave the dataset as it is."""
    if not output.name or output.parent.resolve().is_relative_to(catalog.dataset.root.resolve()):
        raise AuditError(f"{output} is inside the dataset, which is never written to: choose another place")
    if not output.parent.is_dir():
        raise AuditError(f"cannot write {output}: there is no folder {output.parent}")
    _refuse_foreign(output, "a split file", _is_split_file)
    _refuse_foreign(statistics_path(output), "a file of statistics", _is_statistics)


def save_split(catalog: Catalog, split: Split, output: Path, notes: Iterable[str] = ()) -> SavedSplit:
    """Any split within the dataset, planned or edited. All sides that evaluate are saved as one."""
    dataset, statistics_file = catalog.dataset, statistics_path(output)
    if split.eval_catalog:
        raise AuditError("a split between two datasets has no file: name it with --eval-dataset")
    train, evaluate = sorted(split.train), sorted(frozenset[int]().union(*split.eval_sides.values()))
    if not train or not evaluate:
        raise AuditError(f"the {EVAL if train else TRAIN} side of the split has no episodes")
    if not split.train.isdisjoint(evaluate):
        raise AuditError(f"episode {min(split.train.intersection(evaluate))} is on both sides of the split")
    require_writable(catalog, output)
    statistics, kept = training_statistics(dataset, train)
    file = SplitFile(
        train=list(train),
        eval=list(evaluate),
        claim=split.claim,
        group=split.group,
        hold_out=split.hold_out,
        fingerprint=dataset.episodes_fingerprint,
    )
    lines = [f'  "{key}": {json.dumps(value)}' for key, value in file.model_dump().items()]
    # Both drafts are written before either takes its place, so a full disk cannot leave them apart.
    with atomic_write(output) as split_draft, atomic_write(statistics_file) as statistics_draft:
        split_draft.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())
        split_draft.flush()
        statistics_draft.write(json.dumps(statistics, indent=4).encode() + b"\n")

    trainer = trainer_flags(catalog, train, evaluate)
    stored, backup, ours = (
        shlex.quote(str(path.absolute()))
        for path in (dataset.root / STATS_PATH, dataset.root / _BACKUP, statistics_file)
    )
    # Moving, not copying, also leaves alone the blob that a cached dataset's link points at.
    install = [f"[ -e {backup} ] || mv {stored} {backup}", f"cp {ours} {stored}"]
    unpooled = [f"The statistics of {', '.join(kept)} are the whole dataset's: it has none by episode."]
    return SavedSplit(
        dataset=str(dataset.root),
        output=str(output),
        claim=split.claim,
        group=split.group,
        hold_out=split.hold_out,
        train=train,
        eval=evaluate,
        unused=sorted(dataset.episodes.keys() - {*train, *evaluate}),
        lerobot_flags=trainer.flags,
        flags_select_eval=trainer.selects_eval,
        statistics=str(statistics_file),
        install_statistics=install,
        check_command=shlex.join(
            ["dr-audit", "check", dataset.argument, "--split", str(output), "--claim", split.claim]
        ),
        notes=[*notes, *trainer.notes, *(unpooled if kept else [])],
    )


def _refuse_foreign(path: Path, kind: str, is_ours: Callable[[dict[str, object]], bool]) -> None:
    try:
        # An empty file, as `mktemp` makes it, has nothing to lose.
        if not path.exists() or (path.is_file() and (not path.stat().st_size or is_ours(read_json(path)))):
            return
    except UnreadableError:
        pass
    raise AuditError(f"{path} exists and is not {kind}: move it, or choose another --output")


def _is_split_file(document: dict[str, object]) -> bool:
    return document.keys() <= SplitFile.model_fields.keys() and any(
        isinstance(document.get(side), list | str) for side in (TRAIN, EVAL)
    )


def _is_statistics(document: dict[str, object]) -> bool:
    return all(isinstance(entry, dict) and "mean" in entry for entry in document.values())
