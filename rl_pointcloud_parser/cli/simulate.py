"""`rlpp simulate`: labelled clouds of a made-up place."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError


class SensorKind(str, Enum):
    lidar = "lidar"
    livox = "livox"
    camera = "camera"
    survey = "survey"


class Format(str, Enum):
    laz = "laz"
    las = "las"
    pcd = "pcd"
    ply = "ply"


def simulate(
    place: Annotated[str, typer.Argument(help="street, room, warehouse or tabletop.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder.")],
    sensor: Annotated[
        SensorKind | None,
        typer.Option(
            help="A survey is one cloud of the whole place.",
            show_default="camera for a room or a tabletop, else lidar",
        ),
    ] = None,
    scans: Annotated[int | None, typer.Option(min=1, show_default="10")] = None,
    rate: Annotated[float | None, typer.Option(help="Scans a second.", show_default="10")] = None,
    beams: Annotated[int | None, typer.Option(help="The lidar's beams.", show_default="64")] = None,
    height: Annotated[
        float | None,
        typer.Option(
            help="The sensor's height in metres.", show_default="1.73 on a street, 1.2 indoors"
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="Each seed is another place.")] = 0,
    file_format: Annotated[Format, typer.Option("--format")] = Format.laz,
) -> None:
    """Drive a sensor through a made-up place, and write its clouds with true labels and poses."""
    from rich.console import Console
    from rich.progress import track

    from ..simulation.drive import build_world, drive, survey
    from ..simulation.recording import record
    from ..simulation.sensors import DepthCamera, Lidar, Livox
    from ..simulation.tabletop_camera import CloseCamera

    if sensor is None:
        close = place in ("room", "tabletop") and beams is None
        sensor = SensorKind.camera if close else SensorKind.lidar
    if beams is not None and sensor != SensorKind.lidar:
        raise InputError(f"--beams is for --sensor lidar, not {sensor.value}")
    folder, suffix = output.expanduser(), f".{file_format.value}"
    if sensor == SensorKind.survey:
        if (scans, rate, height) != (None, None, None):
            raise InputError("a survey is one cloud: leave out --scans, --rate and --height")
        count = record(folder, [survey(build_world(place, seed))], suffix)
    else:
        scans, rate = scans or 10, 10.0 if rate is None else rate
        if not rate > 0:
            raise InputError(f"--rate must be positive, not {rate:g}")
        devices = {
            "lidar": Lidar(64 if beams is None else beams),
            "livox": Livox(),
            "camera": CloseCamera() if place == "tabletop" else DepthCamera(),
        }
        # Short drives share one street, so that more scans only carry the same drive further.
        world = build_world(place, seed, max(10.0, (scans - 1) / rate))
        frames = drive(world, devices[sensor.value], scans, rate, height)
        console = Console(stderr=True)
        shown = track(
            frames,
            "Simulating",
            scans,
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        count = record(folder, shown, suffix)
    typer.echo(f"Wrote {count} labelled cloud{'s' * (count > 1)} to {folder}")
