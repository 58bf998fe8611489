"""What the leakage rules share: which sets of episodes lie across the split, and how to report them."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path

from dr_audit.audit.analyses.copies import Ref
from dr_audit.audit.analyses.splits import TRAIN, Split
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.findings import EVIDENCE_LINES, Pair, Severity
from dr_audit.audit.foundation.text import index_list, named
from dr_audit.audit.rules import Audit, Finding

BySide = dict[str, list[Ref]]

# Pairs are there to be looked at. `episodes` names all that are concerned.
_MOST_PAIRS = 1000


@dataclass(frozen=True)
class Leak:
    """Episodes that share something."""

    refs: Sequence[Ref]
    shared: Callable[[Ref, Ref], str]
    """What two of them share, in words."""
    shift: Callable[[Ref, Ref], int] = lambda first, second: 0


def sharing(refs: Sequence[Ref], what: str) -> Leak:
    return Leak(refs, lambda first, second: what)


def split_of(audit: Audit) -> Split:
    assert audit.split is not None, "the rule needs a split"
    return audit.split


def catalogs(audit: Audit) -> list[Catalog]:
    return audit.split.catalogs(audit.catalog) if audit.split else [audit.catalog]


def side_refs(split: Split, side: str, episodes: Iterable[int] | None = None) -> list[Ref]:
    elsewhere = split.eval_catalog is not None and side != TRAIN
    return [
        Ref(elsewhere, episode) for episode in sorted(split.sides[side] if episodes is None else episodes)
    ]


def sides_by_ref(audit: Audit) -> dict[Ref, list[str]]:
    sides = defaultdict(list)
    for side in audit.split.sides if audit.split else ():
        for ref in side_refs(split_of(audit), side):
            sides[ref].append(side)
    return dict(sides)


def by_side(audit: Audit, refs: Iterable[Ref]) -> BySide:
    """In the order of the sides, and only those that have any."""
    sides: BySide = {side: [] for side in (audit.split.sides if audit.split else ())}
    for ref in sorted(refs):
        for side in audit.shared(sides_by_ref).get(ref, ()):
            sides[side].append(ref)
    return {side: members for side, members in sides.items() if members}


def crosses(audit: Audit, refs: Iterable[Ref]) -> bool:
    sides = audit.shared(sides_by_ref)
    return len({side for ref in refs for side in sides.get(ref, ())}) > 1


def on_several_sides(audit: Audit) -> list[Leak]:
    return [sharing([ref], "the episode") for ref, sides in audit.shared(sides_by_ref).items() if sides[1:]]


def by_cause(audit: Audit, leaks: Iterable[Leak], causes: Iterable[Leak] = ()) -> list[list[Leak]]:
    """The leaks across the split: those of their own, then those that `causes` bring about.

    The second kind name only the causes' episodes, so their finding stands only if the causes are waived.
    """
    crossing = [leak for leak in leaks if crosses(audit, leak.refs)]
    causes_of = defaultdict(list)
    for number, cause in enumerate(chain(audit.shared(on_several_sides), causes) if crossing else ()):
        for ref in cause.refs:
            causes_of[ref].append(number)
    own, caused = [], []
    for leak in crossing:
        within = defaultdict(list)
        for ref in leak.refs:
            for number in causes_of.get(ref, ()):
                within[number].append(ref)
        explained = {ref for refs in within.values() if crosses(audit, refs) for ref in refs}
        if not explained or crosses(audit, set(leak.refs) - explained):
            own.append(leak)
        else:
            caused.append(Leak(sorted(explained), leak.shared, leak.shift))
    return [each for each in (own, caused) if each]


def listed(sides: BySide) -> str:
    """Such as `train episodes 0, 2 and eval episode 1`."""
    return " and ".join(
        f"{side} {named('episode', (ref.episode for ref in refs))}" for side, refs in sides.items()
    )


def leak_finding(
    audit: Audit, leaks: Sequence[Leak], what: str, severity: Severity = "error", advice: str = ""
) -> Finding:
    """`what` completes the sentence `train episode 0 and eval episode 1 ...`."""
    sided = [(leak, by_side(audit, leak.refs)) for leak in leaks]
    pairs = (
        Pair(
            train=first.episode,
            eval=ref.episode,
            in_eval_dataset=ref.in_eval_dataset,
            shift=leak.shift(first, ref),
        )
        for leak, sides in sided
        for first, *_ in islice(sides.values(), 1)
        for ref in chain.from_iterable(islice(sides.values(), 1, None))
    )
    evidence = [
        "; ".join(f"{side} {index_list(ref.episode for ref in refs)}" for side, refs in sides.items())
        + f": {leak.shared(*(refs[0] for refs in islice(sides.values(), 2)))}"
        for leak, sides in sided[:EVIDENCE_LINES]
    ]
    concerned = by_side(audit, {ref for leak in leaks for ref in leak.refs})
    finding = Finding(
        severity=severity,
        message=f"{listed(concerned)} {what}",
        pairs=list(islice(pairs, _MOST_PAIRS)),
        evidence=evidence + ([f"and {len(leaks) - EVIDENCE_LINES:,} more"] if leaks[EVIDENCE_LINES:] else []),
        remedy=" ".join(filter(None, [resplit_remedy(audit), advice])),
    )
    return placed(audit, chain(*concerned.values()), finding)


def placed(audit: Audit, refs: Iterable[Ref], finding: Finding) -> Finding:
    """The finding, with these episodes of either dataset and the attempts that made them."""
    concerned, attempts = sorted(set(refs)), attempts_by_episode(audit.catalog)
    episodes = [ref.episode for ref in concerned if not ref.in_eval_dataset]
    places = {
        "episodes": episodes,
        "eval_episodes": [ref.episode for ref in concerned if ref.in_eval_dataset],
        "attempts": sorted(attempts[episode] for episode in episodes if episode in attempts),
    }
    return finding.model_copy(update=places)


def attempts_by_episode(catalog: Catalog) -> dict[int, int]:
    linked = catalog.links.table.select(["episode_index", "attempt"]).drop_null()
    return catalog.remember(attempts_by_episode, lambda: dict(zip(*linked.to_pydict().values(), strict=True)))


def among(audit: Audit, lacking: Callable[[Catalog], Iterable[int]]) -> BySide:
    """The episodes on the sides that `lacking` names, of each dataset."""
    refs = [
        Ref(position > 0, e) for position, catalog in enumerate(catalogs(audit)) for e in lacking(catalog)
    ]
    return by_side(audit, refs)


def without_attempt(catalog: Catalog) -> set[int]:
    return catalog.dataset.episodes.keys() - attempts_by_episode(catalog).keys()


def resplit_remedy(audit: Audit) -> str:
    """The remedy for any leak."""
    split = split_of(audit)
    if split.eval_catalog:
        return "Record the eval dataset with seeds that training did not use."
    command = ["dr-audit", "split", audit.dataset.argument, "--claim", split.claim]
    if split.hold_out is not None:
        command += ["--hold-out", split.hold_out]
    else:
        command += ["--group", split.group] if split.group != Split.group else []
        command += ["--eval-fraction", f"{min(max(split.eval_fraction, 0.001), 0.99):.2g}"]
    # Never a file that is there: a policy may have been trained on it.
    output = next(name for n in count(1) if not Path(name := f"split{f'-{n}' * (n > 1)}.json").exists())
    return f"Make a split without this leak with `{shlex.join([*command, '--output', output])}`."


def other_claim(split: Split, instead: str) -> str:
    """For a finding that another claim would not have."""
    return f"With no --claim, this was judged as {split.claim}; {instead}." if split.claim_is_default else ""
