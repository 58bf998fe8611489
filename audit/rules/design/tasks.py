"""Tasks that the appearance gives away, that are never trained, or whose text contradicts the draw."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from dr_audit.audit.catalog import Catalog, DrawnParameter
from dr_audit.audit.catalog.catalog import FAILED_PREFIX
from dr_audit.audit.foundation.text import count, number
from dr_audit.audit.rules import Audit, Finding, Results, Subject, examples, noted, rule, subjects
from dr_audit.audit.rules.columns import by_episode
from dr_audit.audit.rules.leakage.leaks import listed, placed, side_refs, split_of
from dr_audit.schemas import APPEARANCE

_WORD = re.compile(r"[^\W\d_]+")
_TARGET = {"target", "object", "obj", "goal", "item"}
_IDENTITY = {"name", "id", "type", "kind", "class", "category", "model", "label"}


def _texts(catalog: Catalog) -> dict[int, str]:
    """By episode, without what leaves the task the same."""
    episodes = catalog.dataset.episodes.items()
    return {index: e.task.removeprefix(FAILED_PREFIX).lower().strip(" .") for index, e in episodes if e.task}


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _category(parameter: DrawnParameter) -> str | None:
    return parameter.declaration.category if parameter.declaration and parameter.has_draws else None


def _log_orders(sizes: Iterable[int]) -> float:
    """In how many orders so many things of each kind can stand."""
    sizes = list(sizes)
    return math.lgamma(sum(sizes) + 1) - sum(math.lgamma(size + 1) for size in sizes)


def _choices(audit: Audit) -> list[DrawnParameter]:
    return [each for each in audit.catalog.parameters if each.is_categorical and _category(each) == "task"]


def _goals(audit: Audit) -> dict[str, dict[int, str]]:
    """What there is to do in each episode, by the text and by each drawn target. Only those that vary."""
    targets = [each for each in _choices(audit) if _words(each.name) & _TARGET]
    goals = {"task": _texts(audit.catalog)} | {
        each.name: by_episode(audit.catalog, each.sql) for each in targets
    }
    return {name: values for name, values in goals.items() if len(set(values.values())) > 1}


_GOALS = Subject("one task and one target", lambda audit: audit.shared(_goals))
_LOOKS = subjects.any_row("no appearance is recorded", "episodes WHERE appearance NOT NULL")


@rule("randomization", needs=("provenance",), about=(_GOALS, _LOOKS), statistical=True)
def appearance_tells_task(audit: Audit) -> Results:
    """Each task or target has an appearance of its own, so the one can be told from the other.

    A policy then reads its task from the background and ignores the instruction, and holding out an
    appearance holds out a task. The look of the object that the task names does not count.

    Remedy: draw the appearance independently of the task, and record every task under several.
    """
    catalog, goals = audit.catalog, audit.shared(_goals)
    groups = by_episode(catalog, "appearance")
    looks = [each for each in catalog.parameters if _category(each) == APPEARANCE]
    alpha = audit.alpha / len(goals) / (len(looks) + 1)
    for name, goal in goals.items():
        lines, is_own_look = [], False
        telling = Counter(word for text in set(goal.values()) for word in _words(text))
        naming = _TARGET | {word for word, times in telling.items() if times < len(set(goal.values()))}
        for look in looks:
            drawn = by_episode(catalog, look.sql)
            # A draw that a group shares was made once.
            built = any(each.when == "build" for each in look.by_run.values())
            draws = {
                (groups.get(e, e) if built else e, goal[e]): drawn[e] for e in drawn.keys() & goal.keys()
            }
            pairs = [(value, text) for (_, text), value in draws.items()]
            chance, told = _by_value(pairs) if look.is_categorical else _by_range(pairs)
            labels = " ".join(told) if look.is_categorical else ""
            if told and _words(f"{look.name} {labels}") & naming:
                is_own_look = True
            elif chance < alpha:
                lines += [f"{look.name} {value} goes with {text!r}" for value, text in told.items()]
        if not lines and not is_own_look:
            chance, told = _by_value([(groups[e], goal[e]) for e in groups.keys() & goal.keys()])
            # With several appearances for each task, none of them stands for it.
            if chance < alpha and len(told) <= 1.5 * len(set(goal.values())):
                lines = [f"appearance group {group} goes with {text!r}" for group, text in told.items()]
        if lines:
            message = f"the {name} can be told from the appearance"
            yield Finding(severity="warning", message=message, evidence=examples(lines))
            return


def _by_value(pairs: list[tuple[Any, str]]) -> tuple[float, dict[str, str]]:
    """The chance that the values tell the goals this well, and each value's goal. A few may disagree."""
    goals: dict[Hashable, Counter[str]] = defaultdict(Counter)
    for value, goal in pairs:
        goals[value][goal] += 1
    told = {str(value): seen.most_common(1)[0][0] for value, seen in sorted(goals.items(), key=str)}
    misses = len(pairs) - sum(max(seen.values()) for seen in goals.values())
    sizes = Counter(goal for _, goal in pairs)
    if len(sizes) < 2 or misses > 0.1 * (len(pairs) - max(sizes.values())):
        return 1.0, {}
    ways = (len(goals) + misses) * math.log(len(sizes)) + _log_orders([misses, len(pairs) - misses])
    return math.exp(min(ways - _log_orders(sizes.values()), 0)), told


def _by_range(pairs: list[tuple[float, str]]) -> tuple[float, dict[str, str]]:
    """The same for numbers, of which each goal has a range to itself."""
    sizes = Counter(goal for _, goal in pairs)
    ranges = [
        (goal, [value for value, _ in own]) for goal, own in groupby(sorted(pairs), lambda pair: pair[1])
    ]
    is_shared = len(set(pairs)) > len({value for value, _ in pairs})
    if len(sizes) < 2 or len(ranges) > len(sizes) or is_shared:
        return 1.0, {}
    chance = math.exp(min(math.lgamma(len(sizes) + 1) - _log_orders(sizes.values()), 0))
    return chance, {f"from {number(own[0])} to {number(own[-1])}": goal for goal, own in ranges}


def _has_tasks(audit: Audit) -> bool:
    """Where most episodes have a wording of their own, the texts do not stand for tasks."""
    texts = [text for catalog in split_of(audit).catalogs(audit.catalog) for text in _texts(catalog).values()]
    return 1 < len(set(texts)) <= len(texts) / 2


_SHIFT_NOT_MEANT = Subject(
    "the split holds out a range on purpose",
    lambda audit: split_of(audit).claim != "ood" and split_of(audit).hold_out is None,
)


@rule(
    "leakage",
    needs=("split",),
    about=(subjects.EVAL_EPISODES, _SHIFT_NOT_MEANT, Subject("no two tasks that recur", _has_tasks)),
    caused_by=("appearance-tells-task",),
    statistical=True,
)
def eval_task_untrained(audit: Audit) -> Results:
    """Eval episodes have a task that no training episode has.

    Their score shows how the policy does on a new task, which is not what the split claims to test. It is
    only noted where the task has so few episodes that a random split could have done this.

    Remedy: `dr-audit split` keeps some of every task for training. To test new tasks on purpose, give it
    a `--hold-out` condition on `task`.
    """
    split, texts = split_of(audit), _texts(audit.catalog)
    trained = {texts.get(episode) for episode in split.train}
    sizes, sides = Counter[str](), {}
    for side, episodes in split.eval_sides.items():
        own = _texts(split.catalog_of(side, audit.catalog))
        if new := [episode for episode in episodes if episode in own and own[episode] not in trained]:
            sides[side] = side_refs(split, side, new)
            sizes.update(own[episode] for episode in new)
    if sides and trained != {None}:
        evaluated, most = sum(map(len, split.eval_sides.values())), max(sizes.values())
        chance = math.prod((evaluated - n) / (evaluated + len(split.train) - n) for n in range(most))
        finding = Finding(
            severity="warning" if chance * (len(trained) + len(sizes)) < audit.alpha else "info",
            message=f"training never has the task of {listed(sides)}",
            evidence=examples(f"{text!r}: {count(size, 'episode')}" for text, size in sizes.most_common()),
        )
        yield placed(audit, (ref for refs in sides.values() for ref in refs), finding)


def _namings(audit: Audit) -> list[tuple[DrawnParameter, dict[int, Any], dict[int, bool]]]:
    """Each choice that the texts name: its draws, and whether a text that names an option names the drawn."""
    texts, found = _texts(audit.catalog), []
    for parameter in _choices(audit):
        drawn = by_episode(audit.catalog, parameter.sql)
        options = {label: words for label in set(drawn.values()) if (words := _words(label))}
        pairs = {(texts[episode], label) for episode, label in drawn.items() if episode in texts}
        verdicts = dict(_verdicts(pairs, options))
        agrees = {e: verdicts[pair] for e in drawn if (pair := (texts.get(e, ""), drawn[e])) in verdicts}
        if len(options) > 1 and agrees:
            found.append((parameter, drawn, agrees))
    return found


def _verdicts(
    pairs: Iterable[tuple[str, str]], options: Mapping[str, set[str]]
) -> Iterator[tuple[tuple[str, str], bool]]:
    for text, label in pairs:
        words = _words(text)
        if label in options and options[label] <= words:
            yield (text, label), True
        # A text may call a `soup_can` a can.
        elif (
            label in options
            and not options[label] & words
            and any(each <= words for each in options.values())
        ):
            yield (text, label), False


@rule(
    "provenance",
    needs=("provenance",),
    about=Subject("no task text names a drawn choice", lambda audit: audit.shared(_namings)),
    caused_by=("task-mismatch", "provenance-mismatch"),
)
def task_names_other_object(audit: Audit) -> Results:
    """An episode's task text names another object than the one that was drawn as its target.

    A policy learns to ignore its instruction. A choice counts as the target if it is called so, or if the
    text names it in nearly all other episodes.

    Remedy: build the text from the attempt's own draw. Watch the episodes, and correct their task.
    """
    texts = _texts(audit.catalog)
    for parameter, drawn, agrees in audit.shared(_namings):
        wrong = [episode for episode, right in agrees.items() if not right]
        is_target = (words := _words(parameter.name)) & _TARGET and words <= _TARGET | _IDENTITY
        # With two objects on the table, a text names the one on the left in half of the episodes.
        if is_target or (len(agrees) >= 30 and len(wrong) <= len(agrees) / 10):
            notes = {e: f"{parameter.name} is {drawn[e]}, but the task is {texts[e]!r}" for e in wrong}
            yield from noted(notes, "the task of {episodes} names another object than was drawn", "warning")
