"""robomimic's layout, which most pipelines borrow: HDF5 with a group `data/demo_N` for each attempt."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar

from numpy.typing import NDArray

from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources import hdf5
from dr_audit.audit.sources.hdf5 import HDF5_SUFFIXES, Node
from dr_audit.audit.sources.importing.pipeline import Demo, Foreign, PipelineKind, reading_hdf5, reported
from dr_audit.audit.sources.source_records import RecordedValues

Places = Mapping[int, tuple[Path, str]]
"""By an attempt's row: the file and the group that hold its arrays."""

_DEMO = re.compile(r"demo_(\d+)")
_FAILED = "_failed"


class DemoFileKind(PipelineKind):
    """A recording is `NAME.hdf5`, with its failures in `NAME_failed.hdf5` if they were kept apart."""

    patterns: ClassVar[tuple[str, ...]] = tuple(f"*{suffix}" for suffix in HDF5_SUFFIXES)

    @abstractmethod
    def claims_demo(self, data: Node, demo: Node) -> bool:
        """Whether this pipeline wrote a file's group `data`, judging by that and one of its demos."""

    def claims(self, path: Path) -> bool:
        if path.suffix not in HDF5_SUFFIXES:
            return False
        with reading_hdf5(path) as file:
            data = hdf5.member(file, "data")
            demo = next((demo for name, demo in hdf5.members(file, "data") if _is_demo(name)), None)
            return hdf5.is_group(demo) and self.claims_demo(data, demo)

    def main_file(self, path: Path) -> Path:
        main = path.with_name(path.stem.removesuffix(_FAILED) + path.suffix)
        return main if main.is_file() else path


class Environment(Foreign):
    env_name: str | None = None


def environment_of(path: Path) -> Environment:
    with reading_hdf5(path) as file:
        data = _data(file)
        if described := hdf5.text(data, "env_args"):
            return Environment.model_validate_json(described)
        return Environment(env_name=hdf5.text(data, "env"))


def failures_file(path: Path) -> Path:
    return path.with_name(path.stem.removesuffix(_FAILED) + _FAILED + path.suffix)


def read_demos(
    path: Path, progress: Progress, describe: Callable[[Node, Demo], None]
) -> tuple[list[Demo], Places]:
    """The demos of a file, then those of its file of failures. `describe` adds what a group says of one."""
    demos: list[Demo] = []
    places = {}
    failures = failures_file(path)
    for each in dict.fromkeys([path, failures] if failures.exists() else [path]):
        with reading_hdf5(each) as file:
            data = _data(file)
            names = sorted(filter(_is_demo, data), key=lambda name: int(name.removeprefix("demo_")))
            for name in reported(names, each, progress):
                group: Node = hdf5.member(data, name)
                if not hdf5.is_group(group):
                    raise ValueError(f"data/{name} is not a group")
                # Isaac Lab exports an environment that was reset, and took no step.
                if hdf5.member(group, "actions") is None and group.attrs.get("num_samples") == 0:
                    continue
                demo = Demo(f"{each.name} {name}", frame_count=len(hdf5.array(group, "actions")))
                describe(group, demo)
                demo.outcome = "failure" if each == failures else demo.outcome
                places[len(demos)] = each, f"data/{name}"
                demos.append(demo)
    return demos, places


def stored_values(places: Places, names: Sequence[str] = ("actions",)) -> RecordedValues:
    """The arrays of those names that each attempt has. A group stands for the arrays in it."""
    for path, rows in groupby(places, key=lambda row: places[row][0]):
        with reading_hdf5(path) as file:
            for row in rows:
                yield row, dict(_arrays(hdf5.member(file, places[row][1]), names))


def _arrays(group: Node, names: Sequence[str]) -> Iterator[tuple[str, NDArray[Any]]]:
    for name in names:
        if hdf5.is_group(node := hdf5.member(group, name)):
            yield from ((f"{name}/{part}", hdf5.rows(node, part)) for part, _ in hdf5.members(node))
        elif node is not None:
            yield name, hdf5.rows(node)


def _data(file: Node) -> Node:
    if not hdf5.is_group(data := hdf5.member(file, "data")):
        raise ValueError("it has no group named data")
    return data


def _is_demo(name: object) -> bool:
    return isinstance(name, str) and bool(_DEMO.fullmatch(name))
