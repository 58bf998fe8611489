import pytest

from support import SIDECAR, run, run_json

WAIVER = '[[waive]]\nrule = "provenance-missing"\nreason = "recorded by André on the real robot"\n'


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_a_waiver_reads_the_same_however_it_was_saved(l11, project, encoding, newline):
    (l11 / SIDECAR).unlink()
    (project / "dr-audit.toml").write_text(WAIVER, encoding=encoding, newline=newline)
    report = run_json("check", l11, "--quick")
    assert (report["verdict"], report["waived"][0]["reason"]) == (
        "pass",
        "recorded by André on the real robot",
    )


def test_pyproject_is_found_from_a_subfolder_and_its_paths_are_its_own(l11, project, monkeypatch):
    (project / "pyproject.toml").write_text(
        '[tool.dr-audit]\nsplit = "split.json"\nclaim = "in-distribution"'
    )
    (project / "split.json").write_text('{"eval": [1, 3]}')
    (project / "deep").mkdir()
    monkeypatch.chdir(project / "deep")
    split = run_json("check", l11, "--quick")["split"]
    assert (split["sides"]["eval"], split["claim"]) == ([1, 3], "in-distribution")


def test_a_flag_outranks_the_file(l11, project):
    (project / "dr-audit.toml").write_text('eval-split = 0.25\nclaim = "held-out"\ndepth = "deep"')
    report = run_json("check", l11, "--eval", "2:4", "--quick")
    assert (report["split"]["sides"]["eval"], report["split"]["claim"], report["depth"]) == (
        [2, 3],
        "held-out",
        "quick",
    )


def test_a_dataset_cannot_waive_its_own_findings(l11, monkeypatch):
    (l11 / SIDECAR).unlink()
    (l11 / "dr-audit.toml").write_text(WAIVER)
    monkeypatch.chdir(l11)
    assert run("check", ".", "--quick").exit_code == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('fail-om = "warning"', "did you mean fail-on"),
        ('fail-on = "info"', "'error' or 'warning'"),
        ('ignore = ["file-missing"]', "needs a reason"),
        ('[[waive]]\nrule = "file-missing"', "reason"),
        ('[[waive]]\nrule = "file-missing"\nreason = " "', "reason"),
        ('[[waive]]\nrule = "file-mising"\nreason = "x"', "did you mean file-missing"),
        ("claim = held-out", "line 1"),
    ],
)
def test_a_mistake_in_the_file_is_an_error_that_names_it(l11, project, text, words):
    (project / "dr-audit.toml").write_text(text)
    result = run("check", l11)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
