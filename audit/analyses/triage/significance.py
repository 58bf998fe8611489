"""How likely a proposal is to be chance. All p-values are natural logarithms, since they can be tiny.

`check` runs these tests too, so they do without SciPy, which takes longer to import than a check to run.
"""

import math
from functools import lru_cache, reduce

import numpy as np

from dr_audit.audit.analyses.triage.proposals import SHARES, Outcomes, Proposal, is_negligible, trend_score
from dr_audit.audit.foundation.arrays import Floats, Mask

# Past this variance the exact law is as good as normal, and slow.
_EXACT_VARIANCE = 100
_HOPELESS_SCORE = 1.5


def corrected_log_p(proposal: Proposal, factors: int) -> float:
    """Bonferroni's correction for every region, shape, and factor or pair of factors that was tried."""
    if is_negligible(proposal):
        return math.inf
    if proposal.shape == "trend":
        log_p = _normal_log_p(trend_score(proposal.parts[0].factor, proposal.outcomes))
    else:
        log_p = region_log_p(proposal.inside, proposal.outcomes)
    subjects = math.comb(factors, 2) if proposal.shape == "pair" else factors
    return log_p + proposal.log_tried + math.log(subjects / SHARES[proposal.shape])


def region_log_p(inside: Mask, outcomes: Outcomes) -> float:
    """The exact Cochran-Mantel-Haenszel test, two-sided. With one stratum it is Fisher's."""
    within, hits = outcomes.by_stratum(inside), outcomes.by_stratum(inside & outcomes.failed)
    informative = (within % np.maximum(outcomes.sizes, 1) > 0) & (
        outcomes.failures % np.maximum(outcomes.sizes, 1) > 0
    )
    if not informative.any():
        return 0.0
    size, failures, within = outcomes.sizes[informative], outcomes.failures[informative], within[informative]
    observed, expected = hits[informative].sum(), (within * failures / size).sum()
    variance = (within * failures * (size - within) * (size - failures) / (size**2 * (size - 1))).sum()
    score = (observed - expected) / math.sqrt(variance)
    if variance > _EXACT_VARIANCE or abs(score) < _HOPELESS_SCORE:
        return _normal_log_p(score)
    # The failures inside are hypergeometric in each stratum; their sum has the convolution of those laws.
    least = np.maximum(within + failures - size, 0)
    law = reduce(np.convolve, map(_hypergeometric, size, failures, within))
    place = round(observed - least.sum())
    tail = (law[place:] if score > 0 else law[: place + 1]).sum()
    # Where even that underflows, the order of the strongest proposals is all that matters.
    return min(math.log(2 * tail), 0.0) if tail > 1e-300 else min(_normal_log_p(score), math.log(1e-300))


@lru_cache(1024)  # many small strata have few different counts
def _hypergeometric(size: float, failures: float, within: float) -> Floats:
    """The chance of each possible number of failures among `within` of `size` rows, from the least."""
    hits = np.arange(max(within + failures - size, 0), min(within, failures))
    to_next = (failures - hits) * (within - hits) / ((hits + 1) * (size - failures - within + hits + 1))
    logs = np.append(0, np.log(to_next).cumsum())
    chances: Floats = np.exp(logs - logs.max())
    return chances / float(chances.sum())


def _normal_log_p(score: float) -> float:
    """Two-sided. Where the tail itself would underflow, it is the first term of its series."""
    x = abs(score) / math.sqrt(2)
    return math.log(math.erfc(x)) if x < 26 else -x * x - math.log(x * math.sqrt(math.pi))
