"""`rlpp doctor`: check the install, and a live topic."""

from typing import Annotated

import typer


def doctor(
    topic: Annotated[
        str | None, typer.Argument(help="A PointCloud2 topic to listen to.", show_default=False)
    ] = None,
    fixed_frame: Annotated[str, typer.Option(help="Frame that TF must lead to.")] = "odom",
    seconds: Annotated[float, typer.Option(min=1, max=600, help="How long to listen.")] = 4,
) -> None:
    """Check the install and, given a topic, say why its clouds would not be parsed or mapped."""
    from ..config import StageConfig
    from ..ros.doctor import examine
    from ..ros.findings import FAIL

    failed = False
    for finding in examine(topic, StageConfig.checked(fixed_frame=fixed_frame), seconds):
        typer.echo(f"{finding.level:5}{finding.subject:12}{finding.text}")
        failed |= finding.level == FAIL
    raise typer.Exit(int(failed))
