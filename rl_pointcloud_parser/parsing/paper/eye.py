"""Algorithm 1: one eye window that learns where to look while it looks."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...scene import LOCK
from ..localizer.agent import STAY, q_value
from ..localizer.replay import PrioritisedReplay
from ..localizer.target import n_step_target
from .dense import DenseGrid
from .networks import WindowDQN
from .tactics import ALL_TACTICS, Tactics

SIMULATIONS = 2  # k, the paper's mrs
SIMULATED_MOVES = 3  # N, the paper's mss
_PROBES = 24  # places that are tried for a start
# Steps with no better R1, after which the window returns to its best state, or starts anew.
_LEASH, _PATIENCE = 2, 8

State = tuple[int, ...]


class Look(NamedTuple):
    """Where a step left the window, and its R1 there."""

    extents: Tensor
    r1: float


class EyeWindow:
    """Searches a grid for the objects of one class."""

    def __init__(
        self,
        grid: DenseGrid,
        label: int,
        shape: Tensor,
        reward_of: Callable[[Tensor, int], float],
        dqn: WindowDQN,
        rng: np.random.Generator,
        tactics: Tactics = ALL_TACTICS,
    ) -> None:
        """`shape` is a row of `WindowCNN.shapes`; `reward_of` gives R1 for cells and a label."""
        self._grid, self._label, self._shape = grid, label, shape
        self._reward_of, self._dqn, self._rng, self._tactics = reward_of, dqn, rng, tactics
        self._replay = PrioritisedReplay(512, tactics.prioritised_replay)
        self._rewards: dict[State, float] = {}  # the state-to-reward dictionary
        self._winners: dict[State, tuple[float, Tensor]] = {}
        self._best = Look(grid.window(grid.shape * 0.0, grid.shape * 0.0), 0.0)

    def search(self, steps: int) -> Iterator[Tensor | Look]:
        """Yield each simulation's loss, for the caller to learn from, and a `Look` after each step.

        A look with an R1 of `LOCK` or more is a lock, and the caller may then take its voxels.
        """
        idle = _PATIENCE
        visits: Counter[State] = Counter()
        for _ in range(steps):
            if not self._grid.left.any():
                return
            if idle >= _PATIENCE:
                extents, idle = self._start(), 0
            elif idle % _LEASH == 0:
                extents = self._best.extents
            before = self._best.r1
            for _ in range(SIMULATIONS):
                yield self._simulate(extents, visits)
            with torch.no_grad():
                extents = self._grid.move(extents, self._act(extents, self._terms(extents), visits))
            look = Look(extents, self._r1(extents))
            idle = 0 if self._best.r1 > before else idle + 1
            if self._best.r1 >= LOCK:
                look, idle = self._best, _PATIENCE
            yield look
            if look.r1 >= LOCK:
                # The scene has changed. If it has not, the window must not lock here again.
                self._rewards = {_state(look.extents): 0.0}

    @torch.enable_grad()
    def _simulate(self, extents: Tensor, visits: Counter[State]) -> Tensor:
        """Try N moves, and give the squared errors of Q there and at one remembered move."""
        terms, path, visits = self._terms(extents), [extents], visits.copy()
        action = self._act(extents, terms, visits)
        with torch.no_grad():
            path.append(self._grid.move(extents, action))
            for _ in range(SIMULATED_MOVES - 1):
                path.append(
                    self._grid.move(path[-1], self._act(path[-1], self._terms(path[-1]), visits))
                )
            rewards = self._tactics.rewards(terms.new_tensor([self._r1(each) for each in path]))
            last = self._terms(path[-1])
            target = n_step_target(rewards[None], q_value(last, last.argmax(2)), SIMULATED_MOVES)
        error = q_value(terms, action[None]) - target
        if (miss := error.abs().item()) < self._winners.get(_state(extents), (np.inf,))[0]:
            self._winners[_state(extents)] = miss, action

        self._replay.add({"extents": extents[None], "action": action[None], "target": target})
        slots, past, weight = self._replay.sample(1, self._rng)
        recalled = q_value(self._terms(past["extents"][0]), past["action"]) - past["target"]
        self._replay.update(slots, recalled.detach())
        return (error.square() + weight * recalled.square()).sum()

    def _act(self, extents: Tensor, terms: Tensor, visits: Counter[State]) -> Tensor:
        state, chosen = _state(extents), terms.argmax(2)
        earlier = max(visits[state], state in self._winners)
        visits[state] += 1
        if not earlier:
            return chosen[0]
        winner = self._winners.get(state, (0, chosen[0]))[1][None]
        random = chosen.new_tensor(STAY + self._rng.integers(-1, 2, (1, 6)))
        heads = chosen.new_tensor([self._rng.random() < 0.5], dtype=torch.bool)
        return self._tactics.escape(chosen, chosen.new_tensor([earlier]), winner, heads, random)[0]

    def _terms(self, extents: Tensor) -> Tensor:
        return self._dqn(self._grid.crop(extents), self._label, self._r1(extents, seen=False))

    def _r1(self, extents: Tensor, seen: bool = True) -> float:
        if (state := _state(extents)) not in self._rewards:
            self._rewards[state] = self._reward_of(self._grid.crop(extents), self._label)
        if seen and self._rewards[state] > self._best.r1:
            self._best = Look(extents, self._rewards[state])
        return self._rewards[state]

    def _start(self) -> Tensor:
        """The best of a few windows of about the class's shape, on voxels that are left."""
        self._best = self._best._replace(r1=-1.0)
        for extents in random_windows(self._grid, self._shape.expand(_PROBES, 4), self._rng):
            self._r1(extents)
        return self._best.extents


def random_windows(grid: DenseGrid, shapes: Tensor, rng: np.random.Generator) -> Tensor:
    """(W, 6) windows of about these (W, 4) shapes, either way round, over voxels that are left."""
    count, left = len(shapes), grid.cells[grid.left]
    middle = left[rng.integers(len(left), size=count)] + 0.5
    middle[:, 2] = shapes[:, 3] + shapes.new_tensor(rng.normal(0, 1, count))
    size = shapes[:, :3] * shapes.new_tensor(rng.lognormal(0, 0.25, (count, 3)))
    size = size.where(shapes.new_tensor(rng.random((count, 1))) < 0.5, size[:, [1, 0, 2]])
    return grid.window(middle - size / 2, middle + size / 2)


def _state(extents: Tensor) -> State:
    return tuple(extents.tolist())
