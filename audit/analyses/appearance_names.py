"""What to call an appearance group beside its number: its label, or the names that were drawn for it."""

from dr_audit.audit.catalog import Catalog
from dr_audit.schemas import APPEARANCE

_MOST_NAMES = 3


def appearance_names(catalog: Catalog) -> dict[int, str]:
    """Such as `oak`, by group. One that has no name is left out."""
    return catalog.remember(appearance_names, lambda: _names(catalog))


def appearance_title(catalog: Catalog, group: int) -> str:
    """With its number, which is what a filter takes, and which tells two builds of `oak` apart."""
    return f"{group} {appearance_names(catalog).get(group, '')}".strip()


def _names(catalog: Catalog) -> dict[int, str]:
    if APPEARANCE in catalog.inferred_groups:
        return {}  # their labels are made up
    drawn = [
        parameter.sql
        for parameter in catalog.parameters
        if parameter.is_categorical and parameter.declaration and parameter.declaration.category == APPEARANCE
        if catalog.value(f"SELECT min({parameter.sql}) < max({parameter.sql}) FROM attempts")
    ][:_MOST_NAMES]
    held = ", ".join(f"if(min({name}) = max({name}), min({name}), NULL)" for name in drawn)
    query = f"""
        SELECT appearance, concat_ws(', ', {held}) AS name FROM attempts WHERE appearance NOT NULL GROUP BY 1
    """
    found = catalog.rows(query) if drawn else []
    found += catalog.rows(
        "SELECT id AS appearance, min(label) AS name FROM described_groups "
        "WHERE described_groups.name = $kind AND label NOT NULL GROUP BY 1",
        kind=APPEARANCE,
    )
    return {row["appearance"]: row["name"] for row in found if row["name"]}
