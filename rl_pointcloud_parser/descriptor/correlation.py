"""Propose where a cloud lies on a map from their walls alone, as seen from above.

This is correlative scan matching (Olson 2009), with an FFT for each heading. It serves where there
are too few objects, and finds the other corners that a bare corner fits.
"""

import numpy as np
from scipy import fft, ndimage

from ..geometry.icp import Surface
from ..geometry.transforms import heading

_CELL = 4  # spacings
_RADIUS = 32  # cells of the cloud that are compared
_HEADINGS = 120
_MOST_CELLS = 512**2  # of a map; a larger one would take seconds
_OPEN = -0.5  # score of a wall on the map's open floor, beside 1 on a wall
_PEAKS = 3  # for each heading
_DISTINCT = 3  # cells, or steps of heading, between two proposals


class BirdsEyeView:
    """A map's upright surfaces and its open floor."""

    def __init__(self, surface: Surface) -> None:
        self._cell, self._spectrum = _CELL * surface.spacing, None
        if not len(surface.upright):
            return
        self._corner = surface.upright[:, :2].min(axis=0) - _RADIUS * self._cell
        span = np.ptp(surface.upright[:, :2], axis=0) / self._cell + 2 * _RADIUS + 1
        if span.prod() > _MOST_CELLS:
            return
        self._shape = tuple(fft.next_fast_len(int(side), real=True) for side in span)
        walls, seen = self._raster(surface.upright), self._raster(surface.xyz)
        beside = ndimage.binary_dilation(walls, np.ones((3, 3)))
        scores = np.select([walls, beside, seen], [1, 0.5, _OPEN]).astype(np.float32)
        self._spectrum = fft.rfft2(scores)
        self._surface = surface

    def propose(self, cloud: Surface, most: int) -> list[np.ndarray]:
        """Up to `most` distinct (4, 4) level transforms from the cloud to the map, best first."""
        if self._spectrum is None:
            return []
        middle = np.median(cloud.upright, axis=0)
        xy = np.unique(np.round((cloud.upright - middle)[:, :2] * 2 / self._cell), axis=0) / 2
        xy = xy[np.hypot(*xy.T) < _RADIUS - 1]
        peaks = []
        for step in range(_HEADINGS):
            turned = xy @ heading(2 * np.pi * step / _HEADINGS)[:2, :2].T
            picture = np.zeros(self._shape, np.float32)
            picture[tuple(np.round(turned).astype(int).T)] = 1  # negative indices wrap round
            scores = fft.irfft2(self._spectrum * fft.rfft2(picture).conj(), self._shape)
            scores /= max(picture.sum(), 1)
            for _ in range(_PEAKS):
                x, y = np.unravel_index(scores.argmax(), self._shape)
                peaks.append((scores[x, y], x, y, step))
                scores[
                    tuple(slice(max(at - _DISTINCT, 0), at + _DISTINCT + 1) for at in (x, y))
                ] = -1

        kept: list[tuple[int, int, int]] = []
        for _, x, y, step in sorted(peaks, reverse=True):
            if len(kept) < most and all(
                max(abs(x - u), abs(y - v), min((step - w) % _HEADINGS, (w - step) % _HEADINGS))
                > _DISTINCT
                for u, v, w in kept
            ):
                kept.append((int(x), int(y), step))
        return [self._transform(cloud, middle, *peak) for peak in kept]

    def _transform(
        self, cloud: Surface, middle: np.ndarray, x: int, y: int, step: int
    ) -> np.ndarray:
        """It lays the lowest points about the cloud's middle on the map's."""
        transform, place = np.eye(4), self._corner + (np.array([x, y]) + 0.5) * self._cell
        transform[:3, :3] = heading(2 * np.pi * step / _HEADINGS)
        transform[:2, 3] = place - transform[:2, :2] @ middle[:2]
        transform[2, 3] = self._floor(self._surface, place) - self._floor(cloud, middle[:2])
        return transform

    def _floor(self, surface: Surface, place: np.ndarray) -> float:
        xyz = surface.xyz[:: 1 + len(surface.xyz) // 20_000]
        near = np.abs(xyz[:, :2] - place).max(axis=1) < _RADIUS * self._cell / 2
        return float(np.quantile(xyz[near | ~near.any(), 2], 0.03))

    def _raster(self, xyz: np.ndarray) -> np.ndarray:
        cells = np.floor((xyz[:, :2] - self._corner) / self._cell).astype(int)
        picture = np.zeros(self._shape, bool)
        picture[tuple(cells[((cells >= 0) & (cells < self._shape)).all(axis=1)].T)] = True
        return picture
