"""A depth camera at arm's length, where its flaws are as large as the gaps between things."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.ndimage import gaussian_filter, zoom

from ..cloud import Cloud
from ..geometry.transforms import moved
from .sensors import DepthCamera, normalised
from .shapes import Dice
from .world import Hits, Snapshot


@dataclass(frozen=True)
class CloseCamera(DepthCamera):
    """A `DepthCamera` with shadows, ragged edges and holes. The defaults are a Kinect's.

    Attributes:
        baseline: Metres to the right at which the projector or second lens is. What it cannot see
            has no depth.
        ragged: Standard deviation in pixels of where an edge appears.
        smear: Pixels over which depth is blurred, which rounds corners and strews points between
            an edge and what is behind it.
        waves: Standard deviation of the slow ripple in flat surfaces; metres at 1 m.
        holes: Share of the picture that is lost in patches, as on what is shiny or black.
        misalignment: Pixels to the right and down by which colour misses depth.
    """

    _: KW_ONLY
    min_range: float = 0.25
    max_range: float = 4.0
    dropout: float = 0.0
    baseline: float = 0.075
    ragged: float = 0.7
    smear: float = 0.0
    waves: float = 0.0005
    holes: float = 0.005
    misalignment: tuple[int, int] = (1, 0)

    def scan(
        self,
        snapshot: Snapshot,
        pose: np.ndarray,
        rng: np.random.Generator,
        keep_misses: bool = False,
    ) -> Cloud:
        cloud = super().scan(snapshot, pose, rng, keep_misses=True)
        assert cloud.rgb is not None
        valid = cloud.valid()
        # The lamp belongs to the world, so shadows stay where they are from scan to scan.
        lighting = np.random.default_rng(snapshot.world.seed)
        lamp = lighting.uniform((-1.5, -1.5, 1), (0.2, 1.5, 2.2))
        shade = np.zeros(len(cloud), np.float32)
        slack = self._slack(cloud.xyz[valid, 2])
        shade[valid] = _hidden(snapshot, lamp, moved(cloud.xyz[valid], pose), 2 * slack, rng)
        shade = gaussian_filter(self._image(shade), lighting.uniform(1, 5)).ravel()
        cloud.rgb = (cloud.rgb * (1 - lighting.uniform(0, 0.5) * shade)[:, None]).astype(np.uint8)

        source = np.roll(self._image(np.arange(len(cloud))), self.misalignment, (1, 0)).ravel()
        shifted = valid & valid[source]
        cloud.rgb[shifted] = cloud.rgb[source[shifted]]
        return cloud if keep_misses else cloud.take(valid)

    def measure(
        self,
        snapshot: Snapshot,
        origins: np.ndarray,
        directions: np.ndarray,
        rng: np.random.Generator,
    ) -> Hits:
        # The matcher takes a depth from a little to one side, and reports it on the pixel's ray.
        right, down = normalised(directions[[self.width - 1, -self.width]] - directions[0] + 1e-9)
        astray = self.ragged * math.radians(self.fov) / self.width
        sideways = self._blotches(rng, 2)[:, None] * right + self._blotches(rng, 2)[:, None] * down
        rays = normalised(directions + astray * sideways)
        hits = super().measure(snapshot, origins, rays, rng)

        ends = origins + rays[hits.ray] * hits.distance[:, None]
        slack = self._slack(hits.distance)
        kept = ~_hidden(snapshot, origins + self.baseline * right, ends, slack, rng)
        patches = self._blotches(rng, 8)[hits.ray] + 0.7 * (snapshot.instances[hits.part] > 0)
        if self.holes and len(patches):
            kept &= patches < np.quantile(patches, 1 - self.holes)
        ray, distance, normal, part = (column[kept] for column in hits)

        distance += self.waves * distance**2 * self._blotches(rng, 14)[ray]
        if self.smear:
            depth, weight = np.zeros((2, len(directions)), np.float32)
            depth[ray], weight[ray] = distance, 1
            depth, weight = (gaussian_filter(self._image(v), self.smear) for v in (depth, weight))
            blurred = depth.ravel()[ray] / weight.ravel()[ray]
            # The camera's own filter keeps the largest jumps sharp.
            distance = np.where(np.abs(blurred - distance) < 0.03 * distance, blurred, distance)
        return Hits(ray, distance, normal, part)

    def _slack(self, distance: np.ndarray) -> np.ndarray:
        """Metres by which noise may sink a point into its own surface, which must not shade it."""
        return (0.01 + 6 * self.noise) * np.maximum(distance, 1) ** 2

    def _image(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self.height, self.width)

    def _blotches(self, rng: np.random.Generator, pixels: int) -> np.ndarray:
        """(R,) noise of about unit deviation, which changes over so many pixels."""
        shape = self.height // pixels + 2, self.width // pixels + 2
        smooth = zoom(rng.standard_normal(shape, np.float32), pixels, order=1)
        return 1.5 * smooth[: self.height, : self.width].ravel()


def close_camera(dice: Dice, width: int = 320) -> CloseCamera:
    """A random camera: structured light like a Kinect's, or stereo like a RealSense's."""
    stereo = dice.chance(0.4)
    return CloseCamera(
        width,
        width * 3 // 4,
        dice.uniform(62, 87) if stereo else dice.uniform(55, 63),
        max_range=dice.uniform(2.2, 4),
        noise=dice.uniform(0.0005, 0.003 if stereo else 0.002),
        baseline=dice.choice((-1, 1)) * (dice.uniform(0.02, 0.095) if stereo else 0.075),
        ragged=dice.uniform(0.3, 1.2) if stereo else dice.uniform(0.2, 0.8),
        smear=dice.uniform(0.5, 1.6) if stereo else dice.choice((0, dice.uniform(0.3, 0.8))),
        waves=dice.uniform(0.001, 0.004) if stereo else dice.uniform(0, 0.001),
        holes=0.025 * dice.random() ** 4,
        misalignment=(round(dice.gauss(0, 1.3)), round(dice.gauss(0, 1))),
    )


def _hidden(
    snapshot: Snapshot,
    eye: np.ndarray,
    xyz: np.ndarray,
    slack: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """(N,) bool: something is over `slack` metres before each of (N, 3) points, seen from `eye`."""
    offsets = (xyz - eye).astype(np.float32)
    hits, clear = snapshot.cast(eye, normalised(offsets), rng), np.full(len(xyz), np.inf)
    clear[hits.ray] = hits.distance
    return clear + slack < np.linalg.norm(offsets, axis=1)
