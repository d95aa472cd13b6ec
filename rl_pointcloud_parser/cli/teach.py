"""`rlpp teach`: a model with a new class, from a few examples."""

import math
import re
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from . import _shared as shared


def teach(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder for the pictures and the model.")
    ],
    source: Annotated[
        Path | None, typer.Argument(help="A bag, a folder of scans, or a cloud file.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The new class.")] = None,
    ids: Annotated[str, typer.Option(help="Its examples in objects.png, such as 4,17,23.")] = "",
    example: Annotated[
        list[Path] | None, typer.Option(help="A cloud file or a mesh of one example. Repeat it.")
    ] = None,
    without: Annotated[str, typer.Option(help="Look-alikes in views.png that are wrong.")] = "",
    moves: Annotated[bool, typer.Option("--moves", help="The class moves by itself.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Stop once views.png is drawn.")] = False,
    minutes: Annotated[float, typer.Option(help="Of training.")] = 8.0,
    steps: Annotated[int | None, typer.Option(help="Bound by steps, to repeat exactly.")] = None,
    model: shared.Model = "auto",
    device: shared.Device = "auto",
    up: shared.Up = None,
    scale: shared.Scale = 1.0,
    columns: shared.Columns = None,
    crs: shared.Crs = None,
    sensor_height: shared.SensorHeight = None,
    topic: shared.Topic = None,
    poses: shared.Poses = None,
    fixed_frame: shared.FixedFrame = None,
    start: shared.Start = 0.0,
    duration: shared.Duration = math.inf,
    scan_rate: shared.ScanRate = 10.0,
) -> None:
    """Teach a model a new class. With no --name, draw a recording's objects with their ids."""
    named, wrong = _numbers("--ids", ids), _numbers("--without", without)
    for path in filter(None, (source, *(example or ()))):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    if (name is None) == bool(named or example):
        raise InputError("give --name together with --ids or --example")
    if source is None and (name is None or named or wrong):
        raise InputError("give a recording, or --name with --example")

    from ..config import ParserConfig
    from ..io.span import Span
    from ..models.choice import AUTO
    from ..offline.recording import Selection
    from ..offline.teach.lesson import OBJECTS_PICTURE, VIEWS_PICTURE, Lesson, NewClass
    from ..offline.teach.likeness import Likeness
    from ..offline.teach.sources import model_for
    from ..training.loop import Budget

    budget = Budget(minutes) if steps is None else Budget(steps=steps)
    options = {"device": device, "sensor_height": sensor_height, "fixed_frame": fixed_frame}
    (config,) = shared.configs([ParserConfig], None, model=model, **options)
    axes = shared.axes(up, scale, columns, crs)
    selection = Selection(topic, poses, Span(start, duration), scan_rate, axes)
    if model == AUTO:
        config = config.model_copy(update={"model": model_for(source, selection, config)})
    lesson = Lesson(output, config, selection)
    if name is None:
        assert source is not None
        count = lesson.show_objects(source, shared.watch)
        typer.echo(f"Drew {shared.counted(count, 'object')} in {output / OBJECTS_PICTURE}")
        typer.echo("Run this again with --name and the --ids of a few examples")
        return
    new = NewClass(name, named, example or (), wrong, moves)
    found = lesson.gather(new, source, shared.watch)
    alike = [thing for thing, likeness in found.items() if likeness == Likeness.ALIKE]
    views = shared.counted(sum(len(thing.views) for thing in alike), "view")
    objects = shared.counted(len(alike), "object")
    typer.echo(f"Gathered {views} of {objects}: check {output / VIEWS_PICTURE}")
    if not check:
        typer.echo(f"Saved {lesson.fine_tune(new, found, budget)}")


def _numbers(flag: str, text: str) -> list[int]:
    words = re.findall(r"[^,\s]+", text)
    if not all(word.isdecimal() for word in words):
        raise InputError(f"{flag} takes ids with commas between them, not {text!r}")
    return list(dict.fromkeys(map(int, words)))
