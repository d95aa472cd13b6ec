"""`rlpp view`: look at a cloud, a result or a map."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from . import _shared as shared


def view(
    path: Annotated[Path, typer.Argument(help="A cloud, a result of `rlpp parse`, or a map.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="Write this picture, or a .gif of the search, and open no window.",
        ),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(
            help="Colour by class, instance, error, colour, height, or the eye windows' activity.",
            show_default="the most informative that the file has",
        ),
    ] = None,
    truth: Annotated[
        Path | None,
        typer.Option(
            help="A table of ids and class names for the cloud's `classification`. A result is "
            "then shown as right or wrong."
        ),
    ] = None,
    model: shared.Model = "auto",
    method: shared.Method = "fast",
    steps: shared.Steps = None,
    device: shared.Device = "auto",
    up: shared.Up = None,
    columns: shared.Columns = None,
    crs: shared.Crs = None,
) -> None:
    """Show a cloud in a window or, where there is no screen, write it to NAME.view.png.

    For --by activity and for a .gif, the cloud is parsed anew, by --model and --method.
    """
    from rich.console import Console
    from rich.text import Text

    from ..scene import TILE_POINTS
    from ..viewing.animation import save_animation
    from ..viewing.display import display
    from ..viewing.picture import check_picture_name, save_picture
    from ..viewing.saved import read_saved
    from ..viewing.viewer import has_screen, open_window

    chosen = shared.method(method, steps)
    animated = output is not None and output.suffix.lower() == ".gif"
    if output is not None and not animated:
        check_picture_name(output)
    path = path.expanduser().absolute()
    axes = shared.axes(up, 1.0, columns, crs)
    cloud, scene, true_labels = read_saved(path, truth and truth.expanduser(), axes.hints)
    if cloud.pose is None:
        cloud = axes.levelled(cloud)
    if animated or by == "activity":
        if len(cloud) > TILE_POINTS and chosen.tiles:
            raise InputError(f"the search is kept for up to {TILE_POINTS:,} points: crop the cloud")
        name = chosen.choose_model(cloud) if model == "auto" else model
        scene = chosen.load(name, device).parse(cloud)
        if output is not None and animated:
            save_animation(output.expanduser(), cloud, scene, path.name)
            typer.echo(f"Wrote {output}")
            return
    if output is None and has_screen():
        shown = display(cloud, scene, by, true_labels)
        # Open3D's window has no text, so the legend goes to the terminal.
        for (red, green, blue), name, figure in shown.legend:
            Console().print(
                Text.assemble(("##", f"rgb({red},{green},{blue})"), f" {name} {figure}")
            )
        if open_window(shown, path.name):
            return
    picture = output.expanduser() if output else Path(f"{path.stem}.view.png")
    save_picture(picture, cloud, scene, by=by, truth=true_labels, title=path.name)
    typer.echo(f"Wrote {picture}" if output else f"No window can open here, so wrote {picture}")
