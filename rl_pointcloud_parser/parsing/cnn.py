"""The 3D CNN: one pass of a sparse U-Net gives every voxel its features and evidence."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from ..sparse.grid import Level
from ..sparse.layers import Block, Linear, PlainSkip, padded
from ..sparse.rows import Softmax, likeliest
from .box_codes import BOX_WIDTH
from .features import INPUT_WIDTH
from .settings import ModelSettings

VOTE_UNIT = 5.0  # voxels; keeps the vote outputs near 1


def head_width(settings: ModelSettings) -> int:
    """Room for the classes, a vote, a box, and last the RNN's logit for a window's voxel."""
    return padded(len(settings.classes) + 3 + BOX_WIDTH + 1)


def split_head(head: Tensor, classes: int) -> tuple[Tensor, Tensor, Tensor]:
    """The logits, the votes and the boxes in (M, head_width) outputs."""
    box = classes + 3
    return head[:, :classes], head[:, classes:box], head[:, box : box + BOX_WIDTH]


@dataclass
class Features:
    """What the CNN saw.

    Attributes:
        f1, f2, f3: (M1, C1), (M2, C2) and (M3, C3) features of the three finest levels.
        head: (M1, head_width) the last layer's output, whole.
        logits: (M1, K) its class evidence.
        votes: (M1, 3) its vote: from each voxel to its object's centroid, in `VOTE_UNIT`s.
        boxes: (M1, BOX_WIDTH) the code of its object's whole box, with the centre as a vote.
        backgrounds: How many of the first classes form no objects.
    """

    f1: Tensor
    f2: Tensor
    f3: Tensor
    head: Tensor
    logits: Tensor
    votes: Tensor
    boxes: Tensor
    backgrounds: int

    @cached_property
    def softmax(self) -> Softmax:
        """Of the logits, with the object classes as its tail."""
        return likeliest(self.logits, self.backgrounds)


class SparseUNet(nn.Module):
    """Depthwise sparse convolutions with MLPs, down the voxel pyramid and up again."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        widths, hidden = settings.widths, settings.hidden
        steps = range(len(widths) - 1)
        self.class_count, self.backgrounds = len(settings.classes), len(settings.background)
        self.stem = Linear(INPUT_WIDTH, widths[0])
        self.encode = nn.ModuleList(
            nn.ModuleList(Block(width, inner, width, taps=27) for _ in range(depth))
            for width, inner, depth in zip(widths, hidden, settings.depths, strict=True)
        )
        self.pool = nn.ModuleList(
            Block(widths[i], widths[i + 1], widths[i + 1], taps=8) for i in steps
        )
        self.lift = nn.ModuleList(Linear(widths[i + 1], widths[i], gain=0.7) for i in steps)
        self.merge = nn.ModuleList(
            PlainSkip() if settings.plain_skips else Linear(widths[i], widths[i], gain=0.7)
            for i in steps
        )
        self.decode = nn.ModuleList(Block(widths[i], hidden[i], widths[i], taps=27) for i in steps)
        self.head = Linear(widths[0], head_width(settings), gain=0.1, last=True)

    def drop_paths(self, probability: float) -> None:
        """Train with stochastic depth on all but the finest level, where places get memorised."""
        for block in (*self.encode[1:].modules(), *self.decode[1:].children()):
            if isinstance(block, Block):
                block.drop_path = probability

    def forward(self, inputs: Tensor, levels: list[Level]) -> Features:
        # A frozen encoder needs no gradients, and so takes the fused kernels.
        with torch.set_grad_enabled(torch.is_grad_enabled() and self.stem.weight.requires_grad):
            scales = self._encode(inputs, levels)
        x = scales[-1]
        for i in reversed(range(len(self.decode))):
            x = self.merge[i](scales[i], self.lift[i](x), levels[i].parent)
            x = scales[i] = self.decode[i](x, levels[i].neighbours)
        out = self.head(x).float()
        logits, votes, boxes = split_head(out, self.class_count)
        return Features(
            scales[0], scales[1], scales[2], out, logits, votes, boxes, self.backgrounds
        )

    def _encode(self, inputs: Tensor, levels: list[Level]) -> list[Tensor]:
        x, scales = self.stem(inputs), []
        for i, blocks in enumerate(self.encode):
            if i:
                x = self.pool[i - 1](x, levels[i - 1].siblings)
            for block in blocks.children():
                x = block(x, levels[i].neighbours)
            scales.append(x)
        return scales
