"""The launcher around the real `lerobot-eval`."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from dr_audit.audit.analyses.evaluation import read_policies
from support import run
from support.docs import examples

pytestmark = pytest.mark.sim


def untrained_policy(folder):
    from lerobot.configs.types import FeatureType, PolicyFeature
    from lerobot.policies.act.configuration_act import ACTConfig
    from lerobot.policies.act.modeling_act import ACTPolicy
    from lerobot.policies.act.processor_act import make_act_pre_post_processors

    config = ACTConfig(
        input_features={
            "observation.state": PolicyFeature(FeatureType.STATE, (2,)),
            "observation.environment_state": PolicyFeature(FeatureType.ENV, (16,)),
        },
        output_features={"action": PolicyFeature(FeatureType.ACTION, (2,))},
        dim_model=16,
        dim_feedforward=16,
        n_encoder_layers=1,
        chunk_size=4,
        n_action_steps=4,
        use_vae=False,
        device="cpu",
    )
    for part in (ACTPolicy(config), *make_act_pre_post_processors(config)):
        part.save_pretrained(folder)


def test_lerobot_eval_on_pusht(tmp_path, monkeypatch):
    pytest.importorskip("gym_pusht")
    import gymnasium

    monkeypatch.chdir(tmp_path)
    untrained_policy("my_policy")
    launcher, reader = (
        shlex.split(line)[2:] for line in examples("test_lerobot_eval_on_pusht")[0].splitlines()
    )
    # Three episodes in batches of two: the fourth runs, and is not reported.
    small = "--eval.n_episodes=3 --eval.batch_size=2 --eval.use_async_envs=false --env.episode_length=6"
    command = [sys.executable, *launcher, *small.split(), "--env.obs_type=environment_state_agent_pos"]
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "SDL_VIDEODRIVER": "dummy"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]

    (policy,) = json.loads(run(*reader, "--format", "json").stdout)["policies"]
    assert policy["rollouts"] == 3 and "block_pose.0" in policy["by_factor"]
    (policy,) = read_policies([(None, tmp_path / reader[1])])
    rows = policy.catalog.rows('SELECT seed, "block_pose.0" AS x FROM attempts')
    env = gymnasium.make("gym_pusht/PushT-v0")
    assert rows == [
        {"seed": seed, "x": env.reset(seed=seed)[1]["block_pose"][0]} for seed in (1000, 1001, 1002)
    ]
    assert len(policy.logs[0].videos) == 3
