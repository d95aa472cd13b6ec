"""Clustering by connected components: of any links, of voxels that touch, and of near points."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from .voxels import sort_cells, voxel_keys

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
    keys = voxel_keys(cells - cells[0])  # so that the keys hold a cloud at any origin
    if groups is not None:
        keys = groups.astype(np.int64) << 31 | sort_cells(keys)[0]
    node_of, firsts = sort_cells(keys)
    # On a fourth axis, no two groups touch.
    nodes = cells[firsts] if groups is None else np.c_[cells[firsts], 2.0 * groups[firsts]]
    return _within(nodes, 1, np.inf)[node_of]


def euclidean_clusters(xyz: np.ndarray, link: float) -> np.ndarray:
    """(N,) cluster of each of (N, 3) points. Those within about `link` metres are joined.

    Clusters are numbered from the bottom up. The points may span up to 20,000 links.
    """
    keys = voxel_keys((xyz - xyz.min(0))[:, ::-1] * (_THINNING / link))
    node_of, firsts = sort_cells(keys)
    return _within(xyz[firsts], link, 2)[node_of]


def _within(nodes: np.ndarray, distance: float, norm: float) -> np.ndarray:
    pairs = cKDTree(nodes).query_pairs(distance, norm, output_type="ndarray")
    return components(len(nodes), pairs)
