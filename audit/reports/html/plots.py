"""The page's plots, as inline SVG. Their colours come from the stylesheet, and never signal alone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from dr_audit.audit.analyses.bins import Bin
from dr_audit.audit.analyses.coverage import Atlas
from dr_audit.audit.analyses.triage import Point, Rate, Selection
from dr_audit.audit.foundation.text import percent
from dr_audit.audit.reports.html.markup import Content, tag

_WIDTH, _HEIGHT = 460, 250
_TOP, _RIGHT, _BOTTOM = 12, _WIDTH - 18, _HEIGHT - 42
_CHARACTER = 6.4
_LONGEST_LABEL = 16


@dataclass(frozen=True)
class _Scale:
    """Equal room for each bin, from the pixel `start` to `end`."""

    bins: Sequence[Bin]
    start: float
    end: float

    @property
    def step(self) -> float:
        return (self.end - self.start) / len(self.bins)

    def at(self, place: float) -> float:
        return self.start + place * self.step

    def of(self, value: float | str) -> float | None:
        for place, each in enumerate(self.bins):
            if value in (each.values or []):
                return self.at(place + 0.5)
            if isinstance(value, float) and each.low is not None and each.high is not None:  # noqa: SIM102
                if each.low <= value <= each.high:
                    return self.at(place + (value - each.low) / (each.high - each.low))
        return None

    def ticks(self) -> list[tuple[float, str]]:
        if self.bins[0].values is not None:
            return [(self.at(place + 0.5), _shortened(each.label)) for place, each in enumerate(self.bins)]
        edges = [*(each.label.split(" to ")[0] for each in self.bins), self.bins[-1].label.split(" to ")[1]]
        return [(self.at(place), edge) for place, edge in enumerate(edges)]


def yield_plot(selection: Selection, cuts: Sequence[float]) -> Element:
    """The success rate in each bin, with its interval."""
    across = _Scale(selection.bins, 46, _RIGHT)
    marks: list[Content] = [_share_axis(across, 1), _cut_lines(across, cuts)]
    for place, each in enumerate(selection.bins):
        rate, x = Rate.of(each.succeeded, each.attempted), across.at(place + 0.5)
        if rate.rate is not None:
            low, middle, high = (_height(share or 0, 1) for share in (rate.low, rate.rate, rate.high))
            whisker, dot = (
                tag("line.whisker", x1=x, x2=x, y1=low, y2=high),
                tag("circle.kept", cx=x, cy=middle, r=5),
            )
            marks.append(tag("g", tag("title", f"{each.label}: {rate}"), whisker, dot))
    return _svg(f"Yield by {selection.parameter}", marks, _across_axis(across, selection.parameter))


def selection_plot(selection: Selection) -> Element:
    """Each of the three distributions as shares of its own total."""
    across, bins = _Scale(selection.bins, 46, _RIGHT), selection.bins
    attempts, episodes = (sum(getattr(each, name) for each in bins) or 1 for name in ("attempted", "kept"))
    shares = [(each.requested or 0, each.attempted / attempts, each.kept / episodes) for each in bins]
    top = min(math.ceil(max(map(max, shares)) * 5) / 5, 1) or 1
    marks: list[Content] = [_share_axis(across, top)]
    for place, (each, three) in enumerate(zip(bins, shares, strict=True)):
        bars = [
            tag(
                f"rect.{name}",
                x=across.at(place + 0.11 + 0.27 * order),
                y=_height(share, top),
                width=across.step * 0.24,
                height=_BOTTOM - _height(share, top),
                rx=1.5,
            )
            for order, (name, share) in enumerate(zip(("requested", "attempted", "kept"), three, strict=True))
        ]
        told = f"{percent(each.requested)} requested, {each.attempted:,} attempted, {each.kept:,} kept"
        none = None if each.kept else tag("text.none.middle", "0", x=across.at(place + 0.77), y=_BOTTOM - 4)
        marks.append(tag("g", tag("title", told), bars, none))
    return _svg(f"Distributions of {selection.parameter}", marks, _across_axis(across, selection.parameter))


def scatter_plot(x: Selection, y: Selection, points: Sequence[Point]) -> Element:
    across, up = _scales(x.bins, y.bins)
    size = 4 if len(points) < 200 else 2
    span = 2 * size
    marks: list[Content] = [
        tag("line.grid", x1=across.start, x2=_RIGHT, y1=at, y2=at) for at, _ in up.ticks()
    ]
    for point in points:
        left, top = across.of(point.x), up.of(point.y)
        if left is not None and top is not None:
            cross = f"M{left - size:.1f} {top - size:.1f}l{span} {span}m0 {-span}l{-span} {span}"
            title = tag("title", f"attempt {point.attempt}")
            marks.append(
                tag("circle.kept", title, cx=left, cy=top, r=size)
                if point.succeeded
                else tag("path.failed", title, d=cross)
            )
    axes = _across_axis(across, x.parameter), _up_axis(up, across.start, y.parameter)
    return _svg(f"Outcome by {x.parameter} and {y.parameter}", marks, axes)


def heat_map(atlas: Atlas, side: str | None) -> Element:
    ups = atlas.axes[1].bins if atlas.axes[1:] else [Bin(label="", values=[""])]
    across, up = _scales(atlas.axes[0].bins, ups)
    amounts = [cell.sides[side] if side else cell.count for cell in atlas.cells]
    most, cells = max(amounts) or 1, []
    for cell, amount in zip(atlas.cells, amounts, strict=True):
        x, y = [*cell.bins, 0][:2]
        box = {"x": across.at(x) + 1, "y": up.at(y + 1) + 1, "width": across.step - 2, "height": -up.step - 2}
        heat = 0.18 + 0.82 * amount / most
        shade = tag("rect.heat", fill_opacity=heat, rx=3, **box) if amount else tag("rect.empty", rx=3, **box)
        fits = amount and across.step > _CHARACTER * len(f"{amount:,}") and -up.step > 12
        label = tag(
            f"text.middle.{'on-heat' if heat > 0.6 else 'ink'}",
            f"{amount:,}",
            x=across.at(x + 0.5),
            y=up.at(y + 0.5) + 4,
        )
        cells.append(
            tag("g", tag("title", f"{atlas.place(cell)}: {amount:,}"), shade, label if fits else None)
        )
    axes = (
        _across_axis(across, atlas.axes[0].name),
        [_up_axis(up, across.start, axis.name) for axis in atlas.axes[1:]],
    )
    return _svg(f"Count of {atlas.unit}", cells, axes)


def legend(*names: str) -> Element:
    return tag("p.legend", (tag(f"span.key-{name}", name) for name in names))


def _svg(label: str, *content: Content) -> Element:
    return tag("svg", content, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=label)


def _scales(across: Sequence[Bin], up: Sequence[Bin]) -> tuple[_Scale, _Scale]:
    vertical = _Scale(up, _BOTTOM, _TOP)
    return _Scale(across, 30 + _CHARACTER * max(len(text) for _, text in vertical.ticks()), _RIGHT), vertical


def _height(share: float, top: float) -> float:
    return _BOTTOM - share / top * (_BOTTOM - _TOP)


def _share_axis(across: _Scale, top: float) -> Iterator[Element]:
    for share in (top * quarter / 4 for quarter in range(5)):
        y = _height(share, top)
        yield tag("line.grid", x1=across.start, x2=across.end, y1=y, y2=y)
        yield tag("text.end", f"{share:.0%}", x=across.start - 6, y=y + 4)


def _across_axis(scale: _Scale, name: str) -> Iterator[Element]:
    ticks = scale.ticks()
    every = math.ceil((max(len(text) for _, text in ticks) + 1) * _CHARACTER / scale.step)
    yield from (tag("text.middle", text, x=x, y=_BOTTOM + 17) for x, text in ticks[::every])
    yield tag("text.middle.ink", _shortened(name, 60), x=(scale.start + scale.end) / 2, y=_HEIGHT - 6)


def _up_axis(scale: _Scale, left: float, name: str) -> Iterator[Element]:
    every = math.ceil(13 / -scale.step)
    yield from (tag("text.end", text, x=left - 6, y=y + 4) for y, text in scale.ticks()[::every])
    yield tag(
        "text.middle.ink", _shortened(name, 34), transform=f"translate(12 {(_TOP + _BOTTOM) / 2}) rotate(-90)"
    )


def _cut_lines(across: _Scale, cuts: Sequence[float]) -> Iterator[Element]:
    for cut in cuts:
        if (x := across.of(cut)) is not None:
            yield tag("line.cut", x1=x, x2=x, y1=_TOP, y2=_BOTTOM)
            yield tag("text.none", f"{cut:.4g}", x=x + 5, y=_TOP + 14)


def _shortened(text: str, most: int = _LONGEST_LABEL) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
