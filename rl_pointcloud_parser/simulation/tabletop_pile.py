"""Put things down on a surface: apart, touching, in rows, leaning, stacked or heaped.

There is no physics. A height map of what is already there says how low a thing can go.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .shapes import Dice, Shape, bounds, moved, rotation
from .world import Body, _tensor

WAYS = ("apart", "touching", "row", "leaning", "stacked", "heaped")
_CELL = 0.003  # metres
_CONTACT = 0.003  # metres within which two surfaces touch


class _Posed(NamedTuple):
    """A thing as it is to lie, and the heights of its (X, Y) cells; infinite beside it."""

    body: Body
    under: np.ndarray
    over: np.ndarray


class Pile:
    """The things on one level rectangle, whose middle is at (0, 0, `level`).

    Args:
        size: Metres along x and y.
        headroom: Metres above the surface that things may fill.
        spread: Standard deviation in metres of where things that stand apart are put.
    """

    def __init__(
        self, dice: Dice, size: tuple[float, float], level: float, headroom: float, spread: float
    ) -> None:
        self._dice, self._level, self._headroom, self._spread = dice, level, headroom, spread
        self._heights = np.zeros([int(side / _CELL) for side in size], np.float32)
        self._middle = np.array(self._heights.shape) * _CELL / 2
        self._placed: list[Body] = []

    def put(self, shape: Shape, way: str) -> Body | None:
        """Put an upright shape down in one of the `WAYS`, or else apart. None if it cannot fit."""
        for attempt in range(8):
            now = way if self._placed and attempt < 4 else "apart"
            if body := getattr(self, f"_{now}")(shape):
                self._placed.append(body)
                return body
        return None

    def _apart(self, shape: Shape) -> Body | None:
        posed = _posed(self._resting(shape), self._heading())
        for attempt in range(12):
            spot = self._dice.arrays.normal(0, self._spread * (1 + attempt / 6), 2)
            if self._drop(posed, spot) == 0:
                return self._settle(posed, spot, 0)
        return None

    def _touching(self, shape: Shape) -> Body | None:
        host = self._dice.choice(self._placed)
        posed = _posed(self._resting(shape), self._heading(host))
        bearing = host.yaw + self._dice.randrange(4) * math.pi / 2
        return self._slide(posed, host, bearing, self._dice.within(0.05))

    def _row(self, shape: Shape) -> Body | None:
        """Beside the last thing and square with it, often with the fronts flush."""
        host, side = self._placed[-1], self._dice.randrange(4)
        posed = _posed(_centred(shape), host.yaw + self._dice.gauss(0, 0.02))
        across = 1 - side % 2
        step = (bounds(host.shape)[1][across] - bounds(posed.body.shape)[1][across]).item()
        return self._slide(
            posed, host, host.yaw + side * math.pi / 2, step * self._dice.choice((-1, 0, 1))
        )

    def _leaning(self, shape: Shape) -> Body | None:
        """Tipped towards a thing, and pushed until it lies on it."""
        host, bearing = self._dice.choice(self._placed), self._dice.within(math.pi)
        low, high = bounds(shape)
        rise = bounds(host.shape)[1][2] + host.z - self._level
        # A thing that is raised much higher than its support would tip over it.
        steepest = math.asin(min(0.97, 1.7 * rise / (high - low)[2]))
        tipped = _tilted(shape, self._dice.uniform(0.5, 1) * steepest - math.pi / 2)
        return self._slide(_posed(tipped, bearing), host, bearing, self._dice.within(0.02))

    def _stacked(self, shape: Shape) -> Body | None:
        host = self._dice.choice(self._placed)
        posed = _posed(self._resting(shape, lying=0.65), self._heading(host))
        for _ in range(6):
            spot = self._dice.arrays.normal((host.x, host.y), self._dice.choice((0.004, 0.03)))
            height = self._drop(posed, spot)
            if 0 < height < math.inf and self._balanced(posed, spot, height):
                return self._settle(posed, spot, height)
        return None

    def _heaped(self, shape: Shape) -> Body | None:
        """Dropped askew near a thing, in the lowest of a few ways in which it meets the heap."""
        host, resting = self._dice.choice(self._placed), self._resting(shape, lying=0.9)
        falls = []
        for _ in range(3):
            posed = _posed(_tilted(resting, self._dice.within(0.6)), self._dice.within(math.pi))
            for spot in self._dice.arrays.normal((host.x, host.y), 0.06, (6, 2)):
                if 0 < (height := self._drop(posed, spot)) < math.inf:
                    falls.append((posed, spot, height))
        return self._settle(*min(falls, key=lambda fall: fall[2])) if falls else None

    def _resting(self, shape: Shape, lying: float = 0.35) -> Shape:
        """Upright or upside down; or, if it is tall, on a side."""
        low, high = bounds(shape)
        depth, width, height = high - low
        if height > 1.1 * min(depth, width) and self._dice.chance(lying):
            on_back = (depth <= width) == self._dice.chance(0.75)
            return _tilted(shape if on_back else moved(shape, yaw=math.pi / 2), math.pi / 2)
        return _tilted(shape, math.pi * self._dice.chance(0.08))

    def _heading(self, host: Body | None = None) -> float:
        if self._dice.chance(0.45 if host else 0.7):
            return self._dice.within(math.pi)
        square = self._dice.randrange(4) * math.pi / 2 + self._dice.gauss(0, 0.04)
        return square + (host.yaw if host else 0)

    def _slide(self, posed: _Posed, host: Body, bearing: float, aside: float) -> Body | None:
        """Push a thing towards `host`, from the side at `bearing`, until it meets something."""
        out, across = rotation(bearing).T[:2, :2]
        last = None
        for distance in np.arange(0.4, 0, -_CELL):
            spot = (host.x, host.y) + distance * out + aside * across
            height = self._drop(posed, spot)
            if height == 0:
                last = spot
            elif last is not None:
                return self._settle(posed, last, 0)
        return None

    def _beneath(self, posed: _Posed, spot: np.ndarray) -> np.ndarray | None:
        """A view of the heights under a thing whose middle is at `spot`; None off the edge."""
        rows, columns = posed.under.shape
        i, j = (spot + self._middle) / _CELL
        i, j = round(i - rows / 2), round(j - columns / 2)
        view = self._heights[max(i, 0) : i + rows, max(j, 0) : j + columns]
        return view if min(i, j) >= 0 and view.shape == posed.under.shape else None

    def _drop(self, posed: _Posed, spot: np.ndarray) -> float:
        """Metres above the surface at which a thing comes to rest; infinite if it cannot."""
        if (beneath := self._beneath(posed, spot)) is None:
            return math.inf
        height = float((beneath - posed.under).max(initial=0))
        height *= height > 1e-4
        return height if height + posed.over.max() < self._headroom else math.inf

    def _balanced(self, posed: _Posed, spot: np.ndarray, height: float) -> bool:
        """Whether it is held up on all four sides of its middle, and not just at a point."""
        held = posed.under + height - self._beneath(posed, spot) < _CONTACT
        quarters = [part for half in np.array_split(held, 2) for part in np.array_split(half, 2, 1)]
        return all(part.any() for part in quarters) and all(
            np.ptp(cells) > 0.3 * side
            for cells, side in zip(held.nonzero(), held.shape, strict=True)
        )

    def _settle(self, posed: _Posed, spot: np.ndarray, height: float) -> Body:
        beneath = self._beneath(posed, spot)
        assert beneath is not None
        np.maximum(beneath, posed.over + height, out=beneath)
        return replace(posed.body, x=spot[0], y=spot[1], z=self._level + height)


def _centred(shape: Shape) -> Shape:
    """Standing on the origin."""
    low, high = bounds(shape)
    return moved(shape, -(low[0] + high[0]) / 2, -(low[1] + high[1]) / 2, -low[2])


def _tilted(shape: Shape, pitch: float) -> Shape:
    """Turned about y, so that a positive pitch takes its top towards x, and stood on the origin."""
    turn = rotation(0, pitch).T
    return _centred([(triangles @ turn, material) for triangles, material in shape])


def _posed(shape: Shape, yaw: float) -> _Posed:
    import open3d

    corners = np.concatenate([part for part, _ in shape]).reshape(-1, 3) @ rotation(yaw).T
    caster = open3d.t.geometry.RaycastingScene(nthreads=1)
    caster.add_triangles(
        _tensor(corners.astype(np.float32)),
        _tensor(np.arange(len(corners), dtype=np.uint32).reshape(-1, 3)),
    )
    counts = np.ceil(np.abs(corners[:, :2]).max(0) / _CELL).astype(int)
    x, y = ((np.arange(-count, count) + 0.5) * _CELL for count in counts)
    rays = np.zeros((2, len(x), len(y), 6), np.float32)
    rays[..., 0], rays[..., 1] = x[:, None], y
    rays[0, ..., 2], rays[0, ..., 5], rays[1, ..., 2], rays[1, ..., 5] = -1, 1, 2, -1
    up, down = caster.cast_rays(_tensor(rays), nthreads=1)["t_hit"].numpy()
    return _Posed(Body("object", shape, yaw=yaw), up - 1, 2 - down)
