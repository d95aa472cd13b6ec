"""Offline learning for the DQN and the reward head."""

import copy

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...parsing.localizer.agent import STAY, q_value
from ...parsing.localizer.localizer import Localizer
from ...parsing.localizer.replay import PrioritisedReplay
from ...parsing.localizer.search import move
from ...parsing.localizer.target import confidence, n_step_target
from .episodes import Episodes

_BATCH, _MEMORY = 512, 100_000  # looks
_EXPLORE = 0.1  # the probability that a face or the heading moves at random
_FOLLOW = 0.02  # how fast the target network follows the learner
_FITTING = (0.15, 0.85)  # the IoUs between which R1 rises from 0 to 1
_LEAST_R1 = 0.4  # of a window of the right class, where the true box is not known
_TD_WEIGHT, _GAIN_WEIGHT = 3.0, 300.0


class Learner:
    """Double Q-learning on tanh targets, from prioritised replay.

    A move's reward is its gain in r, with the true IoU for R1. Six faces and the heading move at
    once, so one reward cannot tell which of them helped. The DQN's advantages therefore also learn
    what each would have gained by moving alone, which the true box gives.
    """

    def __init__(self, localizer: Localizer, prioritised: bool = True, guided: bool = True) -> None:
        self.localizer, self._guided = localizer, guided
        self._replay = PrioritisedReplay(_MEMORY, prioritised)
        self._target: torch.nn.Module | None = None

    def remember(self, episodes: Episodes, rng: np.random.Generator) -> None:
        """Search with some random moves, and keep each look and what followed it."""
        with torch.no_grad():
            self._replay.add(self._play(episodes, rng))

    def _play(self, episodes: Episodes, rng: np.random.Generator) -> dict[str, Tensor]:
        view, start = episodes.view, episodes.view.windows.start
        steps = (*self.localizer.schedule.steps, 0.0)
        states, looks, moves = [start], [], []
        for step in steps:
            looks.append(view.observe(states[-1], step))
            chosen = self.localizer.policy(looks[-1])
            random = chosen.new_tensor(rng.integers(3, size=start.shape))
            moves.append(random.where(start.new_tensor(rng.random(start.shape)) < _EXPLORE, chosen))
            states.append(move(states[-1], moves[-1], step))
        path, seen, sizes = torch.stack(states), torch.stack(looks), start.new_tensor(steps)
        iou = episodes.iou(path)
        r = confidence(iou)

        alone = torch.eye(7)[:, None, None]  # (7, 1, 1, 7)
        tried = move(path[:-2], torch.stack([STAY - alone, STAY + alone]), sizes[:-1, None, None])
        back, on = functional.pad(confidence(episodes.iou(tried)) - r[:-2], (0, 0, 0, 1))
        gains = torch.stack([back, torch.zeros_like(on), on], 3).permute(1, 2, 0, 3)
        low, high = _FITTING
        columns = {
            "state": seen,
            "action": torch.stack(moves),
            "reward": r.diff(dim=0),
            "gains": gains - gains.mean(3, keepdim=True),
            "later": seen.roll(-1, 0),
            # With no true box a window has nowhere to go, and after the last look it stays.
            "step": sizes[:, None] * episodes.boxes[:, 0].isfinite(),
            "goes_on": (sizes.roll(-1) > 0)[:, None].expand(-1, len(start)),
            "r1": ((iou[:-1] - low) / (high - low)).clamp(0, 1) * episodes.right_class,
            "unboxed": (episodes.right_class & episodes.boxes[:, 0].isnan()).expand(len(steps), -1),
        }
        return {name: column.flatten(0, 1) for name, column in columns.items()}

    def loss(self, rng: np.random.Generator) -> Tensor:
        """The DQN's and the reward head's losses on a draw of remembered looks."""
        dqn = self.localizer.dqn
        self._target = self._target or copy.deepcopy(dqn)  # not sooner: a run may resume first
        slots, batch, weights = self._replay.sample(_BATCH, rng)
        with torch.no_grad():
            for old, new in zip(self._target.parameters(), dqn.parameters(), strict=True):
                old.lerp_(new, _FOLLOW)
            final_q = q_value(self._target(batch["later"]), self.localizer.policy(batch["later"]))
            target = n_step_target(batch["reward"][:, None], final_q * batch["goes_on"], 1)
        terms, moves = dqn(batch["state"]), batch["step"] > 0
        error = (q_value(terms, batch["action"]) - target) * moves
        missed = (terms - terms.mean(2, keepdim=True) - batch["gains"]).square().mean((1, 2))
        missed = missed * moves / batch["step"].clamp(min=0.1) ** 2 * self._guided

        logits = self.localizer.reward(batch["state"])
        said = logits.detach().softmax(1)[:, 0]
        r1 = said.clamp(min=_LEAST_R1).where(batch["unboxed"], batch["r1"])
        self._replay.update(slots, error.detach().abs() + (said - r1).abs())
        losses = functional.cross_entropy(logits, torch.stack([r1, 1 - r1], 1), reduction="none")
        losses = losses + _TD_WEIGHT * error.square() + _GAIN_WEIGHT * missed
        return (weights * losses).sum() / weights.sum()
