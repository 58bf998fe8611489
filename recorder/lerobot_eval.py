"""`lerobot-eval`, with each rollout's seed and draws added to its `eval_info.json`.

    python -m dr_audit.recorder.lerobot_eval [the arguments of lerobot-eval]

A draw is any number, name or short vector in the `info` that the environment's `reset` returns.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dr_audit.recorder.gym import info_of
from dr_audit.recorder.gym_episode import Info
from dr_audit.schemas.files import atomic_write

_MOST_ELEMENTS = 64


def _watch(env: Any) -> list[Info]:
    """A list that gains each episode as it is reset. `lerobot-eval` reports them in that order.

    It tests the class of its environments, so they cannot be wrapped.
    """
    episodes, reset = list[Info](), env.reset

    def watched(*, seed: Any = None, **options: Any) -> tuple[Any, Info]:
        observations, infos = reset(seed=seed, **options)
        for place in range(env.num_envs):
            draws = dict(_draws(info_of(infos, place)))
            episodes.append({"seed": int(seed[place]) if np.ndim(seed) else None, "draws": draws})
        return observations, infos

    env.reset = watched
    return episodes


def _draws(info: Info) -> Iterator[tuple[str, Any]]:
    for name, value in info.items():
        if isinstance(value, dict):
            yield name, dict(_draws(value))
        elif name != "is_success" and isinstance(
            value, str | float | int | list | tuple | np.generic | np.ndarray
        ):
            array = np.asarray(value, object)
            if array.size <= _MOST_ELEMENTS and all(
                isinstance(each, str | float | int | np.generic) for each in array.flat
            ):
                yield name, array.tolist()


def _add_draws(path: Path, kept: dict[tuple[str, int], list[Info]]) -> None:
    info = json.loads(path.read_text(encoding="utf-8"))
    for task in info["per_task"]:
        results, resets = task["metrics"], kept[task["task_group"], task["task_id"]]
        # The last batch is filled up with episodes that are not reported.
        reported = results.get("per_episode") or [{} for _ in results["successes"]]
        results["per_episode"] = [own | reset for own, reset in zip(reported, resets, strict=False)]
    with atomic_write(path) as file:
        file.write(json.dumps(info, indent=2, default=lambda value: value.item()).encode())


def main() -> None:
    from lerobot.configs import parser
    from lerobot.configs.eval import EvalPipelineConfig
    from lerobot.scripts import lerobot_eval

    make_env, eval_main = lerobot_eval.make_env, lerobot_eval.eval_main
    kept: dict[tuple[str, int], list[Info]] = {}

    def make_keeping(*arguments: Any, **options: Any) -> Any:
        envs = make_env(*arguments, **options)
        kept.update({(group, task): _watch(env) for group in envs for task, env in envs[group].items()})
        return envs

    def run(cfg: EvalPipelineConfig) -> None:
        eval_main(cfg)
        _add_draws(Path(cfg.output_dir) / "eval_info.json", kept)

    lerobot_eval.make_env, lerobot_eval.eval_main = make_keeping, parser.wrap()(run)
    lerobot_eval.main()


if __name__ == "__main__":
    main()
