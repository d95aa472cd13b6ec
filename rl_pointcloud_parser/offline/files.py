"""Parse a file: whole, or in tiles from disk to disk if it is a large survey."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np

from ..cloud import Cloud, Table
from ..config import ParserConfig
from ..errors import InputError
from ..guard import check_outputs, guarding, protect
from ..io import files
from ..io.columns import Columns
from ..io.objects import ObjectList, objects_path, read_objects, write_objects
from ..models.choice import AUTO
from ..preprocessing.axes import Axes, is_georeferenced
from ..scene import TILE_POINTS, Scene, SceneObject
from .classification import asprs_codes
from .cluster import Runner, in_turn
from .methods import Method, load_fast
from .results import OUTPUT_DIGEST, RESULT_FIELDS, check_replaceable, digest

if TYPE_CHECKING:
    from ..parsing.tiling.tiles import Tile


class Summary(NamedTuple):
    """What a file held."""

    points: int
    objects: list[SceneObject]


@dataclass(frozen=True)
class FileParser:
    """Parses files. It loads the model only after a file has proved readable.

    Attributes:
        config: Only its model, device and sensor height are used.
        axes: The up axis and the unit of every file, and how to read it.
        classification: Whether `classification` is replaced by the LAS codes of the labels.
        overwrite: Whether an output may replace a file that is no earlier result.
    """

    config: ParserConfig
    axes: Axes
    classification: bool = False
    method: Method = field(default_factory=Method)
    overwrite: bool = False

    @guarding()
    def parse(
        self, source: Path, output: Path | None, picture: Path | None = None, run: Runner = in_turn
    ) -> Summary:
        """Write a file's points with their labels, its object list, and a picture, as asked."""
        if output is not None:
            files.check_suffix(output, files.WRITTEN_SUFFIXES)
        protect(source)
        check_outputs(output, output and objects_path(output), picture)
        if output is not None and not self.overwrite:
            check_replaceable(output)
        if self._is_streamed(source) and (output is None or files.is_las(output)):
            return self._parse_survey(source, output, picture, run)
        stored = files.read_cloud(source, *self.axes.hints)
        cloud = self._levelled(stored)
        chosen = self._with_model_for(cloud)
        if len(cloud) > TILE_POINTS and self.method.tiles:
            scene = chosen._parse_tiles(iter([cloud]), None, run)
        else:
            config = chosen.config
            scene = self.method.load(config.model, config.device, config.min_score).parse(cloud)
        if output is not None:
            files.write_cloud(output, stored, self._fields(scene, stored))
            _list_objects(output, scene, self.axes.scale, cloud, chosen._settings(source, output))
        _draw(picture, cloud, scene, source)
        return Summary(len(cloud), scene.objects)

    def with_model_for(self, source: Path) -> "FileParser":
        """Itself, with the model chosen from this file if none was named."""
        return (
            self._with_model_for(self._overview(source)[1]) if self.config.model == AUTO else self
        )

    def is_done(self, source: Path, output: Path) -> bool:
        """Whether `output` is the whole result of this very file, under the same settings."""
        with suppress(InputError, OSError):
            made_with = read_objects(objects_path(output)).made_with
            made_with.pop(OUTPUT_DIGEST, None)
            return output.is_file() and made_with == self._settings(source, output)
        return False

    def save_scan(self, output: Path, cloud: Cloud, scene: Scene, model: str) -> None:
        """Write one scan of a recording as a file. Its instances are track ids."""
        files.write_cloud(output, cloud, self._fields(scene, cloud))
        about: dict[str, object] = {"model": model, "stamp": cloud.stamp, "frame": cloud.frame}
        _list_objects(output, scene, 1.0, cloud, about)

    def _is_streamed(self, source: Path) -> bool:
        return (
            self.method.tiles and files.is_las(source) and files.count_points(source) > TILE_POINTS
        )

    def _parse_survey(
        self, source: Path, output: Path | None, picture: Path | None, run: Runner
    ) -> Summary:
        """One pass sorts the points into a scratch file, and one more writes them with labels."""
        if picture or self.config.model == AUTO or self._needs_levelling(source):
            stride, overview = self._overview(source)
        else:
            stride, overview = 0, self._levelled(Cloud(np.empty((0, 3))))
        chosen, target = self._with_model_for(overview), output or picture
        assert target is not None
        target.parent.mkdir(parents=True, exist_ok=True)
        parts = (
            self._levelled(part, overview) for part in files.read_parts(source, self.axes.hints)
        )
        with TemporaryFile(dir=target.parent) as scratch:  # not /tmp, which may be memory
            scene = chosen._parse_tiles(parts, scratch, run)
            if output is not None:
                files.write_parts(output, self._labelled_parts(source, scene))
                whole = replace(
                    next(files.read_parts(source, self.axes.hints, 1)), pose=overview.pose
                )
                _list_objects(
                    output, scene, self.axes.scale, whole, chosen._settings(source, output)
                )
            if picture is not None:
                _draw(picture, overview, scene.take(slice(None, None, stride)), source)
            return Summary(len(scene.labels), scene.objects)

    def _needs_levelling(self, source: Path) -> bool:
        """Whether the whole of a survey must be sampled to tell which way is up."""
        first = self.axes.in_metres(next(files.read_parts(source, self.axes.hints, 1000)))
        return not (self.axes.names_up or is_georeferenced(first.xyz))

    def _parse_tiles(self, parts: Iterator[Cloud], file: IO[bytes] | None, run: Runner) -> Scene:
        from ..parsing.tiling.merging import join_tiles
        from ..parsing.tiling.scratch import Scratch
        from ..parsing.tiling.tiles import Tiling

        settings, scratch = load_fast(self.config.model, "cpu").settings, Scratch(file)
        tiling = Tiling(parts, settings.voxel_size, scratch, TILE_POINTS)
        return join_tiles(tiling, map(_or_raise, run(self._parse_tile, tiling)), settings, scratch)

    def _parse_tile(self, tile: "Tile") -> Scene:
        config = self.config
        return load_fast(config.model, config.device, config.min_score).parse_tile(tile)

    def _labelled_parts(self, source: Path, scene: Scene) -> Iterator[tuple[Cloud, Columns]]:
        start = 0
        for part in files.read_parts(source, self.axes.hints):
            yield part, self._fields(scene.take(slice(start, start + len(part))), part)
            start += len(part)

    def _overview(self, source: Path) -> tuple[int, Cloud]:
        """A file thinned to fit in memory: the stride, and the levelled points that are left."""
        if not self._is_streamed(source):
            return 1, self._levelled(files.read_cloud(source, *self.axes.hints))
        stride = files.count_points(source) // TILE_POINTS + 1
        parts = files.read_parts(source, self.axes.hints, stride * -(-1_000_000 // stride))
        thinned = [self.axes.in_metres(part).xyz[::stride].copy() for part in parts]
        cloud = Cloud(np.concatenate(thinned), source=Table({}, "las"))
        return stride, replace(cloud, pose=self.axes.levelling(cloud))

    def _levelled(self, stored: Cloud, whole: Cloud | None = None) -> Cloud:
        """The cloud in metres, with a pose that levels it. A part takes the pose of its `whole`."""
        cloud = self.axes.in_metres(stored)
        pose = self.axes.levelling(cloud) if whole is None else whole.pose
        return replace(cloud, pose=pose, sensor_height=self.config.sensor_height or None)

    def _with_model_for(self, cloud: Cloud) -> "FileParser":
        if self.config.model != AUTO:
            return self
        model = self.method.choose_model(cloud)
        return replace(self, config=self.config.model_copy(update={"model": model}))

    def _fields(self, scene: Scene, cloud: Cloud) -> Columns:
        values = scene.labels, scene.instances, scene.confidence
        added = dict(zip(RESULT_FIELDS, values, strict=True))
        if self.classification:
            added["classification"] = asprs_codes(scene, cloud.fields.get("classification"))
        return added

    def _settings(self, source: Path, output: Path) -> dict[str, object]:
        """All that a result depends on, so that a run that resumes skips only what is the same."""
        columns, crs = self.axes.hints
        return {
            "input": source.name,
            "output": output.name,
            "input_bytes": source.stat().st_size,
            "input_sha256": digest([source]),
            "model": self.config.model,
            "model_sha256": self.method.digest(self.config.model),
            "method": self.method.name,
            **({} if self.method.tiles else {"steps": self.method.steps}),
            "sensor_height": self.config.sensor_height,
            **({} if self.config.min_score < 0 else {"min_score": self.config.min_score}),
            "classification": self.classification,
            "up": self.axes.up,
            "scale": self.axes.scale,
            **({"columns": list(columns)} if columns else {}),
            **({"crs": crs} if crs else {}),
        }


def writable_suffix(source: Path) -> str:
    """A file's own suffix, or `.pcd` if its format has no room for labels."""
    return source.suffix if source.suffix.lower() in files.WRITTEN_SUFFIXES else ".pcd"


def _or_raise(done: tuple["Tile", Scene | InputError]) -> tuple["Tile", Scene]:
    tile, scene = done
    if isinstance(scene, InputError):
        raise scene
    return tile, scene


def _list_objects(
    output: Path, scene: Scene, scale: float, cloud: Cloud, settings: dict[str, object]
) -> None:
    """Written after the labelled cloud, as it marks the pair as done."""
    names = [each.name for each in fields(SceneObject)]
    objects = [{name: getattr(each, name) for name in names} for each in scene.objects]
    settings = settings | {OUTPUT_DIGEST: digest([output])}
    listing = ObjectList(scene.classes, objects, scale, cloud.level_pose, settings)
    if cloud.source is not None:
        listing = replace(listing, crs=cloud.source.crs, units=cloud.source.metres)
    write_objects(objects_path(output), listing)


def _draw(picture: Path | None, cloud: Cloud, scene: Scene, source: Path) -> None:
    if picture is not None:
        from ..viewing.picture import save_picture

        save_picture(picture, cloud, scene, title=source.name)
