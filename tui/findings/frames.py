"""The frames that a finding cites, side by side."""

from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from dr_audit.audit.browse.cited import CitedPicture
from dr_audit.tui.styles import MUTED, say
from dr_audit.tui.terminal import Graphics
from dr_audit.tui.widgets.blocks import block_lines, fitted
from dr_audit.tui.widgets.canvas import to_strip

# Room for a caption, and a gap after it.
_NARROWEST, _WIDEST, _GAP = 24, 44, 2


class CitedFrames(Widget):
    ALLOW_SELECT = False

    def __init__(self, graphics: Graphics) -> None:
        super().__init__()
        self._graphics = graphics
        self._pictures: list[CitedPicture] = []
        self._lines: list[Strip] = []

    def show(self, pictures: list[CitedPicture]) -> None:
        self._pictures = pictures
        self.on_resize()

    def on_resize(self) -> None:
        width, height = self.size
        shown = self._pictures[: (width + _GAP) // _NARROWEST] if height > 2 else []
        columns = [self._column(each, min((width + _GAP) // len(shown), _WIDEST), height) for each in shown]
        self._lines = [Strip.join(parts) for parts in zip(*columns, strict=True)]
        self.refresh()

    def render_line(self, y: int) -> Strip:
        strip = self._lines[y] if y < len(self._lines) else Strip([])
        return strip.adjust_cell_length(self.size.width, self.visual_style.rich_style)

    def _column(self, picture: CitedPicture, width: int, height: int) -> list[Strip]:
        style, room = self.visual_style, Size(width - _GAP, height - 2)
        texts = [say(picture.camera, "bold"), say(picture.place, MUTED)]
        texts += [] if picture.image else say(picture.why_none, MUTED).wrap(room.width)
        drawn = [to_strip(text, room.width, style) for text in texts]
        if image := picture.image:
            drawn += block_lines(image, fitted(image.size, room, self._graphics.cell_aspect))
        return [
            each.adjust_cell_length(width, style.rich_style)
            for each in (drawn + [Strip([])] * height)[:height]
        ]
