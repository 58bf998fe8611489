"""Lining a table up with the attempts."""

import numpy as np
import pyarrow as pa

from dr_audit.audit.foundation.arrays import Integers, places


def by_attempt(numbers: Integers, table: pa.Table) -> pa.Table:
    """The table's other columns, with a row for each attempt. It is null where the table has none."""
    rows = np.full(len(numbers), -1, np.int32)
    rows[places(numbers, table["attempt"].to_numpy())] = np.arange(len(table))
    return table.drop_columns("attempt").take(pa.array(rows, mask=rows < 0))
