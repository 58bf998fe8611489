"""A grid of cards, one for each appearance group. Only the cards in view are drawn or decoded."""

from dataclasses import dataclass

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from dr_audit.audit.browse.appearances import AppearanceGroup, AppearanceGroups
from dr_audit.audit.foundation.text import count, index_list
from dr_audit.tui.session import Session
from dr_audit.tui.styles import ACCENT, BAD, FAINT, MUTED, dotted, fit, line, say, side_text, spread
from dr_audit.tui.widgets.blocks import block_lines, fitted
from dr_audit.tui.widgets.canvas import to_strip

_LEAST_WIDTH = 28
# Two lines of border and two of text.
_FRAME = 4


class Gallery(ScrollView, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS = [
        Binding("right,l", "move(1, 0)", show=False),
        Binding("left,h", "move(-1, 0)", show=False),
        Binding("down,j", "move(0, 1)", show=False),
        Binding("up,k", "move(0, -1)", show=False),
        Binding("pagedown", "move(0, 3)", show=False),
        Binding("pageup", "move(0, -3)", show=False),
        Binding("home,g", "jump(0)", show=False),
        Binding("end,G", "jump(-1)", show=False),
    ]

    @dataclass
    class Chosen(Message):
        """A double click."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._looks: AppearanceGroups | None = None
        self._cards: dict[int, list[Strip]] = {}
        self._across, self._card = 1, Size(_LEAST_WIDTH, 12)
        self.cursor = 0

    @property
    def total(self) -> int:
        return len(self._looks or ())

    @property
    def selected(self) -> AppearanceGroup | None:
        return self._looks[self.cursor] if self._looks else None

    def show(self, looks: AppearanceGroups) -> None:
        self._looks = looks
        self.on_resize()

    def redraw(self) -> None:
        self._cards.clear()
        self.refresh()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._cards.clear()

    def on_resize(self) -> None:
        """The largest cards with which all are in view; failing that, the smallest."""
        width, cameras = self.size.width - 1, self._session.catalog.dataset.cameras
        shape = next((camera.size for camera in cameras if camera.size and not camera.is_depth), (16, 9))
        for across in range(1, max(width // _LEAST_WIDTH, 1) + 1):
            room = Size(width // across - 2, max(self.size.height - _FRAME, 1))
            picture = fitted(shape, room, self._session.graphics.cell_aspect)
            rows = max(-(-self.total // across), 1)
            # A picture may lose a fifth of its height, if that brings the last row into view.
            squeezed = self.size.height // rows - _FRAME
            fits = squeezed >= picture.height * 0.8 and (
                picture.width >= room.width * 0.8 or across >= self.total
            )
            self._across, self._card = (
                across,
                Size(width // across, (min(squeezed, picture.height) if fits else picture.height) + _FRAME),
            )
            if fits:
                break
        self.virtual_size = Size(0, -(-self.total // self._across) * self._card.height)
        self._cards.clear()
        self._move_to(self.cursor)

    def render_line(self, y: int) -> Strip:
        row, at = divmod(self.scroll_offset.y + y, self._card.height)
        positions = range(row * self._across, min((row + 1) * self._across, self.total))
        strip = Strip.join(self._lines(position)[at] for position in positions)
        return strip.adjust_cell_length(self.size.width, self.visual_style.rich_style)

    def action_move(self, across: int, down: int) -> None:
        self._move_to(self.cursor + across + down * self._across)

    def action_jump(self, to: int) -> None:
        self._move_to(to % max(self.total, 1))

    def on_click(self, event: events.Click) -> None:
        column, row = event.x // self._card.width, (event.y + self.scroll_offset.y) // self._card.height
        if column < self._across and row * self._across + column < self.total:
            self._move_to(row * self._across + column)
            if event.chain == 2:
                self.post_message(self.Chosen())

    def _move_to(self, position: int) -> None:
        self._cards.pop(self.cursor, None)
        self.cursor = max(0, min(position, self.total - 1))
        self._cards.pop(self.cursor, None)
        top = self.cursor // self._across * self._card.height
        wanted = min(max(self.scroll_offset.y, top + self._card.height - self.size.height), top)
        self.scroll_to(y=wanted, animate=False, immediate=True, force=True)
        self.refresh()

    def _lines(self, position: int) -> list[Strip]:
        if position not in self._cards:
            if len(self._cards) > 200:
                self._cards.clear()
            assert self._looks
            self._cards[position] = self._draw(self._looks[position], selected=position == self.cursor)
        return self._cards[position]

    def _draw(self, look: AppearanceGroup, *, selected: bool) -> list[Strip]:
        inner, style = max(self._card.width - 2, 1), self.visual_style
        sides = sorted(
            {side for episode in look.episodes for side in self._session.sides_of(episode)}, reverse=True
        )
        colour = ACCENT if selected else BAD if sides[1:] else FAINT
        corners, across, down = ("┏┓┗┛", "━", "┃") if selected else ("╭╮╰╯", "─", "│")
        edge = to_strip(say(down, colour), 1, style)

        def border(ends: str, text: Content) -> Strip:
            rule = fit(
                line(say(across, colour), text, say(across * (inner - 1 - text.cell_length), colour)), inner
            )
            return to_strip(line(say(ends[0], colour), rule, say(ends[1], colour)), self._card.width, style)

        title = dotted(
            [
                say(f"group {look.appearance}", "bold"),
                look.seed is not None and say(f"seed {look.seed}", MUTED),
                bool(self._session.catalog.inferred_groups) and say("inferred", MUTED),
            ]
        )
        where = say("! shared: " + " and ".join(sides), f"bold {BAD}") if sides[1:] else side_text(sides)
        kept = len(look.episodes)
        texts = [
            spread(f" {kept:,} kept of {count(look.attempts, 'attempt')}", "", inner),
            fit(
                say(f" {'episodes ' + index_list(look.episodes, 6) if kept else 'no episodes'}", MUTED), inner
            ),
        ]
        body = [
            *self._picture(look, Size(inner, self._card.height - _FRAME)),
            *(to_strip(t, inner, style) for t in texts),
        ]
        return [
            border(corners[:2], line(" ", title, " ")),
            *(Strip.join([edge, strip, edge]) for strip in body),
            border(corners[2:], line(" ", where, " ") if where else where),
        ]

    def _picture(self, look: AppearanceGroup, room: Size) -> list[Strip]:
        found, style = self._session.thumbnails.get(look.appearance), self.visual_style
        if found and found.image:
            drawn = block_lines(
                found.image, fitted(found.image.size, room, self._session.graphics.cell_aspect)
            )
        else:
            words = say(found.why_none if found else "…", MUTED).wrap(max(room.width - 2, 1))[: room.height]
            drawn = [to_strip(part, part.cell_length, style) for part in words]
        blank = [Strip.blank(room.width, style.rich_style)] * room.height
        centred = [
            Strip.join(
                [Strip.blank((room.width - strip.cell_length) // 2, style.rich_style), strip]
            ).adjust_cell_length(room.width, style.rich_style)
            for strip in drawn
        ]
        return (blank[: (room.height - len(drawn)) // 2] + centred + blank)[: room.height]
