"""The test of `check` for a selection effect. It gives up some of triage's power to load no library."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dr_audit.audit.analyses.triage.proposals import (
    SHARES,
    Proposal,
    deviance,
    is_negligible,
    single_proposals,
    trend_score,
)
from dr_audit.audit.analyses.triage.sample import Factor, Sample
from dr_audit.audit.analyses.triage.strata import Held


def selected_factors(sample: Sample, alpha: float) -> Iterator[Factor]:
    """Those that go with failure, the strongest first. `alpha` bounds the chance of a false alarm."""
    held = Held(sample)
    # Each is tested on a copy, so that its ranks and bins are let go before the next one's are made.
    log_p = {
        factor: min(map(_log_p, single_proposals(replace(factor), held.outcomes(factor))), default=math.inf)
        for factor in sample.factors
    }
    ranked = sorted(log_p, key=log_p.__getitem__)
    return (factor for factor in ranked if log_p[factor] < math.log(alpha / len(ranked)))


def _log_p(proposal: Proposal) -> float:
    if is_negligible(proposal):
        return math.inf
    if proposal.shape == "trend":
        score = abs(trend_score(proposal.parts[0].factor, proposal.outcomes))
        log_p = math.log(math.erfc(score / math.sqrt(2))) if score < 30 else -(score**2) / 2
    else:
        # Hoeffding's bound holds for draws without replacement, whichever side is taken as the draw.
        sums = np.stack(
            [proposal.outcomes.terms @ side for side in (proposal.inside, ~proposal.inside)], axis=1
        )
        log_p = math.log(2) - deviance(sums).max()
    return log_p + proposal.log_tried - math.log(SHARES[proposal.shape] / (1 - SHARES["pair"]))
