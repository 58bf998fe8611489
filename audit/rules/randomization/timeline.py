"""The attempts as arrays, in order, with what decides whether two of them drew independently."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dr_audit.audit.foundation.arrays import Integers, Mask, compact
from dr_audit.audit.rules import Audit
from dr_audit.schemas import APPEARANCE

UNKNOWN = -1

_ATTEMPTS = """
    SELECT seed_scope = 'batch' AS batch_seed, seed_scope = 'attempt' AND seed NOT NULL AS own_seed,
        if(seed IS NULL, 0, hash(seed)) AS seed, outcome IN ('success', 'failure', 'unknown') AS finished
    FROM attempts
"""
_APPEARANCE = """
    if(coalesce(seed::TEXT, label, recorded_index::TEXT) IS NULL, NULL,
        hash(seed, label, if(seed IS NULL AND label IS NULL, recorded_index, 0)))
"""


@dataclass(frozen=True)
class Timeline:
    """An item for each attempt. A number that was not recorded is UNKNOWN, and a hash of nothing is 0."""

    attempt: Integers
    run: Integers
    """A position in the provenance's runs."""
    stage: Integers
    """A position in `stages`."""
    stages: list[str]
    task: Integers
    env: Integers
    step: Integers
    level: Integers
    batch: Integers
    """Equal for attempts that were started together."""
    seed: NDArray[np.uint64]
    """A hash of the runtime seed."""
    appearance: NDArray[np.uint64]
    """A hash of the appearance group as it was recorded, whatever was drawn in it."""
    finished: Mask
    """It ran to an outcome, so all its draws should be on record."""
    rerun: Mask
    """An earlier attempt of its collection had the same seed, so its draws are nothing new."""

    @cached_property
    def _everything(self) -> NDArray[np.intp]:
        return np.arange(len(self.attempt))

    def shared(self, positions: NDArray[np.intp]) -> NDArray[np.intp]:
        """The same positions. Most series have one draw in every attempt, and then share one array."""
        return self._everything if np.array_equal(positions, self._everything) else positions


def timeline(audit: Audit) -> Timeline:
    provenance = audit.catalog.provenance
    table, worked_out = provenance.attempts, audit.catalog.table(_ATTEMPTS)
    columns = {name: compact(worked_out[name].to_numpy()) for name in worked_out.column_names}
    columns |= {name: _known(table[name], UNKNOWN) for name in ("env_index", "step", "level")}
    run = codes(table["run_id"], list(provenance.lineages))[0]
    lineage = codes(pa.chunked_array([list(provenance.lineages.values())], pa.string()))[0][run]
    seed, env, step = columns["seed"], columns["env_index"], columns["step"]
    # Within a batch the environments' indices rise, and nothing that belongs to the batch changes.
    same_seed = (np.diff(seed) == 0) | ~columns["batch_seed"][1:]
    together = np.where(env[1:] == UNKNOWN, columns["batch_seed"][1:], np.diff(env) > 0)
    together &= same_seed & (np.diff(step) == 0) & (np.diff(run) == 0)
    rerun = columns["own_seed"].copy()
    counted = np.flatnonzero(columns["own_seed"] & columns["finished"])
    rerun[counted[firsts(seed[counted] + lineage[counted].astype(np.uint64))]] = False
    stage, stages = codes(table["stage"])
    return Timeline(
        attempt=provenance.numbers,
        run=run,
        stage=stage,
        stages=stages,
        task=codes(table["task"])[0],
        env=env,
        step=step,
        level=columns["level"],
        batch=np.cumsum(np.r_[False, ~together])[: len(run)],
        seed=seed,
        appearance=_known(audit.catalog.groups.of_attempts(APPEARANCE, _APPEARANCE)[0], 0),
        finished=columns["finished"],
        rerun=rerun,
    )


def _known(numbers: pa.ChunkedArray, otherwise: int) -> NDArray[Any]:
    return compact(numbers.fill_null(otherwise).to_numpy())


def codes(texts: pa.ChunkedArray, known: list[str] | None = None) -> tuple[Integers, list[str]]:
    """Each text as its position in a list of the distinct ones, and that list. A null is UNKNOWN."""
    if known is None and texts.null_count == len(texts):
        return np.broadcast_to(UNKNOWN, len(texts)), []
    names = pc.unique(texts).drop_null() if known is None else pa.array(known, texts.type)
    positions = pc.index_in(texts, names).fill_null(UNKNOWN).to_numpy().astype(np.int64)
    return compact(positions), names.to_pylist()


def firsts(keys: NDArray[Any]) -> NDArray[np.intp]:
    """Where each distinct key first stands, in order."""
    return np.sort(np.unique(keys, return_index=True)[1])


def grouped(keys: NDArray[Any]) -> list[NDArray[np.intp]]:
    """The positions of each distinct key, in order."""
    if not len(keys) or (keys == keys[0]).all():
        return [np.arange(len(keys))] if len(keys) else []
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
