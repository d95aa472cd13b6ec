"""What `rlpp train` does with a parser's recipe."""

import os
from pathlib import Path

import torch
from torch import distributed

from ...errors import InputError
from ...models.files import choose_device
from ...parsing.box_codes import BOX_WIDTH
from ...parsing.paper.parser import PaperParser
from ...parsing.parser import Parser
from ..dataset import Dataset
from ..loop import Budget, is_leader
from ..recipe import Recipe
from .evaluation import evaluate, truths_of
from .metrics import Scores, calibrate
from .paper import PaperTrainer
from .stages import Stages, budget_of
from .trainer import Trainer

_MOST_WORKERS = 12


def train(
    recipe: Recipe,
    data: Path,
    out: Path,
    budget: Budget | None,
    device: str,
    start: str | None = None,
    workers: int | None = None,
) -> Path:
    """Train in the folder `out`, or go on from its checkpoints, and return the model's file.

    Args:
        budget: In place of the recipe's.
        start: A model to fine-tune, in place of the recipe's or of random weights.
        workers: Processes that prepare batches. By default, the cores that a GPU leaves idle.
    """
    target, start = choose_device(device), start or recipe.start
    if "RANK" in os.environ:  # set by torchrun
        if target.type == "cuda":
            torch.cuda.set_device(target := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
        distributed.init_process_group("cpu:gloo,cuda:nccl" if target.type == "cuda" else "gloo")
    torch.manual_seed(recipe.seed)
    if recipe.kind == "paper" and start is not None:
        raise InputError("`from` fine-tunes the fast method, and this recipe is for the paper's")
    parser = Parser(recipe.model) if start is None else _adapt(start, recipe, budget)
    dataset = Dataset(recipe, data, out / "examples")
    parser.place(target)
    trainer: Stages = (
        PaperTrainer(PaperParser(recipe.model).to(target), dataset)
        if recipe.kind == "paper"
        else Trainer(parser, dataset)
    )
    if workers is None:
        workers = (
            min(len(os.sched_getaffinity(0)) - 1, _MOST_WORKERS) if target.type == "cuda" else 0
        )
    trainer.run(budget, out, workers)

    path = out / "model.safetensors"
    if is_leader():
        if recipe.kind == "parser" and any(truths_of(recipe, data, "validation")):
            raw = {"temperature": 1.0, "calibration_bias": 0.0}
            parser.settings = parser.settings.model_copy(update=raw)
            scores = evaluate(parser, recipe, data, "validation")
            parser.settings = parser.settings.model_copy(update=calibrate(_telling(scores, recipe)))
        trainer.parser.save(path)
    if distributed.is_initialized():
        distributed.destroy_process_group()
    return path


def _telling(scores: dict[str, Scores], recipe: Recipe) -> list[Scores]:
    """Those to calibrate on. Simulated clouds are too easy, and so are loose labels."""
    real = [scores[name] for name in recipe.sources if name in scores]
    exact = [s for s in real if 3 * s.confusion[: len(s.classes)].sum() > s.confusion.sum()]
    return exact or real or list(scores.values())


@torch.no_grad()
def _adapt(model: str, recipe: Recipe, budget: Budget | None) -> Parser:
    """A parser with a trained model's weights. Classes that both have keep their evidence."""
    old = Parser.load(model, "cpu")
    # The windows of format 1 become boxes only if the CNN learns to propose them too.
    learns_boxes = all(budget_of(network, recipe, budget) for network in ("cnn", "localizer"))
    aligned = old.settings.axis_aligned and not learns_boxes
    shape = old.settings.shape
    unsaid = {key: shape[key] for key in shape.keys() - recipe.model.model_fields_set}
    new = Parser(recipe.model.model_copy(update={**unsaid, "axis_aligned": aligned}))
    if new.settings.shape != shape:
        raise InputError(f"to start from {model}, the recipe's model needs its shape: {shape}")
    if (old.classes, old.object_classes) == (new.classes, new.object_classes):
        new.load_state_dict(old.state_dict())
        return new
    body = {key: value for key, value in old.cnn.state_dict().items() if "head" not in key}
    new.cnn.load_state_dict(body, strict=False)
    columns = {i: old.classes.index(n) for i, n in enumerate(new.classes) if n in old.classes}
    columns |= {
        len(new.classes) + axis: len(old.classes) + axis for axis in range(3 + BOX_WIDTH)
    }  # the vote and the box
    for ours, theirs in zip(new.cnn.head.parameters(), old.cnn.head.parameters(), strict=True):
        ours[:, list(columns)] = theirs[:, list(columns.values())]
    return new
