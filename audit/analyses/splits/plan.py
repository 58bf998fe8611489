"""Planning a split that passes `check`. The same inputs always give the same one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from dr_audit.audit.analyses.copies import content_of
from dr_audit.audit.analyses.splits.claims import meeting
from dr_audit.audit.analyses.splits.earlier import Earlier, earlier_if_any, read_earlier
from dr_audit.audit.analyses.splits.options import SplitOptions, naming, with_claim
from dr_audit.audit.analyses.splits.overlaps import appearance_overlaps, scene_overlaps, seed_overlaps
from dr_audit.audit.analyses.splits.planner import ImpossibleSplitError, NewTo, Planner
from dr_audit.audit.analyses.splits.split import EVAL, TRAIN, Split
from dr_audit.audit.analyses.splits.split_file import holds_a_split
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.sets import Sets
from dr_audit.audit.foundation.text import count, named
from dr_audit.audit.foundation.work import Progress, unreported

DEFAULT_EVAL_FRACTION = 0.2
_BY_NUMBER = re.compile(r"\b(episode_index|attempt|appearance)\b", re.IGNORECASE)


@dataclass(frozen=True)
class PlanOptions:
    """The options of `split` that `check` does not have, each named after its flag."""

    eval_fraction: float | None = None
    output: Path | None = None
    keep: Path | None = None
    fresh: bool = False
    new_to: NewTo = "both"
    exclude: str | None = None
    include_failures: bool | None = None


@dataclass(frozen=True)
class Plan:
    split: Split
    notes: list[str] = field(default_factory=list)
    """Where it differs from what was asked, and why."""
    options: PlanOptions = PlanOptions()
    """Those in force, with what the earlier split passed on."""
    kept: Earlier | None = None


def plan_split(
    catalog: Catalog,
    terms: SplitOptions = SplitOptions(),  # noqa: B008 (it is frozen)
    options: PlanOptions = PlanOptions(),
    progress: Progress = unreported,
) -> Plan:
    """`terms` give the claim. Raises AuditError, with the reason, if the split is impossible."""
    kept = _kept(catalog, terms, options)
    if kept:
        terms = terms.under(kept.file)
        still_excluded = kept.excluded if options.exclude is None and not options.include_failures else ()
        options = _inheriting(options, kept)
    fraction = DEFAULT_EVAL_FRACTION if options.eval_fraction is None else options.eval_fraction
    if not 0 < fraction < 1:
        raise AuditError(f"--eval-fraction must be between 0 and 1, not {fraction:g}")
    with naming(kept.path if kept else None):
        asked = with_claim(catalog, Split({}, "planned"), terms)
        excluded, notes = _excluded(catalog, options, still_excluded if kept else ())
    readable = {ref.episode for ref in content_of([catalog]).compared}
    if len(episodes := readable - excluded) < 2:
        left = f", once {count(len(excluded), 'episode')} are excluded" if excluded else ""
        left += "".join(f" ({fault})" for fault in list(catalog.dataset.rows.faults.values())[:1])
        raise ImpossibleSplitError(
            f"a split needs two episodes with readable values; there are {len(episodes)}{left}"
        )

    def planned(overlaps: list[list[int]]) -> tuple[set[int], set[int], list[str]]:
        planner = Planner(catalog, asked, episodes, overlaps, fraction, kept, options.new_to)
        return *planner.sides(), planner.notes

    # Where it can, the plan also keeps together what is only suspected, and so passes `check --quick`.
    try:
        train, evaluate, remarks = planned(_overlaps(catalog, asked, progress, by_values=True, doubtful=True))
    except ImpossibleSplitError:
        train, evaluate, remarks = planned(
            _overlaps(catalog, asked, progress, by_values=False, doubtful=not kept)
        )
        remarks.append("Some episodes on two sides are much alike, so `check --quick` may not pass.")
    sides = {TRAIN: frozenset(train), EVAL: frozenset(evaluate)}
    split = replace(asked, sides=sides, claim_is_default=False, excluded=frozenset(excluded))
    if unreadable := catalog.dataset.episodes.keys() - readable:
        remarks.append(f"Left out, as the rows cannot be read: {named('episode', unreadable)}.")
    if split.by_group and split.group in catalog.inferred_groups:
        remarks.append(
            f"The {split.group} groups are inferred, so the sides may still share one that was missed."
        )
    if options.new_to == "both":
        remarks += _off_fraction(split, fraction, kept)
    return Plan(
        split,
        [*notes, *remarks, *_absent_tasks(catalog, split)],
        replace(options, eval_fraction=fraction),
        kept,
    )


def edited_plan(catalog: Catalog, split: Split, origin: Path) -> Plan:
    """A split that was made by hand. It remembers what the file at `origin` does, if that is a split."""
    earlier = earlier_if_any(catalog, origin)
    if earlier is None or not earlier.sides:
        return Plan(split)
    placed = frozenset[int]().union(*split.sides.values())
    split = replace(split, excluded=(split.excluded | earlier.excluded) - placed)
    return Plan(split, options=_inheriting(PlanOptions(), earlier), kept=earlier)


def _inheriting(options: PlanOptions, kept: Earlier) -> PlanOptions:
    """With what the earlier split was given, where these say nothing."""
    file, share = kept.file, [*kept.sides.values()].count(EVAL) / len(kept.sides)
    inherited: dict[str, Any] = {
        "eval_fraction": file.eval_fraction or min(max(round(share, 2), 0.01), 0.99),
        # Its numbers may come to mean other episodes. Those that it meant stay excluded without it.
        "exclude": None if _BY_NUMBER.search(file.exclude or "") else file.exclude,
        "include_failures": file.include_failures,
    }
    return replace(options, **{n: v for n, v in inherited.items() if getattr(options, n) is None})


def _kept(catalog: Catalog, terms: SplitOptions, options: PlanOptions) -> Earlier | None:
    """The split whose episodes stay where they are."""
    if options.keep and options.fresh:
        raise AuditError("give --keep or --fresh, not both")
    if options.new_to not in get_args(NewTo):
        raise AuditError(f"--new-to takes {' or '.join(get_args(NewTo))}, not {options.new_to}")
    path = options.keep or options.output
    kept = None
    if path and not options.fresh and (options.keep or holds_a_split(path)):
        kept = read_earlier(catalog, path)
        if kept.doubt or (options.keep and not kept.sides):
            why = kept.doubt or "it placed no episode of this dataset"
            raise AuditError(f"the sides of {path} cannot be kept: {why}. To plan anew, give --fresh")
        # Nothing was added, so other terms can only mean that another split is wanted.
        asked = {"eval_fraction": options.eval_fraction} | {
            n: terms.flag(n) for n in ("claim", "group", "hold_out")
        }
        other_terms = any(value not in (None, getattr(kept.file, name)) for name, value in asked.items())
        if not options.keep and (
            not kept.sides or (kept.is_current and other_terms and options.new_to == "both")
        ):
            kept = None
    if kept is None and options.new_to != "both":
        raise AuditError("--new-to needs an earlier split of this dataset: name it with --keep")
    return kept


def _excluded(catalog: Catalog, options: PlanOptions, before: Iterable[int]) -> tuple[set[int], list[str]]:
    failures = (
        set() if options.include_failures else {row["episode_index"] for row in catalog.failed_episodes}
    )
    named_ones = meeting(catalog, options.exclude, "--exclude") if options.exclude else {}
    reasons = {
        "recorded as failures (--include-failures places them)": failures,
        f"by {options.exclude}": {episode for episode, meets in named_ones.items() if meets},
    }
    reasons["as before"] = set(before).difference(*reasons.values())
    notes = [f"Excluded, {why}: {named('episode', some)}." for why, some in reasons.items() if some]
    return set().union(*reasons.values()), notes


def _overlaps(
    catalog: Catalog, asked: Split, progress: Progress, *, by_values: bool, doubtful: bool
) -> list[list[int]]:
    """Sets of episodes that `check` would report on two sides."""
    content = content_of([catalog])
    appearances = appearance_overlaps([catalog]) if asked.by_appearance else []
    shared = [
        overlap
        for overlap in (*seed_overlaps([catalog]), *scene_overlaps(content), *appearances)
        if overlap.certain or doubtful
    ]
    copies = Sets(
        [copy.first.episode, copy.second.episode]
        for frames in ((True, False) if by_values else (True,))
        for copy in content.copies(frames=frames, progress=progress)
        if copy.certain or doubtful
    )
    sets = [*(overlap.refs for overlap in shared), *(content.equal_rows if by_values else ())]
    return [*([ref.episode for ref in refs] for refs in sets), *copies.all()]


def _off_fraction(split: Split, fraction: float, kept: Earlier | None) -> list[str]:
    if split.hold_out is not None or abs(split.eval_fraction - fraction) <= max(0.02, fraction / 4):
        return []
    limit = "the claim and the kept sides allow" if kept else "the claim allows"
    return [f"{split.eval_fraction:.0%} evaluates, not {fraction:.0%}: {limit} nothing closer."]


def _absent_tasks(catalog: Catalog, split: Split) -> list[str]:
    tasks = {
        side: {catalog.dataset.episodes[e].task for e in episodes} for side, episodes in split.sides.items()
    }
    return [
        f"The {side} side has no episode of {count(len(absent), 'task')}, such as {min(map(str, absent))!r}."
        for side, other in ((TRAIN, EVAL), (EVAL, TRAIN))
        if (absent := tasks[other] - tasks[side]) and split.group != "task"
    ]
