"""Which groups each side of a split has, within one dataset or across two."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dr_audit.audit.analyses.splits.split import Split
from dr_audit.audit.catalog import AmbiguousNameError, Catalog, identifier
from dr_audit.audit.foundation.sets import Sets
from dr_audit.schemas import APPEARANCE


@dataclass(frozen=True)
class GroupKey:
    label: str
    """Its number or name in its own dataset."""
    scene: str
    """The evidence that it is known by. This means the same in every dataset."""
    origin: str | None = None
    """What built it, such as a collector and a seed."""
    draws_hash: int | None = None
    """A hash of its recorded appearance draws, if there are any."""
    seed: int | None = None


@dataclass(frozen=True)
class GroupSides:
    key: GroupKey
    episodes: dict[str, list[int]] = field(default_factory=dict)
    """By side; only the sides that have any."""

    @property
    def is_shared(self) -> bool:
        return len(self.episodes) > 1


def group_names(catalog: Catalog) -> list[str]:
    """What `--group` accepts: the recorded kinds of group, and any column of `episodes`."""
    recorded = catalog.column("SELECT DISTINCT name FROM groups ORDER BY name")
    names = catalog.names
    columns = [
        *catalog.columns("episodes"),
        *names.qualified,
        *(n for n in names.dotted if n.startswith("draw.")),
    ]
    return list(dict.fromkeys([APPEARANCE, *recorded, *columns]))


def require_one_meaning(catalog: Catalog, group: str, *, typed: bool) -> None:
    """Raises AmbiguousNameError. In a file, the name of a recorded kind of group always means that."""
    if group == APPEARANCE:
        return
    if not has_groups(catalog, group):
        catalog.names.require_clear(group)
    elif typed and any(p.name == group and p.has_draws for p in catalog.parameters):
        raise AmbiguousNameError(
            f"{group} is ambiguous: write draw.{group} for the drawn parameter, "
            f"or groups.{group} for the group"
        )


def has_groups(catalog: Catalog, group: str) -> bool:
    return bool(catalog.value("SELECT count(*) FROM groups WHERE name = $name", name=group))


def episode_groups(catalog: Catalog, group: str = APPEARANCE) -> Mapping[int, GroupKey]:
    """The group of each episode that has one."""
    return catalog.remember((GroupKey, group), lambda: _episode_groups(catalog, group))


def _episode_groups(catalog: Catalog, group: str) -> dict[int, GroupKey]:
    kind, column = (
        group.removeprefix("groups."),
        (catalog.names.dotted | catalog.names.qualified).get(group, group),
    )
    if has_groups(catalog, kind):
        rows = catalog.rows(
            """
            SELECT list(episode_index) AS episodes, coalesce(label, id::TEXT) AS label,
                scene, origin, draws_hash, groups.seed
            FROM episodes JOIN groups USING (attempt) WHERE name = $name GROUP BY ALL
            """,
            name=kind,
        )
    elif column in catalog.columns("episodes"):
        column = identifier(column)
        rows = catalog.rows(f"""
            SELECT list(episode_index) AS episodes, {column}::TEXT AS label, {column}::TEXT AS scene
            FROM episodes WHERE {column} IS NOT NULL GROUP BY ALL
        """)
    else:
        rows = []
    keys = [(row.pop("episodes"), GroupKey(**row)) for row in rows]
    return dict(sorted((episode, key) for episodes, key in keys for episode in episodes))


def group_sides(catalog: Catalog, split: Split, group: str | None = None) -> list[GroupSides]:
    """Each group with its episodes on each side. `group` is the split's own unless given."""
    keys = {
        each: episode_groups(each, group or split.group) for each in (catalog, split.eval_catalog) if each
    }
    # A group without recorded draws is known by its origin alone, even where another dataset has its draws.
    every = {key for own in keys.values() for key in own.values()}
    undrawn = {key.origin for key in every if key.draws_hash is None}
    scenes = Sets([key.scene, key.origin] for key in every if key.origin and key.origin in undrawn)
    found: dict[str, GroupSides] = {}
    members = [(episode, side) for side, episodes in split.sides.items() for episode in sorted(episodes)]
    # Within one dataset, groups are listed in the order of their episodes, whichever side those are on.
    for episode, side in members if split.eval_catalog else sorted(members, key=lambda member: member[0]):
        if key := keys[split.catalog_of(side, catalog)].get(episode):
            found.setdefault(scenes.root(key.scene), GroupSides(key)).episodes.setdefault(side, []).append(
                episode
            )
    return list(found.values())
