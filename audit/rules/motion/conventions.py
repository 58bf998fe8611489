"""Two conventions in the rows of one dataset."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from dr_audit.audit.foundation.arrays import Floats, Integers, Mask
from dr_audit.audit.foundation.text import count, named
from dr_audit.audit.rules import Audit, Finding, NotChecked, Results, Subject, examples, rule, subjects
from dr_audit.audit.rules.columns import by_episode
from dr_audit.audit.rules.integrity.common import ACTION, state_column
from dr_audit.audit.rules.integrity.moments import Moments, moments
from dr_audit.audit.rules.motion.cohorts import Change, changes, partitions
from dr_audit.audit.rules.motion.joints import MOST_JOINTS, element_names
from dr_audit.audit.rules.motion.pairing import DAMAGE
from dr_audit.audit.rules.motion.response import FEWEST_ROWS

_FEWEST_EPISODES = 4
_MOST_TASKS = 32


def _vectors(audit: Audit) -> dict[str, Moments]:
    return {
        name: found
        for name in (state_column(audit.dataset), ACTION)
        if name in audit.dataset.info.features and (found := moments(audit).get(name))
        if len(element_names(audit.dataset, name)) == found.mean.shape[1]
    }


@rule(
    "integrity",
    about=(subjects.episodes(_FEWEST_EPISODES), Subject("no state and no action", _vectors)),
    caused_by=(*DAMAGE, "action-copies-state", "action-unit", "action-joint-order", "joint-zero"),
    statistical=True,
)
def two_conventions(audit: Audit) -> Results:
    """Some episodes store the same motion with another unit, zero, sign or order of joints than the rest.

    A merge of two recordings does this, and so does calibrating a robot anew. A policy then gets two answers
    for one picture. The data cannot tell which cohort is right, so the finding names both. Except for a
    unit, a difference that goes with the task or with a recorded draw is taken as meant.

    Remedy: play an episode of each cohort, and see which one agrees with your robot. Convert the other.
    """
    vectors = {name: each for name, each in _vectors(audit).items() if each.mean.shape[1] <= MOST_JOINTS}
    if wide := _vectors(audit).keys() - vectors.keys():
        yield NotChecked(f"{', '.join(sorted(wide))}: wider than {MOST_JOINTS} values")
    if not vectors:
        return
    names = [
        f"{column}{'' if name.startswith('[') else ' '}{name}"
        for column in vectors
        for name in element_names(audit.dataset, column)
    ]
    ends = np.cumsum([each.mean.shape[1] for each in vectors.values()]).tolist()
    spans = [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]
    outlines = np.hstack([np.stack([m.first, m.last, m.mean, m.low, m.high], -1) for m in vectors.values()])
    some = next(iter(vectors.values()))
    usable = np.flatnonzero(np.isfinite(outlines).all(axis=(1, 2)) & (some.counts >= FEWEST_ROWS))
    usable = usable[np.argsort(some.episodes[usable])]
    outlines = outlines[usable]
    for first, second, found in _cohorts(audit, some.episodes[usable], outlines, spans):
        fewer = min(first, second, key=len)
        yield Finding(
            severity="warning",
            message=f"{named('episode', first)} and {named('episode', second)} follow different conventions, "
            "and the data cannot tell which is right",
            episodes=fewer if 3 * len(fewer) <= len(first) + len(second) else first + second,
            cohorts=[first, second],
            evidence=examples(
                f"in the second cohort ({count(len(second), 'episode')}), {change.describe(names)}"
                for change in found
            ),
        )


def _cohorts(
    audit: Audit, episodes: Integers, outlines: Floats, vectors: list[range]
) -> Iterator[tuple[list[int], list[int], list[Change]]]:
    """Among all episodes, or else within each task, whose own poses may hide the gap."""
    texts = [audit.dataset.episodes[episode].task or "" for episode in episodes.tolist()]
    codes = {text: code for code, (text, _) in enumerate(Counter(texts).most_common())}
    tasks = np.array([codes[text] for text in texts], np.int64)
    by_task = [tasks == code for code in range(min(len(codes), _MOST_TASKS))] if len(codes) > 1 else []
    merged: dict[tuple[int, str], tuple[list[int], list[int], list[Change]]] = {}
    for position, scope in enumerate([tasks >= 0, *by_task]):
        if scope.sum() < _FEWEST_EPISODES:
            continue
        within, own = episodes[scope], outlines[scope] if position else outlines
        for second in partitions(own, audit.alpha / (1 + len(by_task))):
            if found := _unexplained(audit, within, own, tasks[scope], second, vectors):
                change = next(each for each in found if each.is_evident)
                first, later, earlier = merged.setdefault((change.element, change.kind), ([], [], found))
                # Another task may begin with the other cohort.
                rising = {
                    e.amount > (e.kind == "scale") for e in (*earlier, change) if e.element == change.element
                }
                ours, theirs = within[~second].tolist(), within[second].tolist()
                first += theirs if len(rising) > 1 else ours
                later += ours if len(rising) > 1 else theirs
                break
        if merged and not position:
            break
    return ((sorted(first), sorted(second), found) for first, second, found in merged.values())


def _unexplained(
    audit: Audit, episodes: Integers, outlines: Floats, tasks: Integers, second: Mask, vectors: list[range]
) -> list[Change]:
    shared = np.isin(tasks, np.intersect1d(tasks[second], tasks[~second]))
    same_tasks = min(shared[second].mean(), shared[~second].mean()) > 0 and (
        max(shared[second].mean(), shared[~second].mean()) > 0.9
    )
    compared = shared if same_tasks else np.ones_like(shared)
    found = changes(outlines[compared & ~second], outlines[compared & second], vectors)
    if not found or any(change.kind == "scale" and change.is_evident for change in found):
        return found
    return found if same_tasks and not _was_drawn(audit, episodes[~second], episodes[second]) else []


def _was_drawn(audit: Audit, first: Integers, second: Integers) -> bool:
    """Whether a draw that sets the scene tells the cohorts apart."""
    for parameter in audit.catalog.parameters:
        declared = parameter.declaration
        if not parameter.has_draws or (declared and declared.category == "appearance"):
            continue
        drawn = by_episode(audit.catalog, parameter.sql)
        ours, theirs = ({drawn[e] for e in cohort.tolist() if e in drawn} for cohort in (first, second))
        if not ours or not theirs or not ours.isdisjoint(theirs):
            continue
        if parameter.is_categorical:
            return True
        gap = max(min(ours) - max(theirs), min(theirs) - max(ours))
        if gap > 0.25 * (max(ours | theirs) - min(ours | theirs)):
            return True
    return False
