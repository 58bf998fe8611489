"""The cameras' pictures: block characters always, and true pixels over them while nothing moves."""

import textwrap

from PIL import Image
from textual import events
from textual.content import Content
from textual.geometry import Offset, Region
from textual.strip import Strip
from textual.timer import Timer
from textual.widget import Widget

from dr_audit.audit.sources.frames import INVALID_COLOUR, DepthScale
from dr_audit.tui.player.sheet import Sheet, Tile
from dr_audit.tui.styles import ACCENT, FAINT, MUTED, OTHER, centred, dotted, line, say, spread
from dr_audit.tui.terminal import Graphics
from dr_audit.tui.widgets.canvas import to_strip

# Encoding true pixels is slow, so it waits until the user has stopped stepping.
_SETTLE_SECONDS = 0.3
_KITTY_CELLS = 297  # the most rows or columns that its placeholders can number


class Monitor(Widget):
    ALLOW_SELECT = False

    def __init__(self, graphics: Graphics) -> None:
        super().__init__()
        self.sheet: Sheet | None = None
        self.note = ""
        """For the end of the first title line, such as which other cameras there are."""
        self._graphics = graphics
        self._mouse: Offset | None = None
        self._settling: Timer | None = None

    def show(self, sheet: Sheet | None, *, still: bool) -> None:
        self.sheet = sheet
        self.drop_pixels()
        if still and sheet and self._graphics.protocol:
            self._settling = self.set_timer(_SETTLE_SECONDS, self._draw_pixels)
        self.refresh()

    def drop_pixels(self) -> None:
        if self._settling:
            self._settling.stop()
        for overlay in self.children:
            overlay.image = None  # type: ignore[attr-defined]  # this frees the terminal's copy
            overlay.remove()

    def render_lines(self, crop: Region) -> list[Strip]:
        # Past Textual's style cache: it has nothing to add to a picture, and would look at every cell.
        return [self.render_line(y).crop(crop.x, crop.right) for y in crop.line_range]

    def render_line(self, y: int) -> Strip:
        blank, parts, edge = self.visual_style.rich_style, [], 0
        for tile in self.sheet.tiles if self.sheet else ():
            if y in tile.slot.line_range:
                left, strip = self._tile_line(tile, y)
                parts += [Strip.blank(left - edge, blank), strip]
                edge = left + strip.cell_length
        return Strip.join(parts).adjust_cell_length(self.size.width, blank)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        self._point_at(event.screen_offset - self.region.offset)

    def on_leave(self) -> None:
        self._point_at(None)

    def _point_at(self, offset: Offset | None) -> None:
        self._mouse = offset
        for tile in self.sheet.tiles if self.sheet else ():
            if tile.picture and tile.picture.scale:
                self.refresh(Region(tile.slot.x, tile.slot.y, tile.slot.width, 1))

    def _tile_line(self, tile: Tile, y: int) -> tuple[int, Strip]:
        if y in tile.region.line_range:
            return tile.region.x, tile.lines[y - tile.region.y]
        if y == tile.slot.y:
            text = self._title(tile)
        else:
            wrapped = textwrap.wrap(say(tile.why_none).plain, max(min(tile.slot.width - 2, 70), 1))
            row = y - tile.slot.y - 1 - max((tile.slot.height - 1 - len(wrapped)) // 2, 0)
            text = centred(say(wrapped[row] if 0 <= row < len(wrapped) else "", MUTED), tile.slot.width)
        return tile.slot.x, to_strip(text, tile.slot.width, self.visual_style)

    def _title(self, tile: Tile) -> Content:
        assert self.sheet
        playback, playable, width = self.sheet.playback, tile.playable, tile.slot.width
        names = [say(tile.camera.name if tile.camera else "no frames", "bold")]
        if playback.second:
            colour, row = (
                ACCENT if playable is playback.first else OTHER,
                [t for t in self.sheet.tiles if t.playable is playable],
            )
            name = playable.name if width > 24 else playable.name.replace("attempt ", "#")
            names = [
                say(name * (tile is row[0]), f"bold {colour}"),
                *names,
                say(playable.role * (tile is row[-1]), colour),
            ]
        left = line(say("─ ", FAINT), dotted(names), " ")
        right = Content()
        if tile.picture and tile.picture.scale:
            right = self._depth_legend(tile, tile.picture.scale, width - left.cell_length)
        elif self.note and tile is self._last_without_legend():
            right = say(f" {self.note} " * (left.cell_length + len(self.note) + 2 <= width), MUTED)
        rule = say("─" * (width - left.cell_length - right.cell_length), FAINT)
        return spread(line(left, rule), right, width)

    def _last_without_legend(self) -> Tile | None:
        top = [tile for tile in self.sheet.tiles if tile.slot.y == 0] if self.sheet else []
        return next((tile for tile in reversed(top) if not (tile.picture and tile.picture.scale)), None)

    def _depth_legend(self, tile: Tile, scale: DepthScale, room: int) -> Content:
        """The distance under the mouse, and as much of the colour scale as fits."""
        assert tile.picture
        reading = Content()
        if self._mouse is not None and tile.region.contains(*self._mouse):
            height, width = tile.picture.rgb.shape[:2]
            x, y = self._mouse - tile.region.offset
            at = int((y + 0.5) / tile.region.height * height), int((x + 0.5) / tile.region.width * width)
            reading = say(f" ⌖ {tile.picture.distance_at(*at)} ", f"bold {ACCENT}")
        colours = line(*(say("▆", _hex(*colour)) for colour in scale.bar(8).tolist()))
        ramp = line(say(f" {scale.near:g} ", MUTED), colours, say(f" {scale.far:g} m ", MUTED))
        invalid = line(say("▞", _hex(*INVALID_COLOUR)), say(" no reading ", MUTED))
        options = (line(reading, ramp, invalid), line(reading, ramp))
        return next((option for option in options if option.cell_length <= room), reading or ramp)

    def _draw_pixels(self) -> None:
        from textual_image.widget import SixelImage, TGPImage

        if not (self.sheet and self.is_on_screen and self.screen is self.app.screen):
            return
        for tile in self.sheet.tiles:
            if tile.picture and max(tile.region.size) < _KITTY_CELLS:
                image, sixel = Image.fromarray(tile.picture.rgb), self._graphics.protocol == "sixel"
                overlay = SixelImage(image) if sixel else TGPImage(image)
                overlay.styles.position = "absolute"
                overlay.styles.offset = tile.region.offset
                overlay.styles.width, overlay.styles.height = tile.region.size
                self.mount(overlay)


def _hex(*rgb: int) -> str:
    return "#" + bytes(rgb).hex()
