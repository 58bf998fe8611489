"""The printed flags, given to LeRobot's own argument parser and its own train and eval selection."""

import json
import shlex
import subprocess

import numpy as np
import pytest

from support import run, run_json
from support.synthetic import trajectories

pytestmark = pytest.mark.sim


def lerobot_datasets(printed):
    import draccus
    from lerobot.configs.train import TrainPipelineConfig
    from lerobot.datasets.factory import make_train_eval_datasets
    from lerobot.policies.act.configuration_act import ACTConfig

    flags = shlex.split(next(line for line in printed.splitlines() if "--dataset.root" in line))
    config = draccus.parse(TrainPipelineConfig, args=[*flags, "--dataset.video_backend=pyav"])
    config.policy = ACTConfig(device="cpu")
    return config, *make_train_eval_datasets(config)


def episodes_in(dataset):
    return sorted({int(episode) for episode in dataset.hf_dataset["episode_index"]})


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def three_tasks(tmp_path):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    features = {
        name: {"dtype": "float32", "shape": (9,), "names": None} for name in ("observation.state", "action")
    }
    dataset = LeRobotDataset.create(
        "local/three_tasks", 10, features, root=tmp_path / "three tasks", use_videos=False
    )
    for task, values in zip("abacabaacabbaca", trajectories(15, length=10), strict=True):
        for frame in range(10):
            dataset.add_frame({name: matrix[frame] for name, matrix in values.items()} | {"task": task})
        dataset.save_episode()
    dataset.finalize()
    return dataset.root


@pytest.mark.parametrize(
    ("name", "options", "selects_eval"),
    [
        ("l11", ["--claim", "in-distribution", "--eval-fraction", "0.5"], True),
        ("heavy", ["--claim", "held-out"], True),
        ("heavy", ["--hold-out", "friction_ratio > 1.1"], True),
        ("three_tasks", ["--eval-fraction", "0.3"], True),
        ("three_tasks", ["--group", "task"], False),
    ],
)
def test_lerobot_selects_exactly_the_split(request, tmp_path, name, options, selects_eval):
    import draccus

    root, output = request.getfixturevalue(name), tmp_path / "split.json"
    config, train, evaluate = lerobot_datasets(run("split", root, *options, "--output", output).stdout)
    file = json.loads(output.read_text())
    assert episodes_in(train) == file["train"]
    if not selects_eval:
        assert evaluate is None
        return
    assert episodes_in(evaluate) == file["eval"]
    (tmp_path / "train_config.json").write_text(json.dumps(draccus.encode(config)))
    summary = run_json("show", root, "--train-config", tmp_path / "train_config.json")
    assert summary["split"]["sides"] == {"train": file["train"], "eval": file["eval"]}


def test_lerobot_normalizes_with_the_installed_statistics(heavy, tmp_path):
    printed = run("split", heavy, "--output", tmp_path / "split.json").stdout
    for line in printed.splitlines():
        if line.strip().startswith(("[ -e", "cp ")):
            subprocess.run(line, shell=True, check=True)
    _, train, _ = lerobot_datasets(printed)
    actions = np.stack(list(train.hf_dataset["action"]))
    np.testing.assert_allclose(train.meta.stats["action"]["mean"], actions.mean(axis=0), atol=1e-5)
