"""From the SPLIT options to a split. Anything that leaves the sides in doubt is an AuditError."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dr_audit.audit.catalog import Catalog, QueryError, open_catalog
from dr_audit.audit.dataset import Dataset
from dr_audit.audit.errors import AuditError
from dr_audit.audit.splits.groups import group_names, has_groups
from dr_audit.audit.splits.ranges import parse_ranges
from dr_audit.audit.splits.split import EVAL, TRAIN, Claim, Split
from dr_audit.audit.splits.split_file import SplitFile, TrainConfig, read_model
from dr_audit.audit.text import named
from dr_audit.schemas import APPEARANCE

Sides = dict[str, frozenset[int]]


@dataclass(frozen=True)
class SplitOptions:
    """The options as given, each named after its flag."""

    train: str | None = None
    eval: str | None = None
    split: Path | None = None
    eval_split: float | None = None
    train_config: Path | None = None
    eval_dataset: str | None = None
    eval_seeds: str | None = None
    claim: Claim | None = None
    group: str | None = None
    hold_out: str | None = None

    @property
    def side_flags(self) -> list[str]:
        """The flags given that name the two sides."""
        given = {
            "--train/--eval": self.eval if self.train is None else self.train,
            "--split": self.split,
            "--eval-split": self.eval_split,
            "--train-config": self.train_config,
            "--eval-dataset": self.eval_dataset,
        }
        return [flag for flag, value in given.items() if value is not None]


def resolve_split(catalog: Catalog, options: SplitOptions) -> Split | None:
    """None if nothing names a split: no option, and no several `splits` in the dataset's metadata."""
    if len(options.side_flags) > 1:
        raise AuditError(
            f"{' and '.join(options.side_flags)} each name the sides of the split: give only one"
        )
    dataset, other = catalog.dataset, None
    if options.split is not None:
        options = _with_file(dataset, options, options.split)
    if options.train is not None or options.eval is not None:
        sides, source = _listed_sides(dataset, options), str(options.split or "--train/--eval")
    elif options.eval_split is not None:
        sides, source = (
            lerobot_sides(dataset, list(dataset.episodes), options.eval_split),
            f"--eval-split {options.eval_split:g}",
        )
    elif options.train_config is not None:
        sides, source = _configured_sides(dataset, options.train_config), str(options.train_config)
    elif options.eval_dataset is not None:
        other = open_catalog(options.eval_dataset)
        sides = {TRAIN: frozenset(dataset.episodes), EVAL: frozenset(other.dataset.episodes)}
        source = f"--eval-dataset {options.eval_dataset}"
    elif len(dataset.info.splits) > 1:
        sides, source = _declared_sides(dataset), "meta/info.json"
    elif options.eval_seeds is not None:
        sides, source = {TRAIN: frozenset(dataset.episodes)}, "--eval-seeds"
    elif options.claim or options.group or options.hold_out:
        raise AuditError(
            "there is no split to test the claim on: name its sides with --train/--eval, --split, "
            "--eval-split, --train-config or --eval-dataset"
        )
    else:
        return None
    if empty := [name for name, episodes in sides.items() if not episodes]:
        raise AuditError(f"the {empty[0]} side of the split has no episodes ({source})")
    return with_claim(catalog, Split(sides, source, eval_catalog=other, eval_seeds=_seeds(options)), options)


def with_claim(catalog: Catalog, split: Split, options: SplitOptions) -> Split:
    """The split under the claim, group and subrange of `options`, or under the dataset's default claim."""
    catalogs = split.catalogs(catalog)
    group = options.group or APPEARANCE
    if not any(group in group_names(each) for each in catalogs):
        raise AuditError(f"--group {group} is neither a recorded group nor a column of the episodes view")
    if options.hold_out is not None:
        if options.claim not in (None, "held-out"):
            raise AuditError(f"--hold-out goes with --claim held-out, not {options.claim}")
        try:
            catalog.value(f"SELECT count(*) FROM episodes WHERE {catalog.user_expression(options.hold_out)}")
        except QueryError as error:
            raise AuditError(f"--hold-out: {error}") from error
    grouped = options.group or options.hold_out or any(has_groups(each, APPEARANCE) for each in catalogs)
    claim = options.claim or ("held-out" if grouped else "in-distribution")
    return replace(
        split, claim=claim, claim_is_default=options.claim is None, group=group, hold_out=options.hold_out
    )


def lerobot_sides(dataset: Dataset, selected: Sequence[int], fraction: float) -> Sides:
    """What `lerobot-train --dataset.eval_split` does: the last episodes of each task evaluate."""
    if not 0 < fraction < 1:
        raise AuditError(
            f"an eval split of {fraction:g} does not leave two sides: it must be between 0 and 1"
        )
    by_task = defaultdict(list)
    for index in selected:
        by_task[dataset.episodes[index].task].append(index)
    cuts = [(episodes, len(episodes) - math.ceil(len(episodes) * fraction)) for episodes in by_task.values()]
    return {
        TRAIN: frozenset(index for episodes, cut in cuts for index in episodes[:cut]),
        EVAL: frozenset(index for episodes, cut in cuts for index in episodes[cut:]),
    }


def _with_file(dataset: Dataset, options: SplitOptions, path: Path) -> SplitOptions:
    """The file's contents as options. A flag outranks the file."""
    file = read_model(path, SplitFile)
    if file.train is None and file.eval is None:
        raise AuditError(f"{path} names neither train nor eval episodes")
    if file.fingerprint not in (None, dataset.episodes_fingerprint):
        raise AuditError(
            f"{path} is stale: the dataset's episodes have changed since it was written. "
            "Make a new one with `dr-audit split`"
        )
    train, evaluate = (
        ",".join(map(str, side)) if isinstance(side, list) else side for side in (file.train, file.eval)
    )
    claim = options.claim or file.claim
    return replace(
        options,
        train=train,
        eval=evaluate,
        claim=claim,
        group=options.group or file.group,
        hold_out=options.hold_out or (file.hold_out if claim in (file.claim, "held-out") else None),
    )


def _listed_sides(dataset: Dataset, options: SplitOptions) -> Sides:
    given = {
        side: _episodes(dataset, text, f"{options.split}: {side}" if options.split else f"--{side}")
        for side, text in ((TRAIN, options.train), (EVAL, options.eval))
        if text is not None
    }
    rest = frozenset(dataset.episodes).difference(*given.values())
    return {TRAIN: given.get(TRAIN, rest), EVAL: given.get(EVAL, rest)}


def _configured_sides(dataset: Dataset, path: Path) -> Sides:
    config = read_model(path, TrainConfig).dataset
    if not config.eval_split:
        raise AuditError(f"{path} holds nothing out: its dataset.eval_split is 0 or absent")
    selected = list(dataset.episodes) if config.episodes is None else config.episodes
    _require_known(dataset, selected, str(path))
    excluded = set(config.exclude_episodes or [])
    return lerobot_sides(dataset, [index for index in selected if index not in excluded], config.eval_split)


def _declared_sides(dataset: Dataset) -> Sides:
    splits = dataset.info.splits
    if TRAIN not in splits:
        raise AuditError(
            f"the splits of meta/info.json ({', '.join(splits)}) have none named train: use --train"
        )
    return {
        name: _episodes(dataset, str(splits[name]), f"the split {name} of meta/info.json")
        for name in (TRAIN, *splits)
    }


def _episodes(dataset: Dataset, text: str, what: str) -> frozenset[int]:
    end = max(dataset.episodes, default=-1) + 1
    ranges = parse_ranges(text, what, end)
    # A range longer than the dataset has an unknown episode among its first few.
    episodes = frozenset(index for part in ranges for index in part[: len(dataset.episodes) + 1])
    _require_known(dataset, episodes, what)
    return episodes


def _require_known(dataset: Dataset, episodes: Iterable[int], what: str) -> None:
    if unknown := set(episodes) - dataset.episodes.keys():
        has = named("episode", dataset.episodes) if dataset.episodes else "none"
        raise AuditError(f"{what}: there is no episode {min(unknown)}; the dataset has {has}")


def _seeds(options: SplitOptions) -> tuple[range, ...]:
    if options.eval_seeds is None:
        return ()
    if seeds := parse_ranges(options.eval_seeds, "--eval-seeds"):
        return seeds
    raise AuditError("--eval-seeds names no seeds (a:b excludes b)")
