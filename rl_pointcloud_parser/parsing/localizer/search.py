"""The search: all windows move in lockstep, one batch a step, until each locks or time is up."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ...scene import LOCK
from .agent import STAY
from .view import View

# From the (W, observation_width) observations: to (W, 7) actions, or to (W,) R1.
Policy = Callable[[Tensor], Tensor]
Reward = Policy


@dataclass
class Trace:
    """Where W windows went in N moves.

    Attributes:
        states: (N + 1, W, 7).
        r1: (N + 1, W); -1 after a window has locked.
    """

    states: Tensor
    r1: Tensor

    def outcome(self, best: bool = False) -> tuple[Tensor, Tensor]:
        """The (W, 7) state in which each window locked or ended, and its (W,) R1 there.

        Args:
            best: Take the state with the highest reward instead.
        """
        step = self.r1.argmax(0) if best else (self.r1 >= 0).sum(0) - 1
        windows = torch.arange(len(step))
        return self.states[step, windows], self.r1[step, windows]


def move(states: Tensor, actions: Tensor, step: float | Tensor) -> Tensor:
    """(..., 7) states after each face and the heading has gone back, stayed or gone on a step."""
    extents, turn = (states + step * (actions - STAY)).split([6, 1], -1)
    return torch.cat([extents.clamp(min=1), turn], -1)


def search(view: View, steps: tuple[float, ...], policy: Policy, reward: Reward) -> Trace:
    """Move every window by each of `steps` in turn.

    A window that has locked is moved too, and those moves are ignored: that is quicker than
    taking it out of the batch.
    """
    states, r1 = [view.windows.start], []
    for step in (*steps, 0.0):
        observations = view.observe(states[-1], step)
        r1.append(reward(observations))
        if step:
            states.append(move(states[-1], policy(observations), step))
    scores = torch.stack(r1)
    locks = (scores >= LOCK).long()
    return Trace(torch.stack(states), scores.masked_fill(locks.cumsum(0) > locks, -1))
