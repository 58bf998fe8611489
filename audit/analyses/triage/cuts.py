"""Where in its range a parameter starts to matter: the cuts that make the outcomes most likely."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from dr_audit.audit.analyses.triage.proposals import Outcomes, Part, risk_difference
from dr_audit.audit.analyses.triage.sample import Factor, Sample, combine
from dr_audit.audit.analyses.triage.significance import region_log_p
from dr_audit.audit.analyses.triage.strata import Held
from dr_audit.audit.foundation.arrays import Floats

# Half the 95% point of the likelihood ratio of a change point (Hansen, 2000): -ln(1 - sqrt(0.95)).
_PLAUSIBLE_DROP = -math.log(1 - math.sqrt(0.95))
# To stay a band, and to become one. The second is the best of many cuts that nothing has corrected for.
_BAND_LOG_P, _NEW_BAND_LOG_P = math.log(2e-3), math.log(1e-5)


@dataclass(frozen=True)
class Profile:
    """For each gap between two neighbouring values: the log-likelihood of a change in failure rate there."""

    below: Floats
    above: Floats
    likelihood: Floats

    @property
    def best(self) -> float:
        """Of several that are equally good, the one in the middle."""
        tied = np.flatnonzero(self.likelihood >= self.likelihood.max() - 1e-7)
        gap = tied[len(tied) // 2]
        return between(self.below[gap], self.above[gap])

    @property
    def plausible(self) -> tuple[float, float]:
        gaps = np.flatnonzero(self.likelihood >= self.likelihood.max() - _PLAUSIBLE_DROP)
        return float(self.below[gaps[0]]), float(self.above[gaps[-1]])


def between(low: float, high: float) -> float:
    """A number that is short to write, near the middle of a gap."""
    middle = low / 2 + high / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next((n for n in rounded if abs(n - middle) <= high / 4 - low / 4 and low < n < high), float(low))


def profile(factor: Factor, outcomes: Outcomes) -> Profile:
    """Each stratum has its own rates on either side, so an effect may differ or reverse among them."""
    values = factor.values[factor.order]
    by_stratum = np.argsort(outcomes.strata[factor.order], kind="stable")
    strata, failed = (array[factor.order][by_stratum] for array in (outcomes.strata, outcomes.failed))
    sizes, failures = np.bincount(strata), np.bincount(strata, failed)
    rows = np.arange(1, len(values) + 1) - (np.cumsum(sizes) - sizes)[strata]
    hits = np.cumsum(failed, dtype=float) - (np.cumsum(failures) - failures)[strata]

    def split_at(rows: Floats, hits: Floats) -> Floats:
        return likelihood(rows, hits) + likelihood(sizes[strata] - rows, failures[strata] - hits)

    # Moving the cut past a row changes its own stratum's likelihood, and no other's.
    steps = np.empty(len(values))
    steps[by_stratum] = split_at(rows, hits) - split_at(rows - 1, hits - failed)
    gaps = np.flatnonzero(values[1:] != values[:-1])
    return Profile(values[gaps], values[gaps + 1], np.cumsum(steps)[gaps])


def refit(sample: Sample, parts: Sequence[Part]) -> list[Part]:
    """Move each part's cuts to where they fit best, given the others'."""
    fitted = list(parts)
    for _ in range(min(len(parts), 2)):
        for place, part in enumerate(fitted):
            if not part.factor.categories:
                others = Held(sample, fitted[:place] + fitted[place + 1 :])
                fitted[place] = fit(part, others.outcomes(part.factor))
    return fitted


def fit(part: Part, outcomes: Outcomes) -> Part:
    factor = part.factor
    outcomes = outcomes.among(factor.known)

    def best_beside(cut: float) -> float:
        strata = combine(outcomes.strata, factor.values > cut)
        return profile(factor, Outcomes(outcomes.failed, strata, outcomes.counted)).best

    threshold = profile(factor, outcomes).best
    second = best_beside(part.cuts[0] if part.cuts[1:] else threshold)
    band = Part(factor, tuple(sorted([best_beside(second), second])))
    # A band must stand out from both of its sides, and the same way.
    sides = [outcomes.among(factor.values <= band.cuts[1]), outcomes.among(factor.values > band.cuts[0])]
    limit = _BAND_LOG_P if part.cuts[1:] else _NEW_BAND_LOG_P
    if math.prod(risk_difference(band.inside, side) for side in sides) > 0 and all(
        region_log_p(band.inside, side) < limit for side in sides
    ):
        return band
    return Part(factor, (threshold,))


def likelihood(rows: Floats, hits: Floats) -> Floats:
    """The log-likelihood of `hits` in `rows` at their own rate."""
    entropy = scipy.special.entr
    result: Floats = entropy(rows) - entropy(hits) - entropy(rows - hits)
    return result
