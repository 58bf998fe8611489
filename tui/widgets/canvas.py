"""Widgets that draw themselves line by line."""

from collections.abc import Callable, Sequence

from rich.segment import Segment
from textual.content import Content
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget

Drawing = Callable[[int, int], Sequence[Content]]


def to_strip(text: Content, width: int, base: Style) -> Strip:
    segments = [Segment(part, style.rich_style) for part, style in text.render(base, end="") if part]
    return Strip(segments).adjust_cell_length(width, base.rich_style)


class Canvas(Widget):
    """Shows whatever `draw` gives for its current size."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._drawing: Drawing = lambda width, height: []

    def show(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self.refresh()

    def draw(self, width: int, height: int) -> Sequence[Content]:
        return self._drawing(width, height)

    def render(self) -> Content:
        width, height = self.size
        drawn = self.draw(width, height) if width and height else []
        return Content("\n").join([text.truncate(width, ellipsis=True) for text in drawn])
