"""A quick look at a cloud through a sample of its points."""

import numpy as np

from ..cloud import Cloud, spread_rows
from ..geometry.validity import returns

_SAMPLE = 1024
_WIDEST_VIEW = np.radians(70)  # from a camera's axis to its corners


def sample(cloud: Cloud, count: int = _SAMPLE) -> np.ndarray:
    """(K, 3) float64 returns from all over a sensor's cloud, at most `count`."""
    xyz = cloud.xyz[spread_rows(len(cloud), 2 * count)].astype(np.float64)
    return xyz[returns(xyz)][:count]


def viewing_axis(xyz: np.ndarray) -> np.ndarray | None:
    """The (3,) signed axis about which (K, 3) points lie in a cone, as a camera's do; or None."""
    if not len(xyz):
        return None
    cosines = xyz / np.linalg.norm(xyz, axis=1, keepdims=True)
    mean = cosines.mean(axis=0)
    axis = np.sign(mean) * (np.arange(3) == np.abs(mean).argmax())
    return axis if np.mean(cosines @ axis > np.cos(_WIDEST_VIEW)) > 0.98 else None
