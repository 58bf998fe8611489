import pytest

from support.docs import examples
from support.recording import stored

(WITH_LEROBOT,) = examples("test_a_lerobot_loop_needs_at_most_five_added_lines")
OTHERS = examples("test_an_example_records_without_a_problem")


@pytest.mark.parametrize("example", OTHERS, ids=range(len(OTHERS)))
def test_an_example_records_without_a_problem(example, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    (root,) = tmp_path.glob("runs/*")
    assert "failure" in {attempt.outcome for attempt in stored(root).attempts}
    assert caplog.text == ""


@pytest.mark.sim
def test_a_lerobot_loop_needs_at_most_five_added_lines(tmp_path, monkeypatch):
    lines = WITH_LEROBOT.splitlines()
    original = [line for line in lines if not line.endswith("# added")]
    assert len(lines) - len(original) == 4
    for name, program in {"before": original, "after": lines}.items():
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        exec("\n".join(program), {})
    before, after = (tmp_path / name / "datasets/slide" for name in ("before", "after"))
    assert (before / "meta/info.json").read_text() == (after / "meta/info.json").read_text()
    outcomes = {(attempt.failure_reason, attempt.episode_status) for attempt in stored(after).attempts}
    assert outcomes == {(None, "saved"), ("stopped short", "never_saved")}
