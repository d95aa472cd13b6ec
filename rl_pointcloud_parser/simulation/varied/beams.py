"""The beam patterns and the calibration errors of real LiDARs."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from ..sensors import Lidar
from ..shapes import Dice
from ..world import Hits

# Beams that crowd at the horizon, after the VLP-32C, the Pandar40 and 64, and the HDL-64E. Each is
# the beams' numbers from the top, and the degrees there; the beams in between are evenly spaced.
_UNEVEN = (
    ((0, 2, 4, 6, 23, 26, 29, 31), (15, 7, 3.3, 1.7, -4, -7.3, -11.3, -25)),
    ((0, 5, 29, 37, 39), (15, 2, -6, -14, -25)),
    ((0, 5, 53, 61, 63), (15, 2, -6, -14, -25)),
    ((0, 31, 63), (2, -8.3, -24.5)),
)


@dataclass(frozen=True)
class UnevenLidar(Lidar):
    """A spinning LiDAR whose beams each have their own elevation and their own error in range.

    Attributes:
        angles: Degrees of each beam, from the top.
        bias: Standard deviation in metres of a beam's constant error.
    """

    angles: tuple[float, ...] = ()
    bias: float = 0.0

    def elevations(self) -> np.ndarray:
        return np.array(self.angles)

    def _ranges(
        self, hits: Hits, facing: np.ndarray, reflectivity: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        distance, kept = super()._ranges(hits, facing, reflectivity, rng)
        errors = self.bias * rng.standard_normal(self.beams, np.float32)
        return distance + errors[hits.ray // self.columns], kept


def as_built(dice: Dice, lidar: Lidar, outdoors: bool, rays: int) -> UnevenLidar:
    """The LiDAR with calibration errors and, at times, uneven beams; at most `rays` rays."""
    angles = lidar.elevations()
    if dice.chance(0.4 if outdoors else 0.1):
        beams, degrees = dice.choices(_UNEVEN, (2, 1, 2, 4))[0]
        angles = np.interp(np.arange(beams[-1] + 1), beams, degrees)
    bias = (0.045 if outdoors else 0.02) * dice.random() ** 2
    built = UnevenLidar(**asdict(lidar), angles=tuple(angles), bias=bias)
    return replace(built, beams=len(angles), columns=min(lidar.columns, rays // len(angles)))
