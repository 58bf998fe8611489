"""Splitting again after the dataset has changed: no episode changes sides unless that is asked for."""

import asyncio
import json
import shutil
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dr_audit.audit.catalog import open_catalog
from dr_audit.schemas import Group, Uniform
from dr_audit.schemas.store import PROVENANCE_DIR
from support import FIXTURES, edit_json, run, run_json
from support.leaks import filmed, recorded, scene
from support.synthetic import kept, trajectories, write_dataset, write_provenance
from support.tui import opened, press, screen_text

PATHS = list(trajectories(60, 12))
FRICTION = {"name": "friction", "distribution": Uniform(low=0, high=1)}


class Collection:
    """A dataset that is recorded, edited and split. An episode is its number in PATHS, wherever it stands."""

    def __init__(self, folder):
        self.folder, self.file, self.episodes, self.root = folder, folder / "split.json", [], None
        self._names = count()

    def _written(self, episodes):
        root = self.folder / f"d{next(self._names)}"
        return root, write_dataset(root, [PATHS[number] for number in episodes])

    def _record(self, before, new, groups, fields):
        root, fingerprints = self._written([*before, *new])
        if before:
            shutil.copytree(self.root / PROVENANCE_DIR, root / PROVENANCE_DIR)
        attempts = [
            kept(len(before) + place, fingerprints)
            | {"seed": number, "groups": [Group(seed=group)], "draws": {"friction": number * 0.618034 % 1}}
            | fields.get(number, {})
            for place, (number, group) in enumerate(zip(new, groups, strict=True))
        ]
        write_provenance(root, attempts, [FRICTION], run_id=root.name)
        return root

    def top_up(self, new, groups, fields=None):
        self.root = self._record(self.episodes, new, groups, fields or {})
        self.episodes = [*self.episodes, *new]
        return self

    def _edit(self, episodes, *originals):
        root, _ = self._written(episodes)
        assert run("relink", root, *(w for each in originals for w in ("--from", each))).exit_code == 0
        self.root, self.episodes = root, episodes

    def merge_after(self, new, groups):
        """The other dataset comes first, so every episode is renumbered."""
        self._edit([*new, *self.episodes], self._record([], new, groups, {}), self.root)

    def delete(self, unwanted):
        self._edit([number for number in self.episodes if number not in unwanted], self.root)

    def run_split(self, *options):
        return run("split", self.root, "--output", self.file, "--format", "json", *options)

    def split(self, *options):
        result = self.run_split(*options)
        assert result.exit_code == 0, result.stderr
        self.saved = json.loads(result.stdout)
        return self.sides

    @property
    def sides(self):
        return {self.episodes[index]: side for side in ("train", "eval") for index in self.saved[side]}

    def check(self):
        return run_json("check", self.root, "--split", self.file)


@pytest.fixture
def data(tmp_path):
    """Ten episodes in groups of two, of which 8 and 9 evaluate."""
    collection = Collection(tmp_path).top_up(range(10), [n // 2 for n in range(10)])
    assert [n for n, side in collection.split().items() if side == "eval"] == [8, 9]
    return collection


STEPS = st.one_of(
    st.tuples(
        st.sampled_from(["top_up", "merge_after"]), st.lists(st.integers(0, 9), min_size=1, max_size=6)
    ),
    st.tuples(st.just("delete"), st.lists(st.integers(0, 20), min_size=1, max_size=3)),
)


@settings(max_examples=10)
@given(
    st.sampled_from([(), ("--claim", "in-distribution"), ("--hold-out", "friction > 0.7")]),
    st.lists(STEPS, min_size=2, max_size=4),
)
def test_no_episode_changes_sides_and_check_split_and_the_tui_agree(tmp_path_factory, terms, steps):
    data = Collection(tmp_path_factory.mktemp("d")).top_up(range(12), [n // 2 for n in range(12)])
    ever, unused = data.split(*terms, "--eval-fraction", 0.34), count(12)
    for step, numbers in steps:
        before = list(data.episodes)
        if step == "delete":
            # One episode of each side stays, or no split is possible.
            data.delete(set(numbers) - set({side: n for n, side in data.sides.items()}.values()))
        else:
            getattr(data, step)([next(unused) for _ in numbers], numbers)
        assert ("error" in (stale := data.check()) and "is stale" in (stale["error"] or "")) == (
            before != data.episodes
        )
        sides = data.split()
        assert all(sides[number] == side for number, side in ever.items() if number in data.episodes)
        ever |= sides
        report = data.check()
        assert (report["exit_status"], report["split"]["sides"]) == (
            0,
            {s: data.saved[s] for s in ("train", "eval")},
        )

    async def shown():
        async with opened(data.root, split=data.file) as pilot:
            return pilot.app.session.audited.report.model_dump(mode="json")

    assert asyncio.run(shown()) == report


def test_a_top_up_follows_its_groups_and_then_the_fraction(data):
    before = data.sides
    sides = data.top_up(range(10, 20), [4, 0, *(5 + n // 2 for n in range(8))]).split()
    assert sides.items() >= before.items()
    assert (sides[10], sides[11], list(sides.values()).count("eval")) == ("eval", "train", 3)
    assert "Kept 10 episodes" in data.saved["notes"][0]
    written = data.file.read_text()
    assert (data.split(), data.split("--eval-fraction", 0.2), data.file.read_text()) == (
        sides,
        sides,
        written,
    )


@pytest.mark.parametrize("side", ["train", "eval"])
def test_new_episodes_can_be_sent_to_one_side_unless_they_would_leak(data, side):
    sides = data.top_up([10, 11, 12, 13], [0, 4, 7, 8]).split("--new-to", side)
    assert [sides[n] for n in (10, 11, 12, 13)] == ["train", "eval", side, side]


def test_a_new_episode_that_ties_the_sides_together_is_left_out(data):
    data.top_up([10, 11], [4, 4], {10: {"seed": 0}}).split()
    assert (data.saved["unused"], data.sides[11]) == ([10], "eval")


def test_fresh_says_which_episodes_change_sides(data):
    data.top_up(range(10, 20), [n // 2 for n in range(10, 20)]).split("--fresh")
    assert data.saved["changed_sides"] == [8, 9]
    assert "2 episodes changed sides: 8, 9" in data.saved["notes"][0]


def test_other_terms_on_an_unchanged_dataset_plan_anew_and_say_so(data):
    data.split("--claim", "in-distribution")
    assert data.saved["changed_sides"]
    assert "changed sides" in data.saved["notes"][0]


def test_kept_sides_that_leak_under_the_claim_are_refused(data):
    data.split("--claim", "in-distribution")
    before = data.file.read_text()
    result = data.top_up([10], [9]).run_split("--claim", "held-out")
    assert (result.exit_code, "--fresh" in result.stderr, data.file.read_text()) == (2, True, before)


def test_keep_reads_one_file_and_writes_another(data, tmp_path):
    before, first = data.sides, data.file
    data.file = tmp_path / "second.json"
    data.merge_after([10, 11], [7, 7])
    assert data.split("--keep", first).items() >= before.items()


def test_a_side_that_was_edited_by_hand_is_kept(data):
    with edit_json(data.file) as file:
        file["train"], file["eval"] = "2-7", "0-1, 8-9"
    data.merge_after([10, 11], [7, 7])
    assert {n for n, side in data.split().items() if side == "eval"} == {0, 1, 8, 9}


def test_an_episode_that_was_deleted_or_excluded_returns_to_its_side(data):
    whole = data.top_up([10, 11], [5, 5]).root
    before, episodes = data.split("--new-to", "eval"), data.episodes
    data.delete({8, 9})
    data.split("--exclude", "seed = 10")
    assert [data.episodes[index] for index in data.saved["excluded"]] == [10]
    data.root, data.episodes = whole, episodes
    assert data.split("--exclude", "false", "--new-to", "train") == before


def test_an_exclusion_by_number_does_not_pass_to_the_episode_that_takes_the_number(data):
    data.split("--exclude", "episode_index = 3")
    data.delete({0})
    data.split()
    assert [data.episodes[index] for index in data.saved["excluded"]] == [3]


def test_a_group_that_was_deleted_and_collected_again_returns_to_its_side(data):
    data.delete({0, 1})
    sides = data.top_up([10, 11], [0, 5]).split("--new-to", "eval")
    assert (sides[10], sides[11]) == ("train", "eval")


def test_a_file_by_hand_passes_on_its_share_and_never_evaluates_what_it_trains_on(data):
    data.file.write_text('{"train": "0:6", "eval": "5:10", "claim": "in-distribution"}')
    assert data.split()[5] == "train"
    assert json.loads(data.file.read_text())["eval_fraction"] == 0.4


def test_keep_says_what_changes_in_the_file_that_it_replaces(data, tmp_path):
    (tmp_path / "other.json").write_text('{"eval": [0, 1]}')
    data.split("--keep", tmp_path / "other.json")
    assert data.saved["changed_sides"] == [0, 1, 8, 9]


def test_an_edit_that_dropped_the_provenance_is_told_to_relink(data):
    shutil.rmtree(data.root / PROVENANCE_DIR)
    assert "dr-audit relink" in data.run_split().stderr


def test_episodes_are_known_by_their_values_where_attempts_are_numbered_by_position(data):
    before, name = data.sides, data.root.name
    data.episodes = data.episodes[::-1]
    data.root, fingerprints = data._written(data.episodes)
    attempts = [kept(place, fingerprints) | {"groups": [Group(seed=place // 2)]} for place in range(10)]
    write_provenance(data.root, attempts, run_id=name)
    assert data.split() == before


async def test_the_tui_keeps_what_a_file_remembers_and_warns_before_episodes_change_sides(data):
    data.delete({2})
    data.split("--exclude", "seed = 3", "--eval-fraction", 0.4)
    before = json.loads(data.file.read_text())
    async with opened(data.root, size=(200, 40), split=data.file) as pilot:
        for keys in (["5"], ["a"], ["enter"], ["enter"]):
            await press(pilot, *keys)
        assert "keeping the sides" in screen_text(pilot)
        for keys in (["m"], ["w"], ["enter"]):
            await press(pilot, *keys)
        assert "would change sides" in screen_text(pilot)
        await press(pilot, *"rep", "enter")
    after = json.loads(data.file.read_text())
    assert after["eval"][:2] == [0, 1] != before["eval"][:2]
    assert [after[key] for key in ("known", "exclude", "excluded")] == [before["known"], "seed = 3", [2]]


def test_failures_and_labelled_episodes_are_excluded_and_stay_so(data):
    data.top_up([10, 11], [0, 4], {10: {"outcome": "failure"}})
    open_catalog(data.root).labels.set([3], "label", "bad")
    data.split("--exclude", "label = 'bad'")
    assert data.saved["excluded"] == json.loads(data.file.read_text())["excluded"] == [3, 10]
    assert "failure-in-training" in data.check()["passed"]
    data.split()
    assert data.saved["excluded"] == [3, 10]
    assert data.split("--include-failures")[10] == "train"


def test_a_split_file_of_the_first_release_is_kept_after_a_top_up_and_refused_after_a_deletion(data):
    with edit_json(data.file) as file:
        for key in ("known", "excluded", "eval_fraction", "exclude", "include_failures"):
            del file[key]
    before, released = data.sides, data.file.read_text()
    assert data.top_up(range(10, 20), [n // 2 for n in range(10, 20)]).split().items() >= before.items()
    data.file.write_text(released)
    data.delete({0})
    result = data.run_split()
    assert (result.exit_code, "by number alone" in result.stderr, data.file.read_text()) == (
        2,
        True,
        released,
    )


def test_a_split_of_another_dataset_is_replaced_but_cannot_be_kept(data):
    other = FIXTURES / "l11_banana_dr"
    assert "placed no episode" in run("split", other, "--keep", data.file, "--output", data.file).stderr
    assert "None of its episodes" in run_json("split", other, "--output", data.file)["notes"][0]


def test_episodes_are_known_without_provenance_and_after_a_feature_is_added(tmp_path):
    write_dataset(tmp_path / "a", PATHS[:5])
    write_dataset(tmp_path / "b", [path | {"next.reward": path["action"][:, :1]} for path in PATHS[9::-1]])
    assert run_json("split", tmp_path / "a", "--output", tmp_path / "s.json")["eval"] == [4]
    again = run_json("split", tmp_path / "b", "--output", tmp_path / "s.json")
    assert (5 in again["eval"], {6, 7, 8, 9} <= set(again["train"])) == (True, True)


@pytest.mark.parametrize("with_provenance", [False, True])
def test_episodes_with_equal_values_are_told_apart(tmp_path, with_provenance):
    def write(name, looks):
        scenes = [scene(table=(50 * look, 90, 90)) for look in looks]
        if with_provenance:
            attempts = {"seed": looks, "group": looks, "attempt_index": looks, "draws": [{}] * len(looks)}
            recorded(
                tmp_path / name,
                episodes=PATHS[:1] * len(looks),
                scenes=scenes,
                run={"run_id": "r"},
                **attempts,
            )
        else:
            filmed(tmp_path / name, PATHS[:1] * len(looks), scenes)
        saved = run_json("split", tmp_path / name, "--eval-fraction", 0.5, "--output", tmp_path / "s.json")
        return {looks[index] for index in saved["eval"]} - {4}

    assert write("a", [0, 1, 2, 3]) == write("b", [3, 4, 1, 2, 0]) == {2, 3}
