"""The page's pictures: each appearance group with the sides that hold it, and what findings cite."""

import base64
import io
from typing import Any

from PIL import Image

from dr_audit.audit.analyses.splits import Split, group_sides
from dr_audit.audit.browse.cited import cited_pictures
from dr_audit.audit.browse.stills import GroupStill
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.rules import Depth
from dr_audit.audit.sources.frames import FrameSource

_GROUPS = 120


def gallery(catalog: Catalog, split: Split | None, depth: Depth, progress: Progress) -> dict[str, Any]:
    groups = catalog.rows("""
        SELECT appearance, min(appearance_seed) AS seed, count(*) AS attempts,
            count(episode_index) AS episodes
        FROM attempts WHERE appearance IS NOT NULL GROUP BY appearance ORDER BY appearance
    """)
    sides = _sides(catalog, split) if groups and split and split.eval_sides else {}
    shown = sorted(groups, key=lambda group: len(sides.get(group["appearance"], [])) < 2)[:_GROUPS]
    with FrameSource(catalog.dataset) as frames:
        for done, group in enumerate(shown, 1):
            group["sides"] = sides.get(group["appearance"], [])
            group |= (
                {"blank": "--quick reads no frames."}
                if depth == "quick"
                else _picture(catalog, frames, group["appearance"])
            )
            progress("Making thumbnails", done, len(shown))
    return {"groups": shown, "group_count": len(groups), "groups_inferred": bool(catalog.inferred_groups)}


def cited(catalog: Catalog, finding: Finding) -> list[dict[str, str]]:
    return [
        {"caption": f"{each.camera}, {each.place}"}
        | (_encoded(each.image) if each.image else {"blank": each.why_none})
        for each in cited_pictures(catalog.dataset, finding)
    ]


def _sides(catalog: Catalog, split: Split) -> dict[int, list[str]]:
    rows = catalog.rows("SELECT episode_index, appearance FROM episodes")
    appearance = {row["episode_index"]: row["appearance"] for row in rows}
    return {
        appearance[episodes[0]]: [side for side in split.sides if side in group.episodes]
        for group in group_sides(catalog, split, "appearance")
        for side, episodes in group.episodes.items()
        if split.catalog_of(side, catalog) is catalog
    }


def _picture(catalog: Catalog, frames: FrameSource, appearance: int) -> dict[str, str]:
    try:
        return _encoded(GroupStill(appearance).image(catalog, frames))
    except UnreadableError as error:
        return {"blank": str(error)}


def _encoded(image: Image.Image) -> dict[str, str]:
    image.save(encoded := io.BytesIO(), "JPEG", quality=82)
    return {"jpeg": base64.b64encode(encoded.getvalue()).decode()}
