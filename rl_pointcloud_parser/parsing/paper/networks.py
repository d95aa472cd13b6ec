"""Network 1: the window CNN that gives a window's reward, and the DQN that moves it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..localizer.agent import DuelingDQN
from .dense import CHANNELS

_LAYERS = ((8, 5, 3), (16, 4, 2), (32, 3, 1))  # filters, size and stride
FEATURE_WIDTH = sum(filters for filters, _, _ in _LAYERS)
_POOLED, _HIDDEN = _LAYERS[-1][0], 128


@contextmanager
def plain_convolutions() -> Iterator[None]:
    """Do without oneDNN, which spends longer planning for a window's shape than on the window."""
    switch: Any = torch.backends.mkldnn
    enabled, switch.enabled = switch.enabled, False
    try:
        yield
    finally:
        switch.enabled = enabled


class Convolutions(nn.Module):
    """Conv(8, 5, 3), Conv(16, 4, 2) and Conv(32, 3, 1), padded so that any window goes through."""

    def __init__(self) -> None:
        super().__init__()
        widths = (CHANNELS, *(filters for filters, _, _ in _LAYERS))
        self.layers = nn.ModuleList(
            nn.Conv3d(inputs, filters, size, stride, padding=size // 2)
            for inputs, (filters, size, stride) in zip(widths, _LAYERS, strict=False)
        )

    def forward(self, cells: Tensor) -> Tensor:
        """(FEATURE_WIDTH,) [f1, f2, f3] of a (CHANNELS, X, Y, Z) window: each layer's mean."""
        features = []
        for layer in self.layers:
            cells = functional.leaky_relu(layer(cells), 0.1)
            features.append(cells.flatten(1).mean(1))
        return torch.cat(features)


class WindowCNN(nn.Module):
    """Gives each object class's reward vector for a window.

    Attributes:
        shapes: (J, 4) length, width, height and middle height of each class's usual object, in
            cells. A search starts with a window of about that shape.
    """

    shapes: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.convolutions = Convolutions()
        self.head = nn.Sequential(
            nn.LayerNorm(_POOLED),
            *(nn.Linear(_POOLED, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.ReLU()),
            nn.Linear(_HIDDEN, 2 * classes),
        )
        self.register_buffer("shapes", torch.full((classes, 4), 8.0))

    def forward(self, features: Tensor) -> Tensor:
        """(..., J, 2) logits of [R1, R2], from (..., FEATURE_WIDTH) features."""
        return self.head(features[..., -_POOLED:]).unflatten(-1, (-1, 2))

    @torch.no_grad()
    def r1(self, cells: Tensor, label: int) -> float:
        """The probability that a window envelops one object of this object class."""
        return self(self.convolutions(cells))[label].softmax(0)[0].item()


class WindowDQN(nn.Module):
    """The dueling DQN, on its own copy of the convolutions and on the CNN's reward."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self._classes = classes
        self.convolutions, self.streams = Convolutions(), DuelingDQN(_POOLED + classes + 1)

    def forward(self, cells: Tensor, label: int, r1: float) -> Tensor:
        """(1, 6, 3) terms of Q for a window that looks for this object class."""
        pooled = functional.layer_norm(self.convolutions(cells)[-_POOLED:], (_POOLED,))
        facts = pooled.new_tensor([*(each == label for each in range(self._classes)), r1])
        return self.streams(torch.cat([pooled, 3 * facts])[None])
