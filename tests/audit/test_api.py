"""`audit.open` and its methods, held to what the command line does."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from dr_audit import audit
from support import FIXTURES, SAMPLES, SIDECAR, WORLD, WRIST, run_json, video

DEMO, L11 = SAMPLES / "demo", FIXTURES / "l11_banana_dr"


@pytest.fixture(scope="module")
def demo():
    return audit.open(DEMO)


@pytest.mark.parametrize(
    ("command", "arguments", "flags"),
    [
        (
            "check",
            {"eval": range(24, 30), "claim": "held-out", "quick": True},
            "--eval 24:30 --claim held-out --quick",
        ),
        (
            "check",
            {"quick": True, "require": {"friction_ratio<0.5": "90%"}, "ignore": "selection-effect"},
            "--quick --require friction_ratio<0.5 90% --ignore selection-effect",
        ),
        ("show", {}, ""),
        ("show", {"episode": 2, "eval": np.array([1, 2])}, "--episode 2 --eval 1,2"),
        ("triage", {}, ""),
        ("coverage", {"by": "friction_ratio", "bins": 3}, "--by friction_ratio --bins 3"),
        ("diff", {"other": L11, "quick": True}, [L11, "--quick"]),
        ("repair", {"dry_run": True}, "--dry-run"),
    ],
)
def test_a_method_returns_the_document_that_its_command_prints(demo, capfd, command, arguments, flags):
    document = getattr(demo, command)(**arguments)
    assert capfd.readouterr() == ("", "")
    printed = run_json(command, DEMO, *(flags.split() if isinstance(flags, str) else flags))
    assert json.loads(document.model_dump_json(by_alias=True)) == printed


def test_what_sql_returns_can_be_passed_back(demo):
    episodes = demo.sql("SELECT episode_index FROM episodes WHERE episode_index >= 24")["episode_index"]
    assert demo.show(eval=episodes) == demo.show(eval="24:30")
    for episode in (episodes[0], episodes.to_numpy()[0]):
        assert demo.show(episode=episode) == demo.show(episode=24)
        assert np.array_equal(demo.frame(episode), demo.frame(24))
    assert len(demo.coverage("friction_ratio", bins=np.int64(3)).cells) == 3


def test_sql_and_frames(demo):
    table = demo.sql("FROM attempts WHERE outcome = 'failure' ORDER BY attempt")
    assert isinstance(table, pa.Table)
    first, last = (demo.frame(episode=0, camera=WORLD, index=index) for index in (0, -1))
    assert (first.dtype, first.shape[2], np.array_equal(first, last)) == (np.uint8, 3, False)
    assert np.array_equal(last, demo.frame(0, WORLD, demo.show(episode=0).frame_count - 1))
    assert demo.frame(attempt=table["attempt"][0].as_py()).ndim == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: audit.open("nowhere"), "does not exist"),
        (lambda data: audit.open(L11, eval="9"), "no episode 9"),
        (lambda data: audit.open(L11, evall="1"), "did you mean eval"),
        (lambda data: data.check(eval="1", claim="heldout"), "claim"),
        (lambda data: data.check(claim="held-out"), "no split"),
        (lambda data: data.check(fail_on="info"), "fail_on"),
        (lambda data: data.check(ignore="file-mising"), "did you mean file-missing"),
        (lambda data: data.check(quick=True, deep=True), "not both"),
        (lambda data: data.sql("DROP TABLE episodes"), "read-only"),
        (lambda data: data.frame(0, "nose"), "no camera nose"),
        (lambda data: data.frame(0, WORLD, 10**6), "no frame"),
        (lambda data: data.frame(99), "no episode 99"),
        (lambda data: data.coverage("seed", count="rows"), "--count"),
        (lambda data: data.split("/nowhere/split.json"), "no folder"),
    ],
)
def test_what_cannot_be_done_is_an_audit_error(demo, call, message):
    with pytest.raises(audit.AuditError, match=message):
        call(demo)


def test_it_follows_the_settings_and_a_methods_options_outrank_the_rest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dr-audit.toml").write_text('eval = "1,3"\ndepth = "quick"')
    assert audit.open(L11).check().verdict == "fail"
    assert audit.open(L11, config=False).check(quick=True).verdict == "pass"
    data = audit.open(L11, eval="2,3", claim="in-distribution")
    assert [data.check(eval="1", **more).verdict for more in ({}, {"claim": "held-out"})] == ["pass", "fail"]
    assert data.check(split=data.split("split.json", eval_fraction=0.5).output).split.sides["eval"] == [1, 3]


def test_a_verdict_is_of_the_dataset_as_it_is_now(l11, tmp_path):
    data, original = audit.open(l11), shutil.copytree(l11, tmp_path / "original")
    assert data.check().verdict == "pass"
    (l11 / SIDECAR).unlink()
    assert [finding.rule for finding in data.check().findings] == ["provenance-missing"]
    assert (data.relink(original).exit_status, data.check().verdict) == (0, "pass")
    (l11 / video(WRIST)).unlink()
    assert data.check().findings[0].rule == "file-missing"


def test_every_public_name_loads_and_is_explained():
    assert len(dir(audit)) > 10
    assert [name for name in dir(audit) if not getattr(audit, name).__doc__] == []


def test_importing_is_free_and_a_check_leaves_the_process_as_it_was():
    program = """if True:
        import gc, logging, os, signal, sys
        from dr_audit import audit
        assert not {"numpy", "pydantic", "duckdb", "click"} & sys.modules.keys()

        def state():
            handlers = list(map(signal.getsignal, (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE)))
            logs = logging.root.handlers[:], logging.root.level
            return handlers, logs, sys.stdout, sys.stderr, gc.get_threshold(), os.getcwd()

        before = state()
        assert audit.open(sys.argv[1]).check().verdict == "pass"
        assert state() == before and not {"click", "textual"} & sys.modules.keys()
    """
    result = subprocess.run([sys.executable, "-c", program, L11], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_a_process_can_fork_after_another_thread_has_decoded_a_frame():
    program = """if True:
        import multiprocessing, sys
        from concurrent.futures import ThreadPoolExecutor
        from dr_audit import audit

        pool = ThreadPoolExecutor(1)
        pool.submit(audit.open(sys.argv[1]).frame, 0).result()
        (child := multiprocessing.get_context("fork").Process(target=int)).start()
        child.join(30)
        child.kill()
        sys.exit(child.exitcode != 0)
    """
    assert subprocess.run([sys.executable, "-c", program, L11]).returncode == 0


def test_a_forked_process_can_query_what_its_parent_opened():
    program = """if True:
        import multiprocessing, sys
        from dr_audit import audit

        data = audit.open(sys.argv[1])
        data.sql("FROM attempts")
        (child := multiprocessing.get_context("fork").Process(target=data.sql, args=["FROM draws"])).start()
        child.join(30)
        child.kill()
        sys.exit(child.exitcode != 0)
    """
    assert subprocess.run([sys.executable, "-c", program, L11]).returncode == 0
