"""Whether the draws bear out what the eval side is claimed to show."""

from itertools import chain

from dr_audit.audit.analyses.splits import TRAIN, Claim
from dr_audit.audit.analyses.splits.claims import meeting, novelty, regimes, untrained_declarations
from dr_audit.audit.catalog import QueryError
from dr_audit.audit.rules import Audit, Finding, NotChecked, Results, Subject, Unverifiable, rule, subjects
from dr_audit.audit.rules.findings import examples
from dr_audit.audit.rules.leakage.leaks import (
    BySide,
    among,
    listed,
    other_claim,
    placed,
    resplit_remedy,
    side_refs,
    split_of,
    without_attempt,
)


def _by_side(audit: Audit, episodes: dict[str, set[int]]) -> BySide:
    return {side: side_refs(split_of(audit), side, own) for side, own in episodes.items() if own}


def _claiming(claim: Claim) -> tuple[Subject, Subject]:
    return subjects.EVAL_EPISODES, Subject(
        f"the claim is not {claim}", lambda audit: split_of(audit).claim == claim
    )


@rule(
    "leakage",
    needs=("split",),
    about=(subjects.EVAL_EPISODES, subjects.HOLD_OUT),
    caused_by=("episode-leak",),
)
def hold_out_unmet(audit: Audit) -> Results:
    """Under `--hold-out`, a training episode lies in the held-out range, or an eval episode outside it.

    The score then does not show how the policy does on values that it never saw.

    Remedy: make the split with `dr-audit split --hold-out`.
    """
    split = split_of(audit)
    assert split.hold_out is not None
    misplaced, unknown = {}, {}
    for side, episodes in split.sides.items():
        try:
            meets = meeting(split.catalog_of(side, audit.catalog), split.hold_out, "--hold-out")
        except QueryError as error:
            yield Unverifiable(f"the {side} side cannot be tested: {error}")
            continue
        misplaced[side] = {episode for episode in episodes if meets[episode] is (side == TRAIN)}
        unknown[side] = {episode for episode in episodes if meets[episode] is None}
    if wrong := _by_side(audit, misplaced):
        parts = [
            f"{'holds' if side == TRAIN else 'does not hold'} for {listed({side: refs})}"
            for side, refs in wrong.items()
        ]
        remedy = (
            "Record the two datasets with ranges that do not overlap."
            if split.eval_catalog
            else resplit_remedy(audit)
        )
        message = f"the held-out range {split.hold_out} {', and '.join(parts)}"
        yield placed(audit, chain(*wrong.values()), Finding(message=message, remedy=remedy))
    if untested := _by_side(audit, unknown):
        yield Unverifiable(f"it is not known whether {split.hold_out} for {listed(untested)}")


@rule("leakage", needs=("split",), about=_claiming("ood"), caused_by=("episode-leak",))
def ood_unmet(audit: Audit) -> Results:
    """Under the claim `ood`, an eval episode has every draw inside the training side's declared ranges.

    It is in distribution, even if no training episode happened to draw near it. A normal distribution has
    no outside.

    Remedy: record the eval episodes with a range that training does not have. To hold out a part of one
    range, use `--claim held-out` with `--hold-out`.
    """
    split = split_of(audit)
    if undeclared := _by_side(audit, {TRAIN: without_attempt(audit.catalog) & split.train}):
        yield Unverifiable(f"ood cannot be verified: no ranges are declared for {listed(undeclared)}")
        return
    inside, unknown, ranges = {}, {}, dict[str, str]()
    for side, episodes in split.eval_sides.items():
        found = novelty(audit.catalog, split.train, split.catalog_of(side, audit.catalog), episodes)
        inside[side], unknown[side] = set(episodes - found.outside - found.unknown), set(found.unknown)
        ranges |= found.ranges
    if wrong := _by_side(audit, inside):
        yield placed(
            audit,
            chain(*wrong.values()),
            Finding(
                message=f"no draw of {listed(wrong)} lies outside the ranges that training declares",
                evidence=examples(f"{name}: {declared}" for name, declared in ranges.items()),
            ),
        )
    if untested := _by_side(audit, unknown):
        yield Unverifiable(
            f"ood cannot be verified: {listed(untested)} lack draws, or training declares no range for them"
        )


@rule("leakage", needs=("split",), about=_claiming("in-distribution"))
def distribution_differs(audit: Audit) -> Results:
    """Under the claim `in-distribution`, eval episodes were drawn from distributions that training was not.

    The score then mixes how well the task was learnt with a shift in the domain.

    Remedy: record both sides with the same settings, or claim `ood` or `held-out`.
    """
    split = split_of(audit)
    if not audit.catalog.provenance.runs:
        yield NotChecked("no provenance")
        return
    trained = regimes(audit.catalog, split.train)
    differing: dict[str, set[int]] = {side: set() for side in split.eval_sides}
    evidence = []
    for side, episodes in split.eval_sides.items() if trained else ():
        for regime in regimes(split.catalog_of(side, audit.catalog), episodes):
            if lines := untrained_declarations(regime, trained):
                differing[side] |= regime.episodes
                evidence += lines
    if wrong := _by_side(audit, differing):
        remedy = (
            "Record both datasets with the same settings." if split.eval_catalog else resplit_remedy(audit)
        )
        advice = other_claim(split, "if the shift is meant, pass --claim ood or --hold-out")
        message = f"the declared distributions of {listed(wrong)} are not those of training"
        yield placed(
            audit,
            chain(*wrong.values()),
            Finding(
                message=message,
                evidence=examples(dict.fromkeys(evidence)),
                remedy=f"{remedy} {advice}".strip(),
            ),
        )
    if unknown := among(audit, without_attempt):
        yield NotChecked(f"no distributions are known for {listed(unknown)}")
