"""Turn objects into vectors that can be compared."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_linear_bn_eval

from ..cloud import Cloud
from ..errors import InputError
from ..models.files import choose_device, read_model, shipped_models, write_model
from .colour import has_colour
from .network import DIMENSIONS, Architecture, Siamese

_LARGEST = 10_000.0  # metres across one object
_BATCH = 128  # objects at a time, which keeps the activations in the CPU's cache


@dataclass(frozen=True)
class Thresholds:
    """The scores (see `Gallery.scores`) from which two objects count as a match.

    Attributes:
        alike: They are the same sort of thing.
        same: They are one object, seen twice.
        named: An object takes an example's name.
        named_by_shape: The same, where either has no colour.
    """

    alike: float
    same: float
    named: float
    named_by_shape: float


class Descriptor:
    """A trained Siamese network.

    Attributes:
        fingerprint: Names the weights. Vectors compare only with those of the same fingerprint.
        name: Of the shipped model that it is; empty for any other.
        thresholds: Measured when the model was trained.
        device: Where the network runs.
    """

    def __init__(
        self, settings: Mapping[str, Any], weights: Mapping[str, torch.Tensor], device: str = "auto"
    ) -> None:
        self.name = ""
        self.device = choose_device(device)
        network, self.thresholds = restore(settings, weights)
        digest = hashlib.sha256(str(settings["kind_share"]).encode())
        for tensor in network.state_dict().values():
            digest.update(tensor.numpy().tobytes())
        self.fingerprint = digest.hexdigest()[:16]
        self._network = _fused(network.eval()).to(self.device)

    @classmethod
    def load(cls, name: str | Path, device: str = "auto") -> "Descriptor":
        """Load a shipped model by name, or a model's file, on "auto", "cpu" or "cuda[:N]"."""
        descriptor = cls(*read_model("descriptor", name), device)
        if str(name) in shipped_models("descriptor"):
            descriptor.name = str(name)
        return descriptor

    def warm_up(self) -> None:
        """Compile the kernels now, so that the first real call is as quick as the rest."""
        self.embed([Cloud(np.eye(3), np.eye(3, dtype=np.uint8))])

    @torch.inference_mode()
    def embed(self, objects: Iterable[np.ndarray | Cloud]) -> np.ndarray:
        """(M, 64) float32 unit vectors, to be compared by Euclidean distance.

        Each object is (N, 3) metres with z up, at any position and heading, or a `Cloud`, whose
        pose is applied and whose colours count. Rows that are not finite, or exactly (0, 0, 0),
        are left out.

        Raises:
            InputError: An object is not (N, 3), has no valid point or is over 10 km across.
        """
        clouds = [_points(index, each) for index, each in enumerate(objects)]
        vectors = [np.empty((0, DIMENSIONS), np.float32)]
        for start in range(0, len(clouds), _BATCH):
            batch = clouds[start : start + _BATCH]
            points, offsets = np.concatenate(batch), np.cumsum([0, *map(len, batch)])
            low, high = (f.reduceat(points[:, :3], offsets[:-1]) for f in (np.minimum, np.maximum))
            if not (fits := (high <= low + _LARGEST).all(1)).all():
                raise InputError(
                    f"object {start + fits.argmin()} is over {_LARGEST / 1000:g} km across: "
                    "give metres, and leave out stray points"
                )
            vectors.append(self._network.encoder(points, offsets).cpu().numpy())
        return np.concatenate(vectors)

    @torch.inference_mode()
    def same_class(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """(K,) probability that row k of `a` and of `b`, both (K, 64), are of one class.

        Either may be a single vector, which is then paired with every row of the other.
        """
        a, b = checked_vectors(a), checked_vectors(b)
        if len(a) != len(b) and 1 not in (len(a), len(b)):
            raise InputError(f"cannot pair {len(a)} vectors with {len(b)}")
        pair = (torch.tensor(each, device=self.device) for each in (a, b))
        return ((self._network.discriminator(*pair) + 1) / 2).cpu().numpy()


def is_coloured(cloud: Cloud) -> bool:
    """Whether an object has colours that count."""
    return cloud.rgb is not None and has_colour(np.array(cloud.rgb, np.uint8, order="C"))


def checked_vectors(vectors: np.ndarray) -> np.ndarray:
    """Vectors, or one vector, as finite (K, 64) float32."""
    rows = np.atleast_2d(np.asarray(vectors, np.float32))
    if rows.shape[1:] != (DIMENSIONS,):
        raise InputError(f"vectors must have shape (K, {DIMENSIONS}), not {np.shape(vectors)}")
    if not np.isfinite(rows).all():
        raise InputError("vectors hold NaN or infinity")
    return np.ascontiguousarray(rows)


def restore(
    settings: Mapping[str, Any], weights: Mapping[str, torch.Tensor]
) -> tuple[Siamese, Thresholds]:
    """The network and the thresholds that a model file holds."""
    try:
        unstated = dict.fromkeys(("named", "named_by_shape"), settings["thresholds"]["alike"])
        thresholds = Thresholds(**unstated | settings["thresholds"])
        network = Siamese(Architecture(**{k: v for k, v in settings.items() if k != "thresholds"}))
        network.load_state_dict(weights)
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"the model does not fit this release's descriptor: {error}") from error
    return network, thresholds


def describe(network: Siamese, thresholds: Thresholds) -> tuple[dict, dict[str, torch.Tensor]]:
    """The settings and half-precision weights that a model file holds."""
    settings = {**asdict(network.encoder.architecture), "thresholds": asdict(thresholds)}
    weights = network.state_dict().items()
    return settings, {
        key: w.cpu().half() if w.is_floating_point() else w.cpu() for key, w in weights
    }


def save_descriptor(path: Path, network: Siamese, thresholds: Thresholds) -> None:
    """Write a model file for `Descriptor.load`."""
    write_model(path, "descriptor", *describe(network, thresholds))


def _points(index: int, each: np.ndarray | Cloud) -> np.ndarray:
    """(N, 6) valid level points and their colours."""
    try:
        cloud = each if isinstance(each, Cloud) else Cloud(each)
    except InputError as error:
        raise InputError(f"object {index}: {error}; embed takes a list of objects") from error
    valid = cloud.valid()
    rows = slice(None) if valid.all() else valid
    if not len(xyz := cloud.xyz[rows]):
        raise InputError(f"object {index} has no valid point among its {len(cloud)} rows")
    points = np.zeros((len(xyz), 6))
    points[:, :3] = xyz if cloud.pose is None else xyz @ cloud.pose[:3, :3].T
    if is_coloured(cloud):
        points[:, 3:] = np.asarray(cloud.rgb)[rows]
    return points


def _fused(network: Siamese) -> Siamese:
    """With each batch norm folded into the linear layer before it."""
    for layers in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for i in range(len(layers) - 1):
            linear, norm = layers[i], layers[i + 1]
            if isinstance(linear, nn.Linear) and isinstance(norm, nn.BatchNorm1d):
                layers[i], layers[i + 1] = fuse_linear_bn_eval(linear, norm), nn.Identity()
    return network
