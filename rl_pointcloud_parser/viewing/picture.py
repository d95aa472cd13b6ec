"""Draw a cloud and its scene into an image, with no screen and no OpenGL."""

import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import minimum_filter
from scipy.spatial import cKDTree

from ..atomic import replacing
from ..cloud import Cloud
from ..errors import InputError
from ..scene import Scene
from .display import Display, Legend, display
from .palette import Colour

BACKGROUND = (17, 20, 28)
TILT = math.radians(38)  # of the view, below the horizon

INK, FAINT = (232, 235, 242), (146, 154, 172)
_FINE = 2  # points and lines are drawn this much larger, then shrunk, to smooth their edges


def save_picture(
    path: str | Path,
    cloud: Cloud,
    scene: Scene | None = None,
    *,
    by: str | None = None,
    truth: np.ndarray | None = None,
    title: str = "",
) -> None:
    """Write `draw`'s image as a PNG or a JPEG."""
    path = Path(path)
    check_picture_name(path)
    image = draw(cloud, scene, by=by, truth=truth, title=title)
    with replacing(path) as draft:
        image.save(draft, quality=92)


def check_picture_name(path: Path) -> None:
    """Refuse a name that `save_picture` would, before any long work is done for it."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{path}: a picture's name must end in .png or .jpg")


def draw(
    cloud: Cloud,
    scene: Scene | None = None,
    *,
    by: str | None = None,
    truth: np.ndarray | None = None,
    title: str = "",
    size: tuple[int, int] = (1600, 1000),
) -> Image.Image:
    """An oblique view from above, with a legend and a scale. Rooms are cut open.

    Args:
        by: "class" or "instance" (both with boxes), "error", "activity", "colour" or "height".
        truth: For "error": (N,) indices into `scene.classes`, 255 where unknown.
        size: Width and height in pixels.
    """
    facts = f"{cloud.valid().sum():,} points"
    if scene is not None and scene.objects:
        facts += f", {len(scene.objects):,} object{'s' * (len(scene.objects) > 1)}"
    return compose(display(cloud, scene, by, truth), title, facts, size)[0]


def compose(
    shown: Display, title: str, facts: str, size: tuple[int, int]
) -> tuple[Image.Image, np.ndarray]:
    """The image, and the (4, 2) matrix that takes a shown point's [x, y, z, 1] to its pixel."""
    projection = np.zeros((4, 2))
    width, height = size
    unit = min(width / 80, height / 50)  # the height of a line of small text
    image = Image.new("RGB", size, BACKGROUND)
    pen = ImageDraw.Draw(image)
    top, right = round(4.6 * unit), width - _draw_legend(pen, shown.legend, size, unit)
    if len(shown.xyz):
        view, projection = render(shown, _FINE * right, _FINE * (height - top))
        image.paste(view.reduce(_FINE), (0, top))
        projection /= _FINE
        projection[3, 1] += top
        _draw_scale(pen, float(np.linalg.norm(projection[:3, 0])), height, unit)
    pen.text((1.5 * unit, unit), title, INK, ImageFont.load_default(1.5 * unit))
    pen.text((1.5 * unit, 3 * unit), facts, FAINT, ImageFont.load_default(unit))
    return image, projection


def render(shown: Display, width: int, height: int) -> tuple[Image.Image, np.ndarray]:
    """An orthographic view that fills the image, and its (4, 2) projection."""
    cos, sin = math.cos(shown.heading), math.sin(shown.heading)
    right = np.array([sin, -cos, 0])
    forward = np.array([cos * math.cos(TILT), sin * math.cos(TILT), -math.sin(TILT)])
    axes = np.c_[right, np.cross(forward, right), forward]
    points = shown.xyz @ axes

    # A scan's few far returns may fall outside, so that they do not shrink all the rest.
    least, low, high, most = np.quantile(points[:, :2], (0, 0.025, 0.975, 1), axis=0)
    low, high = np.maximum(least, low - (high - low) / 4), np.minimum(most, high + (high - low) / 4)
    scale = float(np.min(0.94 * np.array([width, height]) / np.maximum(high - low, 0.05)))
    shift = np.array([width, height]) / 2 - scale * (low + high) / 2

    radius = np.clip(0.8 * scale * _spacing(points), 2.3, 7)
    image = _splat(
        points[:, :2] * scale + shift, points[:, 2] * scale, shown.rgb, radius, width, height
    )
    projection = np.vstack([axes[:, :2] * scale, shift])
    for edges, (red, green, blue) in shown.boxes:
        pale = ((2 * red + 255) // 3, (2 * green + 255) // 3, (2 * blue + 255) // 3)
        draw_box(image, edges, projection, pale, _FINE + 1)
    return image, projection


def draw_box(
    image: Image.Image, edges: np.ndarray, projection: np.ndarray, colour: Colour, width: int
) -> None:
    """Draw a box's (12, 2, 3) edges."""
    pen = ImageDraw.Draw(image, "RGBA")
    for edge in (edges @ projection[:3] + projection[3]).reshape(-1, 4).tolist():
        pen.line(edge, (*colour, 225), width)


def _spacing(points: np.ndarray) -> float:
    """The usual distance from a point to the fourth nearest other."""
    tree = cKDTree(points, balanced_tree=False, compact_nodes=False)
    return float(np.median(tree.query(points[:: len(points) // 1000 + 1], 5)[0][:, -1]))


def _splat(
    pixels: np.ndarray, depth: np.ndarray, rgb: np.ndarray, radius: float, width: int, height: int
) -> Image.Image:
    """Discs, the nearest in front, shaded by how far each lies behind those around it."""
    inside = np.flatnonzero(((pixels >= 0) & (pixels < (width, height))).all(1))
    order = inside[np.argsort(depth[inside])]
    column, row = pixels[order].astype(int).T
    nearest = np.full((height, width), len(order), np.int32)
    np.minimum.at(nearest, (row, column), np.arange(len(order), dtype=np.int32))
    offsets = np.arange(-int(radius), int(radius) + 1)
    nearest = minimum_filter(nearest, footprint=np.hypot(offsets, offsets[:, None]) <= radius)

    # Eye-dome lighting shows shape without normals.
    distance = np.append(depth[order], np.inf).astype(np.float32)[nearest].ravel()
    drawn = np.flatnonzero(np.isfinite(distance))
    here, behind = distance[drawn], np.zeros(len(drawn), np.float32)
    step = round(1.5 * radius)
    for offset in (step, width * step, 2 * step * (width + 1), 2 * step * (width - 1)):
        for side in (-offset, offset):
            gap = here - distance.take(drawn + side, mode="clip")
            behind += np.log1p(np.maximum(gap, 0) / (3 * step))
    light = 0.4 + 0.75 * np.exp(-0.17 * behind)
    canvas = np.tile(np.array(BACKGROUND, np.uint8), (height * width, 1))
    canvas[drawn] = np.minimum(rgb[order].take(nearest.ravel()[drawn], 0) * light[:, None], 255)
    return Image.fromarray(canvas.reshape(height, width, 3))


def _draw_legend(
    pen: ImageDraw.ImageDraw, legend: Legend, size: tuple[int, int], unit: float
) -> int:
    """Draw it down the right-hand side, in smaller type if it is long, and give its width."""
    if not legend:
        return 0
    em = max(min(unit, (size[1] - 7 * unit) / (1.7 * len(legend))), 1)
    font = ImageFont.load_default(em)
    widest = max(pen.textlength(f"{name}   {figure}", font) for _, name, figure in legend)
    width = min(math.ceil(widest + 4 * em), size[0] // 2)
    left = size[0] - width + em
    for index, (colour, name, figure) in enumerate(legend):
        y = 5.5 * unit + 1.7 * em * index
        pen.rounded_rectangle((left, y - em / 2, left + em, y + em / 2), em / 5, colour)
        pen.text((left + 1.5 * em, y), name, INK, font, "lm")
        pen.text((size[0] - 1.2 * em, y), figure, FAINT, font, "rm")
    return width


def _draw_scale(pen: ImageDraw.ImageDraw, scale: float, height: int, unit: float) -> None:
    most = 10 * unit / scale
    power = 10 ** math.floor(math.log10(most))
    metres = power * max(step for step in (1, 2, 5) if step * power <= most * 1.001)
    left, y = 1.5 * unit, height - 1.5 * unit
    pen.line((left, y, left + metres * scale, y), FAINT, 2)
    pen.text((left, y - 0.4 * unit), f"{metres:g} m", FAINT, ImageFont.load_default(unit), "lb")
