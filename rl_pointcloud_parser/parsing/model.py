"""What both methods' parsers have in common: their settings, and their files."""

from pathlib import Path
from typing import ClassVar, TypeVar

import torch
from torch import nn

from ..cloud import Cloud
from ..errors import InputError
from ..models.files import choose_device, read_versioned_model, write_model
from ..scene import Scene
from ..sparse.layers import use_half_precision
from . import version1
from .settings import ModelSettings

_Model = TypeVar("_Model", bound="Model")


class Model(nn.Module):
    """Three networks that parse a cloud together.

    Attributes:
        min_score: An object that scores less is left out. Its points keep their labels.
    """

    kind: ClassVar[str]

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.settings = settings
        self.classes, self.object_classes = settings.classes, settings.objects
        self.voxel_size, self.min_score = settings.voxel_size, settings.min_score
        self._gpu_unchecked = False

    @classmethod
    def load(
        cls: type[_Model], model: str | Path, device: str = "auto", min_score: float = -1.0
    ) -> _Model:
        """Load "street", "indoor" or a trained model's file, onto "auto", "cpu" or "cuda".

        Args:
            min_score: Objects that score less are left out. A negative one takes the model's own.
        """
        if not min_score <= 1:
            raise InputError(f"`min_score` must be at most 1, not {min_score:g}")
        target = choose_device(device)
        version, stored, weights = read_versioned_model(cls.kind, model)
        try:
            if version == 1:
                settings, weights = version1.migrate(stored, weights)
            else:
                settings = ModelSettings.model_validate(stored)
            with torch.random.fork_rng(devices=[]):  # leave the caller's random numbers alone
                parser = cls(settings)
            parser.load_state_dict(weights)
        except (ValueError, RuntimeError) as error:
            raise InputError(f"the weights in {model} do not fit its settings: {error}") from error
        parser.place(target)
        parser.min_score = parser.min_score if min_score < 0 else min_score
        parser.speed_up()
        parser._gpu_unchecked = device == "auto" and target.type == "cuda"
        return parser

    def place(self, device: torch.device) -> None:
        """Move the networks to a device."""
        self.to(device)

    def speed_up(self) -> None:
        """Infer in 16 bits from now on. The weights must not change afterwards."""
        for finished in ("cnn", "rnn"):  # a DQN is small, and the paper's goes on learning
            use_half_precision(self.get_submodule(finished))

    def save(self, path: Path) -> None:
        """Write the settings, and the weights in half precision."""
        weights = {name: tensor.half() for name, tensor in self.state_dict().items()}
        write_model(path, self.kind, self.settings.model_dump(), weights)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def parse(self, cloud: Cloud) -> Scene:
        """Label every point and box every object."""
        raise NotImplementedError
