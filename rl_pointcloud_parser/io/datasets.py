"""Labelled scenes in the layouts that their data sets were published in."""

import logging
import re
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

from ..cloud import Cloud
from ..errors import InputError
from .files import read_cloud
from .formats.meshes import MODEL_SUFFIXES, sample_model, sample_ply
from .formats.ply import Mesh
from .hints import NO_HINTS, Hints

logger = logging.getLogger(__name__)


def read_labelled(path: Path, spacing: float, hints: Hints = NO_HINTS) -> Cloud:
    """A cloud file, an S3DIS room, a SemanticKITTI scan, or points `spacing` apart on a mesh."""
    if path.is_dir():
        return _s3dis_room(path)
    if path.suffix.lower() in MODEL_SUFFIXES:
        return sample_model(path, spacing)
    cloud = read_cloud(path, *hints)
    if path.suffix.lower() == ".bin":
        _add_kitti_labels(cloud, path.parent.parent / "labels" / f"{path.stem}.label")
    mesh = None if cloud.source is None else cloud.source.header
    if isinstance(mesh, Mesh) and mesh.rows("face"):
        return sample_ply(path, cloud, mesh, spacing)
    return cloud


def _s3dis_room(folder: Path) -> Cloud:
    """Each file in `Annotations`, such as `chair_3.txt`, is an object. Fields: name, instance."""
    if not (files := sorted(folder.glob("Annotations/[!.]*.txt"))):
        raise InputError(
            f"{folder} is a folder, but not an S3DIS room: it has no Annotations/*.txt"
        )
    parts = [_s3dis_object(file) for file in files]
    rows, instance = np.concatenate(parts), np.arange(len(parts)).repeat([len(p) for p in parts])
    names = np.array([file.stem.rsplit("_", 1)[0] for file in files], object)
    fields = {"name": names[instance], "instance": instance + 1}
    return Cloud(rows[:, :3], rows[:, 3:].clip(0, 255).astype(np.uint8), fields=fields)


def _s3dis_object(file: Path) -> np.ndarray:
    """(N, 6) x, y, z, r, g and b."""
    # The published files of Area 5 have stray control characters, so a few rows may be lost.
    text = re.sub(rb"[\x00-\x08\x0e-\x1f]", b" ", file.read_bytes())
    try:
        frame = pd.read_csv(BytesIO(text), sep=r"\s+", names=range(8), index_col=False)
    except ValueError as error:
        raise InputError(f"{file} cannot be read as rows of x y z r g b: {error}") from error
    rows = frame.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    whole = np.isfinite(rows[:, :6]).all(1) & frame[6].isna().to_numpy()
    if lost := np.count_nonzero(~whole):
        if lost > max(len(rows) / 100, 1):
            raise InputError(f"{file}: row {np.argmin(whole) + 1} is not x y z r g b")
        logger.warning("%s: passing over %d rows that are not x y z r g b", file, lost)
    return rows[whole, :6]


def _add_kitti_labels(cloud: Cloud, file: Path) -> None:
    """Each point has 32 bits: its class below, and its instance above. Fields: label, instance."""
    if not file.is_file():
        raise InputError(f"{file} is not there: a SemanticKITTI scan has its labels in that file")
    if file.stat().st_size != 4 * len(cloud):
        raise InputError(
            f"{file} does not hold a label for each of its scan's {len(cloud):,} points"
        )
    label, instance = np.fromfile(file, "<u2").reshape(-1, 2).T
    cloud.fields.update(label=label, instance=instance)
