"""Whether each declared parameter has its draws on record, and each draw its declaration."""

from collections import defaultdict

import numpy as np

from dr_audit.audit.foundation import limits
from dr_audit.audit.foundation.arrays import Integers, Mask
from dr_audit.audit.foundation.text import some
from dr_audit.audit.rules import Audit, NotChecked, Results, subjects
from dr_audit.audit.rules.randomization.draws import (
    BASE,
    all_series,
    declarations,
    draw_rule,
    stages_in_force,
)
from dr_audit.audit.rules.randomization.faults import Fault, findings, quantity
from dr_audit.audit.rules.randomization.timeline import timeline
from dr_audit.schemas import Constant, Jitter

# A part that fewer attempts of a task have belongs to something that is not always in the scene.
_USUAL_SHARE = 0.75

_IMPORTED_FAILURES = """
    SELECT attempt FROM attempts JOIN runs USING (run_id)
    WHERE imported NOT NULL AND outcome = 'failure' AND episode_index IS NULL
"""


def _not_finite(audit: Audit) -> list[Fault]:
    rows = audit.catalog.rows("""
        SELECT parameter, list(attempt) AS attempts, min(attempt) AS first,
            arg_min(if(NOT isfinite(value), 'drew ' || value, 'read back ' || read_back), attempt) AS what
        FROM draws WHERE NOT isfinite(value) OR NOT isfinite(read_back) GROUP BY parameter ORDER BY parameter
    """)
    return [
        Fault(
            "draw-not-finite",
            row["parameter"],
            "had no finite value",
            np.array(row["attempts"]),
            f"{row['parameter']}: attempt {row['first']} {row['what']}",
        )
        for row in rows
    ]


_DUE = subjects.any_row(
    "nothing is drawn at each build or reset", "parameters WHERE drawn_at IN ('build', 'reset')"
)


@draw_rule(about=subjects.DRAWS)
def draw_not_finite(audit: Audit) -> Results:
    """A draw, or the value read back from the simulator, is NaN or infinite.

    The attempt's physics is unknown, and a simulator that was given such a value is rarely still sound.

    Remedy: find what made the value, such as the logarithm of a range that starts at 0. Keep the
    episodes out of training with `dr-audit split --exclude`, and record them again.
    """
    return findings(audit.shared(_not_finite))


@draw_rule(about=subjects.DRAWS)
def draw_undeclared(audit: Audit) -> Results:
    """Draws were recorded for a parameter that the run does not declare.

    They have no range to be judged against. Often the name is misspelt, in the draw or in the declaration.

    Remedy: declare the parameter with `Param`, under the name that its draws have.
    """
    faults = [
        Fault(
            "draw-undeclared", series.name, "had draws but no declaration", series.attempts(), "", "warning"
        )
        for series in audit.shared(all_series)
        if series.declared is None
    ]
    return findings(faults)


@draw_rule(about=_DUE, caused_by=("provenance-bad-value",))
def draw_missing(audit: Audit) -> Results:
    """An attempt has no draw of a parameter that is declared to be drawn at every build or reset.

    Either the randomizer did not run, or its value was not written down, and no subrange split can place
    the episode. Attempts that crashed are excused, and so are tasks that never use the parameter, and
    imported failures of which the source kept no draw at all.

    Remedy: record every draw. Declare one that is made only sometimes with `when="event"`.
    """
    line = audit.shared(timeline)
    present: dict[str, Mask] = defaultdict(lambda: np.zeros(len(line.attempt), bool))
    for series in audit.shared(all_series):
        present[series.name][series.rows] = True
    for fault in audit.shared(_not_finite):
        present[fault.parameter][np.searchsorted(line.attempt, fault.attempts)] = True
    wholes: dict[str, Mask] = {}
    for name, mask in present.items():
        whole = name.rpartition(".")[0]
        wholes[whole] = wholes.get(whole, False) | mask
    counted_only = np.isin(line.attempt, audit.catalog.table(_IMPORTED_FAILURES)["attempt"].to_numpy())
    for mask in present.values():
        counted_only &= ~mask
    faults, unrecorded = [], []
    for name, declared_as in audit.shared(declarations).items():
        whole = name.rpartition(".")[0]
        for _, declared, runs in declared_as:
            if declared is None or declared.when not in ("build", "reset"):
                continue
            rows = np.flatnonzero(np.isin(line.run, runs) & line.finished & ~counted_only)
            if declared.stages and declared.distribution is None:
                rows = rows[stages_in_force(declared, line, rows) != BASE]
            has = present[name][rows]
            fixed = isinstance(declared.distribution, Constant) or declared.distribution == Jitter(
                half_width=0
            )
            if has.all() or (fixed and not has.any()):
                continue
            if not has.any() and (declared.when == "build" or not (declared.distribution or declared.stages)):
                unrecorded.append(quantity(name))
                continue
            has_sibling = wholes[whole][rows] if whole and whole in wholes else np.zeros(len(rows), bool)
            if len(lacking := rows[~has & ~_excused(has, has_sibling, line.task[rows])]):
                evidence = f"{name}: {has.sum():,} of {len(has):,} attempts have a draw"
                faults.append(
                    Fault("draw-missing", name, "had no recorded draw", line.attempt[lacking], evidence)
                )
    yield from findings(faults)
    if unrecorded:
        yield NotChecked(f"the provenance declares {some(unrecorded)}, but holds no such draws")
    if beyond := audit.catalog.provenance.single_names[limits.COLUMNS :]:
        yield NotChecked(f"only {limits.COLUMNS:,} parameters are judged one by one, and not {some(beyond)}")


def _excused(has: Mask, has_sibling: Mask, tasks: Integers) -> Mask:
    _, task, sizes = np.unique(tasks, return_inverse=True, return_counts=True)
    share = (np.bincount(task, has) / sizes)[task]
    unused_by_task = (share == 0) & (sizes[task] > 1)
    return np.asarray((unused_by_task | (has_sibling & (share < _USUAL_SHARE))) & has.any())
