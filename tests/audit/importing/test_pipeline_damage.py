"""What the pipelines' readers refuse: damaged files, and HDF5 links that lead outside a file."""

import shutil
import sys

import h5py
import numpy as np
import pytest

from dr_audit.audit import AuditError
from support import LFS_POINTER, cut, edit_json
from support.pipelines import read


def _in_hdf5(change):
    def damage(path):
        with h5py.File(path, "a") as file:
            change(file)

    return damage


def _in_json(change):
    def damage(path):
        with edit_json(path) as document:
            change(document)

    return damage


def _replacing(name, **array):
    return _in_hdf5(lambda file: file.pop(name) and file.create_dataset(name, **array))


def _text(content):
    return lambda path: path.write_text(content)


def _pickled(path):
    np.savez(path, states=np.array([[print]], object))


@pytest.mark.parametrize(
    ("name", "file", "damage", "why"),
    [
        ("maniskill", "trajectory.h5", cut, "truncated"),
        ("maniskill", "trajectory.json", cut, "not valid JSON"),
        ("maniskill", "trajectory.json", lambda path: path.unlink(), "missing"),
        (
            "maniskill",
            "trajectory.json",
            _in_json(lambda d: d["episodes"][2].update(episode_seed=-1)),
            "2.episode_seed",
        ),
        (
            "maniskill",
            "trajectory.json",
            _in_json(lambda d: d["episodes"][2].update(episode_id=1)),
            "one episode_id",
        ),
        ("maniskill", "trajectory.h5", _in_hdf5(lambda file: file.pop("traj_13")), "traj_13 is in only one"),
        (
            "maniskill",
            "trajectory.h5",
            _replacing("traj_2/actions", data=np.zeros((3, 4))),
            "steps of its JSON",
        ),
        ("isaaclab", "generated.hdf5", _text(LFS_POINTER), "signature not found"),
        ("isaaclab", "generated_failed.hdf5", cut, "truncated"),
        (
            "isaaclab",
            "generated.hdf5",
            _in_hdf5(lambda file: file.pop("data/demo_9/actions")),
            "actions is missing",
        ),
        (
            "isaaclab",
            "generated.hdf5",
            _replacing("data/demo_9/actions", data=["up"]),
            "not an array of numbers",
        ),
        (
            "robomimic",
            "demo.hdf5",
            _replacing("data/demo_9/states", shape=(2, 10**10), dtype="f4", chunks=True),
            "limit",
        ),
        (
            "robomimic",
            "demo.hdf5",
            _in_hdf5(lambda file: file["data"].attrs.update(env_args="{")),
            "Invalid JSON",
        ),
        (
            "robomimic",
            "demo.hdf5",
            _in_hdf5(lambda file: file["data/demo_9"].attrs.update(model_file="<a>")),
            "XML",
        ),
        (
            "mimicgen",
            "important_stats.json",
            _in_json(lambda d: d.update(num_failures=10**12)),
            "num_failures",
        ),
        (
            "robocasa",
            "demo.hdf5",
            _in_hdf5(lambda file: file["data/demo_9"].attrs.update(ep_meta="{}")),
            "layout_id",
        ),
        ("robocasa_extras", "extras/episode_000003/states.npz", cut, "damaged"),
        ("robocasa_extras", "extras/episode_000003/states.npz", _pickled, "row of numbers"),
        ("robocasa_extras", "extras/episode_000003/model.xml.gz", cut, "damaged"),
        ("robocasa_extras", "extras/episode_000011/ep_meta.json", lambda path: path.unlink(), "missing"),
        ("robotwin", "seed.txt", _text("1 2 3"), "3 seeds, and there are more episodes"),
        ("robotwin", "seed.txt", _text("1 two"), "two is not a seed"),
        ("robotwin", "scene_info.json", cut, "not valid JSON"),
        ("robotwin", "data/episode11.hdf5", cut, "truncated"),
        ("libero", "libero_10_metainfo.json", cut, "not valid JSON"),
        ("libero", "libero_10_no_noops/open_the_drawer_demo.hdf5", cut, "truncated"),
    ],
)
def test_damage_is_an_error_that_names_its_file(source_of, name, file, damage, why):
    source = source_of(name)
    path = (source if source.is_dir() else source.parent) / file
    damage(path)
    with pytest.raises(AuditError, match=why) as raised:
        read(source)
    assert str(path) in str(raised.value)


def _external_link(file, other):
    file["data/demo_9/actions"] = h5py.ExternalLink(other, "data/demo_8/actions")


def _link_to_an_external_link(file, other):
    file["away"] = h5py.ExternalLink(other, "data/demo_8")
    file["data/demo_9/actions"] = h5py.SoftLink("/away/actions")


def _circular_link(file, other):
    file["data/demo_9/actions"] = h5py.SoftLink("/data/demo_9/actions")


def _external_storage(file, other):
    file.create_dataset("data/demo_9/actions", (10, 7), "u1", external=other)


def _virtual_dataset(file, other):
    layout = h5py.VirtualLayout((10, 7), "f4")
    layout[:] = h5py.VirtualSource(other, "data/demo_8/actions", (10, 7))
    file.create_virtual_dataset("data/demo_9/actions", layout)


@pytest.mark.parametrize(
    "lead", [_external_link, _link_to_an_external_link, _circular_link, _external_storage, _virtual_dataset]
)
def test_nothing_outside_the_file_is_read(source_of, lead):
    source = source_of("isaaclab")
    other = shutil.copy(source, source.with_name("other.hdf5"))
    with h5py.File(source, "a") as file:
        del file["data/demo_9/actions"]
        lead(file, str(other))
    with pytest.raises(AuditError, match="outside the file"):
        read(source)


def test_a_link_within_the_file_is_followed_and_one_that_is_not_needed_is_no_fault(source_of):
    source = source_of("isaaclab")
    before = dict(read(source).values())[9]["actions"]
    with h5py.File(source, "a") as file:
        file.move("data/demo_9/actions", "moved")
        file["data/demo_9/actions"] = h5py.SoftLink("/moved")
        file["data/demo_9/obs/camera"] = h5py.ExternalLink("pictures.hdf5", "demo_9")
    assert np.array_equal(dict(read(source).values())[9]["actions"], before)


@pytest.mark.parametrize("name", ["maniskill", "isaaclab", "robotwin"])
def test_without_h5py_the_message_has_the_command_that_installs_it(source_of, name, monkeypatch):
    source = source_of(name)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(AuditError, match=r"pip install .*\[hdf5\]"):
        read(source)
