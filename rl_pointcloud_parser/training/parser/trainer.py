"""Train a parser's three networks in turn: the CNN, the eye windows, and the RNN."""

from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial

import torch
from numpy.random import Generator, default_rng
from torch import Tensor
from torch.nn import functional

from ...errors import InputError
from ...parsing.parser import Parser
from ..dataset import Dataset
from ..loop import mixed_precision
from .batches import Batch, draw_batch
from .distillation import Distillation
from .dqn import Learner
from .episodes import Episodes, make_episodes, true_objects
from .losses import box_loss, label_loss, vote_loss
from .stages import CNN_RATE, Stage, Stages
from .validation import Validation

_VOTE_WEIGHT, _BOX_WEIGHT, _WINDOW_LABEL_WEIGHT = 0.5, 0.4, 0.3  # beside the scene's labels
_SMALL_RATE = 0.004  # the learning rate of the other two networks
_FINE_TUNING = 0.25  # the share of a learning rate
_IMPRINTED = 12  # batches from which a new class's first weights come
_JITTER = 0.35  # the share of windows that start from a worse box than the CNN proposed
_PLAYS_PER_BATCH, _UPDATES_PER_PLAY = 4, 3  # a batch through the CNN costs far more than either


class Trainer(Stages):
    """The CNN learns first, then the eye windows on its evidence, then the RNN on both."""

    def __init__(self, parser: Parser, dataset: Dataset, first: Parser | None = None) -> None:
        """With a `first` model, it fine-tunes: gently, and holding to that model's answers."""
        super().__init__(parser, dataset)
        self.parser: Parser = parser
        self.learner = Learner(parser.localizer)
        self._validation = Validation(dataset.recipe, dataset.data)
        self._episodes: deque[Episodes] = deque(maxlen=600)
        self._updates = 0
        self._distillation = first and Distillation(
            first, parser.classes, self.allowed, dataset.recipe.resembles
        )
        parser.cnn.drop_paths(dataset.recipe.drop_path)
        for part in (parser.cnn.stem, parser.cnn.encode, parser.cnn.pool):
            part.requires_grad_(not dataset.recipe.frozen_encoder)

    def stages(self) -> Iterator[Stage]:
        # Crowded scenes teach the CNN rare shapes; the others learn how scenes really are.
        crowded, natural = (partial(draw_batch, self.dataset, natural=n) for n in (False, True))
        validate = partial(self._validation.mean_iou, self.parser) if self._validation else None
        share = _FINE_TUNING if self._distillation else 1.0
        rate = self.dataset.recipe.learning_rate or share * CNN_RATE
        if self._distillation:
            batches = (
                crowded(default_rng([self.dataset.recipe.seed, n])) for n in range(_IMPRINTED)
            )
            self._distillation.imprint(self.parser, batches)
        yield Stage("cnn", self._cnn_loss, rate, True, crowded, validate)
        yield Stage("localizer", self._localizer_loss, share**2 * _SMALL_RATE, muon=True)
        yield Stage("rnn", self._rnn_loss, share * _SMALL_RATE, muon=True, draw=natural)

    def _cnn_loss(self, batch: Batch) -> Tensor:
        batch = batch.to(self.parser.device)
        with mixed_precision(self.parser.device) if batch.targets.is_cuda else nullcontext():
            features = self.parser.cnn(batch.grid.inputs, batch.grid.levels)
        xyz, targets, instances = batch.grid.xyz, batch.targets, batch.instances
        kept = xyz.new_zeros(())
        if self._distillation:
            targets = targets.where(~batch.held, -1)
            instances = instances.where(~self._distillation.held(batch), 0)
            kept = self._distillation.loss(features, batch)
        return (
            kept
            + label_loss(features.logits, targets, batch.points, self.allowed)
            + _VOTE_WEIGHT * vote_loss(features.votes, xyz, instances)
            + _BOX_WEIGHT * box_loss(features.boxes, xyz, instances, batch.boxes)
        )

    def _localizer_loss(self, rng: Generator) -> Tensor:
        plays, since = divmod(self._updates, _UPDATES_PER_PLAY)
        self._updates += 1
        if not since:
            if fresh := plays % _PLAYS_PER_BATCH == 0:
                self._episodes.append(self.new_episodes(rng))
            chosen = -1 if fresh else int(rng.integers(len(self._episodes)))
            self.learner.remember(self._episodes[chosen], rng)
        return self.learner.loss(rng)

    @torch.no_grad()
    def episodes_in(self, batch: Batch, jitter: float = 0.0) -> Episodes | None:
        """The windows that open on a batch, with their true boxes; None if there are none."""
        allowed = self.allowed[:, len(self.parser.settings.background) :].cpu()
        evidence, peaks, home = self.parser.look(batch.to(self.parser.device).grid)[1:]
        return make_episodes(
            evidence, peaks, home, batch, allowed, self.parser.localizer.schedule, jitter
        )

    def new_episodes(self, rng: Generator) -> Episodes:
        """Those of a new batch."""
        for _ in range(100):
            if episodes := self.episodes_in(draw_batch(self.dataset, rng, natural=True), _JITTER):
                return episodes
        raise InputError("the CNN sees no objects yet, so no window can learn: train for longer")

    def _known(self, batch: Batch) -> Tensor:
        """(M,) whether a voxel is known to be part of a given object, or of none."""
        backgrounds = len(self.parser.settings.background)
        may_be_background = self.allowed[:, :backgrounds].sum(1) > 0
        return (batch.instances > 0) | (batch.targets >= 0) & may_be_background[batch.targets]

    def _rnn_loss(self, batch: Batch) -> Tensor:
        instances, batch = batch.instances, batch.to(device := self.parser.device)
        with torch.no_grad():
            features, evidence, peaks, home = self.parser.look(batch.grid)
            contents = self.parser.localizer(evidence, peaks, home)
            objects = true_objects(evidence, home, len(peaks.voters), instances)
        objects, rows = objects[contents.window].to(device), contents.rows.to(device)
        shares = contents.window.bincount()[contents.window].float().rsqrt().to(device)
        logits = self.parser.rnn(batch.grid, features, contents)
        scene = label_loss(logits.scene, batch.targets, batch.points, self.allowed)
        inner = label_loss(logits.windows, batch.targets[rows], batch.points[rows], self.allowed)
        # A window on no object teaches nothing here: the labels decide whether there is one.
        weight = (objects > 0) * self._known(batch)[rows] * shares
        belongs = functional.binary_cross_entropy_with_logits(
            logits.belongs, (batch.instances[rows] == objects).float(), weight, reduction="sum"
        )
        return scene + _WINDOW_LABEL_WEIGHT * inner + belongs / weight.sum().clamp(min=1)
