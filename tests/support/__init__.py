"""What tests share: where the datasets are, editing copies of them, and running the command line."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from click.testing import CliRunner

from dr_audit.audit.cli import main

REPOSITORY = Path(__file__).resolve().parents[2]
FIXTURES = REPOSITORY / "tests" / "fixtures"
SAMPLES = REPOSITORY / "samples"
SHARED = REPOSITORY.parent / "shared" / "datasets"

INFO = "meta/info.json"
SIDECAR = "meta/robo_genesis_domain_randomization.json"
DATA = "data/chunk-000/file-000.parquet"
EPISODES = "meta/episodes/chunk-000/file-000.parquet"
WORLD, WRIST = "observation.images.world", "observation.images.wrist"
LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:" + "0" * 64 + "\nsize 123456\n"


def video(camera):
    return f"videos/{camera}/chunk-000/file-000.mp4"


def copy_dataset(source, target):
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for folder in [target, *target.rglob("*/")]:
        folder.chmod(0o755)
    return target


def run(*arguments):
    """Run `dr-audit` in this process. An exception that would be a traceback fails the test."""
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def run_json(*arguments):
    result = run(*arguments, "--format", "json")
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


@contextmanager
def edit_json(path):
    document = json.loads(path.read_text())
    yield document
    path.write_text(json.dumps(document))


@contextmanager
def edit_rows(path):
    """A Parquet file as a list of dicts, written back with its own schema."""
    with pq.ParquetFile(path) as file:
        table = file.read()
    rows = table.to_pylist()
    yield rows
    pq.write_table(pa.Table.from_pylist(rows, schema=table.schema), path)


def cut(path, keep=0.5):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * keep)])
