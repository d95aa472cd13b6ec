"""Clustering by connected components: of any links, of voxels that touch, and of near points."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from .voxels import voxel_keys

_THINNING = 3  # voxels to a link, in Euclidean clustering


def components(count: int, pairs: np.ndarray) -> np.ndarray:
    """(count,) component of each node, from 0, given the (L, 2) pairs that are linked."""
    graph = coo_matrix((np.ones(len(pairs), bool), pairs.T), (count, count))
    return connected_components(graph, directed=False)[1]


def voxel_clusters(points: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """(N,) cluster of each of (N, 3) points, given in voxels. Voxels that touch at all are joined.

    Args:
        groups: (N,) uint32. Points of different groups are never joined.
    """
    cells = np.floor(points)
    cells -= cells[0]  # so that the keys hold a cloud at any origin
    keys = voxel_keys(cells)
    if groups is not None:
        keys = groups.astype(np.int64) << 31 | np.unique(keys, return_inverse=True)[1]
        cells = np.c_[cells, 2.0 * groups]  # a fourth axis, on which no two groups touch
    return _linked(cells, keys, 1, np.inf)


def euclidean_clusters(xyz: np.ndarray, link: float) -> np.ndarray:
    """(N,) cluster of each of (N, 3) points. Those within about `link` metres are joined.

    Clusters are numbered from the bottom up. The points may span up to 20,000 links.
    """
    return _linked(xyz, voxel_keys((xyz - xyz.min(0))[:, ::-1] * (_THINNING / link)), link, 2)


def _linked(points: np.ndarray, keys: np.ndarray, link: float, norm: float) -> np.ndarray:
    """Cluster one point for each key, and give every point the cluster of its key."""
    _, firsts, node_of = np.unique(keys, return_index=True, return_inverse=True)
    pairs = cKDTree(points[firsts]).query_pairs(link, norm, output_type="ndarray")
    return components(len(firsts), pairs)[node_of]
