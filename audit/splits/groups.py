"""Which groups each side of a split has, within one dataset or across two."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from dr_audit.audit.catalog import Catalog, identifier
from dr_audit.audit.splits.split import Split
from dr_audit.schemas import APPEARANCE


@dataclass(frozen=True)
class GroupKey:
    label: str
    """Its number or name in its own dataset."""
    scene: str
    """What built it. This means the same in every dataset."""
    look: int | None = None
    """A hash of its recorded appearance draws, if there are any."""
    seed: int | None = None

    def same_as(self, other: "GroupKey") -> bool:
        return self.scene == other.scene and (self.look == other.look or None in (self.look, other.look))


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
    return list(dict.fromkeys([APPEARANCE, *recorded, *catalog.columns("episodes")]))


def has_groups(catalog: Catalog, group: str) -> bool:
    return bool(catalog.value("SELECT count(*) FROM groups WHERE name = $name", name=group))


def episode_groups(catalog: Catalog, group: str = APPEARANCE) -> Mapping[int, GroupKey]:
    """The group of each episode that has one."""
    return catalog.remember((GroupKey, group), lambda: _episode_groups(catalog, group))


def _episode_groups(catalog: Catalog, group: str) -> dict[int, GroupKey]:
    if has_groups(catalog, group):
        rows = catalog.rows(
            """
            SELECT list(episode_index) AS episodes, coalesce(label, id::TEXT) AS label,
                scene, look, groups.seed
            FROM episodes JOIN groups USING (attempt) WHERE name = $name GROUP BY ALL
            """,
            name=group,
        )
    elif group in catalog.columns("episodes"):
        column = identifier(group)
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
    by_scene: dict[str, list[GroupSides]] = defaultdict(list)
    members = [(episode, side) for side, episodes in split.sides.items() for episode in sorted(episodes)]
    # Within one dataset, groups are listed in the order of their episodes, whichever side those are on.
    for episode, side in members if split.eval_catalog else sorted(members, key=lambda member: member[0]):
        key = keys[split.catalog_of(side, catalog)].get(episode)
        if key is None:
            continue
        known = next((found for found in by_scene[key.scene] if found.key.same_as(key)), None)
        if known is None:
            by_scene[key.scene].append(known := GroupSides(key))
        known.episodes.setdefault(side, []).append(episode)
    return [found for groups in by_scene.values() for found in groups]
