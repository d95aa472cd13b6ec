"""The Siamese network's losses, and the thresholds measured after training."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from ...descriptor.descriptor import Thresholds, restore
from ...descriptor.network import KIND, Siamese
from ...errors import InputError
from ...models.files import read_model
from ..loop import Budget, fit, mixed_precision
from .batches import Batch, Batches
from .recipe import DescriptorRecipe

_HINGE_PAIRS = 256  # of each kind, same class or not, in a batch
_KIND_SHARPNESS, _IDENTITY_SHARPNESS = 10.0, 12.0  # inverse temperatures of the two softmaxes
_FAMILY_PULL = 0.05
_IDENTITY_WEIGHT = 1.5
_FALSE_ALIKE, _FALSE_SAME = 0.01, 0.002  # share of wrong pairs that each threshold lets through


class Trainer(nn.Module):
    """The network, and a learned direction for each class, which only the metric term uses."""

    def __init__(self, recipe: DescriptorRecipe, batches: Batches, device: torch.device) -> None:
        super().__init__()
        self.recipe, self.batches, self.device = recipe, batches, device
        classes = batches.classes
        if unknown := set(recipe.growth).union(*recipe.families) - set(classes):
            raise InputError(f"the training data has no object of {', '.join(sorted(unknown))}")
        torch.manual_seed(recipe.seed)
        self.network = Siamese(recipe.architecture())
        if recipe.start is not None:
            self._start_from(recipe.start)
        self.proxies = nn.Parameter(torch.randn(len(classes), KIND) * 0.2)
        related = [
            [any({a, b} <= set(f) for f in recipe.families) for a in classes] for b in classes
        ]
        self.related = torch.tensor(related, dtype=torch.float32, device=device)
        self.to(device)

    def _start_from(self, model: str) -> None:
        first = restore(*read_model("descriptor", model))[0]
        ours, theirs = self.network.encoder.architecture, first.encoder.architecture
        if replace(theirs, kind_share=ours.kind_share) != ours:
            raise InputError(f"cannot start from {model}: it has {theirs}, and the recipe {ours}")
        self.network.load_state_dict(first.state_dict())

    def run(self, budget: Budget, checkpoint: Path) -> None:
        """Train with Adam. Its weight decay is the paper's L2 term."""
        recipe = self.recipe
        fit(
            self,
            self.loss,
            budget,
            checkpoint,
            seed=recipe.seed,
            learning_rate=recipe.learning_rate,
            weight_decay=recipe.weight_decay,
        )

    def loss(self, rng: np.random.Generator) -> Tensor:
        """The loss of one fresh batch."""
        batch = self.batches.draw(rng, self.recipe.pairs)
        with mixed_precision(self.device):
            vectors = self.network.encoder(batch.points, batch.offsets)
        loss = self._hinge(vectors, batch, rng)
        if self.recipe.metric:
            loss = loss + self._kind(vectors, batch)
            loss = loss + _IDENTITY_WEIGHT * self._identity(vectors, batch)
        return loss

    @torch.inference_mode()
    def thresholds(self) -> Thresholds:
        """The scores that few pairs of different classes, or of different objects, reach."""
        batch = self.batches.draw(np.random.default_rng(self.recipe.seed), 1024)
        scores, by_shape = (self._scores(batch, colour) for colour in (1, 0))
        same, different = pair_masks(batch)
        # With one object a class, or only sets of classes, there is no pair to go by.
        alike = np.quantile(scores[different], 1 - _FALSE_ALIKE) if different.any() else 0.7
        one = np.quantile(scores[same], 1 - _FALSE_SAME) if same.any() else 0.95
        named, others = [alike, alike], batch.tracks != batch.tracks[:, None]
        if (share := self.recipe.false_names) and others.any():
            named = [np.quantile(each[others], 1 - share) for each in (scores, by_shape)]
        return Thresholds(*(round(float(each), 3) for each in (alike, max(alike, one), *named)))

    def _scores(self, batch: Batch, colour: int) -> np.ndarray:
        """(B, B) of each first view with each second. With a `colour` of 0, they have none."""
        points = batch.points * np.repeat([1, colour], 3)
        a, b = self.network.eval().encoder(points, batch.offsets).chunk(2)
        return np.asarray((a @ b.T).cpu().numpy())

    def _hinge(self, vectors: Tensor, batch: Batch, rng: np.random.Generator) -> Tensor:
        """The paper's loss, on as many same-class pairs as different ones."""
        same, different = pair_masks(batch)
        np.fill_diagonal(same, True)
        drawn = [rng.choice(np.argwhere(m), _HINGE_PAIRS) for m in (same, different) if m.any()]
        first, second = torch.from_numpy(np.concatenate(drawn).T).to(self.device)
        truth = torch.where(torch.arange(len(first), device=self.device) < _HINGE_PAIRS, 1.0, -1.0)
        a, b = vectors.chunk(2)
        # Not `a[first]`: in float32 its gradient is summed by racing threads, in any order.
        said = self.network.discriminator(a.index_select(0, first), b.index_select(0, second))
        return (1 - truth * said).relu().mean()

    def _kind(self, vectors: Tensor, batch: Batch) -> Tensor:
        """Draws the class half to its class's direction, and less to those of its family."""
        kinds = normalize(vectors[:, :KIND])
        allowed = torch.from_numpy(batch.allowed).to(self.device).repeat(2, 1)
        log_probabilities = (_KIND_SHARPNESS * kinds @ normalize(self.proxies).T).log_softmax(1)
        own = log_probabilities.masked_fill(~allowed, -torch.inf).logsumexp(1)
        family = normalize((allowed.float() @ self.related).clamp(max=1), p=1)
        a, b = kinds.chunk(2)
        steady = 1 - (a * b).sum(1).mean()
        return steady - (own + _FAMILY_PULL * (family * log_probabilities).sum(1)).mean()

    def _identity(self, vectors: Tensor, batch: Batch) -> Tensor:
        """Makes each view pick out the other view of its object (InfoNCE)."""
        identities = normalize(vectors[:, KIND:])
        tracks = torch.from_numpy(batch.tracks).to(self.device).repeat(2)
        rows = torch.arange(len(tracks), device=self.device)
        partners = rows.roll(len(batch.tracks))
        repeats = (tracks[:, None] == tracks) & (partners[:, None] != rows)
        scores = _IDENTITY_SHARPNESS * identities @ identities.T
        return cross_entropy(scores.masked_fill(repeats, -torch.inf), partners)


def pair_masks(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Two (B, B) masks: pairs of different objects surely of one class, and surely not."""
    allowed = batch.allowed.astype(np.float32)
    overlap, sure = allowed @ allowed.T > 0, allowed.sum(1) == 1
    return overlap & sure & sure[:, None] & (batch.tracks != batch.tracks[:, None]), ~overlap
