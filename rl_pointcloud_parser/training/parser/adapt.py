"""A trained parser's weights, under a recipe's classes."""

import torch
from torch import Tensor

from ...errors import InputError
from ...parsing.box_codes import BOX_WIDTH
from ...parsing.localizer.view import BOX_INPUTS
from ...parsing.parser import Parser
from ...parsing.settings import ModelSettings

_BY_CLASS = ("vote_cells", "speeds", "footprints", "logit_bias")
_LIKE, _UNLIKE = -2.0, -4.0  # a new class's first logit: beside the one it resembles, or alone


def inherited(old: ModelSettings, stated: ModelSettings) -> ModelSettings:
    """A recipe's settings, with the first model's wherever it says nothing."""
    values = old.model_dump() | stated.model_dump(include=stated.model_fields_set)
    for key in _BY_CLASS:
        allowed = stated.classes if key == "logit_bias" else stated.objects
        values[key] = {k: v for k, v in (getattr(old, key) | values[key]).items() if k in allowed}
    return ModelSettings(**values)


@torch.no_grad()
def adapt(old: Parser, settings: ModelSettings, resembles: dict[str, str]) -> Parser:
    """All three networks, which give the classes that stay what they gave before.

    Args:
        resembles: For a new class, the old one whose weights it starts from.
    """
    if settings.shape != old.settings.shape:
        raise InputError(f"the recipe's model needs the first one's shape: {old.settings.shape}")
    if unknown := set(resembles.values()) - set(old.classes):
        raise InputError(f"`resembles` names {sorted(unknown)}, which the first model lacks")
    new, weights = Parser(settings), old.state_dict()
    blank = new.state_dict()
    sources = [name if name in old.classes else resembles.get(name) for name in new.classes]
    columns = [-1 if name is None else old.classes.index(name) for name in sources]
    columns += range(len(old.classes), len(old.classes) + 3 + BOX_WIDTH)
    for name in ("cnn.head.weight", "cnn.head.bias", "rnn.out.weight", "rnn.out.bias"):
        head, last = torch.zeros_like(blank[name]), weights[name][:, -1]
        head[:, : len(columns)], head[:, -1] = _take(weights[name].T, columns).T, last
        weights[name] = head
    for column, (name, source) in enumerate(zip(new.classes, sources, strict=True)):
        if source != name:
            weights["cnn.head.bias"][0, column] += _UNLIKE if source is None else _LIKE

    # The windows see each object class's probability, just before their last inputs.
    known = old.object_classes
    rows = [known.index(n) if n in known else -1 for n in sources[len(settings.background) :]]
    for name in ("localizer.reward.first.weight", "localizer.dqn.first.weight"):
        before = len(weights[name]) - len(known) - BOX_INPUTS
        first, classes, rest = weights[name].split([before, len(known), BOX_INPUTS])
        weights[name] = torch.cat([first, _take(classes, rows, classes.mean(0)), rest])
    new.load_state_dict(weights)
    return new


def _take(table: Tensor, rows: list[int], otherwise: Tensor | float = 0.0) -> Tensor:
    """These rows, with `otherwise` for each -1."""
    return table[rows].where(torch.tensor(rows)[:, None] >= 0, otherwise)
