"""The residual RNN, which gives the final labels and says which voxels a window keeps."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..sparse.layers import Block, Linear, RunLSTM
from .cnn import Features, head_width
from .features import INPUT_WIDTH, Grid
from .localizer.localizer import WINDOW_FEATURES, Contents
from .settings import ModelSettings

_WIDTH, _RUN, _DROPOUT = 32, 32, 0.05
_SURE = 0.6  # the CNN's probability from which the RNN's corrections gain nothing


@dataclass
class Logits:
    """Logits for the M voxels of the scene, and for the P voxels of the windows.

    Attributes:
        scene: (M, K) classes.
        windows: (P, K) classes.
        belongs: (P,) whether the voxel is part of the window's object.
    """

    scene: Tensor
    windows: Tensor
    belongs: Tensor

    def cpu(self) -> "Logits":
        """The same on the CPU."""
        return Logits(self.scene.cpu(), self.windows.cpu(), self.belongs.cpu())


class ResidualRNN(nn.Module):
    """Seven linear layers, three dropouts, two residual blocks and an LSTM.

    It reads voxels along the Morton curve: once through the scene, and once through each window.
    """

    def __init__(self, settings: ModelSettings, point_width: int, window_width: int) -> None:
        super().__init__()
        self.class_count = len(settings.classes)
        # The first layer comes in parts, so that each input is weighed at its own scale.
        self.read_point, self.read_window = (
            Linear(point_width, _WIDTH),
            Linear(window_width, _WIDTH),
        )
        self.before = Block(_WIDTH, _WIDTH, _WIDTH, taps=0, dropout=_DROPOUT)
        self.lstm, self.dropout = RunLSTM(_WIDTH, _RUN), nn.Dropout(_DROPOUT)
        self.recall = Linear(_WIDTH, _WIDTH)
        self.after = Block(_WIDTH, _WIDTH, _WIDTH, taps=0, dropout=_DROPOUT)
        self.out = Linear(_WIDTH, head_width(settings), gain=0.0, last=True)

    def read(self, points: Tensor, contents: Contents) -> Logits:
        """Classify M voxels, (M, point_width), and those of the windows."""
        x = self.read_point(points)
        windows = self.read_along(self.read_window(contents.features, x, contents.rows))
        return self.logits(self.read_along(x), windows)

    def read_along(
        self, x: Tensor, evidence: Tensor | None = None, rows: Tensor | None = None
    ) -> Tensor:
        """(R, head_width) logits from the first layer's (R, 32), added to `evidence[rows]`."""
        x = self.before(x)
        x = self.after(self.recall(self.dropout(self.lstm(x)), x))
        return self.out(x, evidence, rows).float()

    def logits(self, scene: Tensor, windows: Tensor) -> Logits:
        """The last layer's outputs, by their meaning."""
        k = self.class_count
        return Logits(scene[:, :k], windows[:, :k], windows[:, -1])


class SparseRNN(ResidualRNN):
    """The residual RNN on [xyz, rgb, f1, f2, f3] of the sparse CNN, whose logits it corrects."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, INPUT_WIDTH, WINDOW_FEATURES)
        self.read_f1, self.read_f2, self.read_f3 = (
            Linear(width, _WIDTH, gain=0.2) for width in settings.widths[:3]
        )

    def forward(self, grid: Grid, features: Features, contents: Contents) -> Logits:
        """The scene's pass takes the voxels that the CNN doubts, and corrects them in place."""
        doubtful = (features.softmax.highest < _SURE).nonzero()[:, 0]
        inner, count = contents.rows.to(doubtful.device), len(doubtful)
        rows = torch.cat([doubtful, inner])
        above = grid.levels[0].parent.take(rows)
        x = self.read_f3(features.f3)
        x = self.read_f2(features.f2.index_select(0, above), x, grid.levels[1].parent[above])
        x = self.read_f1(features.f1.index_select(0, rows), x)
        x = self.read_point(grid.inputs.T.index_select(1, rows).T, x)
        in_windows = self.read_window(contents.features.to(x.device), x[count:])
        windows = self.read_along(in_windows, features.head, inner)
        corrected = self.read_along(x[:count], features.head, doubtful)
        return self.logits(features.head.index_copy_(0, doubtful, corrected), windows)
