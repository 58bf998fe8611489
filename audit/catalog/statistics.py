"""The columns that stand for a wide array in `attempts`: statistics of its elements."""

import pyarrow as pa

from dr_audit.audit.sources.provenance.draws import Draws
from dr_audit.audit.sources.provenance.wide import WideArray

_OF_NUMBERS = {"mean": "mean", "std": "stddev", "min": "min", "max": "max"}
_OF_LABELS = {"distinct": "count_distinct"}


def array_statistics(draws: Draws, array: WideArray) -> pa.Table:
    """`attempt`, and a column for each statistic of all that the attempt drew of the array."""
    own = draws.of_parameters(array.elements, ["attempt", "value", "label"])
    is_labelled = own["label"].null_count < own["value"].null_count
    field, functions = ("label", _OF_LABELS) if is_labelled else ("value", _OF_NUMBERS)
    # One thread, so that equal arrays are summed in the same order.
    table = own.group_by("attempt", use_threads=False).aggregate([(field, f) for f in functions.values()])
    columns = {name: table[f"{field}_{function}"].cast(pa.float64()) for name, function in functions.items()}
    if "std" in columns:
        # Its last digits depend on where the table is cut into chunks.
        columns["std"] = columns["std"].cast(pa.float32(), safe=False).cast(pa.float64())
    return pa.table({"attempt": table["attempt"], **columns})
