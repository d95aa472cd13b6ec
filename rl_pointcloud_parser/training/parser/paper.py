"""Train the paper's networks in turn: the window CNN, the RNN, and the DQN by Algorithm 1."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ...errors import InputError
from ...parsing.paper.dense import DenseGrid
from ...parsing.paper.eye import EyeWindow, Look, random_windows
from ...parsing.paper.networks import plain_convolutions
from ...parsing.paper.parser import PaperParser, point_inputs
from ...scene import LOCK
from ..dataset import Dataset
from .augment import draw_example
from .batches import Batch, voxelise_example
from .losses import label_loss
from .stages import CNN_RATE, Stage, Stages

_WINDOWS = 40  # in a step of the CNN
_ENVELOPED = 0.65  # the IoU at which R1 reaches 1. Its slope below is what leads a window on.
_FOREIGN_COST = 0.5  # the RNN can hand a foreign voxel back, but cannot fetch a missed one
_SEARCH_STEPS = 30  # in a room, while the DQN learns


@dataclass
class _Room:
    """A room as a search meets it, and the K objects that are left in it.

    Attributes:
        members: (K, M) bool, each object's voxels.
        labels: (K,) its object class.
        low, high: (K, 3) its corners, in cells.
    """

    batch: Batch
    dense: DenseGrid
    members: Tensor
    labels: Tensor
    low: Tensor
    high: Tensor

    def near_objects(self, count: int, slack: float, rng: Generator) -> tuple[Tensor, Tensor]:
        """(count, 6) windows whose faces miss an object's by up to about `slack` of its size."""
        probabilities = 1 / self.labels.bincount()[self.labels].double().cpu().numpy()
        chosen = rng.choice(len(probabilities), count, p=probabilities / probabilities.sum())
        low, high = self.low[chosen], self.high[chosen]
        misses = rng.normal(0, slack, (2, count, 3)) * rng.random((count, 1))
        below, above = low.new_tensor(misses) * (high - low + 3)
        return self.dense.window(low + below, high + above), self.labels[chosen]


class PaperTrainer(Stages):
    """The CNN and the RNN learn from true objects. The DQN learns from the CNN's reward alone."""

    def __init__(self, parser: PaperParser, dataset: Dataset) -> None:
        super().__init__(parser, dataset)
        if not parser.sought:
            raise InputError("the paper's method needs two object classes: the last takes the rest")
        self.parser: PaperParser = parser
        self._losses: Iterator[Tensor] = iter(())

    def stages(self) -> Iterator[Stage]:
        with plain_convolutions():
            yield Stage("cnn", self._cnn_loss, self.dataset.recipe.learning_rate or CNN_RATE)
        yield Stage("rnn", self._rnn_loss, 0.006, muon=True)
        if self.dataset.recipe.shares.localizer:
            self.parser.localizer.convolutions.load_state_dict(
                self.parser.cnn.convolutions.state_dict()
            )
        with plain_convolutions():
            yield Stage("localizer", self._search_loss, 0.001)

    def _cnn_loss(self, rng: Generator) -> Tensor:
        room, cnn = self._draw(rng), self.parser.cnn
        size = room.high - room.low
        footprint = size[:, :2].sort(descending=True).values
        shapes = torch.cat([footprint, size[:, 2:], (room.low + room.high)[:, 2:] / 2], 1)
        cnn.shapes[room.labels] = cnn.shapes[room.labels].lerp(shapes, 0.02)

        anywhere = cnn.shapes[rng.integers(len(cnn.shapes), size=_WINDOWS * 2 // 5)]
        near = room.near_objects(_WINDOWS - len(anywhere), 0.3, rng)[0]
        extents = torch.cat([near, random_windows(room.dense, anywhere, rng)])
        inside, members = room.dense.inside(extents).float(), room.members.float()
        found = inside @ members.T
        iou = found / (members.sum(1) + _FOREIGN_COST * (inside.sum(1, True) - found))
        best = (iou[:, :, None] * functional.one_hot(room.labels, len(cnn.shapes))).amax(1)
        r1 = (best / _ENVELOPED).clamp(max=1).square()
        logits = cnn(torch.stack([cnn.convolutions(room.dense.crop(each)) for each in extents]))
        return -(logits.log_softmax(2) * torch.stack([r1, 1 - r1], 2)).sum() / len(extents)

    def _rnn_loss(self, rng: Generator) -> Tensor:
        room = self._draw(rng)
        extents, labels = room.near_objects(8, 0.2, rng)
        contents, batch = self.parser.contents(room.dense, extents, labels.tolist()), room.batch
        logits, rows = self.parser.rnn.read(point_inputs(batch.grid), contents), contents.rows
        scene = label_loss(logits.scene, batch.targets, batch.points, self.allowed)
        return scene + label_loss(
            logits.windows, batch.targets[rows], batch.points[rows], self.allowed
        )

    def _search_loss(self, rng: Generator) -> Tensor:
        while (loss := next(self._losses, None)) is None:
            self._losses = self._search(self._draw(rng), rng)
        return loss

    def _search(self, room: _Room, rng: Generator) -> Iterator[Tensor]:
        label, cnn = int(room.labels[rng.integers(len(room.labels))]), self.parser.cnn
        eye = EyeWindow(room.dense, label, cnn.shapes[label], cnn.r1, self.parser.localizer, rng)
        for event in eye.search(_SEARCH_STEPS):
            if not isinstance(event, Look):
                yield event
            elif event.r1 >= LOCK:
                return

    def _draw(self, rng: Generator) -> _Room:
        settings, first = self.parser.settings, len(self.parser.settings.background)
        for _ in range(100):
            example = draw_example(self.dataset, rng, natural=True)
            batch = voxelise_example(example, settings, rng).to(self.parser.device)
            targets, instances, xyz = batch.targets, batch.instances, batch.grid.xyz
            # A search finds patches of the background still there, and some objects gone.
            waves = (xyz @ xyz.new_tensor(rng.normal(0, 0.12, (3, 3)))).sin().sum(1)
            gone = xyz.new_tensor(rng.random(int(instances.max()) + 1)) < 0.15
            left = torch.where(targets < first, waves > rng.uniform(1, 3), ~gone[instances])
            sought = left & (targets >= first) & (targets < first + self.parser.sought)
            ids, sizes = instances[sought & (instances > 0)].unique(return_counts=True)
            if len(ids := ids[sizes >= 4 * settings.min_voxels]):
                dense, members = DenseGrid(batch.grid, left), (instances == ids[:, None]) & sought
                cells = [dense.cells[own].float() for own in members]
                low = torch.stack([each.quantile(0.01, 0).floor() for each in cells])
                high = torch.stack([each.quantile(0.99, 0).ceil() + 1 for each in cells])
                return _Room(
                    batch, dense, members, targets[members.int().argmax(1)] - first, low, high
                )
        raise InputError("the training clouds hold no object that a window could look for")
