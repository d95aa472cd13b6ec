"""Write a map for other tools: a cloud file and its object list, or a grid for Nav2."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from ..atomic import replacing
from ..io.files import write_cloud
from ..io.objects import ObjectList, objects_path, write_objects
from .objects import objects_of
from .occupancy import FREE_VALUE, OCCUPIED_VALUE
from .voxel_map import VoxelMap

_FREE_SHADE, _OCCUPIED_SHADE, _UNKNOWN_SHADE = 254, 0, 205  # as map_saver writes them


def export_map(voxel_map: VoxelMap, path: str | Path, levelling: np.ndarray | None = None) -> Path:
    """Write a point for each voxel, in the format that the suffix names. Gives the list's path.

    Args:
        levelling: (4, 4) turn from a fixed frame that leans to the map's. The points are then in
            the former, and the list's `pose` leads from them to its boxes.
    """
    path = Path(path).expanduser()
    cloud, found = objects_of(voxel_map)
    objects = [vars(one) for one in found]
    pose = np.eye(4) if levelling is None else levelling
    write_cloud(path, replace(cloud, xyz=cloud.xyz @ pose[:3, :3]))
    write_objects(objects_path(path), ObjectList(voxel_map.classes, objects, 1.0, pose))
    return objects_path(path)


def is_grid(path: str | Path) -> bool:
    """Whether a name is one for `export_grid`."""
    return Path(path).suffix.lower() in (".yaml", ".yml")


def grid_image(path: Path) -> Path:
    """The image that goes with a grid's description."""
    return path.with_suffix(".pgm")


def export_grid(voxel_map: VoxelMap, path: str | Path) -> Path:
    """Write the occupancy as the description and image that map_server loads. Gives the image."""
    path, grid = Path(path).expanduser(), voxel_map.occupancy.to_grid(voxel_map.anchor)
    shades = np.full(grid.cells.shape, _UNKNOWN_SHADE, np.uint8)
    shades[grid.cells == FREE_VALUE], shades[grid.cells == OCCUPIED_VALUE] = (
        _FREE_SHADE,
        _OCCUPIED_SHADE,
    )
    with replacing(grid_image(path)) as draft:
        Image.fromarray(shades[::-1]).save(draft)  # an image's first row is its top
    description = {
        "image": grid_image(path).name,
        "mode": "trinary",
        "resolution": grid.resolution,
        "origin": [*grid.corner.round(6).tolist(), 0.0],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,  # just under the unknown shade's, which must not load as free
    }
    with replacing(path) as draft:
        draft.write_text(yaml.safe_dump(description, sort_keys=False, default_flow_style=None))
    return grid_image(path)
