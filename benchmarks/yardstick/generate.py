"""Generate the yardstick's datasets. A second run goes on where the first stopped."""

import argparse
import json
import logging
import shutil
import time
import zlib
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from . import file_faults, loop_faults  # noqa: F401 (they register the kinds)
from .collect import features, parameters, record, simulate
from .families import AV1, FAMILIES, H264, Family
from .kinds import KINDS, Kind
from .writer import LightDataset, LightRecorder, reencode

_EPISODES = (12, 8, 16, 4, 12, 24, 8, 6, 16, 10, 8, 40)
_ENCODINGS = ((H264, 38), (AV1, 30), (H264, 18), (AV1, 50))


@dataclass(frozen=True)
class Case:
    family: Family
    name: str
    episodes: int
    kind: Kind | None = None
    extent: str | None = None
    size: tuple[int, int] | None = None
    lerobot: bool = False
    reencoded: bool = False
    """Whether it gets a twin in another encoding."""


def cases(families, rounds, healthy):
    """A round has every kind and extent once, in the next family that suits it, and some healthy data."""
    for turn in range(rounds):
        offsets = count(turn)
        for kind in KINDS.values():
            suited = [family for family in families if kind.needs(family)]
            for extent, offset in zip(kind.extents if suited else (), offsets, strict=False):
                if turn < len(suited):
                    family, name = suited[offset % len(suited)], f"{kind.name}.{extent}"
                    twin = kind.stage == "frames" and (offset + turn) % 7 == 0
                    yield Case(family, name, kind.episodes, kind, extent, reencoded=twin)
        for number in range(healthy * turn // rounds, healthy * (turn + 1) // rounds):
            for family in families:
                episodes = _EPISODES[number % len(_EPISODES)]
                yield Case(family, f"healthy.{number:03d}", episodes, reencoded=number % 8 == 0)
    for number, family in enumerate(families):
        yield Case(family, "healthy.large", 4, size=((480, 640), (240, 320))[number % 2])
        if number % 3 == 0:
            yield Case(family, "healthy.long", 500 if number == 0 else 120)


def make(case, out):
    """Returns the ground truth."""
    root, kind, total = out / case.family.name / case.name, case.kind, case.episodes
    shutil.rmtree(root, ignore_errors=True)
    family = replace(case.family, **kind.settings) if kind else case.family
    size, seed = case.size or family.size, zlib.crc32(f"{family.name}/{case.name}".encode()) % 900_000 * 1000
    rng, half = np.random.default_rng(seed), total // 2
    is_split = bool(kind.split) if kind else rng.random() < 0.5
    if is_split:
        # The later stage would be a shift between the sides.
        family = replace(family, curriculum=False)
    group_size = int(rng.choice([n for n in (2, 3, 4) if half % n == 0] or [half]))
    few = rng.permutation(range(half if kind and kind.copies else 1, total - 1, 2))[:2]
    hit = {"few": sorted(few.tolist()), "half": list(range(half, total)), "all": list(range(total))}
    hit = hit.get(case.extent, [])

    def plant(stage, take):
        if kind and kind.stage == stage and take.episode in hit:
            kind.plant(take, *([take.earlier[take.episode - half]] if kind.copies else []))

    takes = simulate(family, size, total, group_size, seed, lambda take: plant("reset", take))
    kept = [take for take in takes if take.kept]
    for take in kept:
        plant("frames", take)
    # A dataset of two runs must be as common when healthy as a fault that came with the second run.
    two_runs = rng.random() < 0.5 and not case.lerobot
    if kind and kind.stage == "files" and case.extent != "few":
        two_runs = case.extent == "half"
    cut = takes.index(kept[half - 1]) + 1 if two_runs else len(takes)
    if case.lerobot:
        from lerobot.datasets.lerobot_dataset import LeRobotDataset

        from dr_audit.recorder import RecordedDataset as Recorder

        dataset = LeRobotDataset.create("local/yardstick", family.fps, features(family, size), root=root)
    else:
        dataset = LightDataset(root, features(family, size), family.fps, family.codec, family.crf)
        Recorder = LightRecorder
    for run in filter(None, (takes[:cut], takes[cut:])):
        record(Recorder(dataset, parameters(family, total), collector=family.name), family, run)
    if kind and kind.stage == "files" and (found := kind.plant(root, hit)) is not None:
        hit = found
    split = (kind.split(total) if kind else _sound_split(kept, group_size)) if is_split else {}
    if "eval" in split:
        split["claim"] = "held-out" if family.grouped else "in-distribution"
    involved = []
    if kind:
        involved += [episode - half for episode in hit] * kind.copies
        involved += [episode + 1 for episode in hit] * kind.neighbours
        involved += list(range(total + 2)) * kind.spreads
    return {
        "family": family.name,
        "aside": family.aside,
        "healthy": not kind or kind.healthy,
        "kind": kind.name if kind else "healthy",
        "extent": case.extent,
        "episodes": hit,
        "involved": involved,
        "split": split,
        "total_episodes": total,
        "attempt_episodes": [take.episode if take.kept else None for take in takes],
        "size": size,
        "writer": "lerobot" if case.lerobot else "light",
    }


def _sound_split(kept, group_size):
    """Holds out whole groups, unless that would leave a task untrained."""
    first = len(kept) - group_size * max(1, len(kept) // 4 // group_size)
    if {take.task for take in kept[first:]} - {take.task for take in kept[:first]}:
        return {}
    return {"eval": f"{first}:{len(kept)}"}


def _publish(root, truth):
    """The manifest comes last and whole, so that the scorer sees only finished datasets."""
    draft = root.with_name(f"{root.name}.draft")
    draft.write_text(json.dumps(truth))
    draft.rename(root.with_name(f"{root.name}.json"))


def generate(case, out):
    root = out / case.family.name / case.name
    if root.with_name(f"{case.name}.json").exists():
        return
    start = time.process_time()
    truth = make(case, out)
    if case.reencoded:
        twin = root.with_name(f"{case.name}.reencoded")
        shutil.rmtree(twin, ignore_errors=True)
        shutil.copytree(root, twin)
        reencode(twin, *_ENCODINGS[len(truth["attempt_episodes"]) % len(_ENCODINGS)])
        _publish(twin, truth | {"twin_of": case.name})
    _publish(root, truth)
    attempts = len(truth["attempt_episodes"])
    print(f"{root}: {case.episodes} of {attempts} attempts, {time.process_time() - start:.1f} s", flush=True)


def adopt(folder, out, oddities):
    """Counts a dataset from elsewhere as healthy, apart from the rules that its known oddities set off."""
    root = out / "adopted" / folder.name
    if not root.exists():
        shutil.copytree(folder, root)
    truth = {"family": "adopted", "aside": False, "healthy": True, "kind": "healthy", "split": {}}
    _publish(root, truth | {"oddities": ["provenance-missing", *oddities]})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--aside", action="store_true", help="the families set aside, in place of the others")
    parser.add_argument("--rounds", type=int, default=3, help="in how many families each fault is planted")
    parser.add_argument("--healthy", type=int, default=24, help="healthy datasets for each family")
    parser.add_argument("--only", default="", help="only the cases whose family/name contains this")
    parser.add_argument("--lerobot", action="store_true", help="one dataset a family, through real LeRobot")
    parser.add_argument("--adopt", type=Path, help="a healthy dataset from elsewhere, to copy in")
    parser.add_argument("--oddities", nargs="*", default=[], help="the rules that are right to report on it")
    options = parser.parse_args()
    logging.getLogger("dr_audit.recorder").setLevel(logging.ERROR)
    if options.adopt:
        return adopt(options.adopt, options.out, options.oddities)
    families = [family for family in FAMILIES.values() if family.aside == options.aside]
    chosen = cases(families, options.rounds, options.healthy)
    if options.lerobot:
        chosen = (Case(family, "healthy.lerobot", 6, lerobot=True) for family in families)
    for case in chosen:
        if options.only in f"{case.family.name}/{case.name}":
            generate(case, options.out)
    return None


if __name__ == "__main__":
    main()
