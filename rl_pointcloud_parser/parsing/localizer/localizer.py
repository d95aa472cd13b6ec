"""From the CNN's evidence to each finished eye window, and the voxels in it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from ...scene import Search
from ..settings import ModelSettings
from .agent import DuelingDQN, RewardHead
from .evidence import Evidence
from .search import Trace, search
from .view import View, look_around, observation_width
from .windows import CLOSING_IN, Peaks, Schedule, Windows

WINDOW_FEATURES = 10
_MARGIN = 1.5  # units; the RNN also sees what lies just outside a window
_Q_UNIT = 0.1  # a move gains little, and a network learns outputs near 1 best


@dataclass
class Contents:
    """P pairs of a window and a voxel in it, window after window, along the Morton curve.

    Attributes:
        window: (P,) from 0 to W - 1.
        rows: (P,) rows of the grid.
        features: (P, WINDOW_FEATURES) where the voxel lies in the window, and how well it fits.
        scores: (W,) each window's R1.
        boxes: (W, 7) its centre, size and yaw in voxels. None where a window is not its object's
            box, which is then fitted to the object's points.
        search: Gives the windows' way there, in voxels.
    """

    window: Tensor
    rows: Tensor
    features: Tensor
    scores: Tensor
    boxes: Tensor | None = None
    search: Callable[[], Search] = Search


class Localizer(nn.Module):
    """The reward head and the DQN."""

    def __init__(self, settings: ModelSettings, schedule: Schedule = CLOSING_IN) -> None:
        super().__init__()
        self.schedule, self._axis_aligned = schedule, settings.axis_aligned
        width = observation_width(len(settings.objects))
        self.reward, self.dqn = RewardHead(width), DuelingDQN(width, factors=7, unit=_Q_UNIT)

    def r1(self, observations: Tensor) -> Tensor:
        """(W,) from 0 to 1."""
        return self.reward(observations).softmax(1)[:, 0]

    def policy(self, observations: Tensor) -> Tensor:
        """(W, 7) the actions of the highest Q."""
        return self.dqn.advantages(observations).argmax(2)

    def search(self, view: View) -> Trace:
        """Move the windows until they lock."""
        return search(view, self.schedule.steps, self.policy, self.r1)

    def forward(self, evidence: Evidence, peaks: Peaks, home: Tensor) -> Contents:
        """`home` is the (E,) peak that each voxel of evidence voted for."""
        if not len(peaks.voters):
            none = evidence.rows[:0]
            return Contents(none, none, evidence.xyz.new_empty(0, WINDOW_FEATURES), peaks.voters)
        view = look_around(evidence, self.schedule.open(peaks))
        trace = self.search(view)
        # Format 1's steps do not shrink, so its last state is no better than the others.
        states, scores = trace.outcome(best=self._axis_aligned)

        depths, voted = view.depths(states), home.take(view.rows)
        outside, own = depths[:, :3].maximum(depths[:, 3:]), voted == view.window
        kept = ((outside.amax(1) < _MARGIN) | own).nonzero()[:, 0]
        alike, agrees = view.affinity.unbind(1)
        fit = torch.cat(
            [outside.clamp(-2, 4), torch.stack([alike * 2, agrees * 3, own, voted < 0], 1)], 1
        )
        fixed = torch.stack([scores, peaks.radii.log1p() - 1.5, peaks.voters.log() / 2 - 2], 1)
        window = view.window.take(kept)
        return Contents(
            window,
            rows=evidence.rows.take(view.rows.take(kept)),
            features=torch.cat([fit.index_select(0, kept), fixed.index_select(0, window)], 1),
            scores=scores,
            boxes=None if self._axis_aligned else view.windows.boxes(states),
            search=partial(_way, view.windows, trace),
        )


def _way(windows: Windows, trace: Trace) -> Search:
    looked = trace.r1 >= 0
    centres, sizes, yaw = windows.boxes(trace.states)[looked].split(3, 1)
    corners = torch.stack([centres - sizes / 2, centres + sizes / 2], 1)
    columns = corners, looked.nonzero()[:, 0], trace.r1[looked], yaw[:, 0]
    return Search(*(column.numpy() for column in columns))
