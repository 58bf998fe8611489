"""Judging rollouts, which needs no dataset."""

from collections.abc import Mapping
from typing import Unpack

from dr_audit.audit.analyses.evaluation import EvalReport, Evaluation, evaluate, read_policies
from dr_audit.audit.analyses.splits import SplitOptions
from dr_audit.audit.api.arguments import Place, Rollouts, SplitArguments, as_flags, named_paths, refusing
from dr_audit.audit.api.dataset import AuditedDataset
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.work import Progress, unreported


@refusing()
def eval(
    rollouts: Rollouts,
    *,
    trained_on: Place | None = None,
    baseline: str | None = None,
    seed: int | None = None,
    map: Mapping[str, str] | None = None,
    config: Place | bool = True,
    progress: Progress = unreported,
    **split: Unpack[SplitArguments],
) -> EvalReport:
    """Say how well policies did, which is better, and where each is weak.

    `rollouts` is a log or a recorder's folder, a list of them, or a mapping from a policy's name to either.
    Several under one name are training seeds of that policy. `trained_on` is the training dataset, to which
    `config` and `split` apply as in `open`. `seed` is the one that `lerobot-eval` was given, for logs that do
    not record it. `map` gives the column of a table that has each role, such as `{"outcome": "done"}`.
    """
    return evaluation(rollouts, trained_on, as_flags(split), config, progress, baseline, seed, map).report


def evaluation(
    rollouts: Rollouts,
    trained_on: Place | None,
    flags: SplitOptions,
    config: Place | bool,
    progress: Progress,
    baseline: str | None,
    seed: int | None,
    roles: Mapping[str, str] | None,
) -> Evaluation:
    """The same with what the report was made from, for the command line and the TUI."""
    if trained_on is None and flags != as_flags({}):
        raise AuditError("the split options describe the training data: name it with --trained-on")
    training = None if trained_on is None else AuditedDataset(trained_on, flags, config, progress).training()
    return evaluate(read_policies(named_paths(rollouts), seed, roles), training, baseline, progress)
