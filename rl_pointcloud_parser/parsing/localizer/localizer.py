"""From the CNN's evidence to each finished eye window, and the voxels in it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ...jit import kernel
from ...scene import Search
from ...sparse.dispatch import call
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

        pairs = view.window, view.rows, view.beyond(states), view.affinity
        fixed = torch.stack([scores, peaks.radii.log1p() - 1.5, peaks.voters.log() / 2 - 2], 1)
        kept = map(torch.from_numpy, call(_keep, *pairs, home, evidence.rows, fixed))
        window, rows, features = kept
        return Contents(
            *(window, rows, features, scores),
            boxes=None if self._axis_aligned else view.windows.boxes(states),
            search=partial(_way, view.windows, trace),
        )


@kernel
def _keep(
    window: np.ndarray,
    seen: np.ndarray,
    beyond: np.ndarray,
    affinity: np.ndarray,
    home: np.ndarray,
    grid_rows: np.ndarray,
    fixed: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of a view's pairs, those in or near the window and those that voted for it, as `Contents`."""
    windows, rows, count = np.empty_like(window), np.empty_like(window), 0
    features = np.empty((len(window), WINDOW_FEATURES), np.float32)
    for p, w in enumerate(window):
        voted = home[seen[p]]
        if voted == w or max(beyond[p, 0], beyond[p, 1], beyond[p, 2]) < _MARGIN:
            windows[count], rows[count], out = w, grid_rows[seen[p]], features[count]
            for k in range(3):
                out[k], out[7 + k] = min(max(beyond[p, k], -2), 4), fixed[w, k]
            out[3], out[4] = 2 * affinity[p, 0], 3 * affinity[p, 1]
            out[5], out[6], count = voted == w, voted < 0, count + 1
    return windows[:count], rows[:count], features[:count]


def _way(windows: Windows, trace: Trace) -> Search:
    looked = trace.r1 >= 0
    centres, sizes, yaw = windows.boxes(trace.states)[looked].split(3, 1)
    corners = torch.stack([centres - sizes / 2, centres + sizes / 2], 1)
    columns = corners, looked.nonzero()[:, 0], trace.r1[looked], yaw[:, 0]
    return Search(*(column.numpy() for column in columns))
