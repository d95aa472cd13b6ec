"""A world of labelled bodies, and its snapshot at one moment, into which rays are cast."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..scene import SceneObject
from .shapes import Material, Shape, bounds, rotation

BACKGROUND = {
    "indoor": ("ceiling", "floor", "wall"),
    "street": ("road", "sidewalk", "terrain", "vegetation", "building", "fence"),
    "tabletop": ("table", "wall"),
}
OBJECTS = {
    "indoor": (
        *("beam", "column", "window", "door", "table", "chair", "sofa", "bookcase", "board"),
        *("person", "clutter"),
    ),
    "street": ("pole", "car", "large_vehicle", "two_wheeler", "person", "clutter"),
    "tabletop": ("object",),
}

_GROUND = ("road", "sidewalk", "terrain")

Spot = tuple[float, float, float]  # x, y and yaw on the ground


@dataclass(frozen=True)
class Body:
    """One thing of one class. Its true box is the bounds of `shape`, turned by `yaw`.

    `kind` says what it is where the class does not: "person_seated", or "car" for one indoors.
    """

    label: str
    shape: Shape
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    yaw: float = 0.0
    kind: str = ""

    def moved(self, x: float, y: float, yaw: float = 0.0) -> "Body":
        """This body after its surroundings turn about the origin and shift."""
        cos, sin = math.cos(yaw), math.sin(yaw)
        x, y = x + cos * self.x - sin * self.y, y + sin * self.x + cos * self.y
        return replace(self, x=x, y=y, yaw=self.yaw + yaw)

    def at(self, time: float) -> "Body":
        """This body, as a mover that has stopped."""
        return self


Group = list[Body]  # things that belong together, around the origin


@dataclass(frozen=True)
class Relief:
    """Bends a world that was laid out straight and flat along x into curves and hills."""

    radius: float = 1e6  # of the bend, metres; positive turns left
    grade: tuple[float, float] = (0.0, 0.0)  # along and across
    swell: float = 0.0  # height of the waves along x
    banks: tuple[float, float] = (0.0, 0.0)  # rise of the land to the left and to the right
    edge: float = 0.0  # distance from the middle at which the banks start

    def bend(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """(..., 3) world positions of flat ones."""
        angle, arm = x / self.radius, self.radius - y
        aside = y + 2 * arm * np.sin(angle / 2) ** 2
        return np.stack([arm * np.sin(angle), aside, z + self._lift(x, y)], -1)

    def height(self, xyz: np.ndarray) -> np.ndarray:
        """(N,) metres of (N, 3) world positions above the level of the road or the floor."""
        x, y, z = xyz.T.astype(np.float64)
        along, across = x / self.radius, 1 - y / self.radius
        flat = np.arctan2(along, across), 1 - np.hypot(along, across)
        return z - self._lift(flat[0] * self.radius, flat[1] * self.radius)

    def _lift(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        climb = np.clip((np.abs(y) - self.edge) / 12, 0, 1)
        bank = np.where(y > 0, *np.array(self.banks, np.float32)) * climb * climb * (3 - 2 * climb)
        return self.grade[0] * x + self.grade[1] * y + self.swell * np.sin(x / 25) + bank


@dataclass(eq=False)
class World:
    """A place, with all that stands and moves in it.

    Attributes:
        model: "indoor", "street" or "tabletop": the model whose class names it uses.
        bodies: What stands still.
        movers: For each thing that moves, its body at a time in seconds.
        route: Where the sensor's carrier is at a time.
        viewpoints: Free spots, each facing something worth seeing.
        extent: Indoors, the (3,) size of the space, which has a corner at the origin.
        duration: Seconds for which the route stays inside the world.
        seed: Seeds the sensors' noise.
    """

    model: str
    bodies: list[Body]
    movers: list[Callable[[float], Body]]
    route: Callable[[float], Spot]
    viewpoints: list[Spot]
    extent: np.ndarray | None = None
    relief: Relief = field(default_factory=Relief)
    duration: float = math.inf
    seed: int = 0

    @property
    def classes(self) -> tuple[str, ...]:
        return BACKGROUND[self.model] + OBJECTS[self.model]


class Hits(NamedTuple):
    """Where rays stopped. Rays that met nothing are left out."""

    ray: np.ndarray  # (H,) index of the ray
    distance: np.ndarray  # (H,) metres
    normal: np.ndarray  # (H, 3) of the surface, towards either side
    part: np.ndarray  # (H,) index into the snapshot's tables


class Snapshot:
    """A world at one time. A body keeps its instance id in every snapshot.

    Attributes:
        materials: (P,) records with the fields of `Material`, one for each part of each body.
        labels: (P,) uint8 index into the world's classes.
        instances: (P,) uint32; 0 for background.
    """

    def __init__(self, world: World, time: float = 0.0, reach: float = math.inf) -> None:
        """What is far beyond `reach` metres of the carrier is left out, for speed."""
        import open3d

        self.world = world
        here, sight = world.route(time)[0], 1.5 * reach + 60  # allows for bends and long buildings
        self._bodies = [
            body if abs(body.x - here) < sight or body.label in _GROUND else replace(body, shape=[])
            for body in world.bodies + [mover(time) for mover in world.movers]
        ]
        parts = [part for body in self._bodies for part in body.shape]
        owner = np.repeat(np.arange(len(self._bodies)), [len(b.shape) for b in self._bodies])
        layout = [(name, np.float32) for name in Material._fields]
        self.materials = np.array([material for _, material in parts], layout).view(np.recarray)
        self.labels = np.array([world.classes.index(b.label) for b in self._bodies], "u1")[owner]
        is_object = self.labels >= len(BACKGROUND[world.model])
        self.instances = np.where(is_object, owner + 1, 0).astype(np.uint32)
        self._part = np.repeat(np.arange(len(parts)), [len(triangles) for triangles, _ in parts])
        self._owner = np.repeat(owner[self._part], 3)

        local = np.concatenate([triangles for triangles, _ in parts], dtype=np.float32)
        x, y, z = local.reshape(-1, 3).T
        places = [(b.x, b.y, b.z, math.cos(b.yaw), math.sin(b.yaw)) for b in self._bodies]
        dx, dy, dz, cos, sin = np.array(places, np.float32).T.take(self._owner, 1)
        self._corners = world.relief.bend(dx + cos * x - sin * y, dy + sin * x + cos * y, dz + z)
        # One thread, so that ties between triangles fall the same way on every run.
        self._caster = open3d.t.geometry.RaycastingScene(nthreads=1)
        self._caster.add_triangles(
            _tensor(self._corners.astype(np.float32, copy=False)),
            _tensor(np.arange(len(x), dtype=np.uint32).reshape(-1, 3)),
        )

    def cast(self, origins: np.ndarray, directions: np.ndarray, rng: np.random.Generator) -> Hits:
        """Follow (R, 3) unit directions from (3,) or (R, 3) origins, through what lets them by."""
        rays = np.empty((len(directions), 6), np.float32)
        rays[:, :3], rays[:, 3:] = origins, directions
        distance, normal, part = self._first_hits(rays)
        moving = np.arange(len(rays))
        for _ in range(4):
            moving = moving[np.isfinite(distance[moving])]
            moving = moving[rng.random(len(moving)) > self.materials.opacity[part[moving]]]
            if not len(moving):
                break
            distance[moving] += 0.01
            onward = rays[moving]
            onward[:, :3] += onward[:, 3:] * distance[moving, None]
            further, normal[moving], part[moving] = self._first_hits(onward)
            distance[moving] += further
        ray = np.flatnonzero(np.isfinite(distance))
        return Hits(ray, distance[ray], normal.take(ray, 0), part[ray])

    def box(self, instance: int) -> SceneObject:
        """The true box of an instance, hidden sides included, in the world's frame."""
        body = self._bodies[instance - 1]
        yaw = math.remainder(body.yaw + body.x / self.world.relief.radius, math.tau)
        axes = rotation(yaw).T
        corners = axes @ self._corners[self._starts[instance - 1] : self._starts[instance]].T
        low, high = corners.min(1), corners.max(1)
        return SceneObject(
            instance, body.label, 1.0, (low + high) / 2 @ axes, high - low, yaw, True
        )

    def standing_box(self, instance: int) -> np.ndarray:
        """(7,) centre, size and yaw in the world's frame, as a labeller would draw the box.

        Unlike `box`, a slope does not swell it, and it ends at the ground if the thing nearly does.
        """
        body, relief = self._bodies[instance - 1], self.world.relief
        low, high = bounds(body.shape)
        if -0.35 < low[2] < min(0.2, 0.25 * high[2]):
            low[2] = 0
        centre = rotation(body.yaw) @ ((low + high) / 2) + (body.x, body.y, body.z)
        yaw = math.remainder(body.yaw + centre[0] / relief.radius, math.tau)
        stretch = 1 - centre[1] / relief.radius  # a bend squeezes what is on its inside
        along = math.cos(body.yaw) ** 2
        size = (high - low) * (stretch**along, stretch ** (1 - along), 1)
        return np.r_[relief.bend(*centre), size, yaw]

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.searchsorted(self._owner, np.arange(len(self._bodies) + 1))

    def _first_hits(self, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        found = self._caster.cast_rays(_tensor(rays), nthreads=1)
        triangle: np.ndarray = found["primitive_ids"].numpy()
        part = self._part.take(triangle, mode="clip")  # a miss has the largest id
        return found["t_hit"].numpy(), found["primitive_normals"].numpy(), part


def _tensor(array: np.ndarray) -> Any:
    import open3d

    return open3d.core.Tensor.from_numpy(array)


def pacing(
    start: tuple[float, float], end: tuple[float, float], speed: float
) -> Callable[[float], Spot]:
    """Where someone is, and which way they face, who goes to and fro between two places."""
    dx, dy = end[0] - start[0], end[1] - start[1]

    def spot(time: float) -> Spot:
        lap = speed * time / math.hypot(dx, dy) % 2
        share = min(lap, 2 - lap)
        return (
            start[0] + share * dx,
            start[1] + share * dy,
            math.atan2(dy, dx) + math.pi * (lap > 1),
        )

    return spot
