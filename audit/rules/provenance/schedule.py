"""Whether seeds and appearance groups advance as the run's schedule says."""

from dr_audit.audit.foundation.text import named
from dr_audit.audit.rules import Audit, Finding, Results, examples, rule, subjects
from dr_audit.audit.rules.provenance.failures import contradictions
from dr_audit.audit.rules.provenance.runs import find_gaps

_DAMAGE = ("provenance-bad-value", "provenance-unreadable")

_OFF_SCHEDULE_GROUPS = """
    WITH tallied AS (
        SELECT attempt, attempt_index, run_id, lineage, env_index, schedule,
            -- Where no episodes are saved at all, every success counts as kept.
            outcome = 'success' AND (
                episode_status <> 'never_saved'
                OR bool_and(episode_status = 'never_saved') OVER (PARTITION BY run_id)
            ) AS kept,
            kept AND episode_status <> 'lost' AS survived
        FROM attempts JOIN runs USING (run_id)
        WHERE run_id IN (
            SELECT run_id FROM runs WHERE lineage IN (SELECT lineage FROM runs WHERE schedule NOT NULL)
        )
    ),
    counted AS (
        SELECT *,
            sum(kept::INT) OVER (PARTITION BY run_id ORDER BY attempt) - kept::INT AS in_run,
            sum(survived::INT) OVER (PARTITION BY lineage ORDER BY attempt)
                - sum(survived::INT) OVER (PARTITION BY run_id ORDER BY attempt) AS inherited
        FROM tallied
    ),
    placed AS (
        SELECT counted.*, groups.seed,
            coalesce(recorded_index, groups.seed::HUGEINT - schedule.appearance_seed) AS index,
            in_run // schedule.rebuild_every AS afresh,
            (in_run + inherited) // schedule.rebuild_every AS carried_on
        FROM counted JOIN groups USING (attempt) WHERE name = 'appearance'
    ),
    expected AS (
        -- A resumed run may count on from the earlier ones or start afresh. Parallel environments finish
        -- in any order, so theirs cannot be worked out.
        SELECT attempt, index, seed, schedule.appearance_seed AS base,
            CASE
                WHEN NOT $countable OR env_index NOT NULL OR afresh IS NULL THEN index
                WHEN bool_and(index = afresh) OVER (PARTITION BY run_id) THEN afresh
                ELSE carried_on
            END AS due
        FROM placed
    )
    SELECT attempt, index, seed, due, base::HUGEINT + due AS due_seed FROM expected
    WHERE index <> due OR seed <> due_seed ORDER BY attempt
"""


_SEED_SCHEDULE = subjects.any_row("no schedule of seeds", "runs WHERE schedule.seed NOT NULL")
_APPEARANCE_SCHEDULE = subjects.any_row(
    "no schedule of appearance groups",
    "runs WHERE coalesce(schedule.appearance_seed, schedule.rebuild_every) NOT NULL",
)


@rule(
    "provenance",
    needs=("provenance",),
    about=_SEED_SCHEDULE,
    caused_by=(*_DAMAGE, "seed-reused", "seed-draws-differ"),
)
def seed_schedule(audit: Audit) -> Results:
    """An attempt's seed is not the run's base seed plus its attempt index.

    The run cannot be made again from its settings, and a later run that starts past its last seed may
    still repeat its scenes. A loop that advances the seed only on success does this.

    Remedy: advance the seed with every attempt, kept or not, or declare no schedule.
    """
    off = audit.catalog.rows("""
        SELECT attempt, seed, (schedule.seed::HUGEINT + attempt_index) % (1::HUGEINT << 64) AS due
        FROM attempts JOIN runs USING (run_id)
        WHERE seed_scope = 'attempt' AND seed <> due ORDER BY attempt
    """)
    if attempts := [row["attempt"] for row in off]:
        yield Finding(
            message=f"the seed is off its schedule in {named('attempt', attempts)}",
            attempts=attempts,
            evidence=examples(
                f"attempt {row['attempt']} has seed {row['seed']}, not {row['due']}" for row in off
            ),
        )


@rule(
    "provenance",
    needs=("provenance",),
    about=_APPEARANCE_SCHEDULE,
    caused_by=(*_DAMAGE, "provenance-summary"),
)
def appearance_schedule(audit: Audit) -> Results:
    """An attempt's appearance group or its seed is not the one that the schedule gives.

    The group advances after `rebuild_every` kept successes, and group `k` has the base seed plus `k`.
    Groups that are recorded wrongly make a held-out split unsafe: it is planned and checked from them.

    Remedy: restore the provenance that the recording wrote. In a collector, count only kept successes.
    """
    countable = not audit.shared(find_gaps) and not audit.shared(contradictions)
    off = audit.catalog.rows(_OFF_SCHEDULE_GROUPS, countable=countable)
    if attempts := [row["attempt"] for row in off]:
        yield Finding(
            message=f"the appearance group is off its schedule in {named('attempt', attempts)}",
            attempts=attempts,
            evidence=examples(
                f"attempt {row['attempt']} has {_group(row['index'], row['seed'])}, "
                f"not {_group(row['due'], row['due_seed'])}"
                for row in off
            ),
        )


def _group(index: int, seed: int | None) -> str:
    return f"group {index}" + ("" if seed is None else f" with seed {seed}")
