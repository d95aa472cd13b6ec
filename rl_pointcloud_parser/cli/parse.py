"""`rlpp parse`: label a file, a folder or a bag."""

import math
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import InputError
from . import _shared as shared

if TYPE_CHECKING:
    from ..offline.scans import RecordingParser


def parse(
    source: Annotated[Path, typer.Argument(help="A cloud file, a bag, or a folder of either.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="A cloud file for a file, a folder for a folder, a new bag for a recording.",
        ),
    ] = None,
    model: shared.Model = "auto",
    picture: shared.Picture = None,
    min_score: shared.MinScore = None,
    device: shared.Device = "auto",
    up: shared.Up = None,
    scale: shared.Scale = 1.0,
    columns: shared.Columns = None,
    crs: shared.Crs = None,
    sensor_height: shared.SensorHeight = None,
    file_format: Annotated[
        str | None,
        typer.Option("--format", help="Write a file for each cloud, of this kind: laz, pcd, ..."),
    ] = None,
    classification: Annotated[
        bool, typer.Option("--classification", help="Also set the LAS classification codes.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Also replace a file that is no earlier result.")
    ] = False,
    method: shared.Method = "fast",
    steps: shared.Steps = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run tiles or files on this Dask cluster.")
    ] = None,
    topic: shared.Topic = None,
    poses: shared.Poses = None,
    fixed_frame: shared.FixedFrame = None,
    start: shared.Start = 0.0,
    duration: shared.Duration = math.inf,
    scan_rate: shared.ScanRate = 10.0,
    embeddings: shared.Embeddings = False,
    settings: shared.Settings = None,
) -> None:
    """Label every point and box every object."""
    from ..config import DescriptorConfig, ParserConfig
    from ..io.files import WRITTEN_SUFFIXES, check_suffix
    from ..offline.cluster import runner
    from ..offline.files import FileParser
    from ..viewing.picture import check_picture_name

    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    if output is None and picture is None:
        raise InputError("nothing to write: give -o, --picture, or both")
    if picture is not None:
        check_picture_name(picture)
    suffix = file_format and f".{file_format.lower().lstrip('.')}"
    if suffix:
        check_suffix(Path(f"--format {suffix}"), WRITTEN_SUFFIXES)
    if scheduler and Path(model).is_file():  # workers start in other folders
        model = str(Path(model).absolute())
    options = {"device": device, "sensor_height": sensor_height, "fixed_frame": fixed_frame}
    config, matching = shared.configs(
        [ParserConfig, DescriptorConfig], settings, model=model, min_score=min_score, **options
    )
    files = FileParser(
        config,
        shared.axes(up, scale, columns, crs),
        classification,
        shared.method(method, steps),
        overwrite,
    )
    kind = _kind_of(source, output, poses)
    output = _file_output(source, output, suffix) if kind == "file" else output
    written = " and ".join(str(path) for path in (output, picture) if path)
    if kind in ("recording", "bags") and method != "fast":
        raise InputError(f"--method {method} takes cloud files, not recordings")
    if kind in ("file", "files") and any(
        (topic, poses, fixed_frame, start, embeddings, settings, duration < math.inf)
    ):
        raise InputError(
            "--topic, --poses, --fixed-frame, --start, --duration, --embeddings and --set are for "
            "a bag, or a folder of scans that has poses or goes to an .mcap"
        )

    if kind == "file":
        with runner(scheduler) as run:
            points, objects = files.parse(source, output, picture, run)
        typer.echo(f"{shared.counted(points, 'point')}, {shared.tally(objects)}: wrote {written}")
        return

    from ..io.span import Span
    from ..offline.recording import Selection
    from ..offline.scans import RecordingParser

    selection = Selection(topic, poses, Span(start, duration), scan_rate, files.axes)
    parser = RecordingParser(files, selection, matching if embeddings else None)
    if kind == "recording":
        if scheduler:
            raise InputError("a recording's scans follow on one another: leave out --scheduler")
        scans, used = parser.parse(source, output, suffix, picture, shared.watch)
        typer.echo(f"{shared.counted(scans, 'scan')} with {used}: wrote {written}")
    elif output is None or output.suffix.lower() == ".mcap" or picture is not None:
        raise InputError(f"a folder of separate {kind} needs -o FOLDER and no --picture")
    else:
        _parse_folder(source, output, suffix, parser, scheduler)


def _kind_of(source: Path, output: Path | None, poses: str | None) -> str:
    """A `file`, a `recording` of one sensor, or a folder of separate `files` or `bags`."""
    from ..io.files import CLOUD_SUFFIXES, check_suffix

    if source.is_file() and source.suffix.lower() in CLOUD_SUFFIXES:
        return "file"
    from ..io.bags.reader import (  # slower to load than a small file is to parse
        is_bag,
        separate_bags,
    )
    from ..io.scans import find_pose_file

    if source.is_file() and not is_bag(source):
        check_suffix(source, (*CLOUD_SUFFIXES, ".mcap", ".db3", ".bag"))
    if not find_pose_file(source) and separate_bags(source):
        return "bags"
    to_bag = output is not None and output.suffix.lower() == ".mcap"
    return "recording" if is_bag(source) or to_bag or poses or find_pose_file(source) else "files"


def _file_output(source: Path, output: Path | None, suffix: str | None) -> Path | None:
    from ..offline.files import writable_suffix

    if output is not None and output.is_dir():
        output /= source.stem + (suffix or writable_suffix(source))
    if suffix and (output is None or output.suffix.lower() != suffix):
        raise InputError(f"--format {suffix[1:]} needs -o FOLDER; a file's suffix is its format")
    return output


def _parse_folder(
    source: Path, output: Path, suffix: str | None, parser: "RecordingParser", scheduler: str | None
) -> None:
    from ..offline.batch import Batch
    from ..offline.cluster import runner

    batch = Batch(source, output, suffix)
    with runner(scheduler) as run:
        outcomes = Counter(shared.progress(batch.run(parser, run), len(batch), "Parsing"))
    summary = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    if outcomes["failed"]:
        raise InputError(f"{summary}: run it again to retry only those that failed")
    typer.echo(f"{summary}: see {output}")
