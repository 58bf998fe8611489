"""The datasets of benchmarks/grid.py: one plain shape, and others that each change it along one axis.

Run: python benchmarks/grid_data.py FOLDER SHAPE, which leaves a shape that is already there alone.
"""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))


@dataclass(frozen=True)
class Shape:
    attempts: int = 2_000
    episodes: int = 1_800
    length: int = 30
    width: int = 9
    parameters: int = 30
    runs: int = 1
    groups: int = 100
    tasks: int = 1
    cameras: int = 0
    version: str = "v3.0"


SHAPES = {
    "plain": Shape(),
    "tiny": Shape(attempts=20, episodes=18, parameters=5, groups=5),
    "episodes": Shape(attempts=20_000, episodes=18_000),
    "length": Shape(length=1_000),
    "width": Shape(width=300),
    "attempts": Shape(attempts=1_000_000, parameters=8, groups=1_000),
    "300-parameters": Shape(parameters=300),
    "2000-parameters": Shape(parameters=2_000),
    "200-runs": Shape(runs=200),
    "1000-runs": Shape(runs=1_000),
    "files": Shape(version="v2.1"),
    "groups": Shape(groups=2_000),
    "tasks": Shape(tasks=600),
    "cameras": Shape(cameras=4),
    "ten-million": Shape(attempts=10_000_000, parameters=8, groups=1_000),
}


def generate(root, shape, seed):
    """The attempts with the lowest values of the first parameter fail. The last one is a group's colour."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    from dr_audit.schemas import Attempt, Draw, Parameter, Run, Uniform
    from dr_audit.schemas.arrow import conform
    from dr_audit.schemas.store import PROVENANCE_DIR, RunRecords, write_run
    from support.damage import to_v2
    from support.synthetic import trajectories, write_dataset

    random, count, span = np.random.default_rng(seed), shape.attempts, Uniform(low=0.5, high=1.5)
    index, names = np.arange(count), [f"ratio_{number}" for number in range(shape.parameters)]
    group = index * shape.groups // count
    values = random.uniform(span.low, span.high, (count, len(names)))
    values[:, -1] = random.uniform(span.low, span.high, shape.groups)[group]
    failed = values[:, 0] < np.sort(values[:, 0])[-shape.episodes]
    episode, seeds = pa.array((~failed).cumsum() - 1, mask=failed), seed * count + index
    colours = values[~failed, -1]
    fingerprints = write_dataset(
        root,
        trajectories(shape.episodes, shape.length, shape.width, seed),
        tasks=[f"put block {number} in the bowl" for number in range(shape.tasks)],
        cameras={f"observation.images.{n}": _camera(n, colours) for n in range(shape.cameras)},
        episode_stats=True,
    )
    built = [pa.repeat("appearance", count), group, (seed * count + group).astype(np.uint64)]
    groups = pa.StructArray.from_arrays(
        [*built, pa.nulls(count, "string")], ["name", "index", "seed", "label"]
    )
    attempts = {
        "attempt_index": index,
        "seed": seeds,
        "seed_scope": pa.repeat("attempt", count),
        "groups": pa.ListArray.from_arrays(np.arange(count + 1), groups),
        "outcome": pa.array(["success", "failure"]).take(failed.astype(int)),
        "failure_reason": pa.array(["dropped", "missed"]).take(
            pa.array((values[:, 1] < 1).astype(int), mask=~failed)
        ),
        "episode_index": episode,
        "episode_status": pa.array(["saved", "never_saved"]).take(failed.astype(int)),
        "fingerprint": pa.array(fingerprints).take(episode),
    }
    before = None
    for number, own in enumerate(np.split(index, shape.runs)):
        started = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=number)
        run_id = f"{started:%Y%m%d-%H%M%S}-{seed:06x}"
        run = Run(run_id=run_id, collector="grid", status="complete", started_at=started, resumes=before)
        declared = [Parameter(run_id=run_id, name=n, category="physics", distribution=span) for n in names]
        declared[-1] = declared[-1].model_copy(update={"category": "appearance", "when": "build"})
        draws = {
            "attempt_index": own.repeat(len(names)),
            "parameter": pa.array(names).take(np.tile(np.arange(len(names)), len(own))),
            "value": values[own].ravel(),
        }
        tables = [
            conform(model, table.append_column("run_id", pa.repeat(run_id, len(table))))
            for model, table in (
                (Attempt, pa.table(attempts).slice(own[0], len(own))),
                (Draw, pa.table(draws)),
            )
        ]
        write_run(root / PROVENANCE_DIR / run_id, RunRecords(run, declared, *tables))
        before = run_id
    if shape.version != "v3.0":
        to_v2(root, shape.version)
    columns = {"seed": seeds, "success": ~failed} | dict(zip(names, values.T, strict=True))
    pyarrow.csv.write_csv(pa.table(columns), root.with_suffix(".csv"))


def _camera(number, colours):
    """64x48 pictures of a block for each of four pairs of joints, on a table of the group's colour."""
    import numpy as np

    texture = np.random.default_rng(number).uniform(60, 120, (6, 8, 3)).repeat(8, 0).repeat(8, 1)

    def render(episode, values):
        for places in ((values["observation.state"][:, :8] + 1) * 14).astype(int).clip(0, 40):
            frame = (texture * [colours[episode], 1, 1]).astype(np.uint8)
            for block, (x, y) in enumerate(np.roll(places, number).reshape(4, 2)):
                frame[y : y + 8, x + 5 * block :][:, :8] = 230 - 25 * block
            yield frame

    return render


def generated(folder, name):
    """In another process, since the peak memory of a command counts that of the program that started it."""
    subprocess.run([sys.executable, __file__, folder, name], check=True)
    return folder / name


if __name__ == "__main__":
    folder, name = Path(sys.argv[1]), sys.argv[2]
    if not (folder / name).exists():
        print(f"generating {folder / name}", file=sys.stderr)
        draft = folder / f"{name}.draft"
        shutil.rmtree(draft, ignore_errors=True)
        generate(draft / "data", SHAPES[name], 1)
        generate(draft / "twin", SHAPES[name], 2)
        draft.rename(folder / name)
