"""Reading an HDF5 file, and nothing but that file: a link or an array in it can name any other.

Reach members through `member`, never by h5py's own indexing. Damage is an `OSError` or a `ValueError`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any, TypeAlias

from numpy.typing import NDArray

from dr_audit.audit.foundation import limits
from dr_audit.audit.foundation.extras import import_extra

Node: TypeAlias = Any
"""An h5py file, group or dataset."""

HDF5_SUFFIXES = (".h5", ".hdf5")

_MOST_LINKS = 4


@contextmanager
def open_hdf5(path: Path, cache_bytes: int | None = None) -> Iterator[Node]:
    h5py = import_extra("h5py", "hdf5", "reading HDF5")
    import_extra("hdf5plugin", "hdf5", "reading HDF5")  # importing it registers Blosc and other filters
    try:
        with h5py.File(path, "r", locking=False, rdcc_nbytes=cache_bytes) as file:
            yield file
    except (KeyError, RuntimeError, TypeError, OverflowError) as error:  # how h5py reports some damage
        raise ValueError(str(error)) from error


def member(group: Node, path: str, links: int = _MOST_LINKS) -> Node | None:
    """What lies at a path under `group`, if anything does."""
    import h5py

    node = group.file if path.startswith("/") else group
    for name in (name for name in path.split("/") if name not in ("", ".")):
        # The low-level calls look at the link alone, and take a tenth of the time.
        if not isinstance(node, h5py.Group) or not node.id.links.exists(name.encode()):
            return None
        kind = node.id.links.get_info(name.encode()).type
        if kind == h5py.h5l.TYPE_HARD:
            node = node[name]
        elif kind == h5py.h5l.TYPE_SOFT and links:
            node = member(node, node.get(name, getlink=True).path, links - 1)
        else:
            raise ValueError(f"{_place(node, name)} is a link that may lead outside the file")
    if isinstance(node, h5py.Dataset):
        storage = node.id.get_create_plist()
        if storage.get_external_count() or storage.get_layout() == h5py.h5d.VIRTUAL:
            raise ValueError(f"{_place(node)} is stored outside the file")
    return node


def is_group(node: Node | None) -> bool:
    import h5py

    return isinstance(node, h5py.Group)


def members(group: Node, path: str = "") -> Iterator[tuple[str, Node]]:
    """Those of the group at a path, by name. None if there is no such group."""
    parent: Node = member(group, path)
    for name in parent if is_group(parent) else ():
        if not isinstance(name, str):
            raise ValueError(f"a name in {_place(parent)} is not text")
        yield name, member(parent, name)


def array(group: Node, path: str = "") -> Node:
    """The array of numbers at a path, unread. It has at least one dimension."""
    node: Node = member(group, path)
    if node is None:
        raise ValueError(f"{_place(group, path)} is missing")
    if not getattr(node, "shape", None) or node.dtype.kind not in "biuf":
        raise ValueError(f"{_place(node)} is not an array of numbers")
    return node


def rows(group: Node, path: str = "", count: int | None = None) -> NDArray[Any]:
    """The first `count` rows of the array at a path, or all, as (rows, width)."""
    node = array(group, path)
    length, width = min(len(node), count or len(node)), prod(node.shape[1:])
    if length * width > limits.HDF5_VALUES:
        raise ValueError(f"{_place(node)} has more than the limit of {limits.HDF5_VALUES:,} values")
    values: NDArray[Any] = node[:length]
    return values.reshape(length, width)


def first_row(group: Node, path: str = "") -> NDArray[Any]:
    found = rows(group, path, 1)
    if not 0 < found.size <= limits.STATE_VALUES:
        raise ValueError(f"the first row of {_place(group, path)} has {found.size:,} values")
    return found.ravel()


def text(node: Node, attribute: str) -> str:
    """Empty if the attribute is absent."""
    value = node.attrs.get(attribute, "")
    if not isinstance(value, str | bytes):
        raise ValueError(f"the {attribute} of {_place(node)} is not text")
    return value if isinstance(value, str) else value.decode(errors="replace")


def _place(node: Node, path: str = "") -> str:
    return f"{node.name}/{path}".strip("/")
