"""A bounded store of objects and their vectors, searched by likeness."""

import logging
import uuid
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save

from ..atomic import replacing
from ..cloud import Cloud
from ..errors import InputError
from ..models.files import shipped_models
from ..stored import read_stored, saved_header
from .descriptor import Descriptor, checked_vectors
from .network import DIMENSIONS

FORMAT_VERSION = 2  # 1 had no colours, and did not name its model
LARGEST_GALLERY = 1_000_000
NAME_BYTES = 32
GALLERY_FILE = "gallery.safetensors"  # the objects that a robot has met, in its map's folder
EXAMPLES_FILE = "examples.safetensors"  # the user's named examples, beside it
_KEPT_POINTS = 256  # of each object, from which other weights can embed it again
_REBUILT_WEIGHT = _KEPT_POINTS**0.5  # a vector made from a stored shape counts as one sighting
_FIRST_RELEASE = {"22cf58f075930c24": "street", "5f2551a74c901582": "indoor"}  # fingerprints

logger = logging.getLogger(__name__)

ENTRY = np.dtype(
    [
        ("name", f"S{NAME_BYTES}"),  # UTF-8: an example's name, or an object's class
        ("id", "<u4"),  # the first id that the object had
        ("track", "<u4"),  # its latest id
        ("center", "<f8", 3),  # metres in the fixed frame, NaN where unknown
        ("start", "<f8", 3),  # where its latest track began
        ("before", "<f8", 3),  # where it was last seen under an earlier id
        ("score", "<f4"),  # of the match to that id
        ("weight", "<f4"),  # of the sightings in its vector
        ("points", "<u4"),  # in its fullest sighting
        ("born", "<i8"),  # turn in which its latest track began
        ("seen", "<i8"),  # turn in which it was last seen
        ("stamp", "<i8"),  # the same in nanoseconds
    ]
)


class Gallery:
    """Vectors of one descriptor. When it is full, the entry seen longest ago makes room.

    Attributes:
        capacity: The most entries that it holds.
        fingerprint: Of the weights that made the vectors.
    """

    def __init__(self, descriptor: Descriptor, capacity: int = 10_000) -> None:
        if not 1 <= capacity <= LARGEST_GALLERY:
            raise InputError(f"a gallery holds 1 to {LARGEST_GALLERY:,} entries, not {capacity:,}")
        self.capacity = capacity
        self.fingerprint = descriptor.fingerprint
        self._model = descriptor.name
        self._revisions: dict[Path, str] = {}  # of the files that it was saved to or loaded from
        self._count = 0
        # Zeroed pages take no memory until they are written.
        self._vectors = np.zeros((capacity, DIMENSIONS), np.float32)
        self._entries = np.zeros(capacity, ENTRY)
        self._shapes = np.zeros((capacity, _KEPT_POINTS, 3), np.float16)
        self._colours = np.zeros((capacity, _KEPT_POINTS, 3), np.uint8)

    def __len__(self) -> int:
        return self._count

    @property
    def vectors(self) -> np.ndarray:
        """(len, 64) unit vectors."""
        return self._vectors[: self._count]

    @property
    def entries(self) -> np.ndarray:
        """(len,) records of `ENTRY`."""
        return self._entries[: self._count]

    def name(self, row: int) -> str:
        """The name of one entry."""
        return self.entries["name"][row].decode(errors="replace")

    def add(
        self,
        vector: np.ndarray,
        xyz: np.ndarray,
        name: str = "",
        turn: int = 0,
        rgb: np.ndarray | None = None,
    ) -> int:
        """Store an object, its valid (N, 3) level points and their colours, and give its row."""
        vector, encoded = checked_vectors(vector)[0], name.encode(errors="replace")
        if len(encoded) > NAME_BYTES:
            raise InputError(f"name {name!r} is longer than {NAME_BYTES} bytes of UTF-8")
        row = self._count if self._count < self.capacity else int(self.entries["seen"].argmin())
        self._count = max(self._count, row + 1)
        self._vectors[row] = vector
        self._entries[row] = (encoded, 0, 0, np.nan, np.nan, np.nan, 0, 0, 0, turn, turn, 0)
        self.keep_shape(row, xyz, rgb)
        return row

    def keep_shape(self, row: int, xyz: np.ndarray, rgb: np.ndarray | None = None) -> None:
        """Replace the points from which an entry would be rebuilt."""
        self._entries["points"][row] = len(xyz)
        kept = np.arange(len(xyz))
        if len(xyz) > _KEPT_POINTS:
            kept = np.random.default_rng(0).choice(len(xyz), _KEPT_POINTS, replace=False)
        self._shapes[row, : len(kept)] = xyz[kept] - xyz[kept].mean(0, np.float64)
        self._colours[row, : len(kept)] = 0 if rgb is None else rgb[kept]

    def shape(self, row: int) -> Cloud:
        """The points that are kept of one entry, level and at no particular place."""
        kept = slice(self.entries["points"][row])
        # Moved off the origin, where a point would count as a missed return.
        return Cloud(self._shapes[row, kept].astype(float) + np.pi, self._colours[row, kept])

    def remove(self, rows: np.ndarray) -> None:
        """Drop entries. Others take their rows."""
        for row in np.unique(rows)[::-1]:
            self._count -= 1
            for array in (self._vectors, self._entries, self._shapes, self._colours):
                array[row] = array[self._count]

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """(K, len) cosines: 1 for equal vectors, and `1 - distance**2 / 2` in general."""
        # NumPy's product would wake a second pool of threads, which then spin against torch's.
        return (torch.tensor(checked_vectors(vectors)) @ torch.from_numpy(self.vectors).T).numpy()

    def save(self, path: Path, overwrite: bool = False) -> None:
        """Write it, whole or not at all. To replace any but its own last copy needs `overwrite`."""
        if (
            not overwrite
            and path.exists()
            and saved_header(path).get("revision") not in self._revisions.values()
        ):
            raise InputError(
                f"{path} is not this gallery, and saving would destroy it: choose another folder, "
                "or load that gallery first to go on from it"
            )
        header = {
            "kind": "gallery",
            "version": str(FORMAT_VERSION),
            "fingerprint": self.fingerprint,
            "model": self._model,
            "revision": uuid.uuid4().hex,
        }
        tensors = {
            "vectors": self.vectors,
            "entries": self.entries.view(np.uint8).reshape(-1, ENTRY.itemsize),
            "shapes": self._shapes[: self._count],
            "colours": self._colours[: self._count],
        }
        with replacing(path) as draft:
            draft.write_bytes(save(tensors, header))
        self._revisions[path] = header["revision"]

    @classmethod
    def load(cls, path: Path, descriptor: Descriptor, capacity: int = 10_000) -> "Gallery":
        """Read a gallery. It grows past `capacity` if the file holds more.

        If other weights made it, each entry's points are embedded again. The file stays as it is.

        Raises:
            InputError: The file is missing or damaged.
        """
        header, tensors = _read(path)
        count = len(tensors["vectors"])
        gallery = cls(descriptor, max(capacity, count))
        gallery._revisions[path], gallery._count = header["revision"], count
        gallery.entries[:] = tensors["entries"].view(ENTRY)[:, 0]
        gallery._shapes[:count] = tensors["shapes"]
        gallery.vectors[:] = tensors["vectors"]
        gallery._colours[:count] = tensors["colours"]
        if header["fingerprint"] != descriptor.fingerprint:
            # Newer weights of the same model are no news; another model may be an oversight.
            level = logging.INFO if maker_of(path) == descriptor.name else logging.WARNING
            logger.log(level, "%s was made by other weights: embedding its shapes again", path)
            gallery.vectors[:] = descriptor.embed(map(gallery.shape, range(count)))
            gallery.entries["weight"] = np.minimum(gallery.entries["weight"], _REBUILT_WEIGHT)
        return gallery


def maker_of(path: Path) -> str | None:
    """The name of the shipped descriptor, of any release, that made a gallery file, if one did."""
    header = saved_header(path)
    name = header.get("model") or _FIRST_RELEASE.get(header.get("fingerprint", ""))
    return name if name in shipped_models("descriptor") else None


def _read(path: Path) -> tuple[dict[str, str], dict[str, np.ndarray]]:
    if not path.is_file():
        raise InputError(f"there is no gallery at {path}")
    version = 1 if saved_header(path).get("version") == "1" else FORMAT_VERSION
    header, tensors = read_stored(path, "gallery", version)
    count = len(tensors.get("vectors", ()))
    if version == 1:
        tensors["colours"] = np.zeros((count, _KEPT_POINTS, 3), np.uint8)
    expected = {
        "vectors": ((count, DIMENSIONS), np.float32),
        "entries": ((count, ENTRY.itemsize), np.uint8),
        "shapes": ((count, _KEPT_POINTS, 3), np.float16),
        "colours": ((count, _KEPT_POINTS, 3), np.uint8),
    }
    whole = {key: (t.shape, t.dtype) for key, t in tensors.items()} == expected
    if not (whole and {"fingerprint", "revision"} <= set(header)):
        raise InputError(f"{path} is a damaged gallery")
    for name in ("vectors", "shapes"):
        if not np.isfinite(tensors[name]).all():
            raise InputError(f"{path} is a damaged gallery: its {name} hold NaN or infinity")
    return header, tensors
