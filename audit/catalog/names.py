"""The names that people type in SQL. A draw may have a column's name, and then neither wins in silence."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from dr_audit.audit.catalog.database import Database, QueryError, identifier
from dr_audit.audit.catalog.parameters import DrawnParameter
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.schemas.fingerprint import INDEX_COLUMNS

# A wider feature is a point cloud or a map, which no one reads element by element.
MAX_WIDTH = 4096

_QUOTED_OR_DOTTED = re.compile(r"""'[^']*'|"(?:[^"]|"")*"|\w+(?:\.\w+)+""")


class AmbiguousNameError(QueryError):
    """A name that stands for a drawn parameter and for a column as well."""


def quote_dotted(sql: str, columns: Mapping[str, str], elements: Mapping[str, str] | None = None) -> str:
    """Let people type `mass_ratios.011_banana` without quotes.

    `columns` gives each name's column, and `elements` the SQL of names that are no column.
    """

    def replaced(match: re.Match[str]) -> str:
        name = match[0][1:-1].replace('""', '"') if match[0].startswith('"') else match[0]
        return identifier(columns[name]) if name in columns else (elements or {}).get(name, match[0])

    return _QUOTED_OR_DOTTED.sub(replaced, sql)


def element_names(dataset: Dataset) -> dict[str, list[str]]:
    """Of each recorded vector. Where it names none, their numbers from 0."""
    features = dataset.info.features
    return {
        key: features[key].element_names or [str(place) for place in range(features[key].shape[0])]
        for key in dataset.value_columns
        if key not in INDEX_COLUMNS and key in features and len(features[key].shape) == 1
        if features[key].shape[0] <= MAX_WIDTH
    }


def element_sql(database: Database, dataset: Dataset, renamed: Collection[str] = ()) -> dict[str, str]:
    """The SQL for `action.x` and `action.0`. The `renamed` columns go by `frames.NAME`."""
    types = {row["column_name"]: row["column_type"] for row in database.rows("DESCRIBE frames")}
    return {
        f"{key}.{alias}": identifier("frames." * (key in renamed) + key)
        + f"[{place + 1}]" * types[key].endswith("]")
        for key, names in element_names(dataset).items()
        for place, name in enumerate(names)
        for alias in (place, name)
        if key in types and f"{key}.{alias}" not in types
    }


class Names:
    def __init__(
        self, parameters: Sequence[DrawnParameter], of_episodes: Collection[str], of_frames: Collection[str]
    ) -> None:
        self.dotted = {name: name for name in [*of_episodes, *of_frames] if "." in name}
        self.dotted = {f"draw.{p.name}": p.column for p in parameters if p.has_draws} | self.dotted
        """Each name with a dot in it, and the column that it means."""
        own = {name.lower(): name for name in [*of_episodes, "split", "label", "note"]}
        drawn = [parameter for parameter in parameters if parameter.has_draws]
        self._taken = {
            p.name.lower(): (p.name, own[p.name.lower()])
            for p in drawn
            if p.name.lower() in own and p.column != p.name
        }
        self.shadowed = [name for name in of_frames if name.lower() in {p.column.lower() for p in drawn}]
        """The columns of `frames` that `episodes` has too, as draws."""
        self.qualified = {
            f"{view}.{name}": name for _, name in self._taken.values() for view in ("episodes", "attempts")
        }
        """In a condition, there is no view for these names to refer to."""
        self._in_frames = {p.name.lower(): p.name for p in drawn}

    def spelling(self, column: str, view: str = "episodes") -> str:
        """How to name a column of `episodes` or `attempts` beyond doubt."""
        return f"{view}.{column}" if column.lower() in self._taken else column

    def require_clear(self, name: str, *, with_frames: bool = False) -> None:
        """Raises AmbiguousNameError, with both spellings."""
        if name.lower() in self._taken:
            draw, column = self._taken[name.lower()]
            other = f"episodes.{column}"
        elif with_frames and (column := next((c for c in self.shadowed if c.lower() == name.lower()), "")):
            draw, other = self._in_frames[name.lower()], f"frames.{column}"
        else:
            return
        raise AmbiguousNameError(
            f"{name} is ambiguous: write draw.{draw} for the drawn parameter, or {other} for the column"
        )

    def require_clear_query(self, database: Database, query: str, *, with_frames: bool = False) -> None:
        if self._taken or (with_frames and self.shadowed):
            for name in columns_named(database, query):
                self.require_clear(name, with_frames=with_frames)


def columns_named(database: Database, query: str) -> Iterator[str]:
    """Those that it names without a table."""
    return _bare_columns(json.loads(database.value("SELECT json_serialize_sql($query::TEXT)", query=query)))


def _bare_columns(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and node.get("class") == "COLUMN_REF":
        yield from node["column_names"] if len(node["column_names"]) == 1 else ()
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _bare_columns(child)
