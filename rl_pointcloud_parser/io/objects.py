"""The object list that is saved beside a labelled cloud, as JSON."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..atomic import replacing
from ..errors import InputError

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class ObjectList:
    """What a labelled cloud's own fields do not say.

    Attributes:
        classes: The names of the values of `label`.
        objects: Each with the fields of a `SceneObject`, in metres in the level frame.
        scale: What `read_cloud`'s coordinates are multiplied by to give metres.
        pose: (4, 4) transform from those to the level frame.
        made_with: The input and the settings that gave the result.
        crs: The input's, as WKT; "" if it had none.
        units: The metres in one of that CRS's units, along x, y and z.
    """

    classes: tuple[str, ...]
    objects: list[dict[str, Any]]
    scale: float
    pose: np.ndarray
    made_with: dict[str, Any] = field(default_factory=dict)
    crs: str = ""
    units: tuple[float, ...] = (1.0, 1.0, 1.0)


def objects_path(cloud_path: Path) -> Path:
    """Where a labelled cloud's object list is."""
    return cloud_path.with_suffix(".objects.json")


def write_objects(path: Path, listing: ObjectList) -> None:
    """Save a list atomically, one object a line."""

    def text(value: Any) -> str:
        return json.dumps(value, default=lambda array: array.tolist())

    about = {"version": FORMAT_VERSION, **vars(listing)}
    rows = ",".join(f"\n    {text(each)}" for each in about.pop("objects"))
    head = "".join(f"  {text(name)}: {text(value)},\n" for name, value in about.items())
    with replacing(path) as draft:
        draft.write_text(f'{{\n{head}  "objects": [{rows}\n  ]\n}}\n', "utf-8")


def read_objects(path: Path) -> ObjectList:
    """Read what `write_objects` saved. `SceneObject(**each)` makes an object of each entry."""
    try:
        saved = json.loads(path.read_bytes())
        if saved["version"] != FORMAT_VERSION:
            raise InputError(f"it has format {saved['version']}, not {FORMAT_VERSION}")
        objects = [
            {
                **each,
                "center": np.array(each["center"], float),
                "size": np.array(each["size"], float),
            }
            for each in saved["objects"]
        ]
        pose = np.array(saved["pose"], float).reshape(4, 4)
        return ObjectList(
            *(tuple(saved["classes"]), objects, float(saved["scale"]), pose, saved["made_with"]),
            crs=saved.get("crs", ""),
            units=tuple(saved.get("units", (1.0, 1.0, 1.0))),
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not an object list that can be read: {error}") from error
