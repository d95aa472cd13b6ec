"""The fast method with one part taken out or replaced, for ablations.py."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from rl_pointcloud_parser.geometry.boxes import within
from rl_pointcloud_parser.geometry.clusters import euclidean_clusters
from rl_pointcloud_parser.parsing.assemble import make_scene
from rl_pointcloud_parser.parsing.decide import Decisions
from rl_pointcloud_parser.parsing.features import build_grid
from rl_pointcloud_parser.parsing.localizer.localizer import Contents, Localizer
from rl_pointcloud_parser.parsing.paper.parser import point_inputs
from rl_pointcloud_parser.parsing.points import to_local
from rl_pointcloud_parser.parsing.rnn import Logits, SparseRNN


class NoRNN(nn.Module):
    """The CNN's own labels. No window keeps anything."""

    def forward(self, _grid, features, contents):
        logits = features.logits
        return Logits(logits, logits[contents.rows], -torch.ones(len(contents.rows)))


class BlindRNN(SparseRNN):
    """Network 2 alone: it sees the voxels, and nothing of the CNN or of its windows."""

    def forward(self, grid, _features, contents):
        none = contents.rows[:0]
        scene = self.read(grid.inputs, Contents(none, none, contents.features[:0], none)).scene
        return Logits(scene, scene[contents.rows], -torch.ones(len(contents.rows)))


class RandomMoves(Localizer):
    def policy(self, observations):
        return torch.randint(3, (len(observations), 7))


@torch.inference_mode()
def windows_alone(parser, cloud):
    """Network 1 alone: every point in a window takes its class, and the rest is background."""
    points, first = to_local(cloud, parser.voxel_size), len(parser.settings.background)
    grid = build_grid(points, parser.settings, parser.device)
    features, evidence, peaks, home = parser.look(grid)
    contents = parser.localizer(evidence, peaks, home)
    labels, classes = features.logits[:, :first].argmax(1), first + peaks.probabilities.argmax(1)
    owner = torch.full_like(labels, -1)
    for window in contents.scores.argsort():  # the surest comes last, and wins
        inside = within(grid.xyz.numpy(), contents.boxes[window].numpy())
        labels[inside], owner[inside] = classes[window], window
    decisions = Decisions(labels, torch.ones(len(labels)), owner, classes)
    return make_scene(len(cloud), points, grid, decisions, contents, parser.settings, 0)


def clustered(parser, link, cloud):
    """The parser's labels, with Euclidean clusters of each object class for objects."""
    scene, instances = parser.parse(cloud), np.zeros(len(cloud), np.uint32)
    for label in range(len(parser.settings.background), len(parser.classes)):
        if len(rows := np.flatnonzero(scene.labels == label)):
            instances[rows] = euclidean_clusters(cloud.xyz[rows], link) + 1 + instances.max()
    return replace(scene, instances=instances, objects=[])


@torch.no_grad()
def paper_rnn_alone(parser, cloud):
    """The paper's Network 2 alone, on position and colour."""
    points = to_local(cloud, parser.voxel_size)
    grid = build_grid(points, parser.settings, parser.device)
    confidence, labels = parser.read_scene(point_inputs(grid)).softmax(1).max(1)
    none = labels[:0]
    decisions = Decisions(labels, confidence, torch.full_like(labels, -1), none)
    contents = Contents(none, none, grid.xyz[:0], confidence[:0])
    return make_scene(len(cloud), points, grid, decisions, contents, parser.settings, 0)
