"""From the SPLIT options to a split. Anything that leaves the sides in doubt is an AuditError."""

import math
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from dr_audit.audit.analyses.splits.claims import meeting
from dr_audit.audit.analyses.splits.groups import group_names, has_groups, require_one_meaning
from dr_audit.audit.analyses.splits.split import CLAIMS, EVAL, EXCLUDED, TRAIN, Claim, Split
from dr_audit.audit.analyses.splits.split_file import SplitFile, read_model
from dr_audit.audit.analyses.splits.train_config import trained_dataset
from dr_audit.audit.catalog import Catalog, open_catalog
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.index_lists import parse_ranges
from dr_audit.audit.foundation.text import named
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.schemas import APPEARANCE

Sides = dict[str, frozenset[int]]


@dataclass(frozen=True)
class SplitOptions:
    """Named after their flags. A flag outranks the split file, and that the settings."""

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
    trained_as: str | None = None
    from_files: frozenset[str] = frozenset()
    """The names of those that are not flags."""
    also_by_group: bool = False
    """See `Split`."""

    def flag(self, name: str) -> Any:
        """An option's value, if a flag gave it."""
        return None if name in self.from_files else getattr(self, name)

    def over(self, settings: "SplitOptions") -> Self:
        """These flags, with what the settings add. A flag for the sides replaces theirs."""
        unset = {
            name
            for name in OPTION_NAMES
            if getattr(self, name) is None and getattr(settings, name) is not None
        }
        if self.side_flags:
            unset -= {*SIDE_OPTIONS}
        if self.claim not in (None, "held-out") or self.group:
            unset -= {"hold_out"}
        if self.hold_out or (self.group and settings.claim == "in-distribution"):
            unset -= {"claim"}
        return replace(self, from_files=frozenset(unset), **{name: getattr(settings, name) for name in unset})

    def under(self, file: SplitFile) -> Self:
        """With the claim of a split file. Where the settings make another, the stricter is tested."""
        # `split` writes a group into every file, also where its claim has no use for one.
        uses_group = file.claim in (None, "held-out") and not file.hold_out
        group = self.flag("group") or (file.group if uses_group else None) or self.group or file.group
        from_files = self.from_files | {
            name for name in ("claim", "group", "hold_out") if not getattr(self, name)
        }
        if self.flag("hold_out") or self.flag("claim") not in (None, "held-out"):
            return replace(self, group=group, from_files=from_files)
        made = [
            (claim or ("held-out" if hold_out else None), hold_out)
            for claim, hold_out in ((file.claim, file.hold_out), (self.claim, self.hold_out))
        ]
        claims = [claim for claim, _ in made if claim]
        if claims and self.flag("group"):
            claims.append("held-out")
        # `held-out` alone in the settings agrees with a file that holds out a range.
        by_group = made[0] == ("held-out", None) or (made[1] == ("held-out", None) and not file.hold_out)
        return replace(
            self,
            claim=self.flag("claim") or max(claims, key=CLAIMS.index, default=None),
            group=group,
            hold_out=file.hold_out or self.hold_out,
            from_files=from_files,
            also_by_group=by_group or (self.flag("group") is not None and "held-out" in claims),
        )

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


SIDE_OPTIONS = ("train", "eval", "split", "eval_split", "train_config", "eval_dataset")
OPTION_NAMES = (*SIDE_OPTIONS, "eval_seeds", "claim", "group", "hold_out", "trained_as")


class NoSidesError(AuditError):
    """There is a claim, and nothing to test it on."""


def resolve_split(catalog: Catalog, options: SplitOptions) -> Split | None:
    """None if nothing names a split: no option, and no several `splits` in the dataset's metadata."""
    if len(options.side_flags) > 1:
        raise AuditError(
            f"{' and '.join(options.side_flags)} each name the sides of the split: give only one"
        )
    dataset, other, excluded = catalog.dataset, None, frozenset[int]()
    if options.split is not None:
        file, source = read_model(options.split, SplitFile), str(options.split)
        if why := file.staleness(catalog):
            renew = shlex.join(["dr-audit", "split", dataset.argument, "--output", source])
            raise AuditError(
                f"{source} is stale: {why}. `{renew}` renews it, and keeps each episode on its side"
            )
        sides, options = file_sides(dataset.episodes, file, options.split), options.under(file)
        excluded = sides.pop(EXCLUDED)
        for side, episodes in sides.items():
            if both := episodes & excluded:
                raise AuditError(f"{source} has {named('episode', both)} in {side} and in {EXCLUDED}")
    elif options.train is not None or options.eval is not None:
        listed = {TRAIN: options.train, EVAL: options.eval}
        sides, source = _listed_sides(dataset.episodes, listed, "--"), "--train/--eval"
    elif options.eval_split is not None:
        sides, source = (
            lerobot_sides(dataset, list(dataset.episodes), options.eval_split),
            f"--eval-split {options.eval_split:g}",
        )
    elif options.train_config is not None:
        sides, source = (
            _configured_sides(catalog, options.train_config, options.trained_as),
            str(options.train_config),
        )
    elif options.eval_dataset is not None:
        other = open_catalog(options.eval_dataset, catalog.dataset.progress)
        sides = {TRAIN: frozenset(dataset.episodes), EVAL: frozenset(other.dataset.episodes)}
        source = f"--eval-dataset {options.eval_dataset}"
    elif len(dataset.info.splits) > 1:
        sides, source = _declared_sides(dataset), "meta/info.json"
    elif options.eval_seeds is not None:
        sides, source = {TRAIN: frozenset(dataset.episodes)}, "--eval-seeds"
    elif options.claim or options.group or options.hold_out:
        raise NoSidesError(
            "there is no split to test the claim on: name its sides with --train/--eval, --split, "
            "--eval-split, --train-config or --eval-dataset"
        )
    else:
        return None
    if empty := [name for name, episodes in sides.items() if not episodes]:
        raise AuditError(f"the {empty[0]} side of the split has no episodes ({source})")
    split = Split(sides, source, eval_catalog=other, eval_seeds=_seeds(options), excluded=excluded)
    with naming(options.split):
        return with_claim(catalog, split, options)


@contextmanager
def naming(file: Path | None) -> Iterator[None]:
    """An error about an option says which split file may have given it."""
    try:
        yield
    except AuditError as error:
        if file is None:
            raise
        raise type(error)(f"{error} (with the options in {file})") from error


def with_claim(catalog: Catalog, split: Split, options: SplitOptions) -> Split:
    """The split under the claim, group and subrange of `options`, or under the dataset's default claim."""
    catalogs = split.catalogs(catalog)
    group = options.group or APPEARANCE
    for each in catalogs:
        require_one_meaning(each, group, typed=options.flag("group") is not None)
    if not any(group in group_names(each) for each in catalogs):
        raise AuditError(f"--group {group} is neither a recorded group nor a column of the episodes view")
    if options.hold_out is not None:
        if options.flag("claim") not in (None, "held-out") or options.claim == "in-distribution":
            raise AuditError(f"--hold-out goes with --claim held-out, not {options.claim}")
        meeting(catalog, options.hold_out, "--hold-out")
    grouped = options.group or options.hold_out or any(has_groups(each, APPEARANCE) for each in catalogs)
    claim = options.claim or ("held-out" if grouped else "in-distribution")
    return replace(
        split,
        claim=claim,
        claim_is_default=options.claim is None,
        group=group,
        hold_out=options.hold_out,
        also_by_group=options.also_by_group,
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


def file_sides(episodes: Collection[int], file: SplitFile, path: Path) -> Sides:
    """The two sides and what is excluded, among the episodes that the file's numbers refer to."""
    if file.train is None and file.eval is None:
        raise AuditError(f"{path} names neither train nor eval episodes")
    listed = {TRAIN: file.train, EVAL: file.eval, EXCLUDED: file.excluded or ""}
    texts = {side: ",".join(map(str, own)) if isinstance(own, list) else own for side, own in listed.items()}
    return _listed_sides(episodes, texts, f"{path}: ")


def _listed_sides(episodes: Collection[int], listed: Mapping[str, str | None], where: str) -> Sides:
    given = {
        side: _episodes(episodes, text, where + side) for side, text in listed.items() if text is not None
    }
    rest = frozenset(episodes).difference(*given.values())
    return {side: given.get(side, rest) for side in listed}


def _configured_sides(catalog: Catalog, path: Path, trained_as: str | None) -> Sides:
    dataset, config = catalog.dataset, trained_dataset(catalog, path, trained_as)
    if not config.eval_split:
        raise AuditError(f"{path} holds nothing out: its dataset.eval_split is 0 or absent")
    selected = list(dataset.episodes) if config.episodes is None else config.episodes
    _require_known(dataset.episodes, selected, str(path))
    excluded = set(config.exclude_episodes or [])
    return lerobot_sides(dataset, [index for index in selected if index not in excluded], config.eval_split)


def _declared_sides(dataset: Dataset) -> Sides:
    splits = dataset.info.splits
    if TRAIN not in splits:
        raise AuditError(
            f"the splits of meta/info.json ({', '.join(splits)}) have none named train: use --train"
        )
    return {
        name: _episodes(dataset.episodes, str(splits[name]), f"the split {name} of meta/info.json")
        for name in (TRAIN, *splits)
    }


def _episodes(known: Collection[int], text: str, what: str) -> frozenset[int]:
    ranges = parse_ranges(text, what, max(known, default=-1) + 1)
    # A range longer than the dataset has an unknown episode among its first few.
    episodes = frozenset(index for part in ranges for index in part[: len(known) + 1])
    _require_known(known, episodes, what)
    return episodes


def _require_known(known: Collection[int], episodes: Iterable[int], what: str) -> None:
    if unknown := set(episodes).difference(known):
        has = named("episode", known) if known else "none"
        raise AuditError(f"{what}: there is no episode {min(unknown)}; the dataset has {has}")


def _seeds(options: SplitOptions) -> tuple[range, ...]:
    if options.eval_seeds is None:
        return ()
    if seeds := parse_ranges(options.eval_seeds, "--eval-seeds"):
        return seeds
    raise AuditError("--eval-seeds names no seeds (a:b excludes b)")
