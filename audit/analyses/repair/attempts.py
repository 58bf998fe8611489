"""Making the provenance say which attempts have an episode after a repair, and under which number."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dr_audit.audit.analyses.repair.edits import Edit
from dr_audit.audit.analyses.repair.survey import Survey
from dr_audit.audit.foundation.text import named
from dr_audit.audit.sources.dataset.rows import RowBatch
from dr_audit.schemas import Attempt
from dr_audit.schemas.arrow import with_columns
from dr_audit.schemas.fingerprint import fingerprint
from dr_audit.schemas.store import (
    DamagedFileError,
    RunRecords,
    read_run,
    record_path,
    run_folders,
    write_record,
)

_Claim = dict[str, Any]
# Who gets an episode that several attempts could have made.
_PRECEDENCE = ["saved", "pending", "lost"]


def attempt_edits(survey: Survey) -> Iterator[Edit]:
    runs: dict[Path, RunRecords] = {}
    for folder in run_folders(survey.root):
        with suppress(DamagedFileError):  # `check` reports it
            runs[folder] = read_run(folder)
    before = {folder: _claims(records) for folder, records in runs.items()}
    after = {folder: [dict(claim) for claim in claims] for folder, claims in before.items()}
    # Of two runs, the later has recorded again what the earlier lost.
    _settle(survey, [claim for claims in reversed(after.values()) for claim in claims])
    for folder, claims in after.items():
        if changed := [claim for claim, old in zip(claims, before[folder], strict=True) if claim != old]:
            by_status = defaultdict(list)
            for claim in changed:
                by_status[claim["episode_status"]].append(claim["attempt_index"])
            wording = {"saved": "tied to an episode", "lost": "marked lost"}
            reason = "; ".join(
                f"{named('attempt', some)} {wording[status]}" for status, some in by_status.items()
            )
            # It outranks a crashed run's journal, which the next recorder clears away.
            path = record_path(folder, Attempt).relative_to(survey.root).as_posix()
            yield Edit(path, reason, partial(_write, runs[folder].attempts, changed))


def _claims(records: RunRecords) -> list[_Claim]:
    table = records.attempts.select(["attempt_index", "episode_index", "episode_status", "fingerprint"])
    table = table.append_column("row", pa.array(np.arange(len(table))))
    claims: list[_Claim] = table.filter(pc.field("episode_status").isin(_PRECEDENCE)).to_pylist()
    return claims


def _settle(survey: Survey, claims: list[_Claim]) -> None:
    """A claim that no crash explains, such as one from before an edit, is left for `relink`."""
    numbers = {whole.block.episode: number for number, whole in enumerate(survey.kept)}
    contents = _fingerprints(survey) if claims else []
    known, free = set(contents), dict(enumerate(contents))
    for claim in sorted(claims, key=lambda claim: _PRECEDENCE.index(claim["episode_status"])):
        number, content, status = (
            numbers.get(claim["episode_index"]),
            claim["fingerprint"],
            claim["episode_status"],
        )
        if status == "lost":
            number = next((number for number, other in free.items() if other == content), None)
        if number in free and content in (None, free[number]):
            claim.update(episode_status="saved", episode_index=number)
            del free[number]
        elif status == "pending" or (status == "saved" and number is None and content not in known):
            claim.update(episode_status="lost", episode_index=None)


def _fingerprints(survey: Survey) -> list[str]:
    found, pictures = [], {camera.key for camera in survey.info.cameras if not camera.is_array}
    for path, blocks in groupby((whole.block for whole in survey.kept), key=lambda block: block.path):
        with pq.ParquetFile(survey.root / path) as file:
            table = file.read([name for name in file.schema_arrow.names if name not in pictures])
        for block in blocks:
            rows = RowBatch(
                [block.episode], np.array([0, block.length]), table.slice(block.start, block.length)
            )
            found.append(fingerprint(rows.values))
    return found


def _write(attempts: pa.Table, changed: list[_Claim], target: Path) -> None:
    columns = {name: attempts[name].to_pylist() for name in ("episode_index", "episode_status")}
    for claim in changed:
        for name, values in columns.items():
            values[claim["row"]] = claim[name]
    arrays = {name: pa.array(values, attempts[name].type) for name, values in columns.items()}
    write_record(target.parent, Attempt, with_columns(attempts, **arrays))
