"""How the parameters that were found act: on which side they fail, and which act only together."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dr_audit.audit.analyses.triage.cuts import between, likelihood, profile
from dr_audit.audit.analyses.triage.proposals import Outcomes, Part, risk_difference
from dr_audit.audit.analyses.triage.ramp import fit_ramp
from dr_audit.audit.analyses.triage.sample import Sample
from dr_audit.audit.analyses.triage.significance import region_log_p
from dr_audit.audit.analyses.triage.strata import Held
from dr_audit.audit.foundation.arrays import Mask

_CLEAR_LOG_P = math.log(0.01)
_VALUES_FOR_A_SLOPE = 20


@dataclass(frozen=True)
class Side:
    """The failing values of one parameter: those inside a part, or the others."""

    part: Part
    fails_inside: bool
    plausible: tuple[float, float] | None = None
    """The thresholds that fit about as well."""
    is_gradual: bool = False

    @property
    def attempts(self) -> Mask:
        factor = self.part.factor
        return factor.per_attempt((self.part.inside == self.fails_inside) & factor.known)


@dataclass(frozen=True)
class Cause:
    """Attempts fail where they are on all of these sides."""

    sides: list[Side]
    or_on_neither: bool = False
    """Of two sides: being on neither is as bad as being on both."""

    def known(self) -> Mask:
        factors = [side.part.factor for side in self.sides]
        return np.asarray(np.all([factor.per_attempt(factor.known) for factor in factors], axis=0))

    def attempts(self) -> Mask:
        on = np.array([side.attempts for side in self.sides])
        region: Mask = on.all(axis=0) | (self.or_on_neither & ~on.any(axis=0) & self.known())
        return region


def find_causes(sample: Sample, parts: list[Part]) -> list[Cause]:
    causes: list[Cause] = []
    for part in parts:
        side = _side(sample, part, [other for other in parts if other is not part])
        for place, cause in enumerate(causes):
            if joined := _joined(sample, cause, side, parts):
                causes[place] = joined
                break
        else:
            causes.append(Cause([side]))
    eased = [_eased(sample, cause, [other for other in causes if other is not cause]) for cause in causes]
    return [_at_last_success(sample, cause) for cause in eased]


def _side(sample: Sample, part: Part, others: list[Part]) -> Side:
    outcomes = Held(sample, others).outcomes(part.factor).among(part.factor.known)
    plausible = profile(part.factor, outcomes).plausible if len(part.cuts) == 1 else None
    return Side(part, risk_difference(part.inside, outcomes) > 0, plausible)


def _joined(sample: Sample, cause: Cause, side: Side, parts: list[Part]) -> Cause | None:
    """The cause with one more side, if that side does nothing, or the reverse, where the cause is absent."""
    members = {each.part.factor for each in (*cause.sides, side)}
    factor = side.part.factor
    outcomes = Held(sample, [part for part in parts if part.factor not in members]).attempts
    outcomes = outcomes.among(cause.known() & factor.per_attempt(factor.known))
    present = cause.attempts()
    within, without = (_clear_effect(side.attempts, outcomes.among(rows)) for rows in (present, ~present))
    if cause.or_on_neither or not within:
        return None
    if (
        within * without < 0
        and len(cause.sides) == 1
        and min(abs(within), abs(without)) > abs(within - without) / 5
    ):
        return Cause([*cause.sides, replace(side, fails_inside=side.fails_inside == (within > 0))], True)
    elsewhere = risk_difference(side.attempts, outcomes.among(~present))
    alone = elsewhere > within / 3 or without > within / 10
    return None if within < 0 or alone else Cause([*cause.sides, side])


def _clear_effect(inside: Mask, outcomes: Outcomes) -> float:
    return risk_difference(inside, outcomes) if region_log_p(inside, outcomes) < _CLEAR_LOG_P else 0.0


def _eased(sample: Sample, cause: Cause, others: list[Cause]) -> Cause:
    """The cause with its threshold halfway up the slope, if a slope fits clearly better than a step."""
    side, factor = cause.sides[0], cause.sides[0].part.factor
    in_curriculum = set(sample.strata_names) - {"run"}
    if cause.sides[1:] or side.plausible is None or factor.builds or in_curriculum:
        return cause
    rows = factor.known & ~np.any([other.attempts() for other in others], axis=0)
    values, failed, inside = factor.values[rows], sample.failed[rows], side.part.inside[rows]
    if len(np.unique(values)) < _VALUES_FOR_A_SLOPE or failed.all() or not failed.any():
        return cause
    ramp = fit_ramp(values, failed)
    step = likelihood(np.bincount(inside).astype(float), np.bincount(inside, failed).astype(float)).sum()
    if not ramp.likelihood > step + 1:
        return cause
    margin = ramp.plausible[1] / 10 - ramp.plausible[0] / 10
    cut = between(ramp.halfway - margin, ramp.halfway + margin)
    return Cause([Side(Part(factor, (cut,)), side.fails_inside, ramp.plausible, is_gradual=True)])


def _at_last_success(sample: Sample, cause: Cause) -> Cause:
    """Of two thresholds that fit about as well, the one past which nothing succeeded is the more useful."""
    side = cause.sides[0]
    if cause.sides[1:] or side.plausible is None or side.is_gradual:
        return cause
    factor, sign = side.part.factor, 1 if side.fails_inside else -1
    values = sign * factor.per_attempt(factor.values)
    successes = values[side.attempts & ~sample.failed]
    if not len(successes) or not (beyond := values > successes.max()).any():
        return cause
    cut = between(*sorted([sign * successes.max(), sign * values[beyond].min()]))
    given_up = sample.failed[side.attempts & ~beyond]
    if side.plausible[0] <= cut <= side.plausible[1] and given_up.sum() - (~given_up).sum() <= 1:
        return Cause([replace(side, part=Part(factor, (cut,)))])
    return cause
