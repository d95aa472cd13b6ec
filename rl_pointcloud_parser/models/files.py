"""Model files: safetensors with their settings inside, and the shipped ones by name."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from ..atomic import replacing
from ..errors import InputError
from ..guard import protect
from ..stored import read_stored

FORMAT_VERSIONS = {"parser": 2, "paper": 2, "descriptor": 1, "checkpoint": 1}
_FOLDER = Path(__file__).parent


def shipped_models(kind: str) -> dict[str, Path]:
    """The files of the shipped models of this kind, by name."""
    return {path.name.split(".")[0]: path for path in _FOLDER.glob(f"*.{kind}.safetensors")}


def find_model(kind: str, name: str | Path) -> Path:
    """The file of a shipped model of this kind ("parser", "descriptor"), or `name` as a path."""
    shipped = shipped_models(kind)
    path = shipped.get(str(name), Path(name).expanduser())
    if not path.is_file():
        raise InputError(
            f"unknown model {str(name)!r}: give {', '.join(sorted(shipped))} or a model file's path"
        )
    return path


def read_model(kind: str, name: str | Path) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """The settings and tensors of a shipped model or a model file."""
    return read_versioned_model(kind, name)[1:]


def read_versioned_model(
    kind: str, name: str | Path
) -> tuple[int, dict[str, Any], dict[str, torch.Tensor]]:
    """Its format's version first, for the caller to migrate from."""
    path = find_model(kind, name)
    protect(None if kind == "checkpoint" else path)
    header, tensors = read_stored(path, kind, FORMAT_VERSIONS[kind], "pt", oldest=1)
    return int(header["version"]), json.loads(header["settings"]), tensors


def write_model(
    path: Path, kind: str, settings: Mapping[str, Any], tensors: Mapping[str, torch.Tensor]
) -> None:
    """Save tensors, in the precision that they have, with settings that JSON can hold."""
    header = {"kind": kind, "version": str(FORMAT_VERSIONS[kind]), "settings": json.dumps(settings)}
    with replacing(path) as draft:
        draft.write_bytes(save({key: t.cpu().contiguous() for key, t in tensors.items()}, header))


def choose_device(name: str) -> torch.device:
    """The device for "auto", "cpu", "cuda" or "cuda:N"."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device(name)
    family, _, index = name.partition(":")
    if family != "cuda" or not (index or "0").isdecimal():
        raise InputError(f"unknown device {name!r}: give auto, cpu, cuda or cuda:N")
    if int(index or 0) >= (count := torch.cuda.device_count()):
        raise InputError(f"device {name!r} is not there: torch finds {count} CUDA GPUs; use cpu")
    return torch.device(name)
