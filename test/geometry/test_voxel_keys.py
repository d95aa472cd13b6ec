"""The one voxel key, and the clustering that rests on it."""

import numpy as np
import pytest

from rl_pointcloud_parser.geometry.clusters import euclidean_clusters, voxel_clusters
from rl_pointcloud_parser.geometry.voxels import EXTENT, key_step, sort_cells, unpack, voxel_keys

POINTS = np.random.default_rng(0).uniform(-1, 1, (200, 3)) * EXTENT


def test_keys_have_the_layout_of_saved_maps():
    x, y, z = cells = np.floor(POINTS).astype(np.int64).T
    keys = voxel_keys(POINTS)
    assert np.array_equal(keys, (x + 2**22) << 40 | (y + 2**22) << 17 | (z + 2**16))
    assert np.array_equal(unpack.py_func(keys), cells)
    assert np.array_equal(keys + key_step(1, -1, 1), voxel_keys(POINTS + np.array([1, -1, 1])))


def test_two_columns_are_at_z_0_and_a_stray_is_at_the_edge():
    assert np.array_equal(voxel_keys(POINTS[:, :2]), voxel_keys(POINTS * [1, 1, 0]))
    stray = voxel_keys(np.array([[1e30, -np.inf, 0]]))
    assert np.ravel(unpack.py_func(stray)).tolist() == [EXTENT[0] - 1, -EXTENT[1], 0]


def test_cells_are_sorted_as_numpy_sorts_them():
    keys = voxel_keys(POINTS / EXTENT * 3)
    _, first, cells = np.unique(keys, return_index=True, return_inverse=True)
    assert all(map(np.array_equal, sort_cells(keys), (cells, first)))


@pytest.mark.parametrize("origin", [0, -2, 4e7])
def test_voxels_that_touch_are_joined_within_their_group(origin):
    points = np.array([[0, 0, 0], [1, 1, 1], [3, 1, 1], [0, 0, 0]]) + 0.5 + origin
    assert voxel_clusters(points).tolist() == [0, 0, 1, 0]
    assert voxel_clusters(points, np.uint32([1, 1, 1, 2**32 - 1])).tolist() == [0, 0, 1, 2]


def test_points_within_a_link_are_joined():
    xyz = np.c_[[0, 0.4, 0.8, 1.4], np.zeros((4, 2))] + 4e6
    assert euclidean_clusters(xyz, 0.5).tolist() == [0, 0, 0, 1]
