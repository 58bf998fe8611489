"""The support atlas: how much was recorded in each cell of one or two columns or SQL expressions."""

import math
import re
from collections.abc import Sequence
from itertools import product
from typing import get_args

import pyarrow as pa

from dr_audit.audit.analyses.appearance_names import appearance_title
from dr_audit.audit.analyses.bins import Bin, cut
from dr_audit.audit.analyses.coverage.query import Query, Unit, coverage_columns, first_element
from dr_audit.audit.analyses.splits import TRAIN, Split
from dr_audit.audit.analyses.splits.column import knowing_split
from dr_audit.audit.catalog import Catalog, DrawnParameter, Row
from dr_audit.audit.catalog.database import Database
from dr_audit.audit.foundation.document import Document
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.text import some
from dr_audit.schemas import APPEARANCE
from dr_audit.schemas.base import Model

UNITS: tuple[Unit, ...] = get_args(Unit)

BINS = 8
MAX_BINS = 100
SPARSE_BELOW = 3
_OFFERED = 60
# With this many to a cell on average, few are sparse by chance.
_TO_A_CELL = 5
_PLACES_VISITED = 20

_NAMED = re.compile(r'(.+)\s+as\s+(?:"([^"]+)"|(\w+))\s*', re.IGNORECASE | re.DOTALL)


class Axis(Model):
    name: str
    """What reports call it: the name after `as`, or else the expression."""
    expression: str
    """The column or SQL expression, as it was given."""
    bins: list[Bin]
    """The parts that it is cut into, in order."""


class Cell(Model):
    bins: list[int]
    """Its bin on each axis."""
    count: int
    """How many of the report's `unit` it holds."""
    sides: dict[str, int]
    """The count on each side of the split."""
    sparse: bool
    """Little recorded evidence: too few episodes or attempts, however many frames they have.

    With a split, only the training side counts.
    """
    sparse_sides: list[str]
    """The sides of the split that have too few episodes or attempts here."""
    episodes: list[int]
    """Those of this dataset, not of --eval-dataset."""
    training_episodes: list[int]
    """Of those, the ones that train: all of them without a split."""
    attempts: list[int]
    """Values of the `attempt` column."""

    def is_sparse_on(self, side: str | None) -> bool:
        return self.sparse if side is None else side in self.sparse_sides


class CoverageReport(Document):
    """What `coverage` gives: how much was recorded in each cell of one or two columns."""

    dataset: str
    """The dataset's folder."""
    unit: Unit
    """What is counted."""
    where: str | None
    """The SQL condition that limited the count."""
    axes: list[Axis]
    """One for each column that was asked for."""
    sides: list[str]
    """The names of the split's sides, if there is a split."""
    total: int
    """How many of `unit` lie in any cell."""
    unplaced: int
    """Rows with no finite value on an axis."""
    sparse_below: int
    """A cell with fewer episodes or attempts than this is sparse."""
    cells: list[Cell]
    """All of them, the last axis changing fastest."""
    findings: list[Finding]
    """What could not be read, and so was not counted."""

    def cell(self, x: int, y: int = 0) -> Cell:
        return self.cells[x * len(self.axes[1].bins) + y if self.axes[1:] else x]

    def place(self, cell: Cell) -> str:
        return ", ".join(f"{a.name} {a.bins[i].label}" for a, i in zip(self.axes, cell.bins, strict=True))

    @property
    def panels(self) -> list[str | None]:
        """A map for each side, or with None one for everything."""
        return [*self.sides] or [None]

    @property
    def untrained(self) -> list[Cell]:
        """The cells that are evaluated, and have nothing in training."""
        return [cell for cell in self.cells if any(cell.sides.values()) and not cell.sides[TRAIN]]


def coverage(
    catalog: Catalog,
    by: Sequence[str],
    unit: Unit | None = None,
    *,
    split: Split | None = None,
    where: str | None = None,
    bins: Sequence[int] = (),
    sparse_below: int = SPARSE_BELOW,
) -> CoverageReport:
    """`by` and `where` are as a user typed them. Raises AuditError.

    Without a `unit`, it is frames for recorded values, else episodes, or attempts if no episode has a value.
    """
    if not by:
        raise AuditError(f"name a column with --by: {some(coverage_columns(catalog), _OFFERED)}")
    if by[2:]:
        raise AuditError("coverage takes one or two columns")
    if unit not in (None, *UNITS):
        raise AuditError(f"--count takes {' or '.join(UNITS)}, not {unit}")
    if sparse_below < 1 or not all(1 <= each <= MAX_BINS for each in bins):
        raise AuditError(f"--bins takes a number from 1 to {MAX_BINS}, and --sparse-below one from 1")
    named = [(m[1], m[2] or m[3]) if (m := _NAMED.fullmatch(text)) else (text, text) for text in by]
    typed = [expression for expression, _ in named]
    query = Query(knowing_split(catalog, split, *typed, where), typed, where)
    if unit is None:
        unit = "frames" if query.needs_frames else "episodes" if query.is_about_episodes() else "attempts"
    if unit == "attempts" and query.needs_frames:
        raise AuditError("only episodes have rows of frames: count episodes or frames, not attempts")
    tables = [query.points(unit, 0)]
    if split and split.eval_catalog:
        other = knowing_split(split.eval_catalog, split, *typed, where)
        tables.append(Query(other, typed, where).points(unit, 1))
    try:
        points = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise AuditError("the two datasets give values of different types") from error

    columns = []
    for place, expression in enumerate(typed):
        column = points[f"axis{place}"]
        if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
            raise AuditError(
                f"{expression} is a vector: name an element, such as {first_element(catalog, expression)}"
            )
        parameter = next((p for p in catalog.parameters if expression.strip() in (p.column, p.sql)), None)
        columns.append((column, parameter))
    evidence = len(points)
    if unit == "frames":
        # An episode's frames all have its draws, and its values change only gradually.
        episodes = len(points.group_by(["dataset", "episode"]).aggregate([]))
        evidence = min(evidence, episodes * (_PLACES_VISITED if query.needs_frames else 1))
    bins = bins or _bins_for(columns, evidence)

    axes = []
    for place, ((expression, name), (column, parameter)) in enumerate(zip(named, columns, strict=True)):
        binned = cut(column, bins[min(place, len(bins) - 1)], parameter)
        if not binned.bins:
            hint = "; SQL counts a vector's elements from 1" if "[0]" in expression else ""
            raise AuditError(
                f"none of the {unit} {'that --where selects ' * bool(where)}has a value of {expression}{hint}"
            )
        axis = Axis(name=name, expression=expression, bins=binned.bins)
        is_ours = expression.strip() == APPEARANCE and not tables[1:]
        axes.append(_of_appearance(catalog, axis) if is_ours else axis)
        points = points.drop_columns(f"axis{place}").append_column(f"bin{place}", pa.array(binned.index))

    counts = _Counts(points, unit, split, len(axes))
    return CoverageReport(
        dataset=str(catalog.dataset.root),
        unit=unit,
        where=where,
        axes=axes,
        sides=counts.sides,
        total=counts.total,
        unplaced=counts.unplaced,
        sparse_below=sparse_below,
        cells=[counts.cell(at, sparse_below) for at in product(*(range(len(axis.bins)) for axis in axes))],
        findings=catalog.reading_findings(videos=False),
    )


def _bins_for(columns: list[tuple[pa.ChunkedArray, DrawnParameter | None]], evidence: int) -> list[int]:
    """As many as the data can fill. An axis with a few values keeps a bin for each."""
    finest = [cut(column, BINS, parameter).bins for column, parameter in columns]
    ranges = [place for place, bins in enumerate(finest) if bins and bins[0].values is None]
    cells = evidence / _TO_A_CELL / math.prod(len(bins) for bins in finest if bins and bins[0].values)
    counts = [BINS] * len(columns)
    for place in ranges:
        share = math.ceil(math.sqrt(cells)) if place != ranges[-1] else int(cells)
        counts[place] = min(max(share, 2), BINS)
        cells /= counts[place]
    return counts


def _of_appearance(catalog: Catalog, axis: Axis) -> Axis:
    """With the groups' names, and saying so if they were inferred."""
    bins = [
        each.model_copy(update={"label": appearance_title(catalog, int(each.values[0]))})
        if each.values
        else each
        for each in axis.bins
    ]
    name = axis.name + " (inferred)" * (APPEARANCE in catalog.inferred_groups)
    return Axis(name=name, expression=axis.expression, bins=bins)


class _Counts:
    def __init__(self, points: pa.Table, unit: Unit, split: Split | None, axes: int) -> None:
        self.sides = list(split.sides) if split and split.eval_sides else []
        self._train = split.train if split and self.sides else None
        database = Database()
        database.attach("points", points)
        members = [
            {"side": side, "dataset": int(bool(split.eval_catalog) and side != TRAIN), "episode": episode}
            for side in self.sides
            if split
            for episode in split.sides[side]
        ]
        schema = pa.schema({"side": pa.string(), "dataset": pa.int8(), "episode": pa.int64()})
        database.attach("sides", pa.Table.from_pylist(members, schema))
        place = f"[{', '.join(f'bin{axis}' for axis in range(axes))}]"
        source = "attempt" if unit == "attempts" else "episode"
        size = "sum(frames)" if unit == "frames" else f"count(DISTINCT (dataset, {source}))"
        database.execute(f"""
            CREATE TABLE visits AS SELECT {place} AS place, dataset, episode, attempt, frames
            FROM (SELECT *, count(*) AS frames FROM points GROUP BY ALL)
        """)
        self.total = database.value(f"SELECT {size} FROM visits WHERE list_min(place) >= 0") or 0
        self.unplaced = database.value("SELECT sum(frames) FROM visits WHERE list_min(place) < 0") or 0
        cells = database.rows(f"""
            SELECT place, {size} AS count, count(*) AS sources,
                list(episode ORDER BY episode) FILTER (dataset = 0 AND episode NOT NULL) AS episodes,
                list(attempt) FILTER (dataset = 0 AND attempt NOT NULL) AS attempts
            FROM visits GROUP BY place
        """)
        self._cells: dict[tuple[int, ...], Row] = {tuple(row["place"]): row for row in cells}
        by_side = database.rows(
            f"""
            SELECT place, side, {size} AS n, count(*) AS sources
            FROM visits JOIN sides USING (dataset, episode) GROUP BY ALL
            """
        )
        self._by_side = {(tuple(row["place"]), row["side"]): row for row in by_side}

    def cell(self, place: tuple[int, ...], sparse_below: int) -> Cell:
        row = self._cells.get(place, {})
        sides = {side: self._by_side.get((place, side), {}) for side in self.sides}
        return Cell(
            bins=list(place),
            count=row.get("count", 0),
            sides={side: own.get("n", 0) for side, own in sides.items()},
            sparse=sides.get(TRAIN, row).get("sources", 0) < sparse_below,
            sparse_sides=[side for side, own in sides.items() if own.get("sources", 0) < sparse_below],
            episodes=(episodes := row.get("episodes") or []),
            training_episodes=[e for e in episodes if self._train is None or e in self._train],
            attempts=sorted(row.get("attempts") or []),
        )
