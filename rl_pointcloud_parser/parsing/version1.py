"""Parsers in format 1, as release 0.1 trained them.

Their windows are a special case of today's: they never turn, their steps do not shrink, and they
enclose only what was seen, so their boxes are fitted to the points.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .cnn import head_width
from .localizer.agent import STAY
from .localizer.view import BOX_INPUTS
from .localizer.windows import Peaks, Schedule, Windows
from .settings import ModelSettings

_START, _MOVES = 2, 8  # units, of half a standard deviation of the voters


def _open_on_voters(peaks: Peaks) -> Windows:
    units, yaw = (peaks.variance.sqrt() / 2).clamp(min=0.5), torch.zeros_like(peaks.ground)
    start = torch.nn.functional.pad(units.new_full((len(units), 6), _START), (0, 1))
    extents = (_START + _MOVES) * units
    return Windows(peaks, peaks.xyz, yaw, units, start, peaks.xyz - extents, peaks.xyz + extents)


AXIS_ALIGNED = Schedule(_open_on_voters, steps=(1.0,) * _MOVES)


def rename_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A model's settings, from a file or a recipe of 0.1, under today's names."""
    renamed = dict(settings)
    renamed.pop("ground_slope", None)  # the ground no longer depends on the model
    if "caution" in renamed:
        renamed["calibration_bias"] = -renamed.pop("caution")
    if "handicaps" in renamed:
        renamed["logit_bias"] = {name: -value for name, value in renamed.pop("handicaps").items()}
    return renamed


def migrate(
    settings: Mapping[str, Any], weights: Mapping[str, Tensor]
) -> tuple[ModelSettings, dict[str, Tensor]]:
    """The same model in today's format. What it never learned gets weights of zero."""
    model = ModelSettings.model_validate({**rename_keys(settings), "axis_aligned": True})
    grown = {name.replace("read_cues", "read_window"): each for name, each in weights.items()}
    for name in ("cnn.head.weight", "cnn.head.bias", "rnn.out.weight", "rnn.out.bias"):
        if (old := weights.get(name)) is not None:
            added = old.new_zeros(len(old), head_width(model) - old.shape[1])
            grown[name] = torch.cat([old[:, :-1], added, old[:, -1:]], 1)
    if "localizer.reward.first.weight" in weights:  # the paper's method has none
        for name in ("localizer.reward.first.weight", "localizer.dqn.first.weight"):
            grown[name] = torch.nn.functional.pad(weights[name], (0, 0, 0, BOX_INPUTS))
        weight, bias = (grown[f"localizer.dqn.advantage.{part}"] for part in ("weight", "bias"))
        weight[:, 18:21], bias[:, 18:21] = 0, torch.arange(3) == STAY  # the heading's actions
    return model, grown
