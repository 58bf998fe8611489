"""How likely a proposal is to be chance. All p-values are natural logarithms, since they can be tiny."""

import math
from functools import reduce

import numpy as np
import scipy  # it loads `scipy.stats`, which is slow, on first use

from dr_audit.audit.analyses.triage.proposals import SHARES, Outcomes, Proposal, is_negligible, trend_score
from dr_audit.audit.foundation.arrays import Mask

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
    telling = (within % np.maximum(outcomes.sizes, 1) > 0) & (
        outcomes.failures % np.maximum(outcomes.sizes, 1) > 0
    )
    if not telling.any():
        return 0.0
    size, failures, within = outcomes.sizes[telling], outcomes.failures[telling], within[telling]
    observed, expected = hits[telling].sum(), (within * failures / size).sum()
    variance = (within * failures * (size - within) * (size - failures) / (size**2 * (size - 1))).sum()
    score = (observed - expected) / math.sqrt(variance)
    if variance > _EXACT_VARIANCE or abs(score) < _HOPELESS_SCORE:
        return _normal_log_p(score)
    # The failures inside are hypergeometric in each stratum; their sum has the convolution of those laws.
    least = np.maximum(within + failures - size, 0)
    lengths = (np.minimum(within, failures) - least + 1).astype(int)
    counts = np.concatenate([low + np.arange(length) for low, length in zip(least, lengths, strict=True)])
    laws = scipy.stats.hypergeom.logpmf(counts, *(np.repeat(v, lengths) for v in (size, failures, within)))
    law = reduce(np.convolve, np.split(np.exp(laws), np.cumsum(lengths)[:-1]))
    place = round(observed - least.sum())
    tail = (law[place:] if score > 0 else law[: place + 1]).sum()
    # Where even that underflows, the order of the strongest proposals is all that matters.
    return min(math.log(2 * tail), 0.0) if tail > 1e-300 else min(_normal_log_p(score), math.log(1e-300))


def _normal_log_p(score: float) -> float:
    return math.log(2) + float(scipy.special.log_ndtr(-abs(score)))
