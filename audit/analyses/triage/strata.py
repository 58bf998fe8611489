"""Holding some parameters still, so that only what they leave unexplained is put down to another."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dr_audit.audit.analyses.triage.proposals import Outcomes, Part
from dr_audit.audit.analyses.triage.sample import Builds, Factor, Sample, combine
from dr_audit.audit.foundation.arrays import Integers

_ROWS_IN_A_STRATUM = 12
_MOST_SLICES = 64


def slices(part: Part, count: int) -> Integers:
    """For each attempt: its slice of the factor, of about `count`. None straddles the part's cuts."""
    factor = part.factor
    if factor.categories:
        codes = (factor.bins if count > 1 else part.inside).astype(np.intp)
    else:
        codes = np.searchsorted(np.union1d(part.cuts, factor.quantiles(count)), factor.values)
    return factor.per_attempt(np.where(factor.known, codes, -1))


def slice_count(sample: Sample, part: Part, sharing: int = 1) -> int:
    """As many as leave enough rows to compare, if `sharing` parts are sliced alike."""
    room = len(part.factor.values) / (_ROWS_IN_A_STRATUM * (sample.strata.max() + 1))
    return int(np.clip(room ** (1 / sharing), 2 if sharing == 1 else 1, _MOST_SLICES))


class Held:
    """The outcomes with `parts` held still: those of `finely` in thin slices, the rest at their cuts."""

    def __init__(self, sample: Sample, parts: Sequence[Part] = (), finely: Sequence[Part] = ()) -> None:
        thin = {part.factor for part in finely}
        self._sample, self._parts = sample, parts
        self._slices = {
            part.factor: slices(part, slice_count(sample, part, len(thin)) if part.factor in thin else 1)
            for part in parts
        }
        strata = combine(sample.strata, *self._slices.values()) if parts else sample.strata
        self.attempts = Outcomes(sample.failed, strata, np.ones(len(strata), bool))
        self._builds: dict[Builds, Outcomes] = {}

    @cached_property
    def worse_sides(self) -> list[Outcomes]:
        """For each part, the attempts on its failing side: a second parameter may matter only there."""
        failed, sides = self.attempts.failed, []
        for part in self._parts:
            inside = part.factor.per_attempt(part.inside)
            fails_inside = failed[inside].sum() > failed.mean() * inside.sum()
            sides.append(self.attempts.among(inside == fails_inside))
        return sides

    def outcomes(self, factor: Factor) -> Outcomes:
        """A row for each of the factor's values."""
        builds = factor.builds
        if builds is None:
            return self.attempts
        if builds not in self._builds:
            shared = [codes for held, codes in self._slices.items() if held.builds is not None]
            strata = combine(*(codes[builds.first_attempts] for codes in (self._sample.strata, *shared)))
            self._builds[builds] = self.attempts.of_builds(builds, strata)
        return self._builds[builds]
