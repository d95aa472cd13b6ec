"""Sensors: where their rays point, and what becomes of a range on its way into a cloud."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
from scipy.ndimage import uniform_filter

from ..cloud import INVALID, Cloud
from ..errors import InputError
from ..geometry.transforms import moved
from .world import Hits, Snapshot

MAX_RAYS = 4_000_000


@dataclass(frozen=True, kw_only=True)
class Sensor(ABC):
    """What all sensors share.

    Attributes:
        min_range, max_range: Metres. Dark and slanted surfaces fade out before `max_range`.
        noise: Standard deviation of a range in metres; for a depth camera, at 1 m.
        dropout: Share of returns lost at random.
    """

    min_range: float = 0.3
    max_range: float = 100.0
    noise: float = 0.015
    dropout: float = 0.02

    frame: ClassVar[str] = "lidar"
    axes: ClassVar[np.ndarray] = np.eye(3)  # from its frame to x forward and z up
    pitch: ClassVar[float] = 0.0  # radians down, as it is usually mounted
    in_colour: ClassVar[bool] = False

    @abstractmethod
    def directions(self, rng: np.random.Generator) -> np.ndarray:
        """(R, 3) float32 unit rays of one scan, in the sensor's frame."""

    def scan(
        self,
        snapshot: Snapshot,
        pose: np.ndarray,
        rng: np.random.Generator,
        keep_misses: bool = False,
    ) -> Cloud:
        """One labelled cloud in the sensor's frame, from a (4, 4) sensor-to-world pose.

        With `keep_misses` every ray has a row, and a miss is NaN with label 255.
        """
        directions = self.directions(rng)
        turned = directions @ pose[:3, :3].T.astype(np.float32)
        hits = self.measure(snapshot, pose[:3, 3].astype(np.float32), turned, rng)
        xyz = directions.take(hits.ray, 0) * hits.distance[:, None]
        cloud = observed(snapshot, hits, xyz, moved(xyz, pose), self.in_colour, rng)
        if keep_misses:
            cloud = _with_misses(cloud, hits.ray, len(directions))
        cloud.frame, cloud.pose = self.frame, pose
        return cloud

    def measure(
        self,
        snapshot: Snapshot,
        origins: np.ndarray,
        directions: np.ndarray,
        rng: np.random.Generator,
    ) -> Hits:
        """The returns of rays given in the world's frame, with their noise."""
        hits = snapshot.cast(origins, directions, rng)
        facing = np.abs(np.einsum("ij,ij->i", hits.normal, directions.take(hits.ray, 0)))
        distance, kept = self._ranges(hits, facing, snapshot.materials.reflectivity[hits.part], rng)
        distance += snapshot.materials.depth[hits.part] * rng.standard_exponential(
            len(distance), np.float32
        )
        kept &= (distance > self.min_range) & (distance < self.max_range)
        rows = np.flatnonzero(kept & (rng.random(len(kept), np.float32) >= self.dropout))
        return Hits(hits.ray[rows], distance[rows], hits.normal.take(rows, 0), hits.part[rows])

    def _ranges(
        self, hits: Hits, facing: np.ndarray, reflectivity: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Noisy distances, and which of the returns are strong enough to count."""
        strength = 40 * reflectivity * np.sqrt(facing) * rng.random(len(facing), np.float32)
        distance = hits.distance + self.noise * rng.standard_normal(len(facing), np.float32)
        return distance, strength > (hits.distance / self.max_range) ** 2


@dataclass(frozen=True)
class Lidar(Sensor):
    """A spinning LiDAR, with x forward and z up. Rows run beam by beam from the top.

    Attributes:
        elevation: Degrees of the lowest and the highest beam. By default they are those of a
            common sensor with about as many beams.
    """

    beams: int = 64
    columns: int = 2048
    elevation: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        _check_rays(beams=self.beams, columns=self.columns)

    def elevations(self) -> np.ndarray:
        """(beams,) degrees, from the top."""
        usual = {16: (-15.0, 15.0), 32: (-30.7, 10.7), 64: (-24.8, 2.0), 128: (-22.5, 22.5)}
        low, high = self.elevation or usual[min(usual, key=lambda n: abs(n - self.beams))]
        return np.linspace(high, low, self.beams)

    def directions(self, rng: np.random.Generator) -> np.ndarray:
        # Beams fire one after another, so each has its own offset within a column.
        azimuth = (np.arange(self.columns) + rng.random((self.beams, 1))) * math.tau / self.columns
        return _towards(azimuth, np.radians(self.elevations())[:, None])


@dataclass(frozen=True)
class Livox(Sensor):
    """A pattern that never repeats: all round like a Mid-360, or a rosette ahead like an Avia."""

    rays: int = 24_000
    all_round: bool = True

    frame = "livox_frame"

    def __post_init__(self) -> None:
        _check_rays(rays=self.rays)

    def directions(self, rng: np.random.Generator) -> np.ndarray:
        turn, (first, second) = np.arange(self.rays) * 0.0123, rng.uniform(0, math.tau, 2)
        if self.all_round:
            return _towards(turn + first, np.radians(22.5 + 29.5 * np.sin(1.618 * turn + second)))
        # Two prisms that spin against each other.
        spot = np.exp(1j * (turn + first)) + np.exp(-1j * (0.618 * turn + second))
        return _towards(spot.real * math.radians(17.6), spot.imag * math.radians(19.3))


@dataclass(frozen=True)
class DepthCamera(Sensor):
    """A stereo or structured-light camera, in its optical frame: z forward and y down.

    Its error grows with the square of the range, and depth comes in steps.
    """

    width: int = 640
    height: int = 480
    fov: float = 62.0  # degrees from left to right
    _: KW_ONLY
    max_range: float = 10.0
    noise: float = 0.0015

    frame = "camera_optical_frame"
    axes = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
    pitch = 0.2
    in_colour = True

    def __post_init__(self) -> None:
        _check_rays(width=self.width, height=self.height)

    def directions(self, rng: np.random.Generator) -> np.ndarray:
        pixel = 2 * math.tan(math.radians(self.fov) / 2) / self.width
        rays = np.ones((self.height, self.width, 3), np.float32)
        rays[..., 0] = (np.arange(self.width) - (self.width - 1) / 2) * pixel
        rays[..., 1] = (np.arange(self.height)[:, None] - (self.height - 1) / 2) * pixel
        return normalised(rays.reshape(-1, 3))

    def _ranges(
        self, hits: Hits, facing: np.ndarray, reflectivity: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        kept = facing > 0.06 + 0.1 * rng.random(len(facing), np.float32)
        if not self.noise:
            return hits.distance, kept

        # Neighbouring pixels are matched together, so they share most of their error.
        speckle = rng.standard_normal((self.height, self.width), np.float32)
        error = 5 * uniform_filter(speckle, 5).ravel()[hits.ray]
        along_axis = self.directions(rng)[hits.ray, 2]
        steps = np.round(1 / (hits.distance * along_axis * self.noise + 1e-9) + error)
        return 1 / (np.maximum(steps, 1) * self.noise * along_axis), kept


def observed(
    snapshot: Snapshot,
    hits: Hits,
    xyz: np.ndarray,
    in_world: np.ndarray,
    in_colour: bool,
    rng: np.random.Generator,
) -> Cloud:
    """The cloud of some hits at `xyz`, with their truth and their colour or intensity."""
    materials, part = snapshot.materials, hits.part
    x, y, z = in_world.T.astype(np.float32)
    pattern = np.sin(9 * x + 3 * np.sin(7 * z)) * np.sin(11 * y + 5 * z + 2 * np.sin(4 * x))
    pattern += 0.5 * rng.standard_normal(len(part), np.float32)
    texture = 1 + materials.grain[part] * pattern
    cloud = Cloud(
        xyz, fields={"label": snapshot.labels[part], "instance": snapshot.instances[part]}
    )
    if in_colour:
        light = 0.8 + 0.25 * np.abs(hits.normal @ np.array([0.5, 0.2, 0.84], np.float32))
        light *= 255 * texture * (1 + 0.12 * np.sin(1.1 * x + 0.7 * z) * np.cos(0.9 * y))
        rgb = np.c_[materials.red, materials.green, materials.blue].take(part, 0) * light[:, None]
        cloud.rgb = rgb.clip(0, 255).astype(np.uint8)
    else:
        fading = 1 / (1 + hits.distance / 80)
        cloud.intensity = np.round(255 * materials.reflectivity[part] * texture * fading).clip(
            0, 255
        )
    return cloud


def normalised(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]


def _with_misses(cloud: Cloud, rows: np.ndarray, count: int) -> Cloud:
    def spread(values: np.ndarray, missing: float = 0) -> np.ndarray:
        full = np.full((count, *values.shape[1:]), missing, values.dtype)
        full[rows] = values
        return full

    return Cloud(
        spread(cloud.xyz, np.nan),
        rgb=None if cloud.rgb is None else spread(cloud.rgb),
        intensity=None if cloud.intensity is None else spread(cloud.intensity),
        fields={
            "label": spread(cloud.fields["label"], INVALID),
            "instance": spread(cloud.fields["instance"]),
        },
    )


def _towards(azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    """(R, 3) unit rays from angles in radians, which are broadcast against each other."""
    azimuth, elevation = azimuth.astype(np.float32), elevation.astype(np.float32)
    level = np.cos(elevation)
    parts = np.broadcast_arrays(level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation))
    return np.stack(parts, -1).reshape(-1, 3)


def _check_rays(**counts: int) -> None:
    if min(counts.values()) < 1 or math.prod(counts.values()) > MAX_RAYS:
        given = " and ".join(f"{name}={count}" for name, count in counts.items())
        raise InputError(f"a sensor needs from 1 to {MAX_RAYS:,} rays a scan, not {given}")
