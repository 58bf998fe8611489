"""RoboCasa: each demo's kitchen and objects, in its HDF5 file or in the `extras` of its LeRobot dataset."""

import gzip
import hashlib
import json
import re
import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.foundation import limits
from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources import hdf5
from dr_audit.audit.sources.importing import starts
from dr_audit.audit.sources.importing.demo_files import (
    DemoFileKind,
    Environment,
    environment_of,
    read_demos,
    stored_values,
)
from dr_audit.audit.sources.importing.mimicgen import add_mimicgen_run
from dr_audit.audit.sources.importing.pipeline import (
    Demo,
    Draws,
    Foreign,
    demo_records,
    read_model,
    reading,
    reported,
)
from dr_audit.audit.sources.source_records import SourceRecords

_DATASET_META = "dataset_meta.json"
_EPISODE_FOLDER = re.compile(r"episode_([0-9]{1,9})")

_Triple = tuple[float, float, float]


class _Asset(Foreign):
    cat: str | None = None
    mjcf_path: str | None = None


class _Object(Foreign):
    name: str = "obj"
    info: _Asset = _Asset()


class _Camera(Foreign):
    pos: _Triple
    quat: tuple[float, float, float, float]


class _Kitchen(Foreign):
    layout_id: int | dict[str, Any]
    style_id: int | dict[str, Any]
    lang: str | None = None
    object_cfgs: list[_Object] = []
    gen_textures: dict[str, str] | None = None
    fixture_refs: dict[str, str] = {}
    cam_configs: dict[str, _Camera] = {}
    init_robot_base_pos: _Triple | None = None
    init_robot_base_ori: _Triple | None = None


class _DatasetMeta(Foreign):
    env_args: Environment = Environment()


class RoboCasa(DemoFileKind):
    name = "robocasa"
    patterns = (f"extras/{_DATASET_META}", _DATASET_META, *DemoFileKind.patterns)

    def claims(self, path: Path) -> bool:
        if path.name == _DATASET_META:
            return any(path.parent.glob("episode_*/ep_meta.json"))
        return super().claims(path)

    def claims_demo(self, data: hdf5.Node, demo: hdf5.Node) -> bool:
        return '"layout_id"' in hdf5.text(demo, "ep_meta")  # robosuite gives any demo an empty one

    def read_recording(self, path: Path, progress: Progress) -> SourceRecords:
        if path.name == _DATASET_META:
            environment, places = read_model(_DatasetMeta, path).env_args, None
            folders = sorted(each for each in path.parent.iterdir() if _EPISODE_FOLDER.fullmatch(each.name))
            demos = [_extra(folder) for folder in reported(folders, path.parent, progress)]
        else:
            environment = environment_of(path)
            demos, places = read_demos(path, progress, _describe)
        return demo_records(
            f"{self.name} {environment.env_name or ''}",
            demos,
            categories={
                "layout": "geometry",
                "style": "appearance",
                "texture": "appearance",
                "camera": "sensor",
            },
            values=(lambda: stored_values(places)) if places else None,
            notes=add_mimicgen_run(demos, path) if places else [],
        )


def _describe(group: hdf5.Node, demo: Demo) -> None:
    kitchen = _Kitchen.model_validate_json(hdf5.text(group, "ep_meta"))
    demo.task, demo.draws = kitchen.lang or None, _draws(kitchen)
    if (states := hdf5.member(group, "states")) is not None:
        demo.draws |= _named_start(hdf5.first_row(states), hdf5.text(group, "model_file"))


def _extra(folder: Path) -> Demo:
    kitchen = read_model(_Kitchen, folder / "ep_meta.json")
    with reading(folder / "states.npz"):
        length, state = _first_state(folder / "states.npz")
    with reading(folder / "model.xml.gz"):
        start = _named_start(state, _unpacked(folder / "model.xml.gz"))
    return Demo(
        folder.name,
        task=kitchen.lang or None,
        frame_count=length,
        episode_index=int(folder.name.removeprefix("episode_")),
        draws=_draws(kitchen) | start,
    )


def _named_start(state: NDArray[Any], model: str | bytes) -> Draws:
    """A position in the state means something else in each kitchen, so one without a name is of no use."""
    draws = starts.mujoco_state(state, model)
    return {} if "initial_state.1" in draws else draws


def _draws(kitchen: _Kitchen) -> Draws:
    draws: Draws = {"layout": _label(kitchen.layout_id), "style": _label(kitchen.style_id)}
    draws |= {f"texture.{name}": _asset(path) for name, path in (kitchen.gen_textures or {}).items()}
    draws |= {f"fixture.{name}": fixture for name, fixture in kitchen.fixture_refs.items()}
    for each in kitchen.object_cfgs:
        if each.info.cat:
            draws[f"{each.name}.category"] = each.info.cat
        if each.info.mjcf_path:
            draws[f"{each.name}.asset"] = _asset(each.info.mjcf_path.removesuffix("/model.xml"))
    for name, camera in kitchen.cam_configs.items():
        draws |= starts.pose(f"camera.{name}", np.array(camera.pos + camera.quat))
    if kitchen.init_robot_base_pos and kitchen.init_robot_base_ori:
        x, y, _ = kitchen.init_robot_base_pos
        draws |= {"robot_base.x": x, "robot_base.y": y, "robot_base.yaw": kitchen.init_robot_base_ori[2]}
    return draws


def _label(choice: int | dict[str, Any]) -> str:
    if isinstance(choice, int):
        return str(choice)
    return "custom " + hashlib.sha256(json.dumps(choice, sort_keys=True).encode()).hexdigest()[:8]


def _asset(path: str) -> str:
    """The rest of the path differs between machines, and names the user."""
    return "/".join(re.split(r"[/\\]", path)[-2:])


def _first_state(path: Path) -> tuple[int, NDArray[Any]]:
    """How many states there are, and the first. `np.load` would unpack them all, whatever their size."""
    try:
        with ZipFile(path) as archive, archive.open("states.npy") as file:
            np.lib.format.read_magic(file)
            shape, by_column, kind = np.lib.format.read_array_header_1_0(file)
            if kind.kind != "f" or by_column or len(shape) != 2 or not 0 < shape[1] <= limits.STATE_VALUES:
                raise ValueError("it does not hold a row of numbers for each frame")
            return shape[0], np.frombuffer(file.read(shape[1] * kind.itemsize), kind, shape[1])
    except (BadZipFile, EOFError, RuntimeError, zlib.error) as error:
        raise ValueError(f"it is damaged ({error})") from error


def _unpacked(path: Path) -> bytes:
    try:
        with gzip.open(path) as file:
            return file.read(limits.JSON_BYTES)
    except (EOFError, zlib.error) as error:
        raise ValueError(f"it is damaged ({error})") from error
