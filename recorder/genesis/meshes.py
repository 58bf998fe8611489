"""The fruit and the bowl, generated: a smooth mesh to look at, and a few convex pieces to collide with."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Color = tuple[float, float, float]

BANANA, LEMON, PLUM, BOWL = "011_banana", "014_lemon", "018_plum", "024_bowl"
FRUITS = (BANANA, LEMON, PLUM)
BOWL_RADIUS, BOWL_HEIGHT = 0.115, 0.055

_BROWN, _GREEN = (0.23, 0.15, 0.07), (0.25, 0.45, 0.12)


@dataclass(frozen=True)
class Mesh:
    vertices: Array
    faces: NDArray[np.int64]


@dataclass(frozen=True)
class Shape:
    """In metres. A fruit lies along x, with its origin where the fingers should close on it along y."""

    skin: Mesh
    """The part that takes the drawn colour."""
    trim: list[tuple[Mesh, Color]]
    hulls: list[Array]
    """The corners of each convex piece."""
    mass: float
    centre_of_mass: tuple[float, float, float] = (0, 0, 0)

    @property
    def rest_height(self) -> float:
        return -min(float(hull[:, 2].min()) for hull in self.hulls)


@cache
def shape(name: str) -> Shape:
    return {BANANA: _banana, LEMON: _lemon, PLUM: _plum, BOWL: _bowl}[name]()


@cache
def mjcf(name: str) -> str:
    """The object as a self-contained MJCF document. Its skin comes first, and only the bowl is fixed."""
    form = shape(name)
    root = Element("mujoco", model=name)
    assets, body = SubElement(root, "asset"), SubElement(SubElement(root, "worldbody"), "body", name=name)
    if name != BOWL:
        SubElement(body, "freejoint")
    # That of a solid box around the object.
    squares = np.ptp(np.concatenate(form.hulls), axis=0) ** 2
    inertia = form.mass * (squares.sum() - squares) / 12
    centre = _numbers(np.array(form.centre_of_mass))
    SubElement(body, "inertial", pos=centre, mass=str(form.mass), diaginertia=_numbers(inertia))
    for index, (mesh, rgb) in enumerate([(form.skin, (1, 1, 1)), *form.trim]):
        part = f"{name}_visual_{index}"
        faces = " ".join(map(str, mesh.faces.ravel()))
        SubElement(assets, "mesh", name=part, vertex=_numbers(mesh.vertices), face=faces)
        rgba = _numbers(np.array([*rgb, 1]))
        SubElement(body, "geom", type="mesh", mesh=part, rgba=rgba, contype="0", conaffinity="0", group="2")
    for index, hull in enumerate(form.hulls):
        part = f"{name}_hull_{index}"
        SubElement(assets, "mesh", name=part, vertex=_numbers(hull))
        SubElement(body, "geom", type="mesh", mesh=part, group="3")
    return tostring(root, encoding="unicode")


def _banana() -> Shape:
    def rings(along: list[float] | Array, radii: list[float] | Array, sides: int, ridge: float = 0) -> Array:
        """Cross-sections along an arc. `along` is -1 at the blossom end and 1 at the stalk."""
        bend, arc = np.asarray(along)[:, None] * 0.78, 0.1
        around = _angles(sides)
        radius = np.asarray(radii)[:, None] * (1 + ridge * np.cos(5 * around))
        reach = arc + radius * np.cos(around)
        return np.stack([reach * np.sin(bend), reach * np.cos(bend) - arc, radius * np.sin(around)], axis=-1)

    def girth(along: Array) -> Array:
        return np.asarray(0.0045 + 0.0135 * (1 - np.abs(along) ** 3.2) ** 0.85)

    along = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 33))
    skin = rings([*along, 1.06, 1.2], [*girth(along), 0.004, 0.0045], 20, ridge=0.04)
    stalk = rings([1.2, 1.25], [0.0047, 0.005], 10)
    blossom = rings([-1.06, -1.03, -0.985], [0.0025, 0.0045, 0.0058], 10)
    joints = np.array([-1, -0.65, -0.22, 0.22, 0.65, 1])
    corners = rings(joints, [0.006, 0.0178, 0.0178, 0.0178, 0.0178, 0.006], 8)
    return Shape(
        _loft(skin),
        [(_loft(stalk), _BROWN), (_loft(blossom), _BROWN)],
        [np.concatenate(pair) for pair in pairwise(corners)],
        mass=0.12,
        centre_of_mass=(0, -0.005, 0),
    )


def _lemon() -> Shape:
    turn = np.linspace(0.16, np.pi - 0.16, 21)
    x = [-0.043, -0.041, *(-0.036 * np.cos(turn)), 0.041, 0.044]
    radii = [0.002, 0.004, *(0.027 * np.sin(turn) ** 0.85), 0.0042, 0.002]
    hull = _spindle([-0.04, -0.014, 0.014, 0.04], [0.008, 0.0275, 0.0275, 0.008], 8)
    button = _spindle([-0.0445, -0.0425], [0.002, 0.003], 8)
    return Shape(_loft(_spindle(x, radii, 24)), [(_loft(button), _GREEN)], [hull.reshape(-1, 3)], mass=0.12)


def _plum() -> Shape:
    turn = np.linspace(0.1, np.pi - 0.1, 21)
    skin = _spindle(-0.029 * np.cos(turn), 0.026 * np.sin(turn), 32)
    # The crease that runs along the top of a plum.
    skin[..., 1:] *= (1 - 0.09 * np.exp(-(((_angles(32) - np.pi / 2) / 0.18) ** 2)))[:, None]
    hull = _spindle([-0.028, -0.011, 0.011, 0.028], [0.009, 0.0268, 0.0268, 0.009], 8)
    stalk = _spindle([0.027, 0.039], [0.0012, 0.0016], 6)
    return Shape(_loft(skin), [(_loft(stalk), _BROWN)], [hull.reshape(-1, 3)], mass=0.11)


def _bowl() -> Shape:
    foot, wall, sides = 0.055, 0.005, 12

    def upright(heights: list[float] | Array, radii: list[float] | Array, count: int) -> Array:
        return np.roll(_spindle(heights, radii, count), -1, axis=-1)

    turn = np.linspace(0, 1.25, 10)
    radii = foot + (BOWL_RADIUS - foot) * np.sin(turn) / np.sin(turn[-1])
    heights = BOWL_HEIGHT * (1 - np.cos(turn)) / (1 - np.cos(turn[-1]))
    inner_heights = wall + heights * (1 - wall / BOWL_HEIGHT)
    skin = upright(
        [*heights, BOWL_HEIGHT + wall / 2, *inner_heights[::-1], wall],
        [*radii, BOWL_RADIUS - wall / 3, *(radii - wall)[::-1], foot / 2],
        48,
    )
    # Staves around a disc, since one convex piece would fill the bowl.
    floor = 0.074
    staves = upright(
        [wall, BOWL_HEIGHT, BOWL_HEIGHT, 0],
        [floor, BOWL_RADIUS - wall, BOWL_RADIUS + wall, floor + wall],
        sides,
    )
    hulls = [staves[:, [side, (side + 1) % sides]].reshape(-1, 3) for side in range(sides)]
    disc = upright([0, wall], [floor + wall, floor + wall], sides)
    return Shape(_loft(skin), [], [disc.reshape(-1, 3), *hulls], mass=0.3)


def _angles(sides: int) -> Array:
    """Offset by half a side, so that an octagon has a flat side to lie on and two to be gripped by."""
    return np.asarray((np.arange(sides) + 0.5) * 2 * np.pi / sides, dtype=np.float64)


def _spindle(x: list[float] | Array, radii: list[float] | Array, sides: int) -> Array:
    """Rings around the x axis."""
    radius, around = np.asarray(radii)[:, None], _angles(sides)
    axes = np.broadcast_arrays(np.asarray(x)[:, None], radius * np.cos(around), radius * np.sin(around))
    return np.stack(axes, axis=-1)


def _loft(rings: Array) -> Mesh:
    """A closed surface through a sequence of rings, facing outward."""
    count, sides, _ = rings.shape
    here = np.arange(count * sides).reshape(count, sides)
    beside = np.roll(here, -1, axis=1)
    first, last = np.full(sides, here.size), np.full(sides, here.size + 1)
    triangles = [
        (here[:-1], beside[:-1], beside[1:]),
        (here[:-1], beside[1:], here[1:]),
        (first, beside[0], here[0]),
        (last, here[-1], beside[-1]),
    ]
    faces = np.concatenate([np.stack(corners, axis=-1).reshape(-1, 3) for corners in triangles])
    return Mesh(np.concatenate([rings.reshape(-1, 3), rings[[0, -1]].mean(axis=1)]), faces)


def _numbers(values: Array) -> str:
    return " ".join(f"{value:.6g}" for value in values.round(8).ravel() + 0.0)
