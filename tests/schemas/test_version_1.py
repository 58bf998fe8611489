"""Provenance that was stored must open, whole, in every later release."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydantic_core import to_jsonable_python

from dr_audit.audit.sources.similarity.signatures import signature_distance
from dr_audit.recorder import Recorder
from dr_audit.schemas import Attempt, Draw, Parameter, Run
from dr_audit.schemas.arrow import VERSION_KEY, arrow_schema
from dr_audit.schemas.fingerprint import fingerprint, frame_signature
from dr_audit.schemas.store import DamagedFileError, UnknownVersionError, read_run, run_folders
from support import FIXTURES, SAMPLES, copy_dataset, run_json
from support.recording import CAMERA, as_json, decoded, stored_runs

REPOSITORY = Path(__file__).parents[2]
FIXTURE = FIXTURES / "provenance-v1"
EXPECTED = json.loads(FIXTURE.with_suffix(".json").read_text())
MODELS = {"run": Run, "parameters": Parameter, "attempts": Attempt, "draws": Draw}


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "copy")


def like(expected, actual):
    """`actual`, without the fields that were added after `expected` was written."""
    if isinstance(expected, dict):
        return {key: like(value, actual[key]) for key, value in expected.items()}
    if isinstance(expected, list):
        return [like(*pair) for pair in zip(expected, actual, strict=True)]
    return actual


def contents(root):
    return {
        path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()
    }


def test_the_fixture_is_frozen():
    digest = hashlib.sha256(repr(sorted(contents(FIXTURE).items())).encode())
    assert digest.hexdigest()[:16] == "ba767dd2329f6b16"


def test_the_fixture_opens_whole():
    assert like(EXPECTED, [as_json(run) for run in stored_runs(FIXTURE)]) == EXPECTED
    crashed = EXPECTED[1]
    assert crashed["run"][0]["status"] == "crashed"
    assert [(a["outcome"], a["episode_status"]) for a in crashed["attempts"]] == [
        ("success", "pending"),
        ("crashed", "never_saved"),
    ]


@pytest.mark.parametrize("name", MODELS)
def test_the_fixture_uses_every_field_it_knew(name):
    rows = [row for run in EXPECTED for row in run[name]]
    for key in rows[0]:
        field = MODELS[name].model_fields[key]
        default = None if field.is_required() else to_jsonable_python(field.default)
        assert any(row[key] != default for row in rows), key


def test_stored_fingerprints_and_signatures_still_match_their_episode():
    saved = stored_runs(FIXTURE)[0].attempts[1]
    rows = pq.read_table(FIXTURE / "data/chunk-000/file-000.parquet").to_pydict()
    assert fingerprint(rows) == saved.fingerprint
    assert (
        fingerprint(rows | {"observation.state": np.add(rows["observation.state"], 1e-3)})
        != saved.fingerprint
    )
    pictures = [picture for *_, picture in decoded(FIXTURE / f"videos/{CAMERA}/chunk-000/file-000.mp4")]
    assert signature_distance(frame_signature(pictures), saved.frame_signature[CAMERA]) < 6
    assert signature_distance(frame_signature(pictures[::-1]), saved.frame_signature[CAMERA]) > 100


def test_resuming_settles_the_crashed_run(copy):
    with Recorder(copy) as recorder:
        assert recorder.next_attempt_index == 5
    crashed = stored_runs(copy)[1]
    assert (crashed.attempts[0].episode_status, crashed.attempts[0].episode_index) == ("lost", None)
    assert like(EXPECTED[1]["draws"], as_json(crashed)["draws"]) == EXPECTED[1]["draws"]
    assert not list(copy.rglob("*.journal"))


@pytest.mark.parametrize("name", [*(f"{stem}.parquet" for stem in MODELS), "attempts.journal"])
def test_a_newer_version_is_refused_by_name_and_nothing_is_touched(copy, name):
    path = min(copy.glob(f"meta/provenance/*/{name}"))
    if path.suffix == ".parquet":
        pq.write_table(pq.read_table(path).replace_schema_metadata({VERSION_KEY: "2"}), path)
    else:
        path.write_bytes(arrow_schema(Attempt).with_metadata({VERSION_KEY: "2"}).serialize())
    (copy / "meta/provenance/.lock").unlink(missing_ok=True)
    before = contents(copy)
    for refuse in (lambda: read_run(path.parent), lambda: Recorder(copy)):
        with pytest.raises(UnknownVersionError, match=f"{name} is provenance format version 2.*upgrade"):
            refuse()
    assert contents(copy) == before


def test_an_optional_column_may_be_absent_or_unknown_but_a_required_one_not(copy):
    path = run_folders(copy)[0] / "attempts.parquet"
    table = pq.read_table(path)
    pq.write_table(table.drop_columns("groups").append_column("later", pa.array([1, 2, 3])), path)
    assert [attempt.groups for attempt in stored_runs(copy)[0].attempts] == [[]] * 3
    pq.write_table(table.drop_columns("outcome"), path)
    with pytest.raises(DamagedFileError, match="column outcome"):
        read_run(path.parent)


def test_records_that_another_tool_saved_again_read_the_same(tmp_path):
    root = copy_dataset(SAMPLES / "pusht", tmp_path / "pusht")
    before = run_json("sql", root, "FROM attempts JOIN draws USING (attempt) ORDER BY ALL")
    for path in root.glob("meta/provenance/*/[ad]*.parquet"):
        table = pq.read_table(path)
        texts = [
            field.with_type(pa.dictionary(pa.int32(), field.type)) if field.type == pa.string() else field
            for field in table.schema
        ]
        pq.write_table(table.cast(pa.schema(texts, table.schema.metadata)), path, row_group_size=7)
    assert run_json("sql", root, "FROM attempts JOIN draws USING (attempt) ORDER BY ALL") == before
    assert run_json("check", root, "--quick")["exit_status"] == 0
