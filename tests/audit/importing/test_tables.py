"""Tables as people and spreadsheets save them: the same result as a clean one, or the cause."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.tables import find_roles, read_table, table_records

BIG = 2**64 - 1
ROWS = [
    {"episode": 0, "seed": BIG, "success": True, "mass": 1250.5, "pos": [0.5, -1], "look": "oak, dark"},
    {"episode": None, "seed": 7, "success": False, "mass": 0.125, "pos": [2, 3], "look": "none"},
]
EXPECTED = {
    "episode_index": [0, None],
    "seed": [BIG, 7],
    "outcome": ["success", "failure"],
    "mass": [1250.5, 0.125],
    "pos.0": [0.5, 2],
    "pos.1": [-1, 3],
    "look": ["oak, dark", "none"],
}
HEADER = "episode,seed,success,mass,pos.0,pos.1,look"
BODY = f'0,{BIG},true,1250.5,0.5,-1,"oak, dark"\n,7,false,0.125,2,3,none\n'
COLUMNS = {name: [row[name] for row in ROWS] for name in ROWS[0]}
SAVED = {
    "clean": f"{HEADER}\n{BODY}",
    "a German spreadsheet": "\ufeffRun of 3 May, 2026;;;;;;\r\n;;;;;;\r\n"
    "Episode;SEED;Success;mass;pos.0;pos.1;look\r\n"
    f"0;{BIG};WAHR;1.250,5;0,5;-1;oak, dark\r\n;;;;;;\r\n;7;FALSCH;0,125;2;3;none\r\n;;;;;;\r\n",
    "tabs": f"Episode Index\tseed\toutcome\tmass\tpos\tlook\n"
    f"0\t{BIG}\tSuccess\t1,250.5\t[ 0.5 -1. ]\toak, dark\n"
    "-1\t7\tfailed\t12.5%\t(2, 3)\tnone",
    "pandas": f',{HEADER}\n0,0.0,{BIG},1.0,1.2505e3,.5,-1,"oak, dark"\n1,NaN,7,0.0,0.125,2,3,none\n',
    "joined files": f"sep=,\n# a comment\n{HEADER}\n-,-,,---\n" + BODY.replace("\n", f"\n{HEADER}\n", 1),
    "JSON": json.dumps(ROWS),
    "JSON with settings": json.dumps({"version": 2, "attempts": ROWS}, indent=1),
    "JSON by column": json.dumps(COLUMNS),
    "JSON from pandas": json.dumps({name: dict(enumerate(column)) for name, column in COLUMNS.items()}),
    "JSON Lines": "\r\n\r\n".join(map(json.dumps, ROWS)),
}


def read(path, content=None):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    table = read_table(path)
    records = table_records(table, find_roles(table, {}))
    stated = {
        name: c for name, c in records.attempts.to_pydict().items() if name != "name" and set(c) != {None}
    }
    return stated | {name: column.to_pylist() for name, column in records.draws.items()}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_one_table_however_it_was_saved(tmp_path, content):
    assert read(tmp_path / "table", content) == EXPECTED


def test_parquet(tmp_path):
    table = pa.table(COLUMNS | {"seed": pa.array(COLUMNS["seed"], pa.uint64()), "episode": [0.0, None]})
    pq.write_table(table, tmp_path / "table")
    assert read(tmp_path / "table") == EXPECTED
    with pytest.raises(UnreadableError, match="Parquet"):
        read(tmp_path / "table", (tmp_path / "table").read_bytes()[:-9])


def test_roles_by_map_and_under_other_names(tmp_path):
    content = f"rng,seed,light.seed,metrics.success,asset\n1,2,3,no,{BIG}\n"
    assert read(tmp_path / "table", content) == {
        "rng": [1],
        "seed": [2],
        "outcome": ["failure"],
        "light.seed": [3],
        "asset": [str(BIG)],
    }
    table = read_table(tmp_path / "table")
    assert find_roles(table, {"seed": "RNG", "outcome": ""}) == {"seed": "rng"}
    assert read(tmp_path / "table", "seed,failure_reason\n1,\n2,slip\n")["outcome"] == ["success", "failure"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("seed,x\n1.84467E+19,1\n", "line 2: seed '1.84467E.19' has lost digits"),
        ("seed,x\n18446744073709500000,1\n1234567890123450000,2\n", "line 2: .* has lost digits"),
        (f"seed,x\n1,1\n{BIG + 1},1\n", "line 3: .* is too large"),
        ("episode,x\n0,1\nTotal,1\n", "line 3: episode 'Total' is not a whole number"),
        ("episode,x\n0.5,1\n", "is not a whole number"),
        ("seed;x\n1;1,250\n2;2,500\n", "line 2: x '1,250' may have a decimal mark or a thousands separator"),
        ("seed;x\n1;0,25\n2;0.25\n", "another decimal mark"),
        ("seed,x\n1,0.5\n2,#DIV/0!\n3,0.7\n", "line 3: x '#DIV/0!' is not a number"),
        ("seed,x\n1,0.5\n2,0,5\n", "line 3 has 3 cells"),
        ("seed,x,y\n1,0.5,2\n2,0.", "line 3 is cut short"),
        ("seed,success\n1,maybe\n", "'maybe' is not an outcome"),
        ("seed,x,x\n1,2,3\n", "two columns are named x"),
        ("Seed,seed \n1,2\n", "both Seed and seed"),
        ("1,2\n3,4\n", "no header"),
        ("seed,x\n", "no rows"),
        ("", "empty"),
        ("seed,x\n1,é\n".encode("utf-16"), "save it as CSV UTF-8"),
        ('{"seed": 1}\n{"seed": 2}\n{"see', "line 3 is not valid JSON"),
        ('[{"seed": 1}, ', "not valid JSON"),
        ("[[1, 2]]", "row 1 is not an object"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_what_cannot_be_read_names_its_cause(tmp_path, content, cause):
    with pytest.raises(UnreadableError, match=cause):
        read(tmp_path / "table", content)
