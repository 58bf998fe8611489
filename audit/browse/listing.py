"""The rows that a filter leaves, in order. Only their keys are held; the rest is read a page at a time."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dr_audit.audit.analyses.splits import Split
from dr_audit.audit.analyses.splits.column import side_table
from dr_audit.audit.browse.browser import KEY, Browser, episode_key
from dr_audit.audit.catalog import QueryError, Row, identifier

_ROWS = "browse_rows LEFT JOIN browse_sides USING (episode_index)"
# Attempts, and then the episodes that have none.
_LAST = 2**62
_AS_RECORDED = f"if({KEY} < 0, {_LAST} - {KEY}, {KEY})"
_NUMBERED = ("attempt", "episode_index", "seed", "appearance_seed")
_QUOTED = re.compile("'[^']*'|\"[^\"]*\"")
_MEANT_AS_SQL = re.compile(r"[=<>]|\b(is (not )?null|i?like '|in \(|between .+ and)", re.IGNORECASE)


@dataclass(frozen=True)
class Scope:
    """The rows that something names, such as a finding."""

    title: str
    attempts: Sequence[int] = ()
    episodes: Sequence[int] = ()


@dataclass(frozen=True)
class Query:
    text: str = ""
    """A SQL condition, or words that must all occur in a row."""
    scope: Scope | None = None
    sort: str | None = None
    descending: bool = False


@dataclass(frozen=True, eq=False)
class Listing:
    browser: Browser
    query: Query
    keys: NDArray[np.int64]
    episodes: NDArray[np.int64]
    """Of each row; -1 for none."""
    failed: NDArray[np.bool_]
    is_sql: bool

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def attempts(self) -> NDArray[np.int64]:
        return self.keys[self.keys >= 0]

    @property
    def first_kept(self) -> int:
        """The position of the first row with an episode, which is the first sure to have frames."""
        return int((self.episodes >= 0).argmax()) if len(self) else 0

    def position(self, key: int | None) -> int | None:
        found = np.flatnonzero(self.keys == key)
        return int(found[0]) if len(found) else None

    def page(self, start: int, stop: int) -> list[Row]:
        keys, catalog = self.keys[start:stop].tolist(), self.browser.catalog
        rows = {row["attempt"]: row for row in catalog.attempt_rows(keys)}
        for key in (key for key in keys if key < 0):
            episode = catalog.dataset.episodes[episode_key(key)]
            rows[key] = {"episode_index": episode.index, "task": episode.task, "frame_count": episode.length}
        labels = catalog.rows("SELECT attempt, label, note FROM labels WHERE attempt IN $of", of=[-1, *keys])
        blank, labelled = dict.fromkeys(self.browser.column_types), {row["attempt"]: row for row in labels}
        return [blank | rows[key] | labelled.get(key, {}) for key in keys]

    def next_notable(
        self, position: int, step: int, attempts: Collection[int], episodes: Collection[int]
    ) -> int | None:
        """The next row, forwards or backwards and wrapping round, that failed or is one of those given."""
        flagged = _among(self.keys, attempts) | _among(self.episodes, episodes)
        notable = np.flatnonzero(self.failed | flagged)
        if not len(notable):
            return None
        beyond = (
            np.searchsorted(notable, position, "right")
            if step > 0
            else np.searchsorted(notable, position) - 1
        )
        return int(notable[beyond % len(notable)])


def list_rows(browser: Browser, query: Query, split: Split | None = None) -> Listing:
    """Raises QueryError if the text is meant as SQL and is not valid."""
    catalog, order_by = browser.catalog, _order_by(browser, query)
    with browser.lock:
        catalog.attach("browse_sides", _sides(browser, split))
        condition = _as_sql(browser, query.text)
        conditions, words = ([condition], {}) if condition else _as_words(browser, query.text)
        if query.scope:
            catalog.attach("browse_attempts", pa.table({"n": pa.array(query.scope.attempts, pa.int64())}))
            catalog.attach("browse_episodes", pa.table({"n": pa.array(query.scope.episodes, pa.int64())}))
            conditions.append(
                "(attempt IN (FROM browse_attempts) OR episode_index IN (FROM browse_episodes))"
            )
        table = catalog.table(
            f"""
            SELECT {KEY}, coalesce(episode_index, -1), coalesce(outcome IN ('failure', 'crashed'), false)
            FROM {_ROWS} WHERE {" AND ".join(conditions) or "true"} {order_by}
            """,
            **words,
        )
    keys, episodes, failed = (column.to_numpy() for column in table.columns)
    if not order_by:
        # They come nearly in order, which NumPy's sort makes use of and DuckDB's does not.
        as_recorded = np.argsort(np.where(keys < 0, _LAST - keys, keys), kind="stable")
        order = as_recorded[::-1] if query.descending else as_recorded
        keys, episodes, failed = keys[order], episodes[order], failed[order]
    return Listing(browser, query, keys, episodes, failed, is_sql=condition is not None)


def filter_columns(browser: Browser) -> list[str]:
    """What a filter or a sort may name."""
    return [*browser.column_types, "split", "length"]


def as_typed(browser: Browser, condition: str) -> str:
    """A condition of ours as a person would type it: without the quotes that a filter does not need."""
    plain = {
        identifier(name): name for name in browser.column_types if re.fullmatch(r"[a-z]\w*[._][\w.]*\w", name)
    }
    return _QUOTED.sub(lambda match: plain.get(match[0], match[0]), condition)


def _sides(browser: Browser, split: Split | None) -> pa.Table:
    lengths = [episode.length for episode in browser.catalog.dataset.episodes.values()]
    return side_table(browser.catalog, split).append_column("length", pa.array(lengths, pa.int64()))


def _as_sql(browser: Browser, text: str) -> str | None:
    if not text:
        return None
    try:
        expression = browser.catalog.user_expression(text)
        kind = browser.catalog.value(f"SELECT column_type FROM (DESCRIBE SELECT {expression} FROM {_ROWS})")
    except QueryError:
        if _MEANT_AS_SQL.search(text):
            raise
        return None
    return expression if kind == "BOOLEAN" else None


def _as_words(browser: Browser, text: str) -> tuple[list[str], dict[str, object]]:
    texts = [name for name, kind in browser.column_types.items() if kind == "VARCHAR"]
    # Every row has a run and a scope, with the same few words. An episode has a task even without an attempt.
    left_out = {"run_id", "seed_scope", *browser.catalog.empty_columns} - {"task"}
    searched = [identifier(name) for name in [*texts, "split"] if name not in left_out]
    conditions: list[str] = []
    words: dict[str, object] = {}
    for number, word in enumerate(text.lower().split()):
        if re.fullmatch(r"[0-9]{1,20}", word):
            tests = [f"{column} = {int(word)}" for column in _NUMBERED]
        elif word in ("kept", "failed"):  # the table's own words
            tests = ["episode_index IS NOT NULL" if word == "kept" else "outcome IN ('failure', 'crashed')"]
        else:
            tests = [f"contains(lower({column}), $w{number})" for column in searched]
            words[f"w{number}"] = word
        conditions.append(f"({' OR '.join(tests)})")
    return conditions, words


def _order_by(browser: Browser, query: Query) -> str:
    """Empty for the order in which they were recorded."""
    if query.sort not in filter_columns(browser):
        return ""
    columns = [identifier(query.sort), *["failure_reason"] * (query.sort == "outcome")]
    direction = "DESC" if query.descending else "ASC"
    return "ORDER BY " + ", ".join(
        [*(f"{column} {direction} NULLS LAST" for column in columns), _AS_RECORDED]
    )


def _among(values: NDArray[np.int64], wanted: Collection[int]) -> NDArray[np.bool_]:
    return np.isin(values, np.fromiter(wanted, np.int64, len(wanted)))
