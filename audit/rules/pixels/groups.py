"""Appearance groups, against how their episodes look."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from dr_audit.audit.catalog import DrawnParameter
from dr_audit.audit.foundation.text import count
from dr_audit.audit.rules import Audit, Finding, Results, Subject, all_rules, rule, subjects
from dr_audit.audit.rules.pixels.appearances import is_large
from dr_audit.audit.rules.pixels.evidence import Sighting, Sightings, View, spaced, suspected, unseen, views
from dr_audit.audit.rules.pixels.record import FRAME_CAUSES
from dr_audit.audit.sources.scan.results import Pixels
from dr_audit.audit.sources.similarity.thumbnails import appearance_distance
from dr_audit.schemas import Jitter

# In levels of 255: backdrops this close look the same, and this far apart do not.
_SAME, _DIFFERENT = 4, 9
_REFERENCES = 32
# In a smaller group, there is no majority to say how it should look.
_MAJORITY = 3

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
    return [p for p in audit.catalog.parameters if len(audit.shared(_groups)) > 1 and _is_plain(p)]


_SEVERAL_IN_A_GROUP = Subject(
    "no appearance group has two episodes",
    lambda audit: any(each[1:] for each in audit.shared(_groups).values()),
)
_PLAIN_CHANGE = Subject("no large colour is declared without its draws", _plain_parameters)


@rule(
    "provenance",
    needs=("provenance", "video"),
    about=(subjects.colour_cameras(1), _SEVERAL_IN_A_GROUP),
    caused_by=("content-leak", "duplicate-episodes"),
)
def episode_unlike_group(audit: Audit) -> Results:
    """An episode does not look like the others of its appearance group.

    Its group in the provenance is then not the scene that it shows, and a split by group may leak. Moved
    objects and a jittered camera do not count, nor does variation that all groups have within them.

    Remedy: compare the frames with `dr-audit inspect DATASET`. Restore the videos or the provenance, or
    rebuild the scene when the group changes.
    """
    notes: Sightings = {}
    redrawn = any(
        p.category == "appearance" and p.when != "build" for p in audit.catalog.provenance.parameters
    )
    for view in views(audit):
        groups = _places(audit, view)
        if any(_outsiders(view, groups, redrawn)):
            # An episode with the wrong frames would make its sound neighbours look odd as well.
            faulty = {view.places.get(episode) for episode in audit.shared(_with_wrong_frames)}
            groups = {group: [p for p in places if p not in faulty] for group, places in groups.items()}
            for episode, group, note in _outsiders(view, groups, redrawn):
                fellow = next(view.episodes[p] for p in groups[group] if view.episodes[p] != episode)
                frames = view.cite(episode) + view.cite(fellow)
                notes.setdefault(episode, Sighting(f"{view.camera.name} {note}", frames))
    yield from suspected(audit, notes, "the appearance group of {episodes} does not fit the frames")


def _with_wrong_frames(audit: Audit) -> set[int]:
    results = (result for name in _CAUSES for result in all_rules()[name].check(audit))
    return {episode for result in results if isinstance(result, Finding) for episode in result.episodes}


def _outsiders(view: View, groups: Groups, redrawn: bool) -> Iterator[tuple[int, int, str]]:
    """Each with its group. `redrawn`: whether some of the appearance is meant to change within a group."""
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
    misplaced = Counter(group_of[place] for place in elsewhere)
    for place in odd:
        episode, group = view.episodes[place], group_of[place]
        note = f"is {distances[place]} levels from the rest of group {group}"
        if place in elsewhere:
            yield episode, group, f"{note}, and looks like episode {elsewhere[place]}"
        elif distances[place] > 4 * usual and 2 * misplaced[group] < len(groups[group]):
            yield episode, group, note


@rule(
    "provenance",
    needs=("provenance", "video"),
    about=(subjects.colour_cameras(1), _PLAIN_CHANGE),
    caused_by=("frames-unlike-record", "frames-blank", "episode-unlike-group"),
)
def groups_look_alike(audit: Audit) -> Results:
    """All appearance groups look the same, although the change that was declared should be plain to see.

    The colours were drawn but never reached the renderer, so a held-out group is nothing new. This is for
    provenance that declares the colour of something large and holds no draws of it, as the course's does.
    Where there are draws, `draw-not-shown` tests them.

    Remedy: look at the groups with `dr-audit inspect DATASET`. If they are alike, apply appearance before the
    scene is built.
    """
    groups = audit.shared(_groups)
    cameras = [(view, _places(audit, view)) for view in views(audit)]
    compared = spaced([g for g in groups if all(g in places for _, places in cameras)], _REFERENCES)
    if cameras and len(compared) > 1:
        plain = _plain_parameters(audit)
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
            first, where = cameras[0]
            yield Finding(
                severity="warning",
                message=f"all {count(len(groups), 'appearance group')} look the same, "
                f"though {plain[0].name} should set them apart",
                frames=[
                    frame for group in compared[:4] for frame in first.cite(first.episodes[where[group][0]])
                ],
                evidence=[f"no two backdrops differ by more than {count(furthest, 'level')} of 255"]
                + [f"{parameter.name}: {parameter.requested}" for parameter in plain[:3]],
            )
    yield from unseen(audit)


def _palette_distance(a: Pixels, b: Pixels) -> Pixels:
    """As `appearance_distance`, but wherever the colours lie, so that no camera jitter counts."""
    first, second = (np.sort(each.reshape(*each.shape[:-3], -1, 3), axis=-2) for each in (a, b))
    off = np.abs(first.astype(np.int16) - second).max(axis=-1)
    return np.asarray(np.quantile(off, 0.8, axis=-1).min(axis=-1), np.uint8)


def _is_plain(parameter: DrawnParameter) -> bool:
    """Whether it should set groups apart, to judge by its range alone."""
    asked = parameter.declaration.distribution if parameter.declaration else None
    # Two draws of three channels from this range all but never come out alike.
    is_wide = isinstance(asked, Jitter) and asked.half_width >= _PLAIN
    return is_wide and not parameter.has_draws and is_large(parameter) and "colo" in parameter.name.lower()
