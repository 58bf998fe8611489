"""`split` as a column, wherever a user types SQL."""

import re
import secrets

import pyarrow as pa

from dr_audit.audit.analyses.splits.split import TRAIN, Split
from dr_audit.audit.catalog import Catalog, QueryError

_VIEWS = ("attempts", "episodes", "labelled_attempts", "labelled_episodes")
_NAMED = re.compile(r"(?<![\w.])(?:(?:attempts|episodes|\w)\.)?split(?![\w.]|\s*\()", re.IGNORECASE)
_DEFINED = re.compile(r'\bAS\s+"?split\b', re.IGNORECASE)


def side_table(catalog: Catalog, split: Split | None) -> pa.Table:
    """Each episode's side, such as `train`, or `train+eval` for one on both."""
    sides = split.sides if split else {}
    if split and split.eval_catalog:
        sides = {
            name: own for name, own in sides.items() if (name != TRAIN) == (catalog is split.eval_catalog)
        }
    episodes = catalog.dataset.episodes
    names = ["+".join(name for name, own in sides.items() if index in own) or None for index in episodes]
    return pa.table({"episode_index": pa.array(episodes, pa.int64()), "split": pa.array(names, pa.string())})


def names_split(catalog: Catalog, *typed: str | None) -> bool:
    """Whether this SQL uses `split`, and neither it nor the dataset has a column of that name."""
    sql = " ".join(re.sub("'[^']*'", "", text or "") for text in typed)
    own = [*catalog.dataset.value_columns, *(parameter.name for parameter in catalog.parameters)]
    return bool(_NAMED.search(sql)) and not _DEFINED.search(sql) and "split" not in map(str.lower, own)


def knowing_split(catalog: Catalog, split: Split | None, *typed: str | None) -> Catalog:
    """The catalog to ask this SQL of: if it uses `split`, each view of attempts or episodes has that."""
    if not names_split(catalog, *typed):
        return catalog
    if split is None:
        raise QueryError("the column split needs a split: name one, such as with --eval or --split")
    sides = f"sides_{secrets.token_hex(8)}"
    catalog.attach(sides, side_table(catalog, split))
    side = f"(SELECT split FROM main.{sides} s WHERE s.episode_index = v.episode_index) AS split"
    return catalog.shadowed("VIEW", **{view: f"SELECT *, {side} FROM main.{view} v" for view in _VIEWS})
