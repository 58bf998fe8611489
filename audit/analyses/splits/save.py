"""Saving a split: its file, the training side's statistics beside it, and how to train on it."""

import json
import shlex
from pathlib import Path

from dr_audit.audit.analyses.splits.earlier import Earlier, earlier_if_any, identify
from dr_audit.audit.analyses.splits.plan import Plan
from dr_audit.audit.analyses.splits.split import EVAL, TRAIN, Claim
from dr_audit.audit.analyses.splits.split_file import SplitFile, holds_a_split
from dr_audit.audit.analyses.splits.statistics import training_statistics
from dr_audit.audit.analyses.splits.trainer import trainer_flags
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.document import Document
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.jsonfile import read_json
from dr_audit.audit.foundation.outputs import OutputKind
from dr_audit.audit.foundation.text import count, index_list
from dr_audit.audit.sources.dataset.stats import STATS_PATH
from dr_audit.schemas.files import atomic_write

_BACKUP = "meta/stats.original.json"
_SPLIT_FILE = OutputKind("a split file", holds_a_split)
_STATISTICS_FILE = OutputKind(
    "a file of statistics",
    lambda path: all(isinstance(entry, dict) and "mean" in entry for entry in read_json(path).values()),
)


class SavedSplit(Document):
    """What `split` gives: the two sides, and how to train on them."""

    dataset: str
    """The dataset's folder."""
    output: str
    """The split file that was written."""
    claim: Claim
    """What the split says of its eval episodes, which `check` tests."""
    group: str
    """The kind of group, or the column, by which episodes are grouped."""
    hold_out: str | None
    """The SQL condition of the region that is kept out of training, if there is one."""
    train: list[int]
    """The training episodes."""
    eval: list[int]
    """The evaluation episodes."""
    excluded: list[int]
    """Kept off both sides by --exclude, or as failures."""
    unused: list[int]
    """On neither side for another reason, which a note gives."""
    kept_from: str | None
    """The earlier split file whose episodes stayed where they were."""
    changed_sides: list[int]
    """Episodes that the replaced split file had on the other side."""
    lerobot_flags: list[str]
    """Arguments for `lerobot-train`, not quoted."""
    flags_select_eval: bool
    """False if they select the training episodes alone."""
    statistics: str
    """The file of the training side's statistics, beside the split file."""
    install_statistics: list[str]
    """Shell commands: the first backs up the dataset's statistics, the second installs these."""
    check_command: str
    """The shell command that tests this split."""
    notes: list[str]
    """What else is worth knowing about the split, in sentences."""


def statistics_path(output: Path) -> Path:
    return output.with_name(f"{output.stem}.stats.json")


def require_writable(catalog: Catalog, output: Path) -> None:
    """Raises AuditError unless saving there would lose nothing and leave the dataset as it is."""
    if not output.name or output.parent.resolve().is_relative_to(catalog.dataset.root.resolve()):
        raise AuditError(f"{output} is inside the dataset, which is never written to: choose another place")
    if not output.parent.is_dir():
        raise AuditError(f"cannot write {output}: there is no folder {output.parent}")
    _SPLIT_FILE.require_writable(output)
    _STATISTICS_FILE.require_writable(statistics_path(output))


def save_split(catalog: Catalog, plan: Plan, output: Path) -> SavedSplit:
    """Any split within the dataset, planned or edited. All sides that evaluate are saved as one."""
    dataset, split, statistics_file = catalog.dataset, plan.split, statistics_path(output)
    if split.eval_catalog:
        raise AuditError("a split between two datasets has no file: name it with --eval-dataset")
    train, evaluate = sorted(split.train), sorted(frozenset[int]().union(*split.eval_sides.values()))
    if not train or not evaluate:
        raise AuditError(f"the {EVAL if train else TRAIN} side of the split has no episodes")
    if not split.train.isdisjoint(evaluate):
        raise AuditError(f"episode {min(split.train.intersection(evaluate))} is on both sides of the split")
    require_writable(catalog, output)
    statistics, kept = training_statistics(dataset, train)
    replaced = _replaced(catalog, plan, output)
    changed = replaced.changing_sides(split) if replaced else []
    placed = {*train, *evaluate}
    former = {e: side for e, side in plan.kept.sides.items() if e not in placed} if plan.kept else {}
    file = SplitFile(
        train=list(train),
        eval=list(evaluate),
        excluded=sorted(split.excluded),
        claim=split.claim,
        group=split.group,
        hold_out=split.hold_out,
        eval_fraction=plan.options.eval_fraction,
        exclude=plan.options.exclude,
        include_failures=plan.options.include_failures,
        fingerprint=dataset.episodes_fingerprint,
    )
    known = [*identify(catalog, former), *(plan.kept.absent if plan.kept else ())]
    lines = [f'  "{key}": {json.dumps(value)}' for key, value in file.model_dump(exclude={"known"}).items()]
    lines.append(
        '  "known": [\n'
        + ",\n".join(f"    {k.model_dump_json(exclude_defaults=True)}" for k in known)
        + "\n  ]"
    )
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
        excluded=sorted(split.excluded),
        unused=sorted(dataset.episodes.keys() - placed - split.excluded),
        kept_from=str(plan.kept.path) if plan.kept else None,
        changed_sides=changed,
        lerobot_flags=trainer.flags,
        flags_select_eval=trainer.selects_eval,
        statistics=str(statistics_file),
        install_statistics=install if dataset.info.is_lerobot else [],
        check_command=shlex.join(
            ["dr-audit", "check", dataset.argument, "--split", str(output), "--claim", split.claim]
        ),
        notes=[
            *_kept_note(plan, placed),
            *_replaced_note(replaced, plan, changed),
            *plan.notes,
            *trainer.notes,
            *(unpooled if kept else []),
        ],
    )


def _replaced(catalog: Catalog, plan: Plan, output: Path) -> Earlier | None:
    if plan.kept and plan.kept.path.resolve() == output.resolve():
        return plan.kept
    return earlier_if_any(catalog, output)


def _kept_note(plan: Plan, placed: set[int]) -> list[str]:
    if plan.kept is None:
        return []
    new = placed - plan.kept.sides.keys()
    stayed = (placed - new).difference(plan.kept.changing_sides(plan.split))
    evaluated = len(new - plan.split.train)
    added = f" Of {len(new):,} new, {len(new) - evaluated:,} train and {evaluated:,} evaluate." if new else ""
    return [f"Kept {count(len(stayed), 'episode')} as {plan.kept.path} had them.{added}"]


def _replaced_note(earlier: Earlier | None, plan: Plan, changed: list[int]) -> list[str]:
    if earlier is None or (earlier is plan.kept and not changed):
        return []
    if earlier.doubt or not earlier.sides:
        return [f"{earlier.path} was replaced. None of its episodes is known in this dataset."]
    moved = f": {index_list(changed)}. Scores from before and after cannot be compared." if changed else "."
    return [f"{earlier.path} was replaced, and {count(len(changed), 'episode')} changed sides{moved}"]
