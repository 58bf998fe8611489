"""Failed attempts among the episodes, whether they say so or not."""

import numpy as np

from dr_audit.audit.catalog import Row
from dr_audit.audit.catalog.catalog import FAILED_PREFIX
from dr_audit.audit.foundation.text import named
from dr_audit.audit.rules import Audit, Finding, NotChecked, Results, examples, row_measure, rule, subjects
from dr_audit.audit.sources.dataset import RowBatch
from dr_audit.audit.sources.provenance.sidecar import COLLECTOR as COURSE_COLLECTOR

SUCCESS_COLUMN = "next.success"
_LINKED = subjects.any_row("no episode has an attempt", "episodes WHERE attempt NOT NULL")

_CONTRADICTIONS = f"""
    SELECT episode_index, attempt,
        CASE
            WHEN outcome <> 'success' THEN
                -- The course's recorder promises the prefix. Others need not write it.
                if(collector = $course AND NOT starts_with(task, $prefix),
                    'its attempt failed, but its task does not start with "' || $prefix || '"', NULL)
            WHEN starts_with(task, $prefix) THEN 'its attempt is a success, but its task is "' || task || '"'
            WHEN failure_reason NOT NULL
                THEN 'its attempt is a success, with the failure "' || failure_reason || '"'
            WHEN 0 IN (metrics['success'], metrics['is_success'])
                THEN 'its attempt is a success, but its success metric is 0'
            WHEN episode_index IN (SELECT unnest($never::BIGINT[]))
                THEN 'its attempt is a success, but {SUCCESS_COLUMN} is false in every frame'
        END AS why
    FROM episodes JOIN runs USING (run_id) WHERE why NOT NULL ORDER BY episode_index
"""


@row_measure
def _ever_succeeds(audit: Audit, batch: RowBatch) -> dict[int, bool]:
    flags = batch.values.get(SUCCESS_COLUMN) if SUCCESS_COLUMN in batch.table.column_names else None
    if flags is None:
        return {}
    reached = np.logical_or.reduceat((flags != 0).any(axis=1), batch.offsets[:-1])
    return dict(zip(batch.episodes, reached.tolist(), strict=True))


def contradictions(audit: Audit) -> list[Row]:
    """Episodes whose record says both that they succeeded and that they did not."""
    measured = audit.measured(_ever_succeeds) if SUCCESS_COLUMN in audit.dataset.value_columns else []
    succeeds = {episode: flag for batch in measured for episode, flag in batch.items()}
    # Some writers never fill the column in.
    never = [episode for episode, flag in succeeds.items() if not flag] if any(succeeds.values()) else []
    return audit.catalog.rows(_CONTRADICTIONS, course=COURSE_COLLECTOR, prefix=FAILED_PREFIX, never=never)


@rule("provenance", needs=("provenance",), about=_LINKED, caused_by=("provenance-bad-value",))
def failure_saved_as_success(audit: Audit) -> Results:
    """An episode is a success by one part of its record, and a failure by another.

    Its attempt's outcome is compared with its task's `FAILED: ` prefix, its failure reason, a metric named
    `success` or `is_success`, and the `next.success` column. A policy learns a failure that passes for a
    success as if it were the right thing to do.

    Remedy: watch the episodes. Leave out those that failed with `dr-audit split --exclude`, and correct the
    collector's test for success.
    """
    if rows := audit.shared(contradictions):
        episodes = named("episode", [row["episode_index"] for row in rows])
        yield Finding(
            message=f"the record calls {episodes} both a success and a failure",
            attempts=[row["attempt"] for row in rows],
            evidence=examples(f"episode {row['episode_index']}: {row['why']}" for row in rows),
        )


@rule("provenance", about=subjects.EPISODES, caused_by=("provenance-bad-value",), follows_split=True)
def failure_in_training(audit: Audit) -> Results:
    """Failed attempts are among the episodes that a policy trains on.

    An episode counts if its attempt failed or crashed, or if its task starts with `FAILED: `, as
    `--keep-failures` writes it. LeRobot trains on these like any other. With a split, only the training
    side counts.

    Remedy: `dr-audit split` leaves them out, and prints the flags that train without them. If the policy
    is meant to learn from failures, waive this rule.
    """
    contradicted = {row["episode_index"] for row in audit.shared(contradictions)}
    training = set(audit.split.sides["train"] if audit.split else audit.dataset.episodes) - contradicted
    if rows := [row for row in audit.catalog.failed_episodes if row["episode_index"] in training]:
        episodes = [row["episode_index"] for row in rows]
        yield Finding(
            severity="warning",
            message=f"the training data holds failed attempts: {named('episode', episodes)}",
            episodes=episodes,
            attempts=[row["attempt"] for row in rows if row["attempt"] is not None],
            evidence=examples(f"episode {row['episode_index']}: {row['what']}" for row in rows),
        )
    elif not audit.catalog.provenance.runs:
        yield NotChecked("no provenance")
