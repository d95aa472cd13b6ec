"""Hold the classes that stay to the first model's answers (Learning without Forgetting)."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor
from torch.nn import functional

from ...parsing.cnn import Features
from ...parsing.parser import Parser
from .batches import Batch
from .losses import label_loss

_LABEL_WEIGHT, _BOX_WEIGHT = 3.0, 1.0
_MARGIN = 1.5  # of logit that examples must win by, as others of their class will score less
_RIDGE = 1e-3
_SOFTENING = 2.0  # a temperature, so that the runners-up are held too


class Distillation:
    """On a model-labelled voxel, the label says only whether it is of a new class.

    Which old class it is, and where its object is, comes from the first model. So it does on a
    voxel that has no label. New classes that resemble old ones only divide those: each is held
    together with the one that it resembles, and so takes nothing from any other.
    """

    def __init__(
        self, first: Parser, classes: tuple[str, ...], allowed: Tensor, resembles: Mapping[str, str]
    ) -> None:
        self._first = first
        kept = [name for name in classes if name in first.classes]
        self._ours = [classes.index(name) for name in kept]
        self._theirs = [first.classes.index(name) for name in kept]
        self._new = [i for i in range(len(classes)) if i not in self._ours]
        parents = [resembles.get(classes[i], "") for i in self._new]
        self._parents = [kept.index(name) for name in parents] if {*parents} <= {*kept} else []
        self._allowed = torch.cat([allowed[:, self._ours].amax(1, True), allowed[:, self._new]], 1)

    def imprint(self, parser: Parser, batches: Iterable[Batch]) -> None:
        """Fit the new classes' logits to the CNN's present features, by logistic regression.

        At a learning rate that is gentle on the old classes, this alone would take most of a run.
        """
        if not self._new:
            return
        parts = []
        with torch.no_grad():
            for batch in (each.to(parser.device) for each in batches):
                features = parser.cnn(batch.grid.inputs, batch.grid.levels)
                rows = (batch.targets >= 0).nonzero()[:, 0]
                old = features.logits[rows][:, self._ours].logsumexp(1, True)
                parts.append((features.f1[rows].float(), old, self._allowed[batch.targets[rows]]))
        x, old, allowed = map(torch.cat, zip(*parts, strict=True))
        head = parser.cnn.head
        first = torch.cat([head.weight, head.bias])[:, self._new].detach()
        x, fitted = functional.pad(x, (0, 1), value=1.0), first.clone().requires_grad_()
        optimiser = torch.optim.LBFGS([fitted], max_iter=40, line_search_fn="strong_wolfe")

        def surprise() -> Tensor:
            optimiser.zero_grad()
            right = torch.cat([old, x @ fitted], 1).T.softmax(0) * allowed.T
            loss = _RIDGE * (fitted - first).square().sum() - (right.sum(0) + 1e-9).log().mean()
            loss.backward()
            return loss

        optimiser.step(surprise)
        with torch.no_grad():
            head.weight[:, self._new], head.bias[:, self._new] = fitted[:-1], fitted[-1:]

    def held(self, batch: Batch) -> Tensor:
        """(M,) bool: the voxels whose objects are the first model's to place."""
        return (batch.targets < 0) | batch.held & (self._allowed[batch.targets, 0] > 0)

    def loss(self, features: Features, batch: Batch) -> Tensor:
        """For a batch's model-labelled and unlabelled voxels."""
        with torch.no_grad():
            first = self._first.cnn(batch.grid.inputs, batch.grid.levels)
            placed = self.held(batch)
            rows = (placed | batch.held if self._parents else placed).nonzero()[:, 0]
            probabilities = first.logits[rows].T.contiguous().softmax(0)
            staying = probabilities[self._theirs].sum(0)
            in_object = probabilities[first.backgrounds :].sum(0) * placed[rows]
            wanted = (first.logits[rows].T[self._theirs] / _SOFTENING).log_softmax(0)
        logits = features.logits.T.contiguous()
        old, new = logits[self._ours], logits[self._new]
        together = list(old)
        for parent, child in zip(self._parents, new, strict=False):
            together[parent] = torch.logaddexp(together[parent], child)
        said = (torch.stack(together)[:, rows] / _SOFTENING).log_softmax(0)
        divergence = (wanted.exp() * (wanted - said)).sum(0) * _SOFTENING**2
        ours, theirs = (torch.cat([f.votes, f.boxes], 1)[rows] for f in (features, first))
        misses = functional.smooth_l1_loss(ours, theirs, reduction="none", beta=0.05).sum(1)
        loss = _LABEL_WEIGHT * _mean(divergence, staying) + _BOX_WEIGHT * _mean(misses, in_object)
        if not self._new:
            return loss
        rivals = old[sorted({*self._parents})] + _MARGIN if self._parents else old
        old_or_new = torch.cat([rivals.logsumexp(0, True), new]).T
        targets = batch.targets.where(batch.held, -1)
        return loss + label_loss(old_or_new, targets, batch.points, self._allowed)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
