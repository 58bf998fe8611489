"""The groups of each attempt. groups.sql decides them, once for each span of attempts that are alike."""

from importlib.resources import files

import numpy as np
import pyarrow as pa

from dr_audit.audit.catalog.by_attempt import by_attempt
from dr_audit.audit.catalog.database import Database
from dr_audit.audit.foundation.arrays import places
from dr_audit.audit.sources.provenance.load import Provenance
from dr_audit.schemas import APPEARANCE


class Groups:
    def __init__(self, database: Database, provenance: Provenance) -> None:
        self._database, numbers = database, provenance.numbers
        names = {each.name for each in provenance.parameters if each.category == APPEARANCE}
        drawn = provenance.draws.of_parameters(names, ["attempt", "parameter", "frame", "value", "label"])
        database.attach("span_draws", drawn)
        evidence = database.table("SELECT hash(run_id, groups) FROM recorded_attempts")[0].to_numpy().copy()
        for batch in database.stream("SELECT attempt, hash(parameter, frame, value, label) FROM span_draws"):
            np.add.at(evidence, places(numbers, batch[0].to_numpy()), batch[1].to_numpy())
        leads = np.ones(len(numbers), bool)
        leads[1:] = (evidence[1:] != evidence[:-1]) | (np.diff(numbers) != 1)
        self._leaders, self._sizes = numbers[leads], np.diff(np.flatnonzero(leads), append=len(leads))
        spans = provenance.attempts.select(["attempt", "run_id", "groups"]).filter(leads)
        database.attach("spans", spans.append_column("size", pa.array(self._sizes)))
        database.attach("span_draws", drawn.filter(leads[places(numbers, drawn["attempt"].to_numpy())]))
        database.execute(files(__package__).joinpath("groups.sql").read_text(encoding="utf-8"))

    def of_attempts(self, name: str, columns: str) -> pa.Table:
        """SQL on the columns of `groups`, with a row for each attempt. It is null without such a group."""
        query = f"SELECT unnest(leaders) AS attempt, {columns} FROM described_groups WHERE name = $name"
        of_spans = by_attempt(self._leaders, self._database.table(query, name=name))
        return of_spans.take(np.arange(len(of_spans), dtype=np.int32).repeat(self._sizes))
