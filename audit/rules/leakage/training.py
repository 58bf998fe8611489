"""What training will do with the split, and whether the eval dataset can be trusted at all."""

import shlex

import numpy as np

from dr_audit.audit.rules import Audit, Finding, NotChecked, Results, Subject, Unverifiable, rule, subjects
from dr_audit.audit.rules.integrity.moments import moments
from dr_audit.audit.rules.leakage.leaks import split_of
from dr_audit.audit.rules.verdict import check
from dr_audit.audit.sources.dataset.info import INFO_PATH

_FROM_INFO = Subject(f"the split is not from {INFO_PATH}", lambda audit: split_of(audit).source == INFO_PATH)


@rule("leakage", needs=("split",), about=(subjects.EVAL_EPISODES, subjects.ONE_DATASET, subjects.LEROBOT))
def stats_include_eval(audit: Audit) -> Results:
    """The normalization statistics were computed with the eval episodes.

    LeRobot always does this, so it is only noted. It lets a little of eval into training: most where
    eval is meant to lie outside the training range.

    Remedy: `dr-audit split` writes statistics of the training side, and the commands that install them.
    """
    split = split_of(audit)
    evaluate = frozenset[int]().union(*split.eval_sides.values()) - split.train
    stats = audit.catalog.stats
    included = []
    for name, found in audit.catalog.remember(moments, lambda: moments(audit)).items():
        stored, trains = stats.features.get(name), np.isin(found.episodes, list(split.train))
        if stored is None or stored.mean.shape != found.mean.shape[1:] or not trains.any():
            continue
        without = ~np.isin(found.episodes, list(evaluate))
        # Eval episodes are in them if they fit all episodes better than they fit those that leave eval out.
        off_all, *off_others = (
            np.abs(np.average(found.mean[part], axis=0, weights=found.counts[part]) - stored.mean).sum()
            for part in (np.ones_like(trains), trains, without)
        )
        if np.isclose(off_all, min(off_others), rtol=0, atol=1e-6 * np.abs(stored.mean).sum()):
            included.append(stored.count is None or stored.count > found.counts[without].sum())
        elif np.isfinite(off_all):
            included.append(off_all < min(off_others))
    if not included:
        yield NotChecked(f"{stats.path} has no statistics to compare")
    elif 2 * sum(included) > len(included):
        yield Finding(
            severity="info",
            message=f"the normalization statistics in {stats.path} include the eval episodes",
            files=[stats.path],
        )


@rule("leakage", needs=("split",), about=_FROM_INFO)
def splits_not_trained(audit: Audit) -> Results:
    """The split comes from `splits` in `meta/info.json`, which `lerobot-train` never reads.

    Unless its flags select the same episodes, it trains on all of them, or holds out others.

    Remedy: select those episodes with `--dataset.episodes`, and check what the trainer really holds out,
    with `--train-config` or `--eval-split`.
    """
    yield Finding(
        severity="info", message=f"lerobot-train does not read the splits in {INFO_PATH}", files=[INFO_PATH]
    )


@rule("leakage", needs=("split",), about=subjects.EVAL_DATASET)
def eval_dataset_damaged(audit: Audit) -> Results:
    """The dataset of `--eval-dataset` has errors of its own.

    A score on it cannot be trusted, and what cannot be read cannot be compared with training. If it only
    lacks provenance, that is reported as `provenance-missing`.

    Remedy: run `dr-audit check` on it, and fix what that finds.
    """
    other = split_of(audit).eval_catalog
    assert other is not None
    alone = Audit(other, None, audit.depth, audit.progress, audit.cluster)
    report = other.remember((check, audit.depth), lambda: check(alone))
    for finding in filter(lambda finding: finding.severity == "error", report.findings):
        missing = finding.rule == "provenance-missing"
        yield Finding(
            rule=finding.rule if missing else "",
            message=f"in the eval dataset, {finding.message}" + ("" if missing else f" ({finding.rule})"),
            eval_episodes=finding.episodes,
            evidence=finding.evidence,
            remedy=f"{finding.remedy} See `dr-audit check {shlex.quote(other.dataset.argument)}`.".strip(),
        )
    for skipped in filter(lambda skipped: skipped.blocking, report.skipped):
        yield Unverifiable(f"in the eval dataset, {skipped.rule}: {skipped.reason}")
