"""Whether the draws bear out what the eval side is claimed to show."""

from dr_audit.audit.analyses.splits import TRAIN, Claim
from dr_audit.audit.analyses.splits.claims import meeting, novelty, regimes, untrained_declarations
from dr_audit.audit.catalog import QueryError
from dr_audit.audit.foundation.findings import EVIDENCE_LINES, Finding
from dr_audit.audit.rules import subjects
from dr_audit.audit.rules.context import Audit
from dr_audit.audit.rules.leakage.leaks import (
    BySide,
    Results,
    among,
    episode_finding,
    listed,
    other_claim,
    side_refs,
    sound_split,
    split_of,
    without_attempt,
)
from dr_audit.audit.rules.rule import NotChecked, Subject, Unverifiable, rule


def _placed(audit: Audit, episodes: dict[str, set[int]]) -> BySide:
    return {side: side_refs(split_of(audit), side, own) for side, own in episodes.items() if own}


def _finding(
    audit: Audit, name: str, message: str, wrong: BySide, evidence: list[str], remedy: str
) -> Finding:
    refs = [ref for own in wrong.values() for ref in own]
    return episode_finding(audit, name, message, refs, evidence[:EVIDENCE_LINES], remedy)


def _claiming(claim: Claim) -> tuple[Subject, Subject]:
    return subjects.EVAL_EPISODES, Subject(
        f"the claim is not {claim}", lambda audit: split_of(audit).claim == claim
    )


@rule(
    "leakage",
    needs=("split",),
    about=(subjects.EVAL_EPISODES, Subject("no --hold-out", lambda audit: split_of(audit).hold_out)),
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
    if wrong := _placed(audit, misplaced):
        parts = [
            f"{'holds' if side == TRAIN else 'does not hold'} for {listed({side: refs})}"
            for side, refs in wrong.items()
        ]
        remedy = (
            "Record the two datasets with ranges that do not overlap."
            if split.eval_catalog
            else sound_split(audit)
        )
        message = f"the held-out range {split.hold_out} {', and '.join(parts)}"
        yield _finding(audit, "hold-out-unmet", message, wrong, [], remedy)
    if untested := _placed(audit, unknown):
        yield Unverifiable(f"it is not known whether {split.hold_out} for {listed(untested)}")


@rule("leakage", needs=("split",), about=_claiming("ood"), caused_by=("episode-leak",))
def ood_unmet(audit: Audit) -> Results:
    """Under the claim `ood`, an eval episode has every draw inside the training side's declared ranges.

    It is in distribution, even if no training episode happened to draw near it. A normal distribution has
    no outside.

    Remedy: record the eval episodes with a range that training does not have. To hold out a part of one
    range, claim `held-out` with `--hold-out`.
    """
    split = split_of(audit)
    if undeclared := _placed(audit, {TRAIN: without_attempt(audit.catalog) & split.train}):
        yield Unverifiable(f"ood cannot be verified: no ranges are declared for {listed(undeclared)}")
        return
    inside, unknown, ranges = {}, {}, dict[str, str]()
    for side, episodes in split.eval_sides.items():
        found = novelty(audit.catalog, split.train, split.catalog_of(side, audit.catalog), episodes)
        inside[side], unknown[side] = set(episodes - found.outside - found.unknown), set(found.unknown)
        ranges |= found.ranges
    if wrong := _placed(audit, inside):
        yield _finding(
            audit,
            "ood-unmet",
            f"no draw of {listed(wrong)} lies outside the ranges that training declares",
            wrong,
            [f"{name}: {declared}" for name, declared in ranges.items()],
            "Record the eval episodes with a range that training does not have. To hold out a part of one "
            "range, use --claim held-out with --hold-out.",
        )
    if untested := _placed(audit, unknown):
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
    if not audit.catalog.provenance.records:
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
    if wrong := _placed(audit, differing):
        remedy = "Record both datasets with the same settings." if split.eval_catalog else sound_split(audit)
        advice = other_claim(split, "if the shift is meant, pass --claim ood or --hold-out")
        message = f"the declared distributions of {listed(wrong)} are not those of training"
        evidence = list(dict.fromkeys(evidence))
        yield _finding(audit, "distribution-differs", message, wrong, evidence, f"{remedy} {advice}".strip())
    if unknown := among(audit, without_attempt):
        yield NotChecked(f"no distributions are known for {listed(unknown)}")
