"""A column of the `episodes` view, for rules that compare it with their own measurements."""

from typing import Any

from dr_audit.audit.catalog import Catalog


def by_episode(catalog: Catalog, column: str) -> dict[int, Any]:
    """Without the nulls. `column` is SQL."""
    table = catalog.table(f"SELECT episode_index, {column} AS drawn FROM episodes ORDER BY episode_index")
    return dict(zip(*table.drop_null().to_pydict().values(), strict=True))
