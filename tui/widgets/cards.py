"""A grid of cards, each with a picture. Only the cards in view are drawn or decoded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from dr_audit.audit.browse.stills import Still
from dr_audit.audit.sources.dataset import Camera
from dr_audit.tui.session import Session
from dr_audit.tui.styles import ACCENT, BAD, FAINT, MUTED, fit, line, say
from dr_audit.tui.thumbnails import Thumbnail
from dr_audit.tui.widgets.blocks import block_lines, fitted
from dr_audit.tui.widgets.canvas import to_strip

_ONLY_WORDS = (6, 1)


@dataclass(frozen=True)
class Card:
    still: Still
    title: Content
    footer: Content
    texts: Sequence[Content] = ()
    alarming: bool = False


class Cards(ScrollView, can_focus=True):
    LEAST_WIDTH: ClassVar[int] = 26
    TEXTS: ClassVar[int] = 0
    """How many lines of text a card has under its picture."""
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

    class Moved(Message):
        """The user put the cursor on another card."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.total = self.cursor = 0
        self._shape = (16, 9)
        self._cards: dict[int, list[Strip]] = {}
        self._waiting: dict[int, Still] = {}
        self._across, self._card = 1, Size(self.LEAST_WIDTH, 12)

    def card(self, position: int) -> Card:
        raise NotImplementedError

    @property
    def text_width(self) -> int:
        """The room for a title or a footer."""
        return self._card.width - 5

    def lay_out(self, total: int, camera: Camera | None) -> None:
        self.total, self._shape = total, (camera.size or (16, 9)) if camera else _ONLY_WORDS
        self.on_resize()

    def pictures_arrived(self) -> None:
        for position, still in list(self._waiting.items()):
            if self.session.thumbnails.has(still):
                del self._waiting[position]
                self._cards.pop(position, None)
        self.refresh()

    def redraw(self) -> None:
        self._cards.clear()
        self.refresh()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._cards.clear()

    def on_resize(self) -> None:
        """The largest cards with which all are in view; failing that, the smallest."""
        width, frame = self.size.width - 1, 2 + self.TEXTS
        for across in range(1, max(width // self.LEAST_WIDTH, 1) + 1):
            room = Size(max(width // across - 2, 1), max(self.size.height - frame, 1))
            picture = fitted(self._shape, room, self.session.graphics.cell_aspect)
            rows = max(-(-self.total // across), 1)
            # A picture may lose a fifth of its height, if that brings the last row into view.
            squeezed = self.size.height // rows - frame
            fits = squeezed >= picture.height * 0.8 and (
                picture.width >= room.width * 0.8 or across >= self.total
            )
            self._across, self._card = (
                across,
                Size(
                    max(width // across, 3),
                    (min(squeezed, picture.height) if fits else picture.height) + frame,
                ),
            )
            if fits:
                break
        self.virtual_size = Size(0, -(-self.total // self._across) * self._card.height)
        self._cards.clear()
        self._waiting.clear()
        self.scroll_to(y=0, animate=False, immediate=True, force=True)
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
        before, self.cursor = self.cursor, max(0, min(position, self.total - 1))
        if before != self.cursor:
            self._cards.pop(before, None)
            self._cards.pop(self.cursor, None)
            self.post_message(self.Moved())
        row, height = self.cursor // self._across, self._card.height
        # Whole rows only, and none left unused below the last.
        in_view = max(self.size.height // height, 1)
        first = min(
            max(self.scroll_offset.y // height, row + 1 - in_view),
            row,
            max(-(-self.total // self._across) - in_view, 0),
        )
        self.scroll_to(y=first * height, animate=False, immediate=True, force=True)
        self.refresh()

    def _lines(self, position: int) -> list[Strip]:
        if position not in self._cards:
            if len(self._cards) > 400:
                self._cards.clear()
                self._waiting.clear()
            card = self.card(position)
            if (found := self.session.thumbnails.get(card.still)) is None:
                self._waiting[position] = card.still
            self._cards[position] = self._draw(card, found, selected=position == self.cursor)
        return self._cards[position]

    def _draw(self, card: Card, found: Thumbnail | None, *, selected: bool) -> list[Strip]:
        inner, style = max(self._card.width - 2, 1), self.visual_style
        colour = ACCENT if selected else BAD if card.alarming else FAINT
        corners, across, down = ("┏┓┗┛", "━", "┃") if selected else ("╭╮╰╯", "─", "│")
        edge = to_strip(say(down, colour), 1, style)

        def border(ends: str, text: Content) -> Strip:
            rule = fit(
                line(say(across, colour), text, say(across * (inner - 1 - text.cell_length), colour)), inner
            )
            return to_strip(line(say(ends[0], colour), rule, say(ends[1], colour)), self._card.width, style)

        body = [
            *self._picture(found, Size(inner, self._card.height - 2 - self.TEXTS)),
            *(to_strip(fit(text, inner), inner, style) for text in card.texts),
        ]
        return [
            border(corners[:2], line(" ", card.title, " ")),
            *(Strip.join([edge, strip, edge]) for strip in body),
            border(corners[2:], line(" ", card.footer, " ") if card.footer else card.footer),
        ]

    def _picture(self, found: Thumbnail | None, room: Size) -> list[Strip]:
        style = self.visual_style
        if found and found.image:
            drawn = block_lines(
                found.image, fitted(found.image.size, room, self.session.graphics.cell_aspect)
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
