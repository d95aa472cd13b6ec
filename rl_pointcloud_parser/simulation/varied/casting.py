"""Give about half of a world's things the form of a mesh, in the place of their built shape."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..shapes import Dice, Shape, about, bounds, cushion
from ..world import Body, World
from .meshes import MeshLibrary

_SHARE = 0.5
_REACH = 35.0  # metres from the sensor, beyond which too few rays land to tell the difference
_CLUTTER = {
    "indoor": (
        "appliance",
        "bed",
        "bin",
        "cabinet",
        "cart",
        "counter",
        "goods",
        "other",
        "rack",
        "small",
    ),
    "street": ("street", "bin", "cart", "goods"),
}
_FITTED = ("chair", "sofa", "table", "bookcase", "car", "large_vehicle")
_HEIGHTS = {"person": (0.9, 2.0), "person_seated": (0.85, 1.45), "pole": (2.0, 11.0)}  # metres


def with_meshes(world: World, meshes: MeshLibrary, dice: Dice) -> World:
    """The world at time 0. A mesh takes the class and the place of what it stands in for."""
    x, y, _ = world.viewpoints[0]
    alike: dict[tuple[object, ...], Shape | None] = {}  # so that a set of chairs stays a set

    def cast(body: Body) -> Body:
        kind = body.kind or body.label
        if (
            kind not in (*_FITTED, *_HEIGHTS, "clutter")
            or np.hypot(body.x - x, body.y - y) > _REACH
        ):
            return body
        low, high = bounds(body.shape)
        key = (kind, *low.round(4), *high.round(4))
        if key not in alike:
            kinds = _CLUTTER[world.model] if kind == "clutter" else (kind,)
            alike[key] = _stand_in(dice, meshes, kinds, low, high) if dice.chance(_SHARE) else None
        return replace(body, shape=alike[key] or body.shape)

    # What moves stays a mover, because a survey clears its own lane of those.
    movers: list[Callable[[float], Body]] = [cast(mover(0)).at for mover in world.movers]
    return replace(world, bodies=[cast(body) for body in world.bodies], movers=movers)


def _stand_in(
    dice: Dice, meshes: MeshLibrary, kinds: tuple[str, ...], low: np.ndarray, high: np.ndarray
) -> Shape | None:
    kind = kinds[0]
    if kind in _HEIGHTS:
        # A row of posts must not turn into lamps.
        if (kind == "pole" and high[2] < 2.4) or (mesh := meshes.pick(dice, kind)) is None:
            return None
        height = float(mesh[..., 2].max())
        scale = np.clip(height * dice.uniform(0.94, 1.1), *_HEIGHTS[kind]) / height
        mesh = mesh * np.array([*[scale * dice.uniform(0.95, 1.15)] * 2, scale], np.float32)
        return [(mesh, dice.paint())] if kind == "pole" else _dressed(dice, mesh, kind)
    if (mesh := meshes.fitted(dice, kinds, high - low)) is None:
        return None
    mesh += np.r_[(low + high)[:2] / 2, low[2]].astype(np.float32)
    return _glazed(dice, mesh) if kind in ("car", "large_vehicle") else [(mesh, dice.paint())]


def _dressed(dice: Dice, mesh: np.ndarray, kind: str) -> Shape:
    """Legs, body and head in their own colours, and perhaps a rucksack or a bag."""
    height = mesh[..., 2].max()
    if kind == "person_seated":  # the back goes against the back of the seat
        mesh[..., 0] -= mesh[..., 0].min() + 0.17
    band = np.digitize(mesh[:, 0, 2] / height, (0.5, 0.86))
    shape = [(mesh[band == index], dice.paint()) for index in range(3)]
    if kind == "person" and dice.chance(0.25):
        x, y, level = dice.choice(((-0.2, 0.0, 0.7), (0.0, 0.27, 0.4)))
        shape += cushion(about(0.26, x), about(0.24, y), about(0.4, level * height), dice.paint())
    return shape


def _glazed(dice: Dice, mesh: np.ndarray) -> Shape:
    """A vehicle whose steep faces at the height of the windows let rays through."""
    normals = np.cross(mesh[:, 1] - mesh[:, 0], mesh[:, 2] - mesh[:, 0])
    steep = np.abs(normals[:, 2]) < 0.92 * np.linalg.norm(normals, axis=1)
    level = mesh[..., 2].mean(1) / mesh[..., 2].max()
    windows = steep & (level > 0.66) & (level < 0.92)
    paint = dice.paint(reflectivity=0.004 + 0.6 * dice.random() ** 2)
    opacity = dice.uniform(0.15, 0.7 if mesh[..., 2].max() < 2.2 else 1.5)
    glass = paint._replace(reflectivity=0.04, opacity=min(opacity, 1))
    return [(mesh[~windows], paint), (mesh[windows], glass)]
