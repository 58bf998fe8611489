"""The text of `coverage`: bars for one column, a heat map for two."""

from collections.abc import Callable, Iterator
from itertools import groupby

from rich.console import RenderableType
from rich.text import Text

from dr_audit.audit.analyses.coverage import Cell, CoverageReport
from dr_audit.audit.analyses.splits import TRAIN
from dr_audit.audit.foundation.text import count, index_list
from dr_audit.audit.reports.console import finding_lines, grid, heading, indented, plain

_BAR = 24
# The room for the names under a map. Longer ones are numbered, and listed below it.
_ACROSS = 60
_LISTED = 10
# From little to much; each reads against its own background on a light or a dark terminal.
_HEAT = [
    "#dbe7f5 on #1f3350",
    "#ffffff on #27548a",
    "#ffffff on #2f78c0",
    "#0b1a2b on #6aaef0",
    "#0b1a2b on #bfe0ff",
]


def atlas_title(atlas: CoverageReport) -> str:
    title = f"{count(atlas.total, atlas.unit[:-1])} by {' and '.join(axis.name for axis in atlas.axes)}"
    return f"{title}, where {atlas.where}" if atlas.where else title


def sparse_title(atlas: CoverageReport) -> str:
    sparse, source = (
        sum(cell.sparse for cell in atlas.cells),
        "attempt" if atlas.unit == "attempts" else "episode",
    )
    fewer = f"fewer than {count(atlas.sparse_below, source)}" + " in training" * bool(atlas.sides)
    if not sparse:
        return f"No cell has {fewer}."
    return f"Little recorded evidence: {sparse:,} of {count(len(atlas.cells), 'cell')}, with {fewer}"


def coverage_text(atlas: CoverageReport) -> Iterator[RenderableType]:
    yield plain(atlas_title(atlas), "bold")
    if not atlas.axes[1:]:
        yield ""
        yield indented(_bars(atlas))
    else:
        for side in atlas.panels:
            yield heading(side) if side else ""
            yield from map(indented, _heat_map(atlas, side))
        yield indented(
            plain(
                "· none recorded   * little recorded evidence" + "   ! not in train" * bool(atlas.sides),
                "dim",
            )
        )
    if atlas.unplaced:
        yield indented(plain(f"Left out for lack of a finite value: {count(atlas.unplaced, 'row')}.", "dim"))
    if atlas.untrained:
        yield heading(f"Evaluated, with nothing in train: {count(len(atlas.untrained), 'cell')}")
        yield from _listed(atlas, atlas.untrained, lambda cell: (sum(cell.sides.values()), cell.episodes))
    yield heading(sparse_title(atlas))
    if sparse := [cell for cell in atlas.cells if cell.sparse]:
        yield from _listed(
            atlas, sparse, lambda cell: (cell.sides.get(TRAIN, cell.count), cell.training_episodes)
        )
        yield indented(plain("That little was recorded there does not mean that it cannot happen.", "dim"))
    for finding in atlas.findings:
        yield ""
        yield from finding_lines(finding)


def _bars(atlas: CoverageReport) -> RenderableType:
    (axis,), most = atlas.axes, max(cell.count for cell in atlas.cells) or 1
    rows = [
        [
            each.label,
            f"{cell.count:,}",
            *(f"{n:,}" for n in cell.sides.values()),
            plain("█" * -(-_BAR * cell.count // most), "blue"),
        ]
        for each, cell in zip(axis.bins, atlas.cells, strict=True)
    ]
    return grid(rows, header=[axis.name, atlas.unit, *atlas.sides, ""], right=range(1, len(atlas.sides) + 2))


def _heat_map(atlas: CoverageReport, side: str | None) -> Iterator[RenderableType]:
    across, up = atlas.axes
    amounts = {tuple(cell.bins): cell.sides[side] if side else cell.count for cell in atlas.cells}
    most = max(amounts.values()) or 1
    titles = [each.label.split(" to ") if each.values is None else [each.label] for each in across.bins]
    legend = []
    if across.bins[0].values is not None and max(len(title) for (title,) in titles) > max(
        _ACROSS // len(titles), 12
    ):
        legend = [[f"#{place}", title] for place, (title,) in enumerate(titles, 1)]
        titles = [[mark] for mark, _ in legend]
    width = max(len(f"{most:,}") + 2, *(len(part) + 1 for title in titles for part in title))
    untrained = {tuple(cell.bins) for cell in atlas.untrained}

    def shade(x: int, y: int) -> Text:
        if not (amount := amounts[x, y]):
            return Text("· ".rjust(width), "dim")
        mark = "!" if (x, y) in untrained else "*" if atlas.cell(x, y).is_sparse_on(side) else " "
        return Text(f"{amount:,}{mark}".rjust(width), _HEAT[round((amount / most) ** 0.5 * (len(_HEAT) - 1))])

    def edges(line: int) -> Text:
        return plain("".join(f"{title[line]} ".rjust(width) for title in titles))

    heights = range(len(up.bins))[:: 1 if up.bins[0].values else -1]
    rows: list[list[object]] = [
        [up.bins[y].label, Text().join(shade(x, y) for x in range(len(titles)))] for y in heights
    ]
    rows += [["from", edges(0)], ["to", edges(1)]] if titles[0][1:] else [["", edges(0)]]
    yield plain(up.name, "dim")
    yield grid([*rows, ["", plain(across.name, "dim")]], right=[0])
    if legend:
        yield grid(legend, right=[0])


def _listed(
    atlas: CoverageReport, cells: list[Cell], held: Callable[[Cell], tuple[int, list[int]]]
) -> Iterator[RenderableType]:
    """`held` gives the count and the episodes that the heading is about.

    Empty cells that follow each other along the last axis share a line.
    """
    places = {tuple(cell.bins): place for place, cell in enumerate(atlas.cells)}
    last, lines = atlas.axes[-1], []

    def stretch(numbered: tuple[int, Cell]) -> object:
        number, cell = numbered
        alone = held(cell)[0] or last.bins[0].values is not None
        return cell.bins if alone else (cell.bins[:-1], places[tuple(cell.bins)] - number)

    for _, members in groupby(enumerate(cells), stretch):
        first, *rest = (cell for _, cell in members)
        where = atlas.place(first)
        if rest:
            where = (
                f"{where.rpartition(' to ')[0]} to {last.bins[rest[-1].bins[-1]].label.partition(' to ')[2]}"
            )
        amount, episodes = held(first)
        found = f"episode{'s' * (len(episodes) > 1)} {index_list(episodes, 4)}" if episodes else ""
        lines.append((amount, -len(rest), where, count(amount, atlas.unit[:-1]) if amount else "none", found))
    lines.sort(key=lambda line: line[:2])
    yield indented(grid(line[2:] for line in lines[:_LISTED]))
    if lines[_LISTED:]:
        yield indented(plain("and more; --format json has every cell, with its episodes", "dim"))
