"""Which rollouts of two policies may be set against each other: those of one case, or else of one task."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dr_audit.audit.analyses.evaluation.policy import CASE, SEED, TASK, Keys, Policy
from dr_audit.audit.analyses.triage.sample import combine
from dr_audit.audit.foundation.arrays import Integers
from dr_audit.audit.foundation.text import count, some

# In deviations: means further apart than this are of different distributions.
_SHIFTED = 4


@dataclass(frozen=True)
class Matching:
    paired: bool
    strata: list[Integers]
    """For each policy, a number for each rollout. So are the `cases`."""
    cases: list[Integers]
    caveats: list[str]


def match(a: Policy, b: Policy) -> Matching:
    shared = [name for name in a.marks if name in b.marks]
    # What never varies, such as a column with the policy's name, tells no cases apart.
    marks = [name for name in shared if name == TASK or name in a.varying or name in b.varying]
    cases = _codes(*(policy.case_keys(marks, len(policy.attempts) / 100) for policy in (a, b)))
    sizes, common = _overlap(cases)
    # A log that names no task may be of the other's only one, but not of its several.
    by_task = TASK in (*shared, *a.varying, *b.varying)
    paired = 2 * common >= min(sizes) and by_task == (TASK in shared)
    tasks = _codes(*(policy.tasks if by_task else np.zeros_like(policy.tasks) for policy in (a, b)))
    caveats = [] if paired else [_why_unpaired(a, b, marks, common)]
    noun, (totals, both) = ("case", (sizes, common)) if paired else ("task", _overlap(tasks))
    for policy, total in zip((a, b), totals, strict=True):
        if total > both:
            caveats.append(f"Left out: {count(total - both, noun)} that only {policy.name} ran.")
    if shifted := list(_shifted(a, b, [name for name in shared if not paired or name not in marks])):
        caveats.append(f"They ran under different values of {some(shifted)}, which may be what differs.")
    if not paired:
        offset = int(a.cases.max()) + 1
        cases = [a.cases, b.cases + offset]
    return Matching(paired, cases if paired else tasks, cases, caveats)


def _codes(first: Keys, second: Keys) -> list[Integers]:
    return np.split(combine(np.concatenate([first, second])), [len(first)])


def _overlap(codes: list[Integers]) -> tuple[list[int], int]:
    """How many each has, and how many both have."""
    total = max(int(each.max()) for each in codes) + 1
    first, second = (np.bincount(each, minlength=total) > 0 for each in codes)
    return [int(first.sum()), int(second.sum())], int((first & second).sum())


def _why_unpaired(a: Policy, b: Policy, marks: list[str], common: int) -> str:
    names = [name for name in marks if name in (TASK, CASE, SEED)]

    def agree(chosen: list[str]) -> bool:
        sizes, both = _overlap(_codes(a.case_keys(chosen, np.inf), b.case_keys(chosen, np.inf)))
        return 2 * both >= min(sizes)

    if not {CASE, SEED} & set(names):
        return "Not paired: no seed, case name or draws show that they ran the same cases."
    if agree(names) and (differing := [name for name in marks if not agree(list({*names, name}))]):
        listed = some(name.removeprefix("draw.") for name in differing)
        return f"Not paired: cases with the same seed or name have other values of {listed}."
    return f"Not paired: they have {'only ' + count(common, 'case') if common else 'no case'} in common."


def _shifted(a: Policy, b: Policy, marks: list[str]) -> Iterator[str]:
    """The numbers that were plainly drawn from different distributions."""
    for name in (name for name in marks if name in a.coincidence and name in b.coincidence):
        x, y = (policy.column(f"{policy.marks[name]}::DOUBLE") for policy in (a, b))
        x, y = x[np.isfinite(x)], y[np.isfinite(y)]
        if len(x) and len(y):
            sizes = [min(len(values), len(np.unique(values)) * 10) for values in (x, y)]
            if abs(x.mean() - y.mean()) > _SHIFTED * np.sqrt(x.var() / sizes[0] + y.var() / sizes[1]) + 1e-9:
                yield name.removeprefix("draw.")
