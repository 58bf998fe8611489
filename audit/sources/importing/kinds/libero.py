"""LIBERO as OpenVLA regenerates it: `<suite>_metainfo.json` has every replay, and HDF5 the successes."""

import re
from pathlib import Path

import numpy as np
from pydantic import RootModel

from dr_audit.audit.foundation.text import count
from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources import hdf5
from dr_audit.audit.sources.importing import starts
from dr_audit.audit.sources.importing.demo_files import DemoFileKind, read_demos, stored_values
from dr_audit.audit.sources.importing.pipeline import (
    Demo,
    Foreign,
    demo_records,
    opening,
    outcome_of,
    read_model,
)
from dr_audit.audit.sources.source_records import SourceRecords

_METAINFO, _DEMOS = "_metainfo.json", "_demo.hdf5"
_SCENE = re.compile(r"^[A-Z_]+SCENE\d+_")
_REPLAYS = re.compile(rb'"demo_\d+"\s*:\s*\{\s*"(success|initial_state)"')


class _Replay(Foreign):
    success: bool
    initial_state: list[float]


class Libero(DemoFileKind):
    name = "libero"
    patterns = (f"*{_METAINFO}", f"*{_DEMOS}")

    def claims(self, path: Path) -> bool:
        if path.suffix == ".json":
            return bool(_REPLAYS.search(opening(path)))
        return path.name.endswith(_DEMOS) and super().claims(path)

    def claims_demo(self, data: hdf5.Node, demo: hdf5.Node) -> bool:
        # The original release describes its environment, as any robomimic dataset does.
        return "env_args" not in data.attrs and hdf5.member(demo, "robot_states") is not None

    def main_file(self, path: Path) -> Path:
        """The metainfo file, in the folder of the HDF5 files or beside it. Without one, that folder."""
        folder = path.parent.resolve()
        if path.suffix == ".json":
            return folder / path.name
        beside = [each for each in folder.parent.glob(f"*{_METAINFO}") if folder in _folders(each)]
        found = list(folder.glob(f"*{_METAINFO}")) or beside
        return found[0] if len(found) == 1 else folder

    def read_recording(self, path: Path, progress: Progress) -> SourceRecords:
        demos, folders = ([], [path]) if path.is_dir() else (_replays(path), _folders(path))
        listed = {(demo.task, demo.name.rpartition(" ")[2]): row for row, demo in enumerate(demos)}
        files = ([each for each in sorted(f.glob(f"[!.]*{_DEMOS}")) if self.claims(each)] for f in folders)
        places, unlisted = {}, 0
        for file in next(filter(None, files), []):
            kept, groups = read_demos(file, progress, _describe)
            for demo, place in zip(kept, groups.values(), strict=True):
                demo.task = _SCENE.sub("", file.name.removesuffix(_DEMOS)).replace("_", " ")
                row = listed.get((demo.task, demo.name.rpartition(" ")[2]))
                # Scenes with one sentence overwrite each other in the JSON, so the name alone will not do.
                if row is not None and row not in places and demos[row].draws == demo.draws:
                    demos[row] = demo
                else:
                    row, unlisted = len(demos), unlisted + 1
                    demos.append(demo)
                places[row] = place
        notes = []
        if unlisted:
            notes.append(f"No metainfo file lists {count(unlisted, 'demo')}, so failures may be missing.")
        if absent := sum(demo.outcome == "success" for demo in demos) - len(places):
            notes.append(
                f"There is no HDF5 for {count(absent, 'kept demo')}, and so nothing to tie episodes by."
            )
        return demo_records(
            f"{self.name} {_suite(path)}",
            demos,
            values=(lambda: stored_values(places)) if places else None,
            notes=notes,
        )


def _suite(path: Path) -> str:
    return path.name.removesuffix(_METAINFO).removesuffix("_no_noops")


def _folders(metainfo: Path) -> list[Path]:
    """Where its HDF5 files may be."""
    return [metainfo.with_name(_suite(metainfo) + end) for end in ("_no_noops", "")] + [metainfo.parent]


def _replays(path: Path) -> list[Demo]:
    return [
        Demo(
            f"{task} {name}",
            outcome_of(replay.success),
            task=task.replace("_", " "),
            draws=starts.mujoco_state(np.array(replay.initial_state)),
        )
        for task, replays in read_model(RootModel[dict[str, dict[str, _Replay]]], path).root.items()
        for name, replay in replays.items()
    ]


def _describe(group: hdf5.Node, demo: Demo) -> None:
    demo.outcome, demo.draws = "success", starts.mujoco_state(hdf5.first_row(group, "states"))
