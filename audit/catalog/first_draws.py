"""Draws as columns, with a row for each attempt. Of several draws in one attempt, the first counts."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.foundation.arrays import Integers, places
from dr_audit.audit.sources.provenance.draws import Draws

_LAST_FRAME = 2**31


class _Grid:
    """A cell for each parameter and attempt. Zeros take no memory until they are written."""

    def __init__(self, parameters: int, attempts: int) -> None:
        self.counts = np.zeros(parameters, np.int64)
        self._values = np.zeros((parameters, attempts))
        self._at_start = np.zeros(self._values.shape, bool)
        self._earliness = np.zeros(self._values.shape, np.uint32)

    def add(self, parameters: Integers, rows: Integers, frames: pa.ChunkedArray, drawn: pa.Array) -> None:
        if drawn.null_count:
            known = np.asarray(drawn.is_valid())
            parameters, rows, frames = parameters[known], rows[known], frames.filter(known)
        values = drawn.drop_null().to_numpy()
        self.counts += np.bincount(parameters, minlength=len(self.counts))
        cells = parameters * np.int64(self._values.shape[1]) + rows
        if frames.null_count < len(frames):
            later = np.asarray(frames.is_valid())
            earliness = (_LAST_FRAME + 1 - frames.drop_null().to_numpy().clip(0, _LAST_FRAME)).astype(
                np.uint32
            )
            np.maximum.at(self._earliness.reshape(-1), at := cells[later], earliness)
            first = (self._earliness.take(at) == earliness) & ~self._at_start.take(at)
            self._values.put(at[first], values[later][first])
            cells, values = cells[~later], values[~later]
        self._values.reshape(-1)[cells] = values
        self._at_start.reshape(-1)[cells] = True

    def column(self, parameter: int) -> pa.Array:
        has_draw = self._at_start[parameter]
        lacking = None if has_draw.all() else ~has_draw & (self._earliness[parameter] == 0)
        return pa.array(self._values[parameter], mask=lacking)


def first_draws(draws: Draws, names: list[str], attempts: Integers) -> dict[str, pa.Array]:
    """By name. A parameter has labels if more of its draws are labels than numbers."""
    numbers, labelled = _Grid(len(names), len(attempts)), None
    labels = [pa.array([], pa.string())]
    codes = {name: code for code, name in enumerate(names)}
    for parameters, table in draws.coded(codes, ["attempt", "frame", "value", "label"]):
        rows, frames = places(attempts, table["attempt"].to_numpy()), table["frame"]
        numbers.add(parameters, rows, frames, table["value"])
        if table["label"].null_count < len(table):
            labelled = labelled or _Grid(len(names), len(attempts))
            label = table["label"].combine_chunks().dictionary_encode()
            labelled.add(parameters, rows, frames, pc.add(label.indices, sum(map(len, labels))))
            labels.append(label.dictionary)
    texts = pa.concat_arrays(labels)
    return {
        name: texts.take(labelled.column(code).cast(pa.int64()))
        if labelled and labelled.counts[code] > numbers.counts[code]
        else numbers.column(code)
        for code, name in enumerate(names)
    }
