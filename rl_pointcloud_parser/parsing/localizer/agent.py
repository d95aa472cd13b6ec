"""The two networks behind an eye window: the reward head, and the policy that moves it."""

import torch
from torch import Tensor, nn

from ...sparse.layers import WIDTH_STEP, Linear, perceptron

CONTRACT, STAY, EXPAND = 0, 1, 2  # each face's actions


class RewardHead(nn.Module):
    """Gives [R1, R2]: how well a window fits one object, and the rest up to 1."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.first, self.second = Linear(inputs, 96), Linear(96, 64, gain=2**0.5)
        self.out = Linear(64, WIDTH_STEP, gain=0.1)

    def forward(self, observations: Tensor) -> Tensor:
        """(A, 2) logits of the reward vector."""
        return perceptron(observations, self.first, self.second, self.out)[:, :2]


class DuelingDQN(nn.Module):
    """Equation 3, with an advantage that is a sum over an action's factors.

    Six faces then need 18 outputs, not 729. Q is the network's output times `unit`.
    """

    def __init__(self, inputs: int, factors: int = 6, unit: float = 1.0) -> None:
        super().__init__()
        self.factors, self.unit = factors, unit
        self.first, self.second = Linear(inputs, 128), Linear(128, 96, gain=2**0.5)
        self.value = Linear(96, WIDTH_STEP, gain=0.1)
        self.advantage = Linear(96, WIDTH_STEP, gain=0.1)

    def forward(self, observations: Tensor) -> Tensor:
        """(A, factors, 3) terms: an action's Q is the sum of one term from each factor."""
        hidden = self.second.activate(self.first.activate(observations))
        advantage, value = self._by_factor(self.advantage(hidden)), self.value(hidden)[:, :1, None]
        return self.unit * (advantage + (value / self.factors - advantage.mean(2, keepdim=True)))

    def advantages(self, observations: Tensor) -> Tensor:
        """(A, factors, 3) in the same order as the terms, which is all that a choice needs."""
        return self._by_factor(perceptron(observations, self.first, self.second, self.advantage))

    def _by_factor(self, outputs: Tensor) -> Tensor:
        return outputs[:, : 3 * self.factors].reshape(-1, self.factors, 3)


def q_value(terms: Tensor, actions: Tensor) -> Tensor:
    """(A,) Q of (A, factors) actions."""
    return torch.gather(terms, 2, actions[:, :, None]).sum((1, 2))
