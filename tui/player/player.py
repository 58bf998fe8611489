"""Keeps the monitor, the timeline and the plots on one frame, and shares out their room."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.geometry import Size
from textual.message import Message
from textual.timer import Timer

from dr_audit.audit.browse.playback import Playback
from dr_audit.audit.sources.dataset import Camera
from dr_audit.tui.jobs import JobRunner
from dr_audit.tui.player import plots
from dr_audit.tui.player.monitor import Monitor
from dr_audit.tui.player.sheet import GAP, Sheet, columns_per_row, make_sheet
from dr_audit.tui.player.timeline import Timeline
from dr_audit.tui.terminal import Graphics

MOST_FPS = 30
# Plots take room from the pictures only as long as those keep this many lines.
_RECOGNISABLE = 13
_TIMELINE = 2
# A title, and two lines that say why there are no frames.
_WHY_NONE = 3


Zoom = Literal["camera", "plots"]


class Arrangement(NamedTuple):
    cameras: list[Camera]
    note: str
    monitor: Size
    plots: Size


def arrange(
    playback: Playback, room: Size, page: int, zoomed: Zoom | None, cell_aspect: float
) -> Arrangement:
    """Pictures as large as they can be; plots in what they leave, beside or below them."""
    if zoomed == "plots":
        return Arrangement([], "", Size(room.width, 0), room)
    rows = len(playback.playables)
    tallest = max(room.height // rows - 1, 1)
    widest = max((columns_per_row(camera, cell_aspect) for camera in playback.cameras), default=1)
    pages = playback.camera_pages(1 if zoomed else max(int(room.width / (widest * tallest + GAP)), 2))
    cameras = pages[page % len(pages)]
    note = f"v cameras {page % len(pages) + 1}/{len(pages)}" * (len(pages) > 1)
    if not cameras:
        excuse = _WHY_NONE * rows
        return Arrangement([], note, Size(room.width, excuse), Size(room.width, room.height - excuse))
    shape, gaps = sum(columns_per_row(camera, cell_aspect) for camera in cameras), GAP * (len(cameras) - 1)
    needed = round(tallest * shape) + gaps
    if not zoomed and room.width - needed > plots.LEAST_WIDTH:
        return Arrangement(
            cameras, note, Size(needed, room.height), Size(room.width - needed - GAP, room.height)
        )
    below = max(room.height - rows * (1 + int((room.width - gaps) / shape)), 0)
    if below < plots.LEAST_HEIGHT:
        below = plots.LEAST_HEIGHT * (
            (room.height - plots.LEAST_HEIGHT) // rows > _RECOGNISABLE and not zoomed
        )
    return Arrangement(cameras, note, Size(room.width, room.height - below), Size(room.width, below))


class Player(Vertical):
    @dataclass
    class Shown(Message):
        """Another playback is on screen, or why there is none."""

        playback: Playback | None
        problem: str = ""

    def __init__(self, graphics: Graphics) -> None:
        super().__init__()
        self.monitor, self.plots, self._timeline = Monitor(graphics), plots.Plots(), Timeline()
        self._stage = Container(self.monitor, self.plots, id="stage")
        self._graphics = graphics
        self._jobs = JobRunner(self, "frames")
        self._source: Callable[[], Playback] | None = None
        self._wanted: int | None = None
        """The frame asked for; None for the one where the attempt went wrong, or else the first."""
        self._clock: Timer | None = None
        self._page = 0
        self.zoomed: Zoom | None = None

    def compose(self) -> ComposeResult:
        yield self._stage
        yield self._timeline

    @property
    def playback(self) -> Playback | None:
        return self.monitor.sheet.playback if self.monitor.sheet else None

    @property
    def frame(self) -> int:
        return self.monitor.sheet.frame if self.monitor.sheet else 0

    @property
    def playing(self) -> bool:
        return self._clock is not None

    def load(self, source: Callable[[], Playback] | None, *, same_place: bool = False) -> None:
        """`source` is called once, in a job. Its details and its frames then appear together."""
        self._source = cache(source) if source else None
        if not same_place:
            self._stop_clock()
            self._wanted = None
        self._request()

    def seek(self, frame: int) -> None:
        self._stop_clock()
        self._go_to(frame)

    def step(self, by: int) -> None:
        self.seek((self.frame if self._wanted is None else self._wanted) + by)

    def toggle(self) -> None:
        playback = self.playback
        if self.playing or playback is None or playback.frame_count < 2:
            self.pause()
            return
        fps = playback.first.browser.catalog.dataset.info.fps
        first, started = self.frame % (playback.frame_count - 1), time.monotonic()

        def tick() -> None:
            # The clock decides the frame, so a slow terminal skips frames and never slows the motion.
            frame = first + round(min((time.monotonic() - started) * fps, playback.frame_count))
            if frame >= playback.frame_count - 1:
                self.seek(frame)
            elif frame != self._wanted and not self._jobs.busy:
                self._go_to(frame)

        self._clock = self.set_interval(1 / min(fps, MOST_FPS), tick)
        self._go_to(first)

    def pause(self) -> None:
        if self.playing:
            self.step(0)

    def zoom(self, zoomed: Zoom | None) -> None:
        self.zoomed, self._page = zoomed, 0
        self._request()

    def other_cameras(self) -> None:
        self._page += 1
        self._request()

    def on_mount(self) -> None:
        self.app.screen_change_signal.subscribe(self, lambda screen: self._redraw())

    def on_resize(self) -> None:
        self.monitor.drop_pixels()
        self._request()

    def on_show(self) -> None:
        self._redraw()

    def on_hide(self) -> None:
        self.pause()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.step(1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.step(-1)

    @on(Timeline.Scrubbed)
    def _scrubbed(self, message: Timeline.Scrubbed) -> None:
        self.seek(message.frame)

    @on(Timeline.Toggled)
    def _toggled(self) -> None:
        self.toggle()

    def _stop_clock(self) -> None:
        if self._clock:
            self._clock.stop()
            self._clock = None

    def _go_to(self, frame: int) -> None:
        self._wanted = max(frame, 0)
        self._request()

    def _redraw(self) -> None:
        self.monitor.show(self.monitor.sheet, still=not self.playing)

    def _request(self) -> None:
        source, wanted, page, zoomed = self._source, self._wanted, self._page, self.zoomed
        room, cell_aspect = (
            Size(self.size.width, max(self.size.height - _TIMELINE, 0)),
            self._graphics.cell_aspect,
        )
        if source is None:
            self._jobs.submit(lambda: "", self._clear)
            return

        def prepare() -> tuple[Sheet, Arrangement]:
            playback = source()
            frame = (
                playback.first.failure_frame or 0
                if wanted is None
                else min(wanted, max(playback.frame_count - 1, 0))
            )
            arranged = arrange(playback, room, page, zoomed, cell_aspect)
            return make_sheet(playback, frame, arranged.cameras, arranged.monitor, cell_aspect), arranged

        self._jobs.submit(prepare, lambda prepared: self._present(*prepared), self._clear)

    def _present(self, sheet: Sheet, arranged: Arrangement) -> None:
        if sheet.playback is not self.playback:
            self.post_message(self.Shown(sheet.playback))
        if self._wanted is not None:
            self._wanted = sheet.frame
        self._stage.set_class(arranged.monitor.width < self.size.width, "-beside")
        for widget, size in ((self.monitor, arranged.monitor), (self.plots, arranged.plots)):
            widget.styles.width, widget.styles.height = size.width, max(size.height, 0)
        self.monitor.note = arranged.note
        self.monitor.show(sheet, still=not self.playing)
        self.plots.update(sheet.playback, sheet.frame)
        self._timeline.update(sheet.playback, sheet.frame, playing=self.playing)

    def _clear(self, problem: str) -> None:
        self._stop_clock()
        self.monitor.show(None, still=True)
        self.plots.update(None, 0)
        self._timeline.update(None, 0, playing=False)
        self.post_message(self.Shown(None, problem))
