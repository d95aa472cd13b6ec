"""Give objects the names of the examples that they are like."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..cloud import Cloud
from .descriptor import Descriptor, is_coloured
from .gallery import Gallery


class Namer:
    """For a gallery of examples that no longer changes.

    Where an object or an example has no colour, only their shapes are compared.
    """

    def __init__(self, examples: Gallery, descriptor: Descriptor) -> None:
        self.examples, self._descriptor = examples, descriptor
        self._shapes = [examples.shape(row) for row in range(len(examples))]
        self._coloured = _have_colour(self._shapes)

    def __call__(
        self, objects: Sequence[Cloud], vectors: np.ndarray, least: float | None = None
    ) -> tuple[list[str], np.ndarray]:
        """Each object's name, or "" for unknown, and its (K,) score; -1 with no example.

        Args:
            vectors: (K, 64) of the objects.
            least: The score that earns a name, in place of the descriptor's thresholds.
        """
        if not (self._shapes and objects):
            return [""] * len(objects), np.full(len(objects), -1, np.float32)
        scores, thresholds = self.scores(objects, vectors), self._descriptor.thresholds
        both = _have_colour(objects)[:, None] & self._coloured
        needed = np.where(both, thresholds.named, thresholds.named_by_shape)
        # How far each score is from its threshold to 1, so that both kinds rank together.
        best = np.arange(len(objects)), ((scores - needed) / (1 - needed).clip(1e-6)).argmax(1)
        enough = scores[best] >= (needed[best] if least is None else least)
        names = [self.examples.name(row) for row in best[1]]
        return np.where(enough, names, "").tolist(), scores[best]

    def scores(self, objects: Sequence[Cloud], vectors: np.ndarray) -> np.ndarray:
        """(K, examples) for K objects and their (K, 64) vectors."""
        scores, coloured = self.examples.scores(vectors), _have_colour(objects)[:, None]
        if (coloured == self._coloured).all():
            return scores
        by_shape = self._without_colour(objects, vectors) @ self._colourless.T
        return np.where(coloured & self._coloured, scores, by_shape)

    @cached_property
    def _colourless(self) -> np.ndarray:
        return self._without_colour(self._shapes, self.examples.vectors)

    def _without_colour(self, clouds: Sequence[Cloud], vectors: np.ndarray) -> np.ndarray:
        bare, rows = vectors.copy(), np.flatnonzero(_have_colour(clouds))
        bare[rows] = self._descriptor.embed(clouds[row].xyz for row in rows.tolist())
        return bare


def _have_colour(clouds: Sequence[Cloud]) -> np.ndarray:
    return np.array([is_coloured(cloud) for cloud in clouds], bool)
