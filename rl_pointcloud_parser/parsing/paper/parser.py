"""The paper's schedule: ceiling, wall and floor first, and then one class after another."""

import copy
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...cloud import Cloud
from ...scene import LOCK, PAPER_STEPS, Scene, Search
from ..assemble import blank_scene, make_scene
from ..decide import Decisions
from ..features import COLOUR, Grid, build_grid
from ..localizer.localizer import Contents
from ..model import Model
from ..points import to_local
from ..rnn import ResidualRNN
from ..settings import ModelSettings
from .dense import DenseGrid
from .eye import EyeWindow, Look
from .networks import FEATURE_WIDTH, WindowCNN, WindowDQN, plain_convolutions
from .tactics import ALL_TACTICS

_POINT_WIDTH = 6
_LEARNING_RATE = 1e-3


class PaperParser(Model):
    """Parses a room as the paper does. The last object class takes whatever no window locks on.

    Attributes:
        steps: Of the search, for each class.
        tactics: The parts of the search that are in use.
        hands_back: Whether the RNN hands a window's wrong points back, or all take its class.
    """

    kind = "paper"

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.steps, self.tactics, self.hands_back = PAPER_STEPS, ALL_TACTICS, True
        self.sought = len(settings.objects) - 1
        self.cnn, self.localizer = WindowCNN(self.sought), WindowDQN(self.sought)
        self.rnn = ResidualRNN(settings, _POINT_WIDTH, FEATURE_WIDTH + 3 + self.sought)
        self.eval()

    @torch.inference_mode(False)
    @torch.no_grad()
    @plain_convolutions()
    def parse(self, cloud: Cloud, seed: int = 0) -> Scene:
        """Parse one room. A copy of the DQN learns meanwhile, so a seed gives the same scene."""
        points = to_local(cloud, self.voxel_size)
        if not len(points.rows):
            return blank_scene(len(cloud), self.settings)
        grid, first = build_grid(points, self.settings, self.device), len(self.settings.background)
        inputs = point_inputs(grid)
        probabilities = self.read_scene(inputs).softmax(1)
        confidence, labels = probabilities.max(1)
        dense = DenseGrid(grid, labels >= first)
        labels[dense.left], confidence[dense.left] = (
            len(self.classes) - 1,
            probabilities[dense.left, -1],
        )

        owner, looks = torch.full_like(labels, -1), []
        locks: list[tuple[int, float]] = []
        for label, look in self._search(dense, np.random.default_rng(seed)):
            looks.append(look)
            if look.r1 < LOCK:
                continue
            contents = self.contents(dense, look.extents[None], [label])
            by_class = self.rnn.read(inputs, contents).windows.softmax(1)
            kept = (by_class.argmax(1) == first + label) | (not self.hands_back)
            if len(rows := contents.rows[kept]) >= self.settings.min_voxels:
                labels[rows], confidence[rows] = first + label, by_class[kept, first + label]
                owner[rows] = len(locks)
                locks.append((first + label, look.r1))
                dense.remove(rows)

        classes, scores = probabilities.new_tensor(locks).view(-1, 2).T
        decisions = Decisions(labels, confidence, owner, classes.long())
        found = Contents(
            owner[:0], owner[:0], inputs[:0], scores.contiguous(), search=lambda: _way(dense, looks)
        )
        return make_scene(len(cloud), points, grid, decisions, found, self.settings, self.min_score)

    def read_scene(self, inputs: Tensor) -> Tensor:
        """(M, K) logits of Network 2 alone, from position and colour."""
        none = inputs.new_zeros(0, dtype=torch.long)
        features = inputs.new_zeros(0, len(self.rnn.read_window.weight))
        return self.rnn.read(inputs, Contents(none, none, features, inputs[:0, 0])).scene

    @torch.no_grad()
    def contents(self, dense: DenseGrid, extents: Tensor, labels: list[int]) -> Contents:
        """The voxels in (W, 6) windows, each with its window's [f1, f2, f3], place and class."""
        window, rows = dense.inside(extents).nonzero().T
        features = torch.stack([self.cnn.convolutions(dense.crop(each)) for each in extents])
        classes = functional.one_hot(extents.new_tensor(labels), self.sought)
        low, size = -extents[window, :3], (extents[:, :3] + extents[:, 3:])[window]
        place = (dense.cells[rows] + 0.5 - low) / size * 2 - 1
        features = functional.layer_norm(features, features.shape[1:]) / 2
        features = torch.cat([features[window], place * 2, classes[window] * 4], 1)
        return Contents(window, rows.contiguous(), features, features.new_ones(len(extents)))

    def _search(self, dense: DenseGrid, rng: np.random.Generator) -> Iterator[tuple[int, Look]]:
        dqn = copy.deepcopy(self.localizer)
        optimiser = torch.optim.Adam(dqn.parameters(), _LEARNING_RATE, fused=True)
        for label, shape in enumerate(self.cnn.shapes):
            eye = EyeWindow(dense, label, shape, self.cnn.r1, dqn, rng, self.tactics)
            for event in eye.search(self.steps):
                if isinstance(event, Look):
                    yield label, event
                else:  # equation 5
                    optimiser.zero_grad()
                    event.backward()
                    optimiser.step()


def point_inputs(grid: Grid) -> Tensor:
    """(M, 6) x, y, z, r, g and b, each from about -2 to 2. Position is a share of the room."""
    low, high = grid.xyz.aminmax(dim=0)
    position = (grid.xyz - low) / (high - low).clamp(min=1) * 4 - 2
    return torch.cat([position, grid.inputs[:, COLOUR]], 1)


def _way(dense: DenseGrid, looks: list[Look]) -> Search:
    if not looks:
        return Search()
    corners = dense.corners(torch.stack([look.extents for look in looks])).cpu().numpy()
    r1 = np.array([look.r1 for look in looks])
    return Search(corners, np.arange(len(looks)), r1, np.zeros(len(looks)))
