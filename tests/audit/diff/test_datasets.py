import json

import numpy as np
import pytest
from PIL import Image

from dr_audit.schemas import Bucket, Choice, Mixture, Uniform
from support import DATA, FIXTURES, INFO, SIDECAR, WORLD, cut, edit_json, edit_rows, run, run_json, video
from support.depth import DEPTH, millimetres, scene, write_depth
from support.quadruped import JOINTS, contract, vector, write_walks
from support.synthetic import kept, trajectories, write_dataset, write_provenance

L11 = FIXTURES / "l11_banana_dr"
CAMERA = "observation.images.top"


def diff(a, b, *options):
    document = run_json("diff", a, b, *options)
    return document | {"subjects": [difference["subject"] for difference in document["differences"]]}


def episodes(document):
    found = document["episodes"]
    return found["removed"], found["added"], [(c["a"], c["b"], c["what"]) for c in found["changed"]]


def plain(root, values):
    write_dataset(root, values)
    return root


def filmed(root, looks, paint=lambda look, frames: frames, codec="libx264"):
    """One motion in every episode, under the given appearances."""

    def render(index, _):
        frames = np.array(scene(0, range(10))[0]) // 2 + 25 * looks[index]
        return paint(looks[index], frames.repeat(2, axis=1).repeat(2, axis=2))

    write_dataset(root, [next(trajectories(1, 10))] * len(looks), cameras={CAMERA: render}, codec=codec)
    return root


def test_a_copy_is_the_same(l11):
    (l11 / SIDECAR).write_text(json.dumps(json.loads((l11 / SIDECAR).read_text()), indent=3), "utf-16")
    result = run("diff", L11, l11)
    assert result.exit_code == 0 and "SAME" in result.stdout and "draws of fov" in result.stdout


def test_two_real_recordings():
    document = diff(L11, FIXTURES / "heavy_banana")
    assert document["exit_status"] == 1
    assert {f"{WORLD} size", f"{WORLD} encoding", "mass_ratios.011_banana requested", "attempts"} < set(
        document["subjects"]
    )
    assert "friction_ratio requested" not in document["subjects"]
    assert episodes(document) == ([0, 1, 2, 3], list(range(16)), [])


def test_renumbering_shows_only_what_came_and_went(tmp_path):
    pool = list(trajectories(7))
    a = plain(tmp_path / "a", pool[:6])
    document = diff(a, plain(tmp_path / "b", [pool[i] for i in (5, 0, 6, 2, 3, 3)]))
    assert episodes(document) == ([1, 4], [2, 5], []) and not document["differences"]
    shuffled = diff(a, plain(tmp_path / "c", pool[:6][::-1]))
    assert (shuffled["verdict"], len(shuffled["episodes"]["renumbered"])) == ("same", 6)


def test_edited_episodes_are_paired_by_what_they_share(tmp_path):
    pool, edited = list(trajectories(4)), list(trajectories(4))
    for values in edited[0].values():
        values[7, 2] += 1e-3
    edited[1]["action"] *= 2
    edited[2] = {name: values[4:] for name, values in edited[2].items()}
    found = episodes(diff(plain(tmp_path / "a", pool), plain(tmp_path / "b", edited[::-1])))
    assert found == (
        [],
        [],
        [(0, 3, ["action", "observation.state"]), (1, 2, ["action"]), (2, 1, ["length"])],
    )


def test_a_new_feature_changes_no_episode(tmp_path):
    more = [values | {"next.reward": values["action"][:, :1]} for values in trajectories(3)]
    document = diff(plain(tmp_path / "a", trajectories(3)), plain(tmp_path / "b", more))
    assert (document["subjects"], document["episodes"]["same"]) == (["next.reward"], 3)


def test_a_reworded_task(tmp_path):
    write_dataset(tmp_path / "b", trajectories(2), tasks=("pick", "place"))
    assert episodes(diff(plain(tmp_path / "a", trajectories(2)), tmp_path / "b")) == (
        [],
        [],
        [(1, 1, ["task"])],
    )


def test_pictures_tell_equal_motions_apart(tmp_path):
    grain = lambda look, frames: frames + (np.indices(frames.shape).sum(axis=0) % 2).astype(np.uint8)  # noqa: E731
    document = diff(filmed(tmp_path / "a", [0, 1, 2, 3]), filmed(tmp_path / "b", [3, 0, 2], grain))
    assert episodes(document) == ([1], [], [])
    assert document["episodes"]["reencoded"] == [{"a": 0, "b": 1}, {"a": 2, "b": 2}, {"a": 3, "b": 0}]


@pytest.mark.parametrize(
    ("place", "shift", "frame"), [(np.s_[6], 60, 6), (np.s_[..., 0], 12, 0), (np.s_[3:, :20, :20], 50, 3)]
)
def test_changed_pixels_under_equal_values(tmp_path, place, shift, frame):
    def paint(look, frames):
        frames[place] += shift * look
        return frames

    document = diff(filmed(tmp_path / "a", [0, 1]), filmed(tmp_path / "b", [0, 1], paint))
    assert document["episodes"]["changed"] == [{"a": 1, "b": 1, "what": [CAMERA], "frame": frame}]


def test_a_thin_object_tells_equal_motions_apart(tmp_path):
    def written(name, shades, crf):
        def render(index, values):
            frames = np.full((4, 180, 640, 3), 100, np.uint8)
            frames[:, 60:120, 108:112] = 60 * shades[index]  # where a frame signature has no sample
            return frames

        write_dataset(tmp_path / name, list(trajectories(1, 4)) * 4, cameras={CAMERA: render}, crf=crf)
        return tmp_path / name

    pairs = diff(written("a", [0, 1, 2, 3], 0), written("b", [2, 0, 3, 1], 10))["episodes"]["reencoded"]
    assert [pair["b"] for pair in pairs] == [1, 3, 0, 2]


def test_another_codec_is_said_to_be_one(tmp_path):
    document = diff(filmed(tmp_path / "a", [0, 1]), filmed(tmp_path / "b", [0, 1], codec="libsvtav1"))
    assert document["subjects"] == [f"{CAMERA} encoding"] and len(document["episodes"]["reencoded"]) == 2
    quick = diff(tmp_path / "a", tmp_path / "b", "--quick")
    assert any("--quick" in each["reason"] for each in quick["not_compared"])


@pytest.mark.parametrize("storage", ["video", "image", "array"])
def test_one_pixel_of_depth(tmp_path, storage):
    def dented(episode):
        frames = millimetres(episode)
        frames[4, 0, 0] += 5 * episode
        return frames

    a, b = (
        write_depth(tmp_path / str(at), values, storage, count=2)
        for at, values in enumerate([millimetres, dented])
    )
    assert diff(a, b)["episodes"]["changed"] == [{"a": 1, "b": 1, "what": [DEPTH], "frame": 4}]


def test_declarations(depth_ramp):
    with edit_json(depth_ramp / INFO) as info:
        info["features"]["action"]["names"].reverse()
        info["features"]["observation.depth_l"]["info"]["depth_unit"] = "m"
        info["features"][DEPTH]["info"]["video.depth_max"] = 5
        info["robot_type"] = "[bold]\x1b[2J"
    assert diff(FIXTURES / "depth_ramp", depth_ramp)["subjects"] == [
        "robot",
        "action element order",
        f"{DEPTH} depth range",
        "observation.depth_l depth unit",
    ]
    assert "[bold]\\x1b[2J" in run("diff", FIXTURES / "depth_ramp", depth_ramp).stdout


def test_the_same_episodes_with_other_statistics(l11):
    with edit_json(l11 / "meta/stats.json") as stats:
        stats["action"]["mean"][3] += 0.1
    assert diff(L11, l11)["subjects"] == ["action[3]"]


def test_contracts(tmp_path):
    other = contract(vector(joint_offsets={"elements": JOINTS[::-1], "unit": "deg"}))
    document = diff(write_walks(tmp_path / "a"), write_walks(tmp_path / "b", None, other))
    assert document["subjects"] == [
        f"observation.state: joint_offsets {what}" for what in ("element order", "unit")
    ]


def recorded(root, draws, distribution=None, seed=0, **run_fields):
    fingerprints = write_dataset(root, trajectories(len(draws), 4, seed=seed))
    attempts = [kept(i, fingerprints) | {"seed": i, "draws": {"x": drawn}} for i, drawn in enumerate(draws)]
    write_provenance(root, attempts, [{"name": "x", "distribution": distribution}], **run_fields)
    return root


def test_a_randomized_twin_is_paired_by_its_seeds(tmp_path):
    rng, asked = np.random.default_rng(0), Uniform(low=0, high=1)
    a = recorded(tmp_path / "a", rng.uniform(0, 1, 40), asked, libraries={"mujoco": "3.1"})
    alike = diff(a, recorded(tmp_path / "b", rng.uniform(0, 1, 40), asked, 1, libraries={"mujoco": "3.2"}))
    assert alike["subjects"] == ["libraries.mujoco", "attempts"] and len(alike["drawn"]) == 1
    assert [(a, b) for a, b, _ in episodes(alike)[2]] == [(i, i) for i in range(40)]
    assert "x drawn" in diff(a, recorded(tmp_path / "c", rng.uniform(0, 0.4, 40), asked))["subjects"]


def test_categories_and_the_inside_of_a_mixture(tmp_path):
    asked = Choice(options=["cup", "lid"])
    a, b = (recorded(tmp_path / str(n), ["cup"] * n + ["lid"] * (30 - n), asked) for n in (5, 25))
    assert "x drawn" in diff(a, b)["subjects"]
    mixtures = {
        high: Mixture(buckets=[Bucket(name="all", weight=1, distribution=Uniform(low=0, high=high))])
        for high in (1, 2)
    }
    assert diff(*(recorded(tmp_path / f"m{high}", [0.5], m) for high, m in mixtures.items()))["subjects"] == [
        "x requested"
    ]


def test_an_edited_draw_or_value(l11):
    with edit_json(l11 / SIDECAR) as sidecar:
        sidecar["attempts"][2]["actual"]["friction_ratio"] = 1.0
    with edit_rows(l11 / DATA) as rows:
        rows[0]["action"][0] += 1
    document = diff(L11, l11)
    assert document["subjects"] == ["attempts", "records of equal episodes"]
    assert episodes(document) == ([], [], [(0, 0, ["action"])])


@pytest.mark.parametrize("path", [video(WORLD), DATA, SIDECAR])
def test_what_cannot_be_read_never_passes(l11, path):
    cut(l11 / path)
    assert (diff(l11, l11)["verdict"], run("diff", l11, l11).exit_code) == ("unverified", 2)
    document = diff(L11, l11)
    assert document["exit_status"] == 1 and episodes(document) == ([], [], [])


def test_frames_side_by_side(tmp_path):
    a, b = filmed(tmp_path / "a", [0]), filmed(tmp_path / "b", [4])
    assert run("diff", a, b, "--frames", tmp_path / "out.png").exit_code == 1
    sheet = np.asarray(Image.open(tmp_path / "out.png"), float)
    ours, theirs = (sheet[100:200, left : left + 200].mean() for left in (20, 348))
    assert theirs - ours == pytest.approx(100, abs=3)


@pytest.mark.sim
def test_lerobots_delete_shows_only_what_it_removed(heavy, tmp_path):
    from lerobot.datasets.dataset_tools import delete_episodes
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    delete_episodes(
        LeRobotDataset("local/a", root=heavy), [1, 5], output_dir=tmp_path / "b", repo_id="local/b"
    )
    document = diff(heavy, tmp_path / "b")
    assert episodes(document) == ([1, 5], [], []) and document["subjects"] == ["provenance"]
