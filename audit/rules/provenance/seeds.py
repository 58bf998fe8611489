"""Whether each seed stands for one scene, and is used once."""

from dr_audit.audit.foundation.findings import Severity
from dr_audit.audit.foundation.text import count, named, some
from dr_audit.audit.rules import Audit, Finding, Results, examples, rule, subjects

_REUSED = """
    WITH seeded AS (
        SELECT collector, seed, run_id, lineage, attempt,
            episode_status IN ('saved', 'pending') OR (outcome = 'success' AND NOT $has_episodes) AS kept
        FROM attempts JOIN runs USING (run_id)
        WHERE seed_scope = 'attempt' AND seed IN (SELECT seed FROM attempts GROUP BY seed HAVING count(*) > 1)
            AND outcome <> 'crashed' AND episode_status NOT IN ('lost', 'removed')
        QUALIFY count(*) OVER (PARTITION BY collector, seed) > 1
    ),
    reused AS (
        -- Between runs only kept attempts count: resuming repeats the failures after the last safe episode.
        SELECT *,
            count(*) OVER (PARTITION BY run_id, seed) > 1
                OR (kept AND count(*) FILTER (kept) OVER (PARTITION BY lineage, collector, seed) > 1)
                AS within
        FROM seeded
        QUALIFY within OR (kept AND count(*) FILTER (kept) OVER (PARTITION BY collector, seed) > 1)
    )
    SELECT seed, list(attempt ORDER BY attempt) AS attempts, bool_or(within) AS within
    FROM reused GROUP BY collector, seed ORDER BY min(attempt)
"""

_SHARED = """
    WITH decided AS (
        -- The appearance seed decides what is built, and the runtime seed what a reset draws.
        SELECT run_id, name AS parameter, declaration, stages,
            if(category = 'appearance', 'appearance seed', 'seed') AS stream
        FROM parameters WHERE drawn_at = if(category = 'appearance', 'build', 'reset')
    ),
    seeded AS (
        SELECT attempt, run_id, stage, level, 'seed' AS stream, seed FROM attempts
        WHERE seed_scope = 'attempt' AND seed IN (SELECT seed FROM attempts GROUP BY seed HAVING count(*) > 1)
        UNION ALL
        SELECT attempt, run_id, stage, level, 'appearance seed', appearance_seed FROM attempts
        WHERE run_id IN (SELECT run_id FROM decided WHERE stream <> 'seed') AND appearance_seed IN (
            -- The attempts of one span have equal appearance draws.
            SELECT seed FROM described_groups WHERE name = 'appearance'
            GROUP BY seed HAVING sum(len(leaders)) > 1
        )
    ),
    shared AS (
        SELECT attempt, stream, seed, lineage, collector, collector_version, stage, level
        FROM seeded JOIN runs USING (run_id)
    )
"""
_DIFFERING = f"""
    {_SHARED},
    differing AS (
        SELECT stream, seed, lineage, parameter, list(attempt) AS attempts
        FROM draws_of(shared) JOIN decided USING (run_id, parameter) JOIN shared USING (attempt, stream)
        WHERE frame IS NULL AND (isfinite(value) OR label NOT NULL)
        GROUP BY stream, seed, lineage, parameter, collector, collector_version,
            declaration, stages, stage, level
        HAVING max(value) - min(value) > 1e-6 * max(abs(value)) OR min(label) <> max(label)
    )
    SELECT stream, seed, list_sort(list(DISTINCT parameter)) AS parameters,
        list_sort(list_distinct(flatten(list(attempts)))) AS attempts
    FROM differing GROUP BY stream, seed, lineage ORDER BY attempts
"""


_SEEDS = subjects.any_row(
    "no attempt has a seed of its own", "attempts WHERE seed_scope = 'attempt' AND seed NOT NULL"
)
_REPEATED_SEEDS = subjects.any_row(
    "no two attempts share a seed",
    """(
        SELECT count(appearance_seed) - count(DISTINCT appearance_seed) AS built,
            count(seed) FILTER (seed_scope = 'attempt')
                - count(DISTINCT seed) FILTER (seed_scope = 'attempt') AS reset
        FROM attempts
    ) WHERE built + reset > 0""",
)


@rule("provenance", needs=("provenance",), about=_SEEDS, caused_by=("seed-draws-differ", "seed-leak"))
def seed_reused(audit: Audit) -> Results:
    """Several attempts have the same seed, and so the same scene.

    The dataset has fewer scenes than episodes, and a split that parts them leaks. Within one recording and
    its resumptions this is an error. Between runs that were merged it is a warning, since a repeated run
    may be meant. A seed that belongs to a batch or a run is no reuse, nor is recording a lost episode
    again.

    Remedy: give each run and worker seeds of its own. `dr-audit split` keeps the repeated episodes on one
    side.
    """
    reused = audit.catalog.rows(_REUSED, has_episodes=bool(audit.dataset.episodes))
    kinds: list[tuple[bool, Severity, str]] = [(True, "error", ""), (False, "warning", " by merged runs")]
    for within, severity, by in kinds:
        if seeds := [row for row in reused if row["within"] == within]:
            attempts = [attempt for row in seeds for attempt in row["attempts"]]
            what = f"seed {seeds[0]['seed']} is" if len(seeds) == 1 else f"{count(len(seeds), 'seed')} are"
            yield Finding(
                severity=severity,
                message=f"{what} used more than once{by}, in {named('attempt', attempts)}",
                attempts=attempts,
                evidence=examples(
                    f"seed {row['seed']}: {named('attempt', row['attempts'])}" for row in seeds if seeds[1:]
                ),
            )


@rule(
    "randomization",
    needs=("provenance",),
    about=(subjects.DRAWS, _REPEATED_SEEDS),
    caused_by=("appearance-schedule",),
)
def seed_draws_differ(audit: Audit) -> Results:
    """Attempts with the same seed and the same declared ranges drew different values.

    The seed does not decide the scene, so an attempt cannot be made again from it, and seeds that differ
    prove nothing about leakage. The usual cause is a random generator that the seed never reaches.

    Remedy: draw from a generator made from the attempt's seed. If the seed belongs to a whole batch or
    run, record it with that `seed_scope`.
    """
    # Mostly none is left to compare, and the draws need not be read.
    is_shared = audit.catalog.value(f"{_SHARED} SELECT EXISTS (FROM shared)")
    differing = audit.catalog.rows(_DIFFERING) if is_shared else []
    if attempts := [attempt for row in differing for attempt in row["attempts"]]:
        first = differing[0]
        seed = "a seed" if differing[1:] else f"the {first['stream']} {first['seed']}"
        yield Finding(
            message=f"{named('attempt', attempts)} share {seed}, but drew different values",
            attempts=attempts,
            evidence=examples(
                f"{row['stream']} {row['seed']}, {named('attempt', row['attempts'])}: "
                f"{some(row['parameters'])}"
                for row in differing
            ),
        )
