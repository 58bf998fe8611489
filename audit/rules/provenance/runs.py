"""Whether every attempt is on record, and every run reached its end."""

from dr_audit.audit.foundation.text import count
from dr_audit.audit.rules import Audit, Finding, Results, examples, rule, subjects

_GAPS = """
    WITH doubtful AS (
        SELECT lineage FROM attempts JOIN runs USING (run_id) GROUP BY lineage
        HAVING count(*) <= max(attempt_index) OR min(run_id) <> max(run_id)
    ),
    numbered AS (
        SELECT lineage, attempt_index, max(attempt) AS attempt,
            bool_and(resumes IS NOT NULL) AS resumed, bool_or(schedule.seed IS NOT NULL) AS scheduled
        FROM attempts JOIN runs USING (run_id) WHERE copy_of IS NULL AND lineage IN (FROM doubtful)
        GROUP BY ALL
    ),
    steps AS (
        SELECT lineage, resumed, attempt AS after, lag(attempt) OVER earlier AS before,
            -- A schedule starts at attempt 0. Other runs may start anywhere, as a replay does.
            coalesce(lag(attempt_index) OVER earlier + 1, if(scheduled AND NOT resumed, 0, NULL)) AS first,
            attempt_index - 1 AS last
        FROM numbered WINDOW earlier AS (PARTITION BY lineage ORDER BY attempt_index)
    )
    SELECT lineage, before, after, first, last FROM steps
    -- A recorder on a merged dataset numbers on from the longest of its runs.
    WHERE first <= last AND NOT (resumed AND last IN (SELECT attempt_index FROM attempts))
    ORDER BY after
"""


def find_gaps(audit: Audit) -> list[dict[str, int]]:
    return audit.catalog.rows(_GAPS)


@rule(
    "provenance",
    needs=("provenance",),
    about=subjects.ATTEMPTS,
    caused_by=("provenance-unreadable", "provenance-bad-value"),
)
def attempt_gap(audit: Audit) -> Results:
    """Attempt numbers are missing from a run.

    Attempts were taken out of the record, or never written to it. They are usually the failures, so the
    yield looks better than it was and the range that fails is hidden. The finding names the attempts on
    both sides of each gap.

    Remedy: restore the provenance that the recording wrote, and record every attempt, kept or not.
    """
    if not (gaps := audit.shared(find_gaps)):
        return
    missing = sum(gap["last"] - gap["first"] + 1 for gap in gaps)
    spans = [f"{g['first']}" + (f"-{g['last']}" if g["last"] > g["first"] else "") for g in gaps]
    orphans = audit.catalog.column("SELECT episode_index FROM episodes WHERE attempt IS NULL")
    listed = ", ".join(spans[:12]) + (" and more" if spans[12:] else "")
    lines = (f"run {gap['lineage']} has no attempt {span}" for gap, span in zip(gaps, spans, strict=True))
    yield Finding(
        message=f"the record lacks {count(missing, 'attempt')}: {listed}",
        episodes=orphans if len(orphans) <= missing else [],
        attempts=[gap[side] for gap in gaps for side in ("before", "after") if gap[side] is not None],
        evidence=examples(lines) if len(audit.catalog.provenance.runs) > 1 else [],
    )


@rule("provenance", needs=("provenance",), caused_by=("provenance-unreadable",))
def run_incomplete(audit: Audit) -> Results:
    """A run crashed or stopped short of its target, and no later run finished the job.

    The dataset has fewer episodes than were asked for. A run that used up its attempts also says that the
    task often fails somewhere in the requested range.

    Remedy: run `dr-audit repair DATASET`, which changes nothing in a whole dataset, and then resume the
    recording. If the episodes that are there will do, waive this rule.
    """
    for run in audit.catalog.rows(f"""
        WITH tallies AS (
            SELECT lineage, count(*) AS attempts,
                count(*) FILTER (outcome = 'success' AND ({audit.catalog.kept} OR episode_status = 'removed'))
                    AS kept,
                list(attempt) FILTER (outcome = 'crashed' OR episode_status = 'lost') AS casualties,
                count(*) FILTER (episode_status = 'lost') AS lost
            FROM attempts JOIN runs USING (run_id) GROUP BY lineage
        )
        SELECT run_id, status, target_episodes, max_attempts, casualties,
            coalesce(attempts, 0) AS attempts, coalesce(kept, 0) AS kept, lost
        FROM runs LEFT JOIN tallies USING (lineage)
        WHERE status IN ('incomplete', 'crashed') AND run_id NOT IN (SELECT coalesce(resumes, '') FROM runs)
        ORDER BY run_id
    """):
        how = "crashed" if run["status"] == "crashed" else "is incomplete"
        target = f" of the {run['target_episodes']:,} asked for" if run["target_episodes"] else ""
        evidence = [f"{count(run['lost'], 'episode')} lost in the crash"] if run["lost"] else []
        if run["attempts"] == run["max_attempts"]:
            evidence.append(f"it used up its {count(run['attempts'], 'attempt')}")
        yield Finding(
            severity="warning",
            message=f"run {run['run_id']} {how}: {count(run['attempts'], 'attempt')} gave "
            f"{count(run['kept'], 'kept success', 'kept successes')}{target}",
            attempts=run["casualties"] or [],
            evidence=examples(evidence),
        )
