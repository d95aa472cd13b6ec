"""Where the examples come from: a recording, a file of one object, or a mesh."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...cloud import Cloud
from ...config import ParserConfig
from ...descriptor.descriptor import Descriptor
from ...errors import InputError
from ...geometry.transforms import moved
from ...io.files import CLOUD_SUFFIXES, read_cloud
from ...io.formats.meshes import MODEL_SUFFIXES
from ...io.formats.ply import Mesh
from ...models.choice import choose_model
from ...parsing.assemble import blank_scene
from ...parsing.boxes import fit_boxes
from ...parsing.parser import Parser
from ...preprocessing.axes import Axes
from ...scene import TILE_POINTS
from ...training.descriptor.scanning import mesh_views
from ..methods import load_fast
from ..recording import Recording, Selection
from ..replay import Replay, Replayed
from .things import Parse, Thing, View

Watch = Callable[[Recording, Iterable[Replayed]], Iterable[Replayed]]

_MOST_SCANS = 80  # that are kept from all over a recording
_OF_EACH_NAMED = 20  # and more, until each named track is in so many
_PASSES = 40  # of a simulated sensor round a mesh
_GREY = 128
_MOST_VOXELS = 400  # across one example


def parses_of(
    source: Path, selection: Selection, config: ParserConfig, ids: Sequence[int], watch: Watch
) -> list[Parse]:
    """A cloud file's parse, or some of a recording's, in which instances are tracks."""
    if _is_cloud_file(source):
        cloud = selection.axes.levelled(read_cloud(source, *selection.axes.hints))
        cloud = replace(cloud, sensor_height=config.sensor_height or None)
        if len(cloud) > TILE_POINTS:
            raise InputError(
                f"{source} has over {TILE_POINTS:,} points: crop it about the examples"
            )
        return [Parse(cloud, load_fast(config.model, config.device).parse(cloud))]
    recording = Recording(source, selection, config)
    replay, parses = Replay(recording, config), []
    stride, kept = -(-recording.count // _MOST_SCANS), Counter[int]()
    for number, (_, cloud, scene) in enumerate(watch(recording, replay.run(None))):
        if (
            scene is None
            or not cloud.valid().any()
            or replay.parser is None
            or replay.parser.latest is None
        ):
            continue
        named = [each.id for each in scene.objects if each.id in ids]
        if number % stride == 0 or any(kept[id_] < _OF_EACH_NAMED for id_ in named):
            kept.update(named)
            bare = replace(cloud, fields={}, source=None)
            parses.append(Parse(bare, scene, replay.parser.latest.scan.fixed))
    return parses


def example_in(path: Path, axes: Axes, parser: Parser, descriptor: Descriptor) -> Thing:
    """The one object that a cloud file or a mesh is. Its id is 0."""
    cloud = (
        None if path.suffix.lower() in (*MODEL_SUFFIXES, ".stl") else read_cloud(path, *axes.hints)
    )
    header = cloud.source.header if cloud is not None and cloud.source else None
    turn = Axes(axes.up or ("y" if path.suffix.lower() in (".glb", ".gltf") else "z"), axes.scale)
    if cloud is None or (isinstance(header, Mesh) and header.rows("face")):
        pose = turn.levelled(Cloud(np.empty((0, 3)))).level_pose
        size, clouds = mesh_views(path, pose[:3, :3] * axes.scale, parser.voxel_size, _PASSES)
        box = np.r_[0, 0, size[2] / 2, size, 0]
    else:
        cloud = turn.stood_up(cloud)
        if not (valid := cloud.valid()).any():
            raise InputError(f"{path} has no valid point")
        xyz = moved(cloud.xyz[valid].astype(np.float64), cloud.level_pose)
        clouds = iter(
            [Cloud(xyz - xyz.mean(0), cloud.take(valid).rgb, cloud.take(valid).intensity)]
        )
        box = fit_boxes(xyz - xyz.mean(0), np.zeros(len(xyz)), 1, parser.voxel_size)[0]
    if box[3:6].max() > _MOST_VOXELS * parser.voxel_size:
        raise InputError(
            f"{path} is {box[3:6].max():.0f} m across, too much for one object of this model: "
            "give `scale` if it is not in metres"
        )
    thing = Thing(0, list(_views(clouds, box, parser, descriptor)), box.copy())
    if not thing.views:
        raise InputError(f"{path} is too small to learn from: no sensor's rays meet it")
    assert thing.box is not None
    thing.box[3:5] = sorted(box[3:5], reverse=True)
    return thing


def _views(
    clouds: Iterable[Cloud], box: np.ndarray, parser: Parser, descriptor: Descriptor
) -> Iterator[View]:
    """With the class that the model has for things of no other."""
    label = "clutter" if "clutter" in parser.object_classes else parser.object_classes[-1]
    for cloud in filter(len, clouds):
        parse = Parse(cloud, blank_scene(len(cloud), parser.settings))
        yield View(parse, 0, label, np.arange(len(cloud)), box, descriptor.embed([cloud])[0])


def recoloured(thing: Thing, coloured: bool) -> Thing:
    """An example's views for pasting into clouds with colour, or into those with none.

    They are its own views of that kind or, if it has none, its others made so.
    """
    own = [view for view in thing.views if (view.parse.cloud.rgb is not None) == coloured]
    views = []
    for view in own or thing.views:
        cloud = view.parse.cloud
        if not own:
            cloud = replace(
                cloud, rgb=np.full(cloud.xyz.shape, _GREY, np.uint8) if coloured else None
            )
        views.append(replace(view, parse=replace(view.parse, cloud=cloud)))
    return replace(thing, views=views)


def model_for(source: Path | None, selection: Selection, config: ParserConfig) -> str:
    """The shipped model that a recording's first cloud chooses."""
    if source is None:
        raise InputError("an example does not show where it will be met: give `model`")
    if _is_cloud_file(source):
        return choose_model(selection.axes.levelled(read_cloud(source, *selection.axes.hints)))
    clouds = (step.scan.cloud for step in Recording(source, selection, config).steps())
    return choose_model(next((c for c in clouds if c.valid().any()), Cloud(np.empty((0, 3)))))


def _is_cloud_file(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in CLOUD_SUFFIXES
