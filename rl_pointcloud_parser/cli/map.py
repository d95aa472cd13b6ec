"""`rlpp map`: a labelled map from a bag or a folder of scans."""

import math
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from . import _shared as shared


def map(
    context: typer.Context,
    source: Annotated[Path, typer.Argument(help="A bag, or a folder of scans.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The map's folder, or a .laz, .pcd or .ply to export."),
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(help="A .laz, .pcd or .ply of the map, or a .yaml for Nav2's map_server."),
    ] = None,
    bag: Annotated[Path | None, typer.Option(help="A new bag for the nodes' topics.")] = None,
    picture: shared.Picture = None,
    model: shared.Model = "auto",
    labels: Annotated[bool, typer.Option(help="Parse the scans, or map them as they are.")] = True,
    voxel_size: Annotated[
        float | None,
        typer.Option(help="Side of a voxel in metres.", show_default="suits the first scans"),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Add to the map in -o.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the map in -o.")] = False,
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
    embeddings: shared.Embeddings = False,
    settings: shared.Settings = None,
) -> None:
    """Build a labelled map, in which moving things leave no trail."""
    from ..atomic import WriteLock
    from ..config import DescriptorConfig, MapperConfig, ParserConfig
    from ..descriptor.gallery import GALLERY_FILE
    from ..guard import check_outputs, unused_name
    from ..io.bags.writer import check_bag_path, writing_bag
    from ..io.files import CLOUD_SUFFIXES, WRITTEN_SUFFIXES, check_suffix
    from ..io.objects import objects_path
    from ..io.span import Span
    from ..mapping.export import grid_image, is_grid
    from ..offline.recording import Recording, Selection
    from ..offline.replay import Replay
    from ..viewing.picture import check_picture_name, save_picture
    from ..viewing.saved import map_scene

    if (
        output is not None
        and export is None
        and (output.suffix.lower() in CLOUD_SUFFIXES or is_grid(output))
    ):
        output, export = None, output
    if not any((output, export, bag, picture)):
        raise InputError("nothing to write: give -o, --export, --bag or --picture")
    if resume and (overwrite or output is None):
        raise InputError("--resume needs the map's folder in -o, and no --overwrite")
    if embeddings and not labels:
        raise InputError("--embeddings needs objects: leave out --no-labels")
    image = grid_image(export) if export and is_grid(export) else None
    if export is not None and image is None:
        check_suffix(export, (*WRITTEN_SUFFIXES, ".yaml"))
    # A resumed map replaces its own export, which is known by the file beside it.
    beside = export and (image or objects_path(export))
    for path in filter(None, (export, image)):
        own = resume and beside and export and beside.exists() and export.exists()
        if path.resolve().exists() and not (overwrite or own):
            raise InputError(f"{path} exists: give --overwrite to replace it")
    if picture is not None:
        check_picture_name(picture)
    if bag is not None:
        check_bag_path(bag, source)
    parsing, mapping, matching = shared.configs(
        [ParserConfig, MapperConfig, DescriptorConfig],
        settings,
        model=model,
        device=device,
        sensor_height=sensor_height,
        fixed_frame=fixed_frame,
        voxel_size=voxel_size,
        map_path=output and str(output),
    )
    selection = Selection(
        topic, poses, Span(start, duration), scan_rate, shared.axes(up, scale, columns, crs)
    )
    recording = Recording(source, selection, parsing)
    check_outputs(output, export, image, bag, picture)
    if recording.poses.missing:
        raise InputError(f"a map needs poses: {recording.poses.missing}")
    typer.echo(f"Poses come from {recording.poses.name}", err=True)

    # The gallery's places must move with the map, so a resumed map brings its gallery along.
    embeddings |= bool(resume and labels and output and (output / GALLERY_FILE).exists())
    replay = Replay(
        recording, parsing if labels else None, mapping, matching if embeddings else None
    )
    mapper, descriptor = replay.mapper, replay.descriptor
    assert mapper is not None
    if output is not None:
        for store in (mapper, descriptor) if descriptor else (mapper,):
            context.call_on_close(store.file.release)
            if (file := store.file.claim(str(output))).exists() and not (resume or overwrite):
                raise InputError(f"{file} exists: give --resume to add to it, or --overwrite")
    for path in filter(None, (export, bag, picture)):
        WriteLock(path).release()  # a folder that cannot be written to is named before the work
    if resume:
        typer.echo(mapper.load())
        if descriptor and descriptor.is_saved():  # the map may have been made without a gallery
            typer.echo(descriptor.load())
    with writing_bag(bag) if bag else nullcontext() as writer:
        for _ in shared.progress(replay.run(writer), recording.count, "Mapping"):
            pass
    typer.echo(f"{shared.counted(replay.scans, 'scan')}, {shared.tally(mapper.objects())}")
    if resume:
        typer.echo(mapper.warning or "the robot was found in the loaded map")
    if output is not None:
        typer.echo(mapper.save(overwrite))
        if descriptor and (descriptor.unsaved or not resume):
            typer.echo(descriptor.save(overwrite))
        elif overwrite:  # its places are those of the map that has gone
            (output / GALLERY_FILE).unlink(missing_ok=True)
    elif evicted := mapper.status()["voxels evicted"]:
        typer.echo(f"{evicted:,} voxels were evicted: raise the cap with --set max_voxels=N")
    if export is not None:
        lost = resume and mapper.placement.transform is None  # so the old export is another map's
        typer.echo(mapper.export(unused_name(export) if lost else export))
    if picture is not None and mapper.map is not None:
        save_picture(picture, *map_scene(mapper.map), title=source.resolve().name)
        typer.echo(f"drew {picture}")
