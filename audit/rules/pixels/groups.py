"""Appearance groups, against how their episodes look."""

import re
from collections.abc import Iterator

import numpy as np

from dr_audit.audit.catalog import DrawnParameter
from dr_audit.audit.foundation.text import count
from dr_audit.audit.rules import Audit, Finding, Notes, Results, Subject, all_rules, rule, subjects
from dr_audit.audit.rules.pixels.evidence import View, spaced, suspected, unseen, views
from dr_audit.audit.rules.pixels.record import FRAME_CAUSES
from dr_audit.audit.sources.scan.results import Pixels
from dr_audit.audit.sources.similarity.thumbnails import appearance_distance
from dr_audit.schemas import Jitter

# In levels of 255: backdrops this close look the same, and this far apart do not.
_SAME, _DIFFERENT = 4, 9
_REFERENCES = 32
# In a smaller group, there is no majority to say how it should look.
_MAJORITY = 3

# Only a name tells a surface that fills the picture from one small object.
_LARGE = re.compile(r"table|floor|ground|wall|back(ground|drop)|sky|counter|desk|arena|light|ambient|scene")
_COLOUR = re.compile(r"colou?r|rgb|hue|tint|albedo|texture|material|intensity|brightness")
_SMALL = re.compile(r"object|leg|logo")
# A colour drawn this far apart, on a scale from 0 to 1, shows on any lit surface.
_PLAIN = 0.1

_CAUSES = (*FRAME_CAUSES, "frames-unlike-record")

Groups = dict[int, list[int]]


def _groups(audit: Audit) -> Groups:
    rows = audit.catalog.rows(
        """
        SELECT appearance, list(episode_index ORDER BY episode_index) AS episodes
        FROM episodes WHERE appearance IS NOT NULL GROUP BY ALL ORDER BY ALL
        """
    )
    return {row["appearance"]: row["episodes"] for row in rows}


def _places(audit: Audit, view: View) -> Groups:
    """Each group's episodes, as positions in the view."""
    groups = audit.shared(_groups).items()
    found = {group: [view.places[e] for e in episodes if e in view.places] for group, episodes in groups}
    return {group: places for group, places in found.items() if places}


def _typical(view: View, places: list[int]) -> Pixels:
    chosen = spaced(places, _REFERENCES)
    return np.asarray(np.sort(view.backdrops[chosen], axis=0)[len(chosen) // 2])


def _plain_parameters(audit: Audit) -> list[DrawnParameter]:
    groups = spaced(list(audit.shared(_groups)), _REFERENCES)
    return [p for p in audit.catalog.parameters if groups[1:] and _is_plain(audit, p, groups)]


_SEVERAL_IN_A_GROUP = Subject(
    "no appearance group has two episodes",
    lambda audit: any(each[1:] for each in audit.shared(_groups).values()),
)
_PLAIN_CHANGE = Subject("nothing large is declared to differ between appearance groups", _plain_parameters)


@rule("provenance", needs=("provenance", "video"), about=(subjects.colour_cameras(1), _SEVERAL_IN_A_GROUP))
def episode_unlike_group(audit: Audit) -> Results:
    """An episode does not look like the others of its appearance group.

    Its group in the provenance is then not the scene that it shows, and a split by group may leak. Moved
    objects and a jittered camera do not count, nor does variation that all groups have within them.

    Remedy: compare the frames with `dr-audit inspect DATASET`. Restore the videos or the provenance, or
    rebuild the scene when the group changes.
    """
    notes: Notes = {}
    redrawn = any(
        p.category == "appearance" and p.when != "build" for p in audit.catalog.provenance.parameters
    )
    for view in views(audit):
        groups = _places(audit, view)
        if any(_outsiders(view, groups, redrawn)):
            # An episode with the wrong frames would make its sound neighbours look odd as well.
            faulty = {view.places.get(episode) for episode in audit.shared(_with_wrong_frames)}
            groups = {group: [p for p in places if p not in faulty] for group, places in groups.items()}
            for episode, note in _outsiders(view, groups, redrawn):
                notes.setdefault(episode, f"{view.camera.name} {note}")
    yield from suspected(audit, notes, "the appearance group of {episodes} does not fit the frames")


def _with_wrong_frames(audit: Audit) -> set[int]:
    results = (result for name in _CAUSES for result in all_rules()[name].check(audit))
    return {episode for result in results if isinstance(result, Finding) for episode in result.episodes}


def _outsiders(view: View, groups: Groups, redrawn: bool) -> Iterator[tuple[int, str]]:
    """`redrawn`: whether some of the appearance is meant to change within a group."""
    distances: dict[int, float] = {}
    for places in (places for places in groups.values() if len(places) > 1):
        others = _typical(view, places) if len(places) >= _MAJORITY else view.backdrops[places[::-1]]
        distances |= dict(
            zip(places, appearance_distance(view.backdrops[places], others).tolist(), strict=True)
        )
    if not distances:
        return
    ranked = sorted(distances.values())
    usual = ranked[len(ranked) * 3 // 4 if redrawn else (len(ranked) - 1) // 2]
    group_of = {place: group for group, places in groups.items() for place in places}
    few = len(group_of) <= _REFERENCES and not redrawn
    odd = [place for place, far in distances.items() if far > _DIFFERENT and (few or far > 4 * usual)]
    elsewhere = {}
    for place in odd[:_REFERENCES]:
        # Neighbours first: a group that changes an episode too early or too late is the usual fault.
        nearby = [p for p in range(place - _REFERENCES, place + _REFERENCES) if p in group_of]
        if nearby := [p for p in nearby if group_of[p] != group_of[place]]:
            fits = appearance_distance(view.backdrops[place], view.backdrops[nearby])
            if fits.min() <= min(_SAME, distances[place] / 4):
                elsewhere[place] = view.episodes[nearby[fits.argmin()]]
    for place in odd:
        members = groups[group_of[place]]
        note = f"is {distances[place]} levels from the rest of group {group_of[place]}"
        if place in elsewhere:
            yield view.episodes[place], f"{note}, and looks like episode {elsewhere[place]}"
        elif distances[place] > 4 * usual and (
            len(members) >= _MAJORITY or elsewhere.keys().isdisjoint(members)
        ):
            yield view.episodes[place], note


@rule(
    "provenance",
    needs=("provenance", "video"),
    about=(subjects.colour_cameras(1), _PLAIN_CHANGE),
    caused_by=("frames-unlike-record", "frames-blank", "episode-unlike-group"),
)
def groups_look_alike(audit: Audit) -> Results:
    """All appearance groups look the same, although the change that was declared should be plain to see.

    The colours were drawn but never reached the renderer, so a held-out group is nothing new. This is
    judged for the colour, texture or brightness of something large: a table, floor, wall, background or
    light, by the parameter's name. Groups that differ only in field of view or a small object are fine.

    Remedy: apply appearance before the scene is built, and compare two groups with `dr-audit preview`.
    """
    groups = audit.shared(_groups)
    cameras = [(view, _places(audit, view)) for view in views(audit)]
    compared = spaced([g for g in groups if all(g in places for _, places in cameras)], _REFERENCES)
    if cameras and len(compared) > 1:
        plain = [p for p in audit.catalog.parameters if _is_plain(audit, p, compared)]
        furthest = 0
        for view, places in cameras if plain else ():
            typical = np.stack([_typical(view, places[group]) for group in compared])
            apart = (
                measure(typical[:, None], typical[None])
                for measure in (appearance_distance, _palette_distance)
            )
            furthest = max(furthest, int(np.minimum(*apart).max()))
        # Two draws can come out close by chance. Three hardly can, which leaves room for camera jitter.
        if plain and furthest <= (_DIFFERENT if compared[2:] else _SAME):
            yield Finding(
                severity="warning",
                message=f"all {count(len(groups), 'appearance group')} look the same, "
                f"though {plain[0].name} should set them apart",
                evidence=[f"no two backdrops differ by more than {count(furthest, 'level')} of 255"]
                + [f"{parameter.name}: {parameter.requested}" for parameter in plain[:3]],
            )
    yield from unseen(audit)


def _palette_distance(a: Pixels, b: Pixels) -> Pixels:
    """As `appearance_distance`, but wherever the colours lie, so that no camera jitter counts."""
    first, second = (np.sort(each.reshape(*each.shape[:-3], -1, 3), axis=-2) for each in (a, b))
    off = np.abs(first.astype(np.int16) - second).max(axis=-1)
    return np.asarray(np.quantile(off, 0.8, axis=-1).min(axis=-1), np.uint8)


def _is_plain(audit: Audit, parameter: DrawnParameter, groups: list[int]) -> bool:
    """Whether this parameter should make some of these groups look different."""
    name, declared = parameter.name.lower(), parameter.declaration
    if not (declared and declared.category == "appearance" and _LARGE.search(name)) or _SMALL.search(name):
        return False
    if not parameter.is_categorical and not _COLOUR.search(name):
        return False
    if not parameter.has_draws:
        # Two draws of three channels from this range all but never come out alike.
        return isinstance(declared.distribution, Jitter) and declared.distribution.half_width >= _PLAIN
    values = audit.catalog.column(
        f"""
        SELECT {"mode" if parameter.is_categorical else "median"}({parameter.sql}) AS drawn FROM episodes
        WHERE appearance IN (SELECT unnest($groups)) GROUP BY appearance HAVING drawn IS NOT NULL
        """,
        groups=groups,
    )
    if parameter.is_categorical or len(values) < 2:
        return len(set(values)) > 1
    if declared.when != "build":
        return False
    scale = max(1, *map(abs, values), *map(abs, parameter.bounds or ()))
    return bool(max(values) - min(values) >= _PLAIN * (255 if 16 < scale < 255 else scale))
