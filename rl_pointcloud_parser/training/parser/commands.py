"""What `rlpp train` does with a parser's recipe."""

import os
from pathlib import Path

import torch
from rich.console import Console
from rich.table import Table
from torch import distributed

from ...errors import InputError
from ...guard import check_outputs
from ...models.files import choose_device, find_model
from ...parsing.paper.parser import PaperParser
from ...parsing.parser import Parser
from ..dataset import Dataset
from ..loop import Budget, is_leader
from ..recipe import Recipe
from ..rehearsal import Rehearsal, cloud_count
from .adapt import adapt, inherited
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
    if start is None:
        parser, rehearsal = Parser(recipe.model), None
    else:
        parser, rehearsal = _starting_point(start, recipe, budget, target)
    check_outputs(path := out / "model.safetensors")
    dataset = Dataset(recipe, data, out / "examples", rehearsal)
    parser.place(target)
    trainer: Stages = (
        PaperTrainer(PaperParser(recipe.model).to(target), dataset)
        if recipe.kind == "paper"
        else Trainer(parser, dataset, rehearsal.first if rehearsal else None)
    )
    if workers is None:
        workers = (
            min(len(os.sched_getaffinity(0)) - 1, _MOST_WORKERS) if target.type == "cuda" else 0
        )
    trainer.run(budget, out, workers)

    if is_leader():
        if recipe.kind == "parser" and any(truths_of(recipe, data, "validation")):
            raw = {"temperature": 1.0, "calibration_bias": 0.0}
            parser.settings = parser.settings.model_copy(update=raw)
            scores = evaluate(parser, recipe, data, "validation")
            parser.settings = parser.settings.model_copy(update=calibrate(_telling(scores, recipe)))
        trainer.parser.save(path)
        if rehearsal:
            _report(rehearsal.scores(parser))
    if distributed.is_initialized():
        distributed.destroy_process_group()
    return path


def _telling(scores: dict[str, Scores], recipe: Recipe) -> list[Scores]:
    """Those to calibrate on. Simulated clouds are too easy, and so are loose labels."""
    real = [scores[name] for name in recipe.sources if name in scores]
    exact = [s for s in real if 3 * s.confusion[: len(s.classes)].sum() > s.confusion.sum()]
    return exact or real or list(scores.values())


def _starting_point(
    start: str, recipe: Recipe, budget: Budget | None, device: torch.device
) -> tuple[Parser, Rehearsal | None]:
    """The parser to train, and the first model's part in that, if it is to have one."""
    first = Parser.load(start, str(device))
    settings = inherited(first.settings, recipe.model)
    kept = tuple(name for name in settings.classes if name in first.classes)
    holds = recipe.rehearsal or any(source.model_labelled for source in recipe.sources.values())
    if holds and kept and settings.voxel_size == first.voxel_size:
        count = cloud_count(budget_of("cnn", recipe, budget) or Budget(steps=1))
        file = find_model("parser", start)
        rehearsal = Rehearsal(first, f"{file.resolve()} {file.stat().st_mtime_ns}", kept, count)
        return adapt(first, settings, recipe.resembles), rehearsal
    # The windows of format 1 become boxes only if the CNN learns to propose them too.
    if all(budget_of(network, recipe, budget) for network in ("cnn", "localizer")):
        settings = settings.model_copy(update={"axis_aligned": False})
    return adapt(first, settings, recipe.resembles), None


def _report(scores: dict[str, tuple[float, float]]) -> None:
    table = Table("IoU on unseen simulated clouds", "before", "after", box=None)
    for name, figures in scores.items():
        table.add_row(name, *(f"{figure:.1f}" for figure in figures))
    Console(markup=False, highlight=False).print(table)
