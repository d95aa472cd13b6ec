"""`rlpp play`: publish a bag or a folder of scans."""

import math
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from . import _shared as shared


def play(
    source: Annotated[Path, typer.Argument(help="A bag, or a folder of scans.")],
    ros_arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- --ros-args ...]", help="Arguments for ROS, such as a namespace."
        ),
    ] = None,
    topic: Annotated[str | None, typer.Option(help="Play only this cloud topic.")] = None,
    name: Annotated[
        str | None,
        typer.Option("--as", help="The clouds' topic.", show_default="the bag's own, or points"),
    ] = None,
    rate: Annotated[float, typer.Option(help="Speed, as a multiple of real time.")] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="Repeat until Ctrl-C.")] = False,
    wait: Annotated[bool, typer.Option(help="Begin when the clouds have a subscriber.")] = True,
    poses: Annotated[
        str | None, typer.Option(help="A folder's pose file.", show_default="its poses.*")
    ] = None,
    fixed_frame: Annotated[str, typer.Option(help="The frame of those poses.")] = "odom",
    scan_rate: Annotated[
        float, typer.Option(help="Scans a second, for a folder with no times.")
    ] = 10.0,
    scale: shared.Scale = 1.0,
    columns: shared.Columns = None,
    crs: shared.Crs = None,
) -> None:
    """Publish a recording's clouds on ROS 2, with TF and a clock."""
    from ..offline.recording import Selection

    if ros_arguments and ros_arguments[0] != "--ros-args":  # rclpy reads them from sys.argv
        raise InputError(f"play takes one recording, so not also {ros_arguments[0]}")
    if not 0 < rate < math.inf:
        raise InputError(f"--rate must be a positive number, not {rate:g}")
    try:
        from ..ros.player import Player
        from ..ros.playlist import Playlist
        from ..ros.process import ros_session
    except ModuleNotFoundError as error:
        raise InputError(f"play needs ROS 2 ({error}): source its setup.bash") from error

    axes = shared.axes(None, scale, columns, crs)
    selection = Selection(topic, poses, scan_rate=scan_rate, axes=axes)
    playlist = Playlist(source, selection, name, fixed_frame)
    with ros_session():
        player = Player(playlist)
        topics = ", ".join(map(player.resolve_topic_name, playlist.cloud_topics))
        if wait:
            typer.echo(f"Waiting for a subscriber to {topics}", err=True)
            player.wait_for_subscriber()
        while True:
            played = sum(1 for _ in shared.progress(player.play(rate), playlist.count, "Playing"))
            typer.echo(f"Played {shared.counted(played, 'cloud')} on {topics}")
            if not loop:
                break
