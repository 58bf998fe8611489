"""A card for each appearance group."""

from textual.content import Content

from dr_audit.audit.analyses.appearance_names import appearance_title
from dr_audit.audit.browse.appearances import AppearanceGroup, AppearanceGroups
from dr_audit.audit.browse.stills import GroupStill
from dr_audit.audit.foundation.text import count, index_list
from dr_audit.schemas import APPEARANCE
from dr_audit.tui.session import Session
from dr_audit.tui.styles import BAD, MUTED, dotted, line, say, side_text, swatch
from dr_audit.tui.widgets.cards import Card, Cards


class Gallery(Cards):
    TEXTS = 2

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._groups: AppearanceGroups | None = None

    @property
    def selected(self) -> AppearanceGroup | None:
        return self._groups[self.cursor] if self._groups else None

    def show(self, groups: AppearanceGroups) -> None:
        self._groups = groups
        cameras = self.session.browser.cameras
        self.lay_out(len(groups), next((camera for camera in cameras if not camera.is_depth), None))

    def card(self, position: int) -> Card:
        assert self._groups
        group, session = self._groups[position], self.session
        catalog, kept = session.catalog, len(group.episodes)
        sides = sorted(
            {side for episode in group.episodes for side in session.sides_of(episode)}, reverse=True
        )
        title = [
            say(f"group {appearance_title(catalog, group.appearance)}", "bold"),
            group.seed is not None and say(f"seed {group.seed}", MUTED),
            APPEARANCE in catalog.inferred_groups and say("inferred", MUTED),
        ]
        (row,) = catalog.attempt_rows([group.first_attempt])
        colours = {each.name: each.in_row(row) for each in session.browser.colours.values()}
        swatches = Content(" ").join([swatch(colour) for colour in list(colours.values())[:5] if colour])
        counted = (
            f"{kept:,} of {group.attempts:,} kept" if group.attempts > 1 else f"attempt {group.first_attempt}"
        )
        episodes = f"episode{'s' * (kept > 1)} {index_list(group.episodes, 6)}" if kept else "no episodes"
        if catalog.dataset.is_provenance_alone:
            counted, episodes = count(group.attempts, "attempt"), f"{group.successes:,} succeeded"
        return Card(
            GroupStill(group.appearance),
            dotted(title),
            say("! shared: " + " and ".join(sides), f"bold {BAD}") if sides[1:] else side_text(sides),
            [line(" ", counted, " ", swatches), say(f" {episodes}", MUTED)],
            alarming=bool(sides[1:]),
        )
