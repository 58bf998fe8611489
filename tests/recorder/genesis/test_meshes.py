from collections import Counter

import numpy as np
import pytest
from scipy.spatial import Delaunay

from dr_audit.recorder.genesis.expert import OPEN
from dr_audit.recorder.genesis.meshes import BOWL, BOWL_HEIGHT, FRUITS, shape


def solid(name, points):
    return np.any([Delaunay(hull).find_simplex(points) >= 0 for hull in shape(name).hulls], axis=0)


@pytest.mark.parametrize("name", [*FRUITS, BOWL])
def test_meshes_are_closed_and_face_outward(name):
    for mesh in [shape(name).skin, *(mesh for mesh, _ in shape(name).trim)]:
        edges = Counter((face[i], face[(i + 1) % 3]) for face in mesh.faces.tolist() for i in range(3))
        assert all(times == 1 and (b, a) in edges for (a, b), times in edges.items())
        assert np.linalg.det(mesh.vertices[mesh.faces]).sum() > 0


@pytest.mark.parametrize("name", [*FRUITS, BOWL])
def test_an_object_rests_where_it_is_seen_to(name):
    assert -shape(name).skin.vertices[:, 2].min() == pytest.approx(shape(name).rest_height, abs=0.003)


@pytest.mark.parametrize("name", FRUITS)
def test_the_open_fingers_fit_around_a_fruit(name):
    clear = OPEN - 0.01
    assert solid(name, [(0, 0, 0), (0, clear, 0), (0, -clear, 0)]).tolist() == [True, False, False]


def test_the_bowl_is_hollow_and_has_no_gap():
    assert solid(BOWL, [(0, 0, 0.002), (0, 0, 0.01), (0.07, 0, BOWL_HEIGHT / 2)]).tolist() == [
        True,
        False,
        False,
    ]
    for angle in np.linspace(0, 2 * np.pi, 25):
        ray = [(r * np.cos(angle), r * np.sin(angle), BOWL_HEIGHT / 2) for r in np.arange(0, 0.13, 0.002)]
        assert solid(BOWL, ray).any()
