"""The values of an episode or of a failed attempt, as named series for plots and comparisons."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

from dr_audit.audit.catalog import Catalog
from dr_audit.audit.catalog.contracts import episodes_by_contract
from dr_audit.audit.catalog.names import MAX_WIDTH
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.dataset import Feature, RowBatch
from dr_audit.audit.sources.dataset.files import diagnose, inside
from dr_audit.audit.sources.dataset.rows import READ_ERRORS
from dr_audit.audit.sources.frames import Footage
from dr_audit.schemas import Contract, Vector
from dr_audit.schemas.fingerprint import INDEX_COLUMNS

GRIPPER_NAME = re.compile(r"grip|finger|jaw", re.IGNORECASE)
_FIRST = ("observation.state", "action")


@dataclass(frozen=True)
class Series:
    feature: str
    position: int
    """Its place in the feature's vector."""
    segment: str | None
    element: str
    """Its name, or else its number within the segment or feature; empty for a lone value."""
    unit: str | None
    is_gripper: bool
    values: NDArray[np.float64]
    """One for each frame, in `unit`: a declared scale is undone. They may be NaN or infinite."""

    @property
    def group(self) -> str:
        """What to title a plot of it and its neighbours, which share a unit."""
        return f"{self.feature}: {self.segment}" if self.segment else self.feature

    @property
    def label(self) -> str:
        """Within its feature."""
        return ".".join(part for part in (self.segment, self.element) if part) or self.feature


def footage_series(catalog: Catalog, footage: Footage) -> list[Series]:
    """State first, then action, then the rest; of a history, only the present frame.

    Empty if no values were kept. Raises UnreadableError.
    """
    if footage.episode is not None:
        values = catalog.dataset.values(footage.episode)
        contracts = episodes_by_contract(catalog)
        contract = next((contract for contract, episodes in contracts if footage.episode in episodes), None)
    elif footage.trace is not None:
        values, contract = _trace_values(catalog, footage.trace), _trace_contract(catalog, footage.trace)
    else:
        return []
    keys = sorted(values.keys() - INDEX_COLUMNS, key=lambda key: (key != _FIRST[0], key != _FIRST[1], key))
    series: list[Series] = []
    for key in keys:
        if values[key].shape[1] > MAX_WIDTH:
            continue
        matrix = values[key].astype(np.float64)
        vector = contract.features.get(key) if contract else None
        feature = catalog.dataset.info.features.get(key)
        if vector and vector.width == matrix.shape[1]:
            series += _declared(key, matrix, vector, _names(feature, matrix))
        else:
            series += _undeclared(key, matrix, _names(feature, matrix))
    return series


def gripper(series: list[Series]) -> Series | None:
    """The one that best shows the gripper: its measured state if there is one, else its command."""
    return next((each for each in series if each.is_gripper), None)


def _declared(key: str, matrix: NDArray[Any], vector: Vector, names: list[str] | None) -> Iterator[Series]:
    marked = any(segment.gripper for segment in vector.segments)
    for segment, places in vector.positions():
        scales, elements = np.broadcast_to(segment.scale, segment.width), segment.element_names
        for number, position in enumerate(places[0].tolist()):
            unnamed = str(number) if segment.width > 1 else ""
            element = elements[number] if elements else names[position] if names else unnamed
            named_so = not segment.previous_action and bool(GRIPPER_NAME.search(f"{segment.name} {element}"))
            values = matrix[:, position] / scales[number]
            is_gripper = segment.gripper if marked else named_so
            yield Series(key, position, segment.name, element, segment.unit, is_gripper, values)


def _undeclared(key: str, matrix: NDArray[Any], names: list[str] | None) -> Iterator[Series]:
    for position, values in enumerate(matrix.T):
        element = names[position] if names else str(position) if matrix.shape[1] > 1 else ""
        yield Series(
            key, position, None, element, None, bool(GRIPPER_NAME.search(f"{key} {element}")), values
        )


def _names(feature: Feature | None, matrix: NDArray[Any]) -> list[str] | None:
    names = feature.element_names if feature else None
    return names if names and len(names) == matrix.shape[1] else None


def _trace_values(catalog: Catalog, trace: str) -> dict[str, NDArray[Any]]:
    root = catalog.dataset.root
    path = inside(root, trace)
    catalog.dataset.download([trace], "a trace")
    try:
        if not path.is_file():
            raise FileNotFoundError(trace)
        with pq.ParquetFile(path) as file:
            table = file.read()
        return RowBatch([], np.array([0, len(table)]), table).values
    except READ_ERRORS as error:
        raise UnreadableError(str(diagnose(root, trace, error))) from error


def _trace_contract(catalog: Catalog, trace: str) -> Contract | None:
    contracts = {run.run_id: run.contract for run in catalog.provenance.runs if run.contract}
    query = "SELECT run_id FROM recorded_attempts WHERE trace = $trace LIMIT 1"
    return contracts.get(catalog.value(query, trace=trace)) if contracts else None
