"""How a window is rewarded and freed. The ablations switch each part off."""

from dataclasses import dataclass

from torch import Tensor

from ..localizer.agent import STAY
from ..localizer.target import confidence


@dataclass(frozen=True)
class Tactics:
    """The parts of the search that the paper adds to a plain DQN."""

    winner_replay: bool = True
    random_walk: bool = True
    prioritised_replay: bool = True
    literal_reward: bool = False

    def rewards(self, r1: Tensor) -> Tensor:
        """What each of N moves earns, from the (N + 1, ...) R1 before and after them.

        It is the gain in r. Summing r itself, as the paper does, saturates the target's tanh.
        """
        r = confidence(r1)
        return r[1:] if self.literal_reward else r.diff(dim=0)

    def escape(
        self, actions: Tensor, visits: Tensor, winner: Tensor, heads: Tensor, random: Tensor
    ) -> Tensor:
        """Winner replay and random walk, for windows that are back in a state they have been in.

        Half the time such a window repeats the winner. It moves at random if it would stand still,
        or if it is there a third time and does not repeat the winner.

        Args:
            actions: (A, 6) the DQN's choices.
            visits: (A,) earlier visits to each window's state.
            winner: (A, 6) of the actions taken there, the one whose Q came nearest its target.
            heads: (A,) a fair coin.
            random: (A, 6) any actions.
        """
        replayed = (visits > 0) & heads & self.winner_replay
        actions = winner.where(replayed[:, None], actions)
        stuck = (visits > 1) & ~replayed | (visits > 0) & (actions == STAY).all(1)
        return random.where(stuck[:, None], actions) if self.random_walk else actions


ALL_TACTICS = Tactics()
