"""The selected attempt in words: where it came from, what was drawn, and how it differs from another."""

from collections.abc import Iterator, Sequence

from textual.content import Content

from dr_audit.audit.browse import Take
from dr_audit.audit.browse.scene import Scene
from dr_audit.audit.story import AttemptBrief
from dr_audit.audit.text import count, number
from dr_audit.tui import look
from dr_audit.tui.attempts.draws import difference_lines, draw_lines
from dr_audit.tui.look import BAD, MUTED, OTHER, WARN, dotted, fit, line, lines, say
from dr_audit.tui.session import Session
from dr_audit.tui.view import Prose

_FAILURES_LISTED = 4


class StoryPane(Prose):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._scene: Scene | None = None
        self._problem = ""

    def show(self, scene: Scene | None, problem: str = "") -> None:
        self._scene, self._problem = scene, problem
        self.redraw()

    def redraw(self) -> None:
        scene = self._scene
        self.border_title = headline(scene.first) if scene else Content()
        self.text.update(lines(self._lines(scene, self.size.width - 2)) if scene else say(self._problem, BAD))

    def on_resize(self) -> None:
        self.redraw()

    def _lines(self, scene: Scene, width: int) -> Iterator[Content]:
        take, story = scene.first, scene.first.story
        yield self._identity(take)
        for finding in self._session.audited.concerning(
            take.key if take.key >= 0 else None, story.episode_index
        ):
            sign, style = look.SEVERITY[finding.severity]
            yield fit(line(say(f"{sign} ", style), say(finding.message, style.removeprefix("bold "))), width)
        if take.label or take.note:
            yield line(say("✎ ", WARN), dotted([say(take.label, WARN), take.note]))
        if scene.second:
            yield from self._comparison(scene, scene.second, width)
            return
        if story.attempt is None:
            yield say(
                "No attempt is known to have made this episode, so its seeds and draws are unknown.", MUTED
            )
        elif story.failures_before:
            yield _failures(story.failures_before)
        yield from draw_lines(take, width)
        facts: dict[str, object] = {"task": story.task}
        if attempt := story.attempt:
            facts |= {name: number(value) for name, value in attempt.metrics.items()}
            facts["run"] = f"{attempt.run_id}, attempt {attempt.attempt_index}"
        yield from (line(say(f"{name} ", MUTED), value) for name, value in facts.items() if value)

    def _identity(self, take: Take) -> Content:
        story, attempt = take.story, take.story.attempt
        ours, narrow = take.browser.catalog is self._session.catalog, self.size.width < 54
        parts = [_fact("ep" if narrow else "episode", story.episode_index)]
        parts.append(look.side_text(self._session.sides_of(story.episode_index) if ours else []))
        if attempt:
            scope = f" of the {attempt.seed_scope}" * (attempt.seed_scope in ("batch", "run"))
            group = _fact("look" if narrow else "appearance", attempt.appearance)
            parts += [
                _fact(f"seed{scope}", attempt.seed),
                line(group, _fact("," if narrow else ", seed", attempt.appearance_seed)),
            ]
            parts += [_fact("stage", attempt.stage), _fact("level", attempt.level)]
        else:
            parts.append(say(count(story.frame_count or 0, "frame"), MUTED))
        return dotted(parts)

    def _comparison(self, scene: Scene, second: Take, width: int) -> Iterator[Content]:
        title = line(say(f"◇ {second.name}", f"bold {OTHER}"), say(f" {second.role}", OTHER))
        yield fit(dotted([title, self._identity(second)]), width)
        if scene.parting:
            parting = str(scene.parting).removeprefix("the ").replace("observation.", "")
            yield fit(line(say("◆ ", OTHER), parting), width)
        if scene.shift:
            yield say(f"shifted by {count(scene.shift, 'frame')} to match", MUTED)
        if scene.differences == []:
            yield say("Every draw is the same.", MUTED)
        yield from difference_lines(scene.first, scene.differences or [], width)


def headline(take: Take) -> Content:
    attempt = take.story.attempt
    if attempt is None:
        return say(take.name, "bold")
    sign, colour = look.OUTCOME.get(attempt.outcome, ("?", WARN))
    told = (
        attempt.what_happened.removeprefix("failure: ")
        .replace(", during", " during")
        .replace(", at frame", ", frame")
    )
    return line(say(f"{take.name}  ", "bold"), say(f"{sign} {told}", colour))


def _fact(name: str, value: object) -> Content:
    return Content() if value is None else line(say(f"{name} ", MUTED), value)


def _failures(failures: Sequence[AttemptBrief]) -> Content:
    listed = [
        line(f"#{each.attempt}", say(f" {each.failure_reason}" * bool(each.failure_reason), BAD))
        for each in failures[-_FAILURES_LISTED:]
    ]
    skipped = "… " * (len(failures) > _FAILURES_LISTED)
    return line(say(f"after {count(len(failures), 'failure')}: {skipped}", MUTED), Content(", ").join(listed))
