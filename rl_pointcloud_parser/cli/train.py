"""`rlpp train`."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError

RecipeName = Annotated[
    str,
    typer.Argument(help="A YAML recipe, or a shipped one: street, indoor, street.descriptor, ..."),
]
Data = Annotated[Path, typer.Option(help="The folder that the recipe's patterns start from.")]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]


def train(
    recipe: RecipeName,
    out: Annotated[
        Path, typer.Option("--output", "-o", help="The run's folder. Name it again to resume.")
    ],
    data: Data = Path(),
    minutes: Annotated[float | None, typer.Option(help="In place of the recipe's.")] = None,
    steps: Annotated[int | None, typer.Option(help="Bound by steps, to repeat exactly.")] = None,
    start: Annotated[str | None, typer.Option("--from", help="A parser to fine-tune.")] = None,
    device: Device = "auto",
    workers: Annotated[
        int | None,
        typer.Option(min=0, help="Processes that prepare batches. By default, only beside a GPU."),
    ] = None,
) -> None:
    """Train a parser or a descriptor from a recipe."""
    from ..training.descriptor import commands as descriptor
    from ..training.loop import Budget
    from ..training.parser import commands
    from ..training.recipe import Recipe, find_recipe, read_recipe, read_yaml

    path = find_recipe(recipe)
    if read_yaml(path).get("kind") == "descriptor":
        if start is not None:
            raise InputError("--from fine-tunes parsers only, and this is a descriptor's recipe")
        model = descriptor.train(path, data, out, minutes, steps, device)
    else:
        settings = read_recipe(path, Recipe)
        budget = None if minutes is None and steps is None else Budget(minutes, steps)
        model = commands.train(settings, data, out, budget, device, start, workers)
    typer.echo(f"Saved {model}")
