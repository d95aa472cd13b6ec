"""The options, progress bar and settings that `parse`, `map` and `play` have in common."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from ..errors import InputError

if TYPE_CHECKING:
    from ..config import Config
    from ..offline import methods
    from ..offline.recording import Recording
    from ..offline.replay import Replayed
    from ..preprocessing.axes import Axes
    from ..scene import SceneObject

_Item = TypeVar("_Item")


def _recording(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Bags and folders of scans", **more)


Model = Annotated[
    str,
    typer.Option(
        help="street, indoor, either with -open, tabletop, a model file, or auto to suit the scene."
    ),
]
Method = Annotated[
    str, typer.Option(help="fast, or paper for 3DCNN-DQN-RNN as published, which takes minutes.")
]
Steps = Annotated[
    int | None,
    typer.Option(min=1, help="Steps of the paper's search, for each class.", show_default="200"),
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Picture = Annotated[Path | None, typer.Option(help="A .png or .jpg to draw the result in.")]
Up = Annotated[
    str | None,
    typer.Option(help="The axis that points up, such as z or -y.", show_default="from the points"),
]
Scale = Annotated[float, typer.Option(help="Metres in one unit: 0.001 for millimetres.")]
Columns = Annotated[
    str | None, typer.Option(help="Names for a text file's or an array's columns: id,y,x,z.")
]
Crs = Annotated[str | None, typer.Option(help="In place of a LAS file's: EPSG:32633, or none.")]
MinScore = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="Leave out objects that score less. By default, the model's."),
]
SensorHeight = Annotated[
    float | None, typer.Option(help="Metres from the ground up to the cloud's origin.")
]
Topic = Annotated[str | None, _recording("The cloud topic, if the bag has several.")]
Poses = Annotated[
    str | None,
    _recording("A pose file, an odometry topic, tf, icp or still.", show_default="the first found"),
]
FixedFrame = Annotated[str | None, _recording("The level frame that does not move.")]
Start = Annotated[float, _recording("Seconds to skip.")]
Duration = Annotated[float, _recording("Seconds to take.", show_default="all")]
ScanRate = Annotated[float, _recording("Scans a second, for a folder with no times.")]
Embeddings = Annotated[bool, _recording("Run the descriptor too.", "--embeddings")]
Settings = Annotated[
    list[str] | None,
    _recording("Any of the nodes' parameters.", "--set", metavar="NAME=VALUE"),
]


def configs(kinds: list[Any], settings: list[str] | None, **options: Any) -> list[Any]:
    """A config of each kind, from the options that were given and from `--set`."""
    import yaml

    values = {name: value for name, value in options.items() if value is not None}
    for setting in settings or ():
        name, equals, text = setting.partition("=")
        name = name.strip().removesuffix(":")  # as in ROS's name:=value
        if not equals or not any(name in kind.model_fields for kind in kinds):
            known = sorted({name for kind in kinds for name in kind.model_fields})
            raise InputError(f"--set {setting}: give NAME=VALUE, naming one of {', '.join(known)}")
        try:
            values[name] = yaml.safe_load(text) if text.startswith("[") else text
        except yaml.YAMLError as error:
            raise InputError(f"--set {setting}: a list is written as [1, 2, 3]") from error
    return [_checked(kind, values) for kind in kinds]


def _checked(kind: "type[Config]", values: dict[str, Any]) -> Any:
    return kind.checked(**{name: v for name, v in values.items() if name in kind.model_fields})


def axes(up: str | None, scale: float, columns: str | None, crs: str | None) -> "Axes":
    """What `--up`, `--scale`, `--columns` and `--crs` say of the input."""
    from ..io.hints import Hints
    from ..preprocessing.axes import Axes

    return Axes(up, scale, Hints.of(columns, crs))


def method(name: str, steps: int | None) -> "methods.Method":
    """The method that `--method` and `--steps` give."""
    from ..offline.methods import Method

    if steps is not None and name != "paper":
        raise InputError("--steps is for --method paper")
    return Method(name) if steps is None else Method(name, steps)


def progress(items: Iterable[_Item], total: int | None, doing: str) -> Iterator[_Item]:
    """The items, under a bar if there is a terminal to draw it on."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console, columns = Console(stderr=True), (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        yield from bar.track(items, total, description=doing)


def watch(recording: "Recording", scans: "Iterable[Replayed]") -> "Iterable[Replayed]":
    """Say where a recording's poses come from, and show the progress through it."""
    typer.echo(f"Poses come from {recording.poses.name}", err=True)
    return progress(scans, recording.count, "Parsing")


def counted(count: int, noun: str) -> str:
    """Such as `1 scan` and `1,200 scans`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def tally(objects: "Iterable[SceneObject]") -> str:
    """Such as `3 objects (2 car, 1 person)`."""
    labels = Counter(each.label for each in objects)
    kinds = ", ".join(f"{count} {label}" for label, count in labels.most_common())
    return counted(labels.total(), "object") + (f" ({kinds})" if kinds else "")
