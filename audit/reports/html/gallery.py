"""A thumbnail of each appearance group, with the sides of the split that hold it."""

import base64
import io
from xml.etree.ElementTree import Element

from dr_audit.audit.analyses.splits import group_sides
from dr_audit.audit.browse.appearances import thumbnail
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.text import count
from dr_audit.audit.reports.html.markup import section, tag
from dr_audit.audit.rules import Audit
from dr_audit.audit.sources.frames import FrameSource

_GROUPS = 120


def groups_section(audit: Audit) -> Element | None:
    catalog = audit.catalog
    groups = catalog.rows("""
        SELECT appearance, min(appearance_seed) AS seed, count(*) AS attempts,
            count(episode_index) AS episodes
        FROM attempts WHERE appearance IS NOT NULL GROUP BY appearance ORDER BY appearance
    """)
    if not groups:
        return None
    sides = _sides(audit)
    groups.sort(key=lambda group: len(sides.get(group["appearance"], [])) < 2)
    cards = []
    with FrameSource(catalog.dataset) as frames:
        for done, group in enumerate(shown := groups[:_GROUPS], 1):
            held = sides.get(group["appearance"], [])
            badge = tag(f"span.badge.{'warning' if held[1:] else ''}", " + ".join(held)) if held else None
            seed = "" if group["seed"] is None else f"seed {group['seed']}, "
            caption = tag(
                "figcaption",
                tag("b", f"Group {group['appearance']}"),
                badge,
                tag(
                    "span.note", f"{seed}{group['episodes']:,} kept of {count(group['attempts'], 'attempt')}"
                ),
            )
            cards.append(tag("figure.card", _picture(audit, frames, group["appearance"]), caption))
            audit.progress("Making thumbnails", done, len(shown))
    cut = f"These are {_GROUPS} of {len(groups):,} groups; those on several sides come first."
    return section(
        "Appearance groups", tag("p.note", cut) if groups[_GROUPS:] else None, tag("div.gallery", cards)
    )


def _sides(audit: Audit) -> dict[int, list[str]]:
    catalog, split = audit.catalog, audit.split
    if split is None or not split.eval_sides:
        return {}
    rows = catalog.rows("SELECT episode_index, appearance FROM episodes")
    appearance = {row["episode_index"]: row["appearance"] for row in rows}
    return {
        appearance[episodes[0]]: [side for side in split.sides if side in group.episodes]
        for group in group_sides(catalog, split, "appearance")
        for side, episodes in group.episodes.items()
        if split.catalog_of(side, catalog) is catalog
    }


def _picture(audit: Audit, frames: FrameSource, appearance: int) -> Element:
    if audit.depth == "quick":
        return tag("p.blank", "--quick reads no frames.")
    try:
        image = thumbnail(audit.catalog, frames, appearance)
    except UnreadableError as error:
        return tag("p.blank", str(error))
    image.save(encoded := io.BytesIO(), "JPEG", quality=82)
    source = f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
    return tag("img", src=source, alt=f"The first frame of group {appearance}")
