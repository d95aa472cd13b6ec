"""A library of meshes from folders, turned to face as the simulator's own shapes do.

A folder has a subfolder for each kind, such as `chair` or `person`. Meshes are in metres with z up,
and may face along either level axis.
"""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..shapes import Dice, Shape, rotation

_SUFFIXES = (".ply", ".obj", ".stl", ".glb")
KINDS = (
    *("person", "person_seated", "chair", "sofa", "table", "bookcase", "vehicle", "street"),
    *("appliance", "bed", "bin", "cabinet", "cart", "counter", "goods", "other", "rack", "small"),
)
_HELD_OUT = (
    *("banana", "bleach_cleanser", "clamp", "cracker_box", "drill", "mug", "mustard_bottle"),
    *("pear", "pitcher_base", "potted_meat_can", "screwdriver", "sponge"),
)
_MOST_SCALING = math.log(1.6)  # of a mesh as a whole, to fit a given size
_MOST_DISTORTION = math.log(1.45)  # of one axis against the others


class MeshLibrary:
    """Meshes by kind. Each is (T, 3, 3) triangles, centred on the z axis and standing on z = 0.

    People and vehicles face +x, and furniture +y. A kind is read when it is first asked for.
    The `vehicle` folder gives the kinds "car" and "large_vehicle", and `street` also gives "pole".
    """

    def __init__(self, folders: Sequence[Path] = ()) -> None:
        self._files = [_listed(Path(folder)) for folder in folders]
        self._stock: dict[tuple[str, ...], tuple[list[np.ndarray], np.ndarray]] = {}

    def files(self, kind: str) -> list[Path]:
        """The files in a kind's subfolders, but for those that are held out."""
        return [path for files in self._files for path in files[kind] if not is_held_out(path)]

    def pick(self, dice: Dice, kind: str) -> np.ndarray | None:
        """Any mesh of a kind, at its own size."""
        meshes, _ = self._of((kind,))
        return dice.choice(meshes) if meshes else None

    def any_of(self, dice: Dice, kinds: tuple[str, ...], longest: float) -> Shape:
        """A mesh at about its own size, but no longer than `longest` metres; empty if none."""
        meshes, sizes = self._of(kinds)
        if not meshes:
            return []
        index = dice.randrange(len(meshes))
        scale = min(1, longest / sizes[index].max()) * dice.uniform(0.75, 1.05)
        return [(meshes[index] * scale, dice.paint())]

    def fitted(self, dice: Dice, kinds: tuple[str, ...], size: np.ndarray) -> np.ndarray | None:
        """A mesh stretched to a (3,) size, if any is of nearly that size and form already."""
        meshes, sizes = self._of(kinds)
        stretch = np.log(np.maximum(size, 1e-3) / sizes)
        scaling = stretch.mean(1)
        distortion = np.abs(stretch - scaling[:, None]).max(1)
        fit = np.flatnonzero((np.abs(scaling) < _MOST_SCALING) & (distortion < _MOST_DISTORTION))
        if not len(fit):
            return None
        index = fit[dice.randrange(len(fit))]
        return meshes[index] * (size / sizes[index]).astype(np.float32)

    def _of(self, kinds: tuple[str, ...]) -> tuple[list[np.ndarray], np.ndarray]:
        if kinds not in self._stock:
            sources = {"car": "vehicle", "large_vehicle": "vehicle", "pole": "street"}
            meshes = [
                mesh
                for kind in kinds
                for path in self.files(sources.get(kind, kind))
                for found, mesh in [read_mesh(path)]
                if found == kind
            ]
            sizes = np.array([np.ptp(mesh, axis=(0, 1)) for mesh in meshes]).reshape(-1, 3)
            self._stock[kinds] = meshes, np.maximum(sizes, 1e-3)
        return self._stock[kinds]


def is_held_out(path: Path) -> bool:
    """Whether a mesh is kept from training, so that teaching can be tested on unseen things.

    These are a fifth of the YCB objects. The end of the name decides, so look-alikes go together.
    """
    return f"_{path.stem}".endswith(tuple(f"_{name}" for name in _HELD_OUT))


@cache
def library_of(folders: tuple[Path, ...]) -> MeshLibrary:
    """The library of some folders, which a process reads only once."""
    return MeshLibrary(folders)


def _listed(folder: Path) -> dict[str, list[Path]]:
    if not folder.is_dir():
        raise InputError(f"there is no folder of meshes at {folder}")
    files = {
        kind: sorted(p for p in (folder / kind).glob("*") if p.suffix.lower() in _SUFFIXES)
        for kind in KINDS
    }
    if not any(files.values()):
        raise InputError(
            f"{folder} holds no meshes: put {', '.join(_SUFFIXES)} files in subfolders "
            f"named {', '.join(KINDS)}"
        )
    return files


@cache
def read_mesh(path: Path) -> tuple[str, np.ndarray]:
    """A file's kind and its triangles."""
    import trimesh

    try:
        mesh = np.array(trimesh.load_mesh(path, process=False).triangles)
    except Exception as error:  # on damaged data, it raises errors of every kind
        raise InputError(f"{path} cannot be read as a mesh: {error}") from error
    if not len(mesh) or not np.isfinite(mesh).all() or not np.ptp(mesh[..., 2]):
        raise InputError(f"{path} holds no solid: it has no faces, no height, or invalid corners")
    kind, mesh = path.parent.name, _centred(mesh)
    mesh = _centred(mesh @ rotation(_turn(kind, mesh)).T)
    length, width, height = np.ptp(mesh, axis=(0, 1))
    if kind == "vehicle":
        kind = "large_vehicle" if length > 5.3 or height > 2.3 else "car"
        # A labeller's box leaves the mirrors out, so they are folded in.
        half = np.abs(mesh[..., 1][mesh[..., 2] < 0.45 * height]).max()
        mesh[..., 1] = mesh[..., 1].clip(-half, half)
    elif kind == "street" and height > 1.7 and min(length, width) < 0.2 * height:
        kind = "pole"
        mesh[..., :2] -= mesh[mesh[..., 2] < 0.1][:, :2].mean(0)  # its foot, not its arm
    return kind, mesh.astype(np.float32)


def _centred(mesh: np.ndarray) -> np.ndarray:
    low, high = mesh.min((0, 1)), mesh.max((0, 1))
    return mesh - np.r_[(low + high)[:2] / 2, low[2]]


def _turn(kind: str, mesh: np.ndarray) -> float:
    """The quarter turns, in radians, after which a centred mesh faces the right way."""
    size, middles = np.ptp(mesh, axis=(0, 1)), mesh.mean(1)
    level = middles[:, 2] / size[2]
    areas = np.linalg.norm(np.cross(mesh[:, 1] - mesh[:, 0], mesh[:, 2] - mesh[:, 0]), axis=1)

    def centre(low: float, high: float) -> np.ndarray:
        weights = areas * ((low <= level) & (level <= high)) + 1e-12
        return np.average(middles[:, :2], 0, weights)

    if kind in ("chair", "sofa", "person_seated"):  # the back is behind the legs
        front = centre(0, 0.3) - centre(0.65, 1)
    elif kind == "person":  # the chest is wider than it is deep
        chest = (areas * (np.abs(level - 0.8) < 0.03)) @ np.abs(middles[:, :2] - centre(0.77, 0.83))
        front = np.eye(2)[chest.argmin()]
    elif kind == "vehicle":  # the bonnet is lower than the rest
        front = -np.eye(2)[size[:2].argmax()] * (centre(0.7, 1) + 1e-9)
    else:  # long from side to side, with more surface at the back
        front = -np.eye(2)[size[:2].argmin()] * (centre(0, 1) + 1e-9)
    facing = round(math.atan2(front[1], front[0]) / (math.pi / 2))
    return (int(kind not in ("person", "person_seated", "vehicle")) - facing) * math.pi / 2
