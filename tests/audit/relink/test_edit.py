"""`edit`, around commands that behave as LeRobot's do. test_lerobot.py runs the real ones."""

import errno
import shlex
import shutil
import subprocess
import sys

import pytest

from dr_audit.audit.analyses.relink.edit import EditReport
from dr_audit.audit.catalog import open_catalog
from support import cut, run, run_json
from support.synthetic import kept, trajectories, write_dataset, write_provenance

PATHS = list(trajectories(5, 6))
PROGRAM = [sys.executable, "-c", "from dr_audit.audit.cli import main; main()"]
TRACE = "attempts/run/4/trace.parquet"


@pytest.fixture
def root(tmp_path):
    """Four episodes, and a labelled failure with a trace."""
    fingerprints = write_dataset(root := tmp_path / "data sets" / "banana", PATHS[:4])
    attempts = [kept(i, fingerprints) | {"seed": i} for i in range(4)]
    write_provenance(root, [*attempts, {"outcome": "failure", "seed": 4, "trace": TRACE}])
    (root / TRACE).parent.mkdir(parents=True)
    (root / TRACE).write_text("trace")
    open_catalog(root).labels.set([4], "label", "slipped")
    return root


def replacing(root, *episodes):
    """A shell command that leaves these episodes, and the original at `_old`."""
    write_dataset(new := root.parent.parent / "".join(map(str, episodes)), [PATHS[i] for i in episodes])
    new, old, root = map(shlex.quote, (str(new), f"{root}_old", str(root)))
    return f"rm -rf {old}; mv {root} {old}; mv {new} {root}"


def edit(root, script):
    return run("edit", root, "--", "sh", "-c", script)


def state(root):
    catalog = open_catalog(root)
    return catalog.column("SELECT seed FROM episodes"), catalog.labels.of(4)[0], (root / TRACE).read_text()


def folders(root):
    return sorted(path.name.rstrip("0123456789-") for path in root.parent.iterdir())


def test_edits_in_a_row_and_several_in_one_command(root):
    assert edit(root, replacing(root, 1, 2, 3)).exit_code == 0
    assert edit(root, f"{replacing(root, 2, 3)}; {replacing(root, 3)}").exit_code == 0
    assert state(root) == ([3], "slipped", "trace")
    assert folders(root) == ["banana", "banana_old"]


def test_the_copy_stays_while_an_episode_is_unmatched(root):
    result = run("edit", root, "--format", "json", "--", "sh", "-c", replacing(root, 0, 4))
    (copy,) = root.parent.glob("*_before_edit_*")
    assert (result.exit_code, EditReport.model_validate_json(result.stdout).kept_copy) == (1, str(copy))
    assert (state(root)[0], state(copy)) == ([0, None], ([0, 1, 2, 3], "slipped", "trace"))


def test_the_copy_stays_if_it_has_a_run_that_cannot_be_read(root):
    write_provenance(root, [{"outcome": "failure"}], run_id="other")
    cut(root / "meta/provenance/other/attempts.parquet")
    edit(root, replacing(root, 0, 1))
    assert "banana_before_edit_" in folders(root)


@pytest.mark.parametrize("ending", ["exit 3", "kill -9 $$"])
@pytest.mark.parametrize("damage", ['rm -r "{}"', 'rm -r "{}"/meta', 'echo > "{}"/meta/info.json'])
def test_a_command_that_fails_leaves_the_dataset_as_it_was(root, damage, ending):
    fingerprint = run_json("show", root)["fingerprint"]
    result = edit(root, f"{damage.format(root)}; {ending}")
    assert (result.exit_code, "is as it was before" in result.stderr) == (2, True)
    assert (run_json("show", root)["fingerprint"], state(root)[1]) == (fingerprint, "slipped")


@pytest.mark.parametrize(
    ("command", "said"),
    [("true", "did not change"), ("false", "unchanged"), ("no-such", "no program no-such")],
)
def test_a_command_that_changes_nothing_leaves_nothing(root, command, said):
    result = run("edit", root, "--", command)
    assert (result.exit_code, said in result.stderr, folders(root)) == (2, True, ["banana"])


@pytest.mark.parametrize("signal", ["KILL", "TERM"])
def test_after_edit_itself_is_killed_the_next_one_says_how_to_go_on(root, signal):
    script = f"{replacing(root, 1, 2, 3)}; {replacing(root, 2, 3)}; kill -{signal} $PPID"
    assert subprocess.run([*PROGRAM, "edit", root, "--", "sh", "-c", script]).returncode
    remedy = shlex.split(edit(root, replacing(root, 3)).stderr.split("`")[1])
    assert run(*remedy[1:]).exit_code == 0
    assert state(root) == ([2, 3], "slipped", "trace")


def test_ctrl_c_leaves_the_dataset_as_it_was(root):
    script = f"{replacing(root, 3)}; kill -INT $PPID; exec sleep 60"
    assert subprocess.run([*PROGRAM, "edit", root, "--", "sh", "-c", script]).returncode == 2
    assert state(root) == ([0, 1, 2, 3], "slipped", "trace")


def test_nothing_runs_without_room_for_the_copy(root, monkeypatch):
    def fill_disk(source, target):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "copy2", fill_disk)
    assert "No space left" in edit(root, replacing(root, 3)).stderr
    assert (state(root)[0], folders(root)) == ([0, 1, 2, 3], ["banana"])
