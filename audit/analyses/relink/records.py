"""A run's records, rewritten to name the episodes of the edited dataset."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.analyses.relink.match import Matches
from dr_audit.audit.analyses.relink.originals import Candidate
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.schemas.arrow import with_columns
from dr_audit.schemas.store import RunRecords

_REWRITTEN = ("episode_index", "episode_status", "fingerprint", "frame_count", "frame_signature")


class Linker:
    def __init__(self, dataset: Dataset, matches: Matches, offered: list[Candidate]) -> None:
        self._dataset, self._matches = dataset, matches
        self._fingerprints = {candidate.key: candidate.fingerprint for candidate in reversed(offered)}
        self._episodes: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for episode, candidate in sorted(matches.attempts.items()):
            self._episodes[candidate.key[0]][candidate.key[1]].append(episode)

    def relinked(self, records: RunRecords, original: Dataset) -> Iterator[RunRecords]:
        """The run, and then a copy for each time that the dataset repeats episodes of it."""
        records = _without(records, original.info.features.keys() - self._dataset.info.features.keys())
        episodes = self._episodes[records.run.run_id]
        yield self._linked(records, {index: each[0] for index, each in episodes.items()})
        for repeat in range(1, max(map(len, episodes.values()), default=0)):
            again = {index: each[repeat] for index, each in episodes.items() if each[repeat:]}
            yield _copy(self._linked(_only(records, list(again)), again), repeat + 1)

    def _linked(self, records: RunRecords, episodes: dict[int, int]) -> RunRecords:
        table = records.attempts
        columns: dict[str, list[Any]] = table.select(_REWRITTEN).to_pydict()
        columns["episode_index"] = [None] * len(table)
        for row, index in enumerate(table["attempt_index"].to_pylist()):
            key, status = (records.run.run_id, index), columns["episode_status"][row]
            if (episode := episodes.get(index)) is not None:
                signature = self._matches.signatures[episode] | dict(columns["frame_signature"][row] or ())
                found = (episode, "saved", self._dataset.fingerprints[episode])
                for name, value in zip(
                    _REWRITTEN, (*found, self._dataset.episodes[episode].length, signature), strict=True
                ):
                    columns[name][row] = value
            elif key in self._fingerprints:
                columns["fingerprint"][row] = self._fingerprints[key]
                columns["episode_status"][row] = "saved" if key in self._matches.in_doubt else "removed"
            elif status == "saved" and columns["fingerprint"][row]:
                columns["episode_status"][row] = "removed"
        rewritten = {name: pa.array(values, table.field(name).type) for name, values in columns.items()}
        return replace(records, attempts=with_columns(table, **rewritten))


def _without(records: RunRecords, removed: set[str]) -> RunRecords:
    """The contract would contradict the dataset if it still declared the features that the edit removed."""
    if not (contract := records.run.contract):
        return records
    kept = {
        name: {key: each for key, each in declared.items() if key not in removed}
        for name, declared in (("features", contract.features), ("cameras", contract.cameras))
        if declared
    }
    return replace(records, run=records.run.model_copy(update={"contract": contract.model_copy(update=kept)}))


def _only(records: RunRecords, indices: list[int]) -> RunRecords:
    chosen = pc.field("attempt_index").isin(indices)
    return replace(records, attempts=records.attempts.filter(chosen), draws=records.draws.filter(chosen))


def _copy(records: RunRecords, number: int) -> RunRecords:
    """An attempt has one episode, so a second one needs a second record. It made no plan and no failures."""
    run_id = f"{records.run.run_id[:68]}-copy{number}"
    fresh = dict.fromkeys(("resumes", "schedule", "target_episodes", "max_attempts"))
    run = records.run.model_copy(
        update=fresh | {"run_id": run_id, "copy_of": records.run.run_id, "status": "complete"}
    )
    attempts, draws = (
        with_columns(table, run_id=pa.repeat(run_id, len(table)))
        for table in (records.attempts, records.draws)
    )
    parameters = [parameter.model_copy(update={"run_id": run_id}) for parameter in records.parameters]
    return RunRecords(run, parameters, attempts, draws)
