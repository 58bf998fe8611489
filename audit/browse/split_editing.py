"""A split as something to look through and edit."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dr_audit.audit.analyses.splits import EVAL, TRAIN, Split, SplitOptions, group_sides
from dr_audit.audit.analyses.splits.options import OPTION_NAMES, SIDE_OPTIONS, with_claim
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.index_lists import format_ranges

NEITHER = "neither"


@dataclass(frozen=True)
class Members:
    """The episodes of one group, or with no label those of no group."""

    label: str | None
    seed: int | None
    episodes: dict[str, list[int]]
    """By side."""

    @property
    def is_shared(self) -> bool:
        return self.label is not None and len(self.episodes.keys() - {NEITHER}) > 1


def all_training(catalog: Catalog, options: SplitOptions) -> Split:
    """What there is before anything has been held out."""
    return with_claim(catalog, Split({TRAIN: frozenset(catalog.dataset.episodes)}, "none"), options)


def members_by_group(catalog: Catalog, split: Split) -> list[Members]:
    """Every episode, once for each side that holds it."""
    sides = dict(split.sides)
    if not split.eval_catalog:
        sides[NEITHER] = frozenset(catalog.dataset.episodes).difference(*sides.values())
    groups = [
        Members(g.key.label, g.key.seed, g.episodes)
        for g in group_sides(catalog, replace(split, sides=sides))
    ]
    rest = {
        side: sorted(sides[side].difference(*(g.episodes.get(side, ()) for g in groups))) for side in sides
    }
    ungrouped = {side: episodes for side, episodes in rest.items() if episodes}
    return groups + [Members(None, None, ungrouped)] * bool(ungrouped)


def moved_across(
    split: Split, options: SplitOptions, episodes: Iterable[int]
) -> tuple[SplitOptions, Split | None]:
    """Episodes that all train go to eval, and any others to train. None if nothing is held out then."""
    if split.eval_catalog:
        raise AuditError("the sides are two datasets, so no episode can move between them")
    moving = frozenset(episodes)
    only_train = moving <= split.train.difference(*split.eval_sides.values())
    moved = split.moved(moving, next(iter(split.eval_sides), EVAL) if only_train else TRAIN)
    if not moved.train:
        raise AuditError("that would leave nothing to train on")
    moved = replace(moved, sides={side: members for side, members in moved.sides.items() if members})
    return options_naming(moved, options), moved if moved.eval_sides or moved.eval_seeds else None


def options_naming(split: Split, options: SplitOptions) -> SplitOptions:
    """The options that give this split's sides and claim as lists."""
    held_out = frozenset[int]().union(*split.eval_sides.values())
    cleared: dict[str, Any] = dict.fromkeys(SIDE_OPTIONS)
    if held_out:
        cleared |= {"train": format_ranges(split.train), "eval": format_ranges(held_out)}
    claim = None if split.claim_is_default else split.claim
    group = split.group if options.group or split.group != Split.group else None
    return replace(
        options,
        claim=claim,
        group=group,
        hold_out=split.hold_out,
        from_files=frozenset(),
        also_by_group=split.also_by_group,
        **cleared,
    )


def with_option(options: SplitOptions, name: str, text: str) -> SplitOptions:
    """One option as typed; empty unsets it. Naming the sides one way takes the other ways back."""
    changes: dict[str, Any] = {name: text or None}
    if text and name == "eval_split":
        try:
            changes[name] = float(text)
        except ValueError:
            raise AuditError(f"--eval-split takes a number such as 0.2, not {text}") from None
    if text and name in ("split", "train_config"):
        changes[name] = typed_path(text)
    if text and name in SIDE_OPTIONS:
        changes = dict.fromkeys(SIDE_OPTIONS) | changes
    if name == "claim" and text not in ("", "held-out"):
        changes["hold_out"] = None
    return replace(options, from_files=options.from_files - changes.keys(), also_by_group=False, **changes)


def typed_path(text: str) -> Path:
    """No shell has read it."""
    return Path(text).expanduser() if text.startswith("~/") else Path(text)


def as_flags(options: SplitOptions) -> list[str]:
    given = ((name, options.flag(name)) for name in OPTION_NAMES)
    return [word for name, value in given if value is not None for word in (flag(name), str(value))]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
