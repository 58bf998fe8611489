"""Curricula: whether stages began and took effect, buckets got their share, and levels were left."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dr_audit.audit.foundation.arrays import Integers
from dr_audit.audit.foundation.text import count, some
from dr_audit.audit.rules import Audit, Finding, NotChecked, Results, Subject, examples, rule
from dr_audit.audit.rules.randomization.diagnosis import diagnose
from dr_audit.audit.rules.randomization.distributions import ENOUGH_DRAWS, diagnosed
from dr_audit.audit.rules.randomization.draws import (
    ANY_STAGE,
    DrawSeries,
    all_series,
    declarations,
    stages_in_force,
)
from dr_audit.audit.rules.randomization.timeline import UNKNOWN, timeline
from dr_audit.schemas import Mixture, Parameter

# Promotion may take several successes in a row, or a high success rate.
_SUCCESSES, _STREAK = 20, 3

_STUCK_LEVELS = """
    WITH moves AS (
        SELECT lineage, attempt, level, top_level, outcome = 'success' AS won,
            lead(level) OVER own AS next_level,
            count(*) FILTER (outcome = 'success') OVER (own ROWS $streak - 1 PRECEDING) = $streak AS streak
        FROM attempts JOIN runs USING (run_id) WHERE level NOT NULL AND copy_of IS NULL
        WINDOW own AS (PARTITION BY lineage, env_index ORDER BY attempt)
    ),
    levels AS (
        SELECT lineage, level, max(top_level) AS top_level, count(next_level) AS tries,
            list(attempt) FILTER (won AND next_level NOT NULL) AS winners,
            count(*) FILTER (next_level > level) AS promoted,
            bool_or(streak AND next_level NOT NULL) AS streak
        FROM moves GROUP BY lineage, level
    )
    SELECT *,
        -- Without a declared top, the highest level that environments climbed to may be it.
        top_level IS NULL AND level = max(level) OVER run AND sum(promoted) OVER run > 0 AS may_be_top
    FROM levels WINDOW run AS (PARTITION BY lineage)
    QUALIFY promoted = 0 AND streak AND len(winners) >= greatest($successes, tries / 2)
        AND (top_level IS NULL OR level < top_level)
    ORDER BY lineage, level
"""


@dataclass(frozen=True)
class _Missed:
    parameter: str
    name: str
    evidence: str
    overdue: Integers
    """The attempts that should have been in it."""


_STAGES = Subject("no stages", lambda audit: any(p.stages for p in audit.catalog.provenance.parameters))
_MIXTURES = Subject(
    "no mixtures",
    lambda audit: any(isinstance(d, Mixture) for p in audit.catalog.parameters for d in p.distributions),
)
_LEVELS = Subject("no levels", lambda audit: "level" not in audit.catalog.empty_columns)


@rule("randomization", about=_STAGES)
def stage_never_reached(audit: Audit) -> Results:
    """A curriculum declares a stage that no attempt was in.

    Its range is in the settings but not in the data. If the run ended before the stage's step, this is a
    warning. If attempts past that step still name an earlier stage, the curriculum is not advancing, and
    it is an error.

    Remedy: run for longer or start the stage earlier, and check that the curriculum counts the same steps
    as `start_step` does.
    """
    provenance = audit.catalog.provenance
    if provenance.is_recording:
        yield NotChecked("the dataset is being recorded")
        return
    line, unplaced = audit.shared(timeline), []
    missed: dict[str, list[_Missed]] = defaultdict(list)
    for name, declared_as in audit.shared(declarations).items():
        for lineage, declared, _ in declared_as:
            if not (declared and declared.stages):
                continue
            runs = [i for i, first in enumerate(provenance.lineages.values()) if first == lineage]
            rows = np.flatnonzero(np.isin(line.run, runs))
            in_force = stages_in_force(declared, line, rows)
            if (in_force != ANY_STAGE).any():
                missed[lineage] += _missed(declared, in_force, line.step[rows], line.attempt[rows])
            elif len(rows):
                unplaced.append(name)
    for stages in filter(None, missed.values()):
        overdue = np.concatenate([stage.overdue for stage in stages])
        names = list(dict.fromkeys(stage.name for stage in stages))
        yield Finding(
            severity="error" if len(overdue) else "warning",
            message=f"no attempt was in the stage{'s' if names[1:] else ''} {some(names)} "
            f"of {some(stage.parameter for stage in stages)}",
            attempts=overdue.tolist(),
            evidence=examples(dict.fromkeys(stage.evidence for stage in stages if stage.evidence)),
        )
    if unplaced:
        yield NotChecked(f"no attempt records its stage or step, which the stages of {some(unplaced)} need")


def _missed(
    declared: Parameter, in_force: Integers, steps: Integers, attempts: Integers
) -> Iterator[_Missed]:
    reached = set(np.unique(in_force).tolist())
    for position, stage in enumerate(declared.stages):
        if position in reached:
            continue
        evidence, overdue = "", attempts[:0]
        if stage.start_step is not None and steps.max() != UNKNOWN:
            evidence = (
                f"stage {stage.name} is due at step {stage.start_step:,}, "
                f"and the last attempt started at step {steps.max():,}"
            )
            overdue = attempts[(steps > stage.start_step) & (max(reached) < position)]
        yield _Missed(declared.name, stage.name, evidence, overdue)


def _tested(audit: Audit, name: str) -> Results:
    def is_concerned(series: DrawSeries) -> bool:
        if name == "bucket-share":
            return isinstance(series.distribution, Mixture)
        return series.stage > 0 and series.distribution is not None

    yield from diagnosed(audit, name)
    unflagged = (series for series in audit.shared(all_series) if series not in audit.shared(diagnose))
    if few := [each.title for each in unflagged if is_concerned(each) and len(each.sample) < ENOUGH_DRAWS]:
        yield NotChecked(f"fewer than {ENOUGH_DRAWS} independent draws of {some(few)}")


@rule("randomization", about=_STAGES, statistical=True, diagnosis=_tested)
def stage_no_effect() -> None:
    """A curriculum stage began, but the draws stayed as they were in an earlier one.

    The log says that the range has changed, and the data has not. The usual cause is a curriculum that
    edits a copy of the settings, while the sampler reads the original. It is an error if the draws lie
    outside the new range, and a warning if they only fail to use it.

    Remedy: change the settings that the sampler reads. In mjlab, get them from the manager, which has
    its own copy.
    """


@rule("randomization", about=_MIXTURES, statistical=True, diagnosis=_tested)
def bucket_share() -> None:
    """A bucket of a mixture was drawn more or less often than its weight says.

    Buckets reserve room for cases that uniform sampling almost never draws, such as standing still. One
    that is drawn too seldom leaves the policy without them. Where draws do not name their bucket, those
    buckets are judged that can be told from their values.

    Remedy: check that the weights are the declared ones, and that no later rule overwrites a bucket's draw.
    """


@rule("randomization", about=_LEVELS)
def level_stuck(audit: Audit) -> Results:
    """No environment ever moves up from a level, although most attempts there succeed.

    The harder levels are never trained on. The condition for promotion cannot be met, or its result is
    never applied. This takes 20 successes at the level, three of them in a row in one environment. The top
    level is exempt, so tell the recorder its `top_level`.

    Remedy: check the condition for promotion against what a success achieves, such as the distance walked.
    """
    for row in audit.catalog.rows(_STUCK_LEVELS, successes=_SUCCESSES, streak=_STREAK):
        if row["may_be_top"]:
            yield NotChecked(
                f"nobody moves up from level {row['level']}, and no top_level says if it is the last"
            )
            continue
        yield Finding(
            severity="warning",
            message=f"no environment moved up from level {row['level']}, although {len(row['winners']):,} "
            f"of {count(row['tries'], 'attempt')} there succeeded",
            attempts=row["winners"],
        )
