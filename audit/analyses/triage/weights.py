"""A weight for each episode, so that sampling by it gives the drivers their attempted distribution again."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from dr_audit.audit.analyses.triage.causes import Cause
from dr_audit.audit.analyses.triage.rates import FINISHED
from dr_audit.audit.analyses.triage.sample import Sample, combine
from dr_audit.audit.analyses.triage.strata import slice_count, slices
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.outputs import OutputKind
from dr_audit.schemas.base import Model

_MOST_SLICES = 16
_HEADER = b'"episode_index","attempt","weight"'


class Reweighting(Model):
    episodes: int
    """How many episodes have a weight."""
    effective_episodes: float
    """Kish's effective sample size under the weights."""
    largest_weight: float
    """The largest of the weights, whose mean is 1."""
    unsupported_share: float
    """Of the attempts: those in a region with no episode to weight, which no weight brings back."""


def episode_weights(
    catalog: Catalog, sample: Sample, causes: list[Cause], train: Collection[int] | None = None
) -> tuple[pa.Table, Reweighting | None]:
    """`episode_index`, `attempt` and `weight`: attempts for each episode in its slice of the drivers.

    The mean weight is 1, which is also the weight of an episode that no attempt is known to have made.
    Only the episodes `train` get one, but all count toward a slice's yield: a failure has no side.
    """
    parts = [side.part for cause in causes for side in cause.sides]
    rows = catalog.table(f"SELECT hash(stage, level) FROM attempts WHERE {FINISHED} ORDER BY attempt")
    staged = replace(sample, strata=combine(rows.column(0).to_numpy()))
    sliced = (slices(part, min(slice_count(staged, part, len(parts)), _MOST_SLICES)) for part in parts)
    catalog.attach(
        "weight_cells", pa.table({"attempt": sample.attempts, "cell": combine(staged.strata, *sliced)})
    )
    weighted = list(catalog.dataset.episodes if train is None else train)
    catalog.attach("weighted", pa.table({"episode_index": pa.array(weighted, pa.int64())}))
    # Each repeat of an episode is one more episode in its attempt's cell.
    members = """
        WITH records AS (
            SELECT attempt, episode_index, outcome, attempt_index,
                coalesce(copy_of, run_id) AS original, copy_of IS NOT NULL AS is_copy
            FROM attempts JOIN runs USING (run_id)
        )
        SELECT records.*, cell FROM records
        JOIN (FROM records JOIN weight_cells USING (attempt)) USING (original, attempt_index)
    """
    # An episode that was edited out, or lost, was not selected against.
    cells = f"""
        SELECT cell, count(*) FILTER (NOT is_copy) AS attempts, count(episode_index) AS episodes,
            count(*) FILTER (episode_index IN (FROM weighted)) AS weighted
        FROM ({members}) WHERE episode_index IS NOT NULL OR outcome <> 'success' GROUP BY cell
    """
    table = catalog.table(f"""
        SELECT episode_index, attempt,
            coalesce((attempts / episodes) / avg(attempts / episodes) OVER (), 1) AS weight
        FROM episodes LEFT JOIN (SELECT attempt, cell FROM ({members})) USING (attempt)
        LEFT JOIN ({cells}) USING (cell)
        WHERE episode_index IN (FROM weighted) ORDER BY episode_index
    """)
    unsupported = catalog.value(f"SELECT sum(attempts * (weighted = 0)::INT) / sum(attempts) FROM ({cells})")
    weights = table["weight"].to_numpy()
    if not len(weights):
        return table, None
    return table, Reweighting(
        episodes=len(weights),
        effective_episodes=round(weights.sum() ** 2 / np.square(weights).sum(), 6),
        largest_weight=round(weights.max(), 6),
        unsupported_share=unsupported or 0,
    )


def _has_our_header(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(100) in (_HEADER + b"\n", _HEADER + b',"fingerprint"\n')


WEIGHTS_FILE = OutputKind("a file of weights that dr-audit wrote", _has_our_header, (".csv",))


def write_weights(path: Path, weights: pa.Table, catalog: Catalog) -> None:
    """With each episode's fingerprint, by which a trainer knows that the numbers are its dataset's."""
    if not len(weights):
        raise AuditError(f"cannot write {path}: there are no episodes to weight")
    fingerprints = [catalog.dataset.fingerprints.get(e) for e in weights["episode_index"].to_pylist()]
    with WEIGHTS_FILE.write(path) as file:
        pyarrow.csv.write_csv(weights.append_column("fingerprint", pa.array(fingerprints, pa.string())), file)
