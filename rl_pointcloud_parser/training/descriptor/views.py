"""Show a stored object as some other sensor, somewhere else, might have seen it."""

import numpy as np

from ...jit import kernel

FEWEST = 20  # points that thinning and occlusion always leave
_IMAGE = 64  # cells a side of the depth image that hides far surfaces


@kernel
def random_views(
    xyz: np.ndarray,
    rgb: np.ndarray,
    spans: np.ndarray,
    stretches: np.ndarray,
    whole: np.ndarray,
    seen_again: float,
    colourless: float,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """One view of each object `xyz[spans[i, 0]:spans[i, 1]]`, end to end, and their offsets.

    A view's rows are x, y, z, red, green and blue.

    Args:
        xyz: (N, 3) metres; each object centred, z up.
        rgb: (N, 3) uint8; black for no colour.
        spans: (M, 2) first row and the row after the last.
        stretches: (M, 3) factors along x, y and z.
        whole: (M,) bool: the object has all its sides, so a sensor would see only some.
        seen_again, colourless: As in `Variation`.
        seed: Of all the draws.
    """
    np.random.seed(seed)
    views = np.empty(((spans[:, 1] - spans[:, 0]).sum(), 6))
    offsets = np.zeros(len(spans) + 1, np.int64)
    for i in range(len(spans)):
        points = np.empty((spans[i, 1] - spans[i, 0], 6))
        light = _light(colourless)
        for j in range(len(points)):
            for k in range(3):
                points[j, k] = xyz[spans[i, 0] + j, k] * stretches[i, k]
                points[j, 3 + k] = min(rgb[spans[i, 0] + j, k] * light[k], 255)
        view = _view(points, whole[i], seen_again)
        offsets[i + 1] = offsets[i] + len(view)
        views[offsets[i] : offsets[i + 1]] = view
    return views[: offsets[-1]], offsets


@kernel
def _light(colourless: float) -> np.ndarray:
    """(3,) gains of another exposure and white balance; zeros for a sensor that sees no colour."""
    gains = np.exp(np.random.normal(0, 0.2) + np.random.normal(0, 0.05, 3))
    return gains * (not _chance(colourless))


@kernel
def _view(xyz: np.ndarray, whole: bool, seen_again: float) -> np.ndarray:
    if not whole and _chance(1 - seen_again):  # a real scan is already one sensor's view
        return _disturbed(xyz)
    airborne = _chance(0.15)
    azimuth = np.random.uniform(0, 2 * np.pi)
    elevation = np.random.uniform(0.5, 1.57) if airborne else np.random.uniform(-0.15, 0.35)
    if _chance(0.8 if whole else 0.15):
        seen = _visible(xyz, azimuth, elevation)
        if _chance(0.25):  # a survey vehicle sees an object as it comes and again as it goes
            seen |= _visible(xyz, azimuth + np.random.uniform(0.8, 2.4), elevation)
        xyz = _keep(xyz, seen)
    if _chance(0.6 if whole else 0.2):  # the rings of a spinning LiDAR, or a survey's profiles
        profile = _chance(0.3)
        across = _along(xyz, azimuth, np.random.normal(0 if profile else np.pi / 2, 0.05))
        rings = across / (np.ptp(across) + 1e-6) * np.random.uniform(4, 20) + np.random.random()
        xyz = _keep(xyz, rings - np.floor(rings) < 0.3)
    if _chance(0.25):  # hidden from one side
        xyz = _cut(xyz, np.random.uniform(0, 2 * np.pi), np.random.normal(0, 0.2), 0.45)
    if _chance(0.15):  # hidden from below, as behind a parked car
        xyz = _cut(xyz, 0.0, -np.pi / 2, 0.3)
    if _chance(0.15):  # taller than the sensor's highest beam
        xyz = _cut(xyz, 0.0, np.pi / 2, 0.4)
    if _chance(0.6):
        wanted = np.exp(np.random.uniform(np.log(40), np.log(600)))
        xyz = _keep(xyz, np.random.random(len(xyz)) * len(xyz) < wanted)
    return _disturbed(xyz)


@kernel
def _chance(probability: float) -> bool:
    return np.random.random() < probability


@kernel
def _keep(xyz: np.ndarray, kept: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(kept)
    if len(rows) < FEWEST:
        return xyz
    rest = np.empty((len(rows), 6))
    for j, row in enumerate(rows):
        for k in range(6):
            rest[j, k] = xyz[row, k]
    return rest


@kernel
def _along(xyz: np.ndarray, azimuth: float, elevation: float) -> np.ndarray:
    x, y = np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation)
    return xyz[:, 0] * x + xyz[:, 1] * y + xyz[:, 2] * np.sin(elevation)


@kernel
def _cut(xyz: np.ndarray, azimuth: float, elevation: float, most: float) -> np.ndarray:
    depth = _along(xyz, azimuth, elevation)
    return _keep(xyz, depth <= depth.max() - np.random.uniform(0, most) * np.ptp(depth))


@kernel
def _visible(xyz: np.ndarray, azimuth: float, elevation: float) -> np.ndarray:
    """The points near the front of their cell in a depth image of about five points a cell."""
    near = _along(xyz, azimuth, elevation)
    u, v = _along(xyz, azimuth + np.pi / 2, 0.0), _along(xyz, azimuth, elevation + np.pi / 2)
    width, height = np.ptp(u), np.ptp(v)
    cell = max(np.sqrt(5 * width * height / len(xyz)), max(width, height, 1e-3) / (_IMAGE - 1))
    pixels = ((u - u.min()) / cell).astype(np.int64) * _IMAGE
    pixels += ((v - v.min()) / cell).astype(np.int64)
    front = np.full(_IMAGE * _IMAGE, -np.inf)
    for j in range(len(xyz)):
        front[pixels[j]] = max(front[pixels[j]], near[j])
    return near > front[pixels] - 1.5 * cell


@kernel
def _disturbed(xyz: np.ndarray) -> np.ndarray:
    """With a slope, range noise, and sometimes the ground that a segmenter leaves at the foot."""
    slope_x, slope_y = np.random.normal(0, 0.02), np.random.normal(0, 0.02)
    size = min(1.0, np.ptp(xyz[:, 2]) + 0.05)  # small things are seen from near by
    noise = 0.04 * np.random.random() ** 2 * size
    floor = xyz[:, 2].min()
    ground = np.random.uniform(0, 0.05) if _chance(0.15) else 0.0
    for j in range(len(xyz)):
        x, y, z = xyz[j, 0], xyz[j, 1], xyz[j, 2]
        if z < floor + 0.3 * size and _chance(4 * ground):
            x, y = x + np.random.normal(0, 0.15 * size), y + np.random.normal(0, 0.15 * size)
            z = floor
        xyz[j, 0] = x - slope_x * z + np.random.uniform(-noise, noise)
        xyz[j, 1] = y - slope_y * z + np.random.uniform(-noise, noise)
        xyz[j, 2] = z + slope_x * x + slope_y * y + np.random.uniform(-noise, noise) / 2
    return xyz
