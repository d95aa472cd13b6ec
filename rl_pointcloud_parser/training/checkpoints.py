"""All that a run needs to go on: its weights, its optimisers' states, and its progress."""

from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..models.files import read_model, write_model

_NEAR_TIE = 1.5  # a validation score moves this far by chance, and later weights are better settled


@dataclass
class Run:
    """How far training is, and the weights with the best validation score so far."""

    step: int = 0
    seconds: float = 0.0
    score: float | None = None
    best: dict[str, Tensor] = field(default_factory=dict)

    def keep_if_best(self, score: float, model: nn.Module) -> None:
        """Note the model's present weights, unless earlier ones scored clearly higher."""
        self.score = score if self.score is None else max(score, self.score)
        if not score < self.score - _NEAR_TIE:
            self.best = {name: tensor.clone() for name, tensor in model.state_dict().items()}


def save(path: Path, model: nn.Module, optimisers: list[torch.optim.Optimizer], run: Run) -> None:
    """Write a checkpoint, whole or not at all."""
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    tensors |= {f"best/{name}": tensor for name, tensor in run.best.items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": tensor for name, tensor in state.items()}
    progress = {"step": run.step, "seconds": run.seconds, "score": run.score}
    write_model(path, "checkpoint", progress, tensors)


def resume(path: Path, model: nn.Module, optimisers: list[torch.optim.Optimizer]) -> Run:
    """Put a checkpoint back into the model and its optimisers."""
    progress, tensors = read_model("checkpoint", path)
    weights: dict[str, dict[str, Tensor]] = {"model": {}, "best": {}}
    states = [optimiser.state_dict() for optimiser in optimisers]
    try:
        for key, tensor in tensors.items():
            owner, *names = key.split("/")
            if owner in weights:
                weights[owner][names[0]] = tensor
            else:
                states[int(owner)]["state"].setdefault(int(names[0]), {})[names[1]] = tensor
        model.load_state_dict(weights["model"])
    except (RuntimeError, IndexError) as error:
        raise InputError(f"{path} belongs to another network: train in a new folder") from error
    for optimiser, state in zip(optimisers, states, strict=True):
        optimiser.load_state_dict(state)
    return Run(**progress, best=weights["best"])
