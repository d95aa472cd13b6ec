"""The descriptor stage: from labelled scans to embeddings, names and earlier ids."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import numpy as np

from ..cloud import INVALID, spread_rows
from ..config import DescriptorConfig
from ..descriptor.accumulation import Accumulator
from ..descriptor.descriptor import Descriptor
from ..descriptor.gallery import EXAMPLES_FILE, GALLERY_FILE, Gallery, maker_of
from ..descriptor.naming import Namer
from ..descriptor.objects import Objects, cut_objects
from ..descriptor.reidentification import MOST_SENSORS, Reidentifier
from ..errors import InputError
from ..models.choice import AUTO, SHIPPED, model_seen, model_with, open_model
from ..models.files import read_model, shipped_models
from ..preprocessing.scan import Scan
from ..stored import saved_header
from .descriptor_messages import Described, embedding_table, match_markers
from .saving import Placement, Revisions
from .stage import Figures, Publish, Store
from .topics import EMBEDDINGS, MATCH_MARKERS

_LABELS_LOOKED_AT = 500
_SETTLING_SCANS = 10  # a partial first cloud may have chosen the wrong model
_MOST_OBJECTS = 2000  # in one scan
_MOST_POINTS = 2048  # of one object; the network samples 128


def descriptor_for(model: str) -> str:
    """The name of the shipped descriptor that suits a parser, given its name or path."""
    if model == AUTO:
        return open_model(SHIPPED[0])
    if model in shipped_models("descriptor"):
        return model
    return descriptor_of_labels(model, model_with(read_model("parser", model)[0]["background"]))


def descriptor_of_labels(model: str, world: str) -> str:
    """The same for labels that `model` gave, or an unknown one, in the place that `world` is for.

    The terms of any parser but a shipped one are not known, so its descriptor must not narrow them.
    """
    return model if model in shipped_models("descriptor") else open_model(world)


class DescriptorStage(Store[DescriptorConfig, Described]):
    """Describes the objects of labelled scans, of one sensor or several, and remembers them.

    Attributes:
        placement: Where the saved map lies, set by a mapper in the same chain. A loaded gallery
            waits until that is known, as its positions are in the map's frame. None with no mapper.
    """

    def __init__(self, config: DescriptorConfig) -> None:
        super().__init__(config, GALLERY_FILE)
        self.placement: Placement | None = None
        self._waiting: tuple[Gallery, Revisions] | None = None
        # With no model named, the scans' classes or a loaded gallery settle it.
        self._settled = bool(config.descriptor_model) or config.model != AUTO
        self._agreeing = 0  # scans in a row that suited the descriptor
        self._use(config.descriptor_model or descriptor_for(config.model))
        self._follow_examples()

    def _use(self, model: str, loaded: Descriptor | None = None) -> None:
        self._model, self.descriptor = model, loaded or Descriptor.load(model, self.config.device)
        self._namer = Namer(Gallery(self.descriptor, 1), self.descriptor)
        self._examples_written: int | None = None
        self._start(Gallery(self.descriptor, self.config.gallery_size))

    def _start(self, gallery: Gallery) -> None:
        self.reidentifier = Reidentifier(
            gallery, self.descriptor.thresholds, self.config.min_object_points
        )
        self._accumulators: dict[str, Accumulator] = {}  # by frame, as each parser has its own ids
        self._last: tuple[int, np.ndarray] | None = None  # the last scan's epoch and shift

    def warm_up(self) -> None:
        """Compile the kernels."""
        self.descriptor.warm_up()

    def _follow_model(self, scan: Scan) -> None:
        """Take the descriptor that suits the first scans. It then stays, so vectors compare."""
        config, labels = self.config, scan.cloud.fields.get("label")
        if labels is None or config.descriptor_model or config.model not in (AUTO, *SHIPPED):
            return
        present = np.unique(labels[spread_rows(len(labels), _LABELS_LOOKED_AT)]).tolist()
        seen = model_seen([name for label, name in enumerate(scan.classes) if label in present])
        if config.model != AUTO:
            if seen not in (None, config.model):
                raise InputError(f"the scans have {seen} classes: set model to {seen}")
            return
        if self._settled:
            return
        world = model_with(scan.classes)
        suited = descriptor_of_labels(scan.model, (seen or "") if world in SHIPPED else world)
        if suited and suited != self._model:
            self._use(suited)
            self._agreeing = 0
        self._agreeing += suited == self._model
        self._settled |= self._agreeing >= _SETTLING_SCANS

    def process(self, scan: Scan) -> Described:
        """Embed a labelled scan's objects, and match them to the examples and to earlier ones."""
        self._follow_model(scan)
        self._follow_examples()
        self._follow_map(scan)
        objects = self._cut(scan)
        epoch, shift = self._last or (scan.epoch, scan.shift)
        stamp, frame = scan.cloud.stamp or 0, scan.cloud.frame
        if scan.epoch != epoch or len({*self._accumulators, frame}) > MOST_SENSORS:
            self.reidentifier.unlink()
            self._accumulators.clear()
        elif not np.array_equal(scan.shift, shift):
            jump = scan.shift @ np.linalg.inv(shift)
            self.reidentifier.move(jump)
            for each in self._accumulators.values():
                each.move(jump)
        self._last = scan.epoch, scan.shift.copy()
        accumulator = self._accumulators.setdefault(frame, Accumulator())
        objects, vectors = accumulator.embed(self.descriptor, objects, stamp, scan.fixed)
        sensor = list(self._accumulators).index(frame)
        matches = self.reidentifier.update(objects, vectors, stamp, scan.fixed, sensor)
        self.unsaved |= len(objects) > 0

        names, scores = self._namer(objects.clouds(), vectors)
        enough = objects.counts >= self.config.min_object_points
        names = [name if full else "" for name, full in zip(names, enough, strict=True)]
        return Described(scan, objects, vectors, matches, names, scores.clip(0))

    def publish(self, result: Described, publish: Publish) -> None:
        """The table and the markers, in the frame of the scan. A blind scan gives neither."""
        if (result.scan.cloud.fields["label"] != INVALID).any():
            alike, fewest = self.descriptor.thresholds.alike, self.config.min_object_points
            publish(EMBEDDINGS, lambda: embedding_table(result))
            publish(MATCH_MARKERS, lambda: match_markers(result, alike, fewest))

    def status(self) -> Figures:
        """Figures for diagnostics."""
        gallery = self.reidentifier.gallery
        return {
            "device": str(self.descriptor.device),
            "objects remembered": len(gallery),
            "gallery size": gallery.capacity,
            "known again": int(np.count_nonzero(gallery.entries["score"])),
            "named examples": len(self._namer.examples),
        }

    def reset(self) -> str:
        """Forget the objects met so far. The named examples, and what is on disk, stay."""
        count = len(self.reidentifier.gallery)
        self._start(Gallery(self.descriptor, self.config.gallery_size))
        self._waiting, self.file.revisions, self.unsaved = None, {}, False
        return f"forgot {count:,} objects"

    def _copy(self) -> Callable[[Path], str]:
        if self._waiting and not len(self.reidentifier.gallery):
            raise InputError("there is nothing to save: no object has been met since the load")
        gallery = deepcopy(self.reidentifier.gallery)

        def write(file: Path) -> str:
            gallery.save(file, overwrite=True)
            return f"saved {len(gallery):,} objects to {file}"

        return write

    def _read(self, file: Path) -> Callable[[], str]:
        model, descriptor = self._model, self.descriptor
        if not self._settled and (model := maker_of(file) or model) != self._model:
            descriptor = Descriptor.load(model, self.config.device)
        revisions = {file: saved_header(file).get("revision", "")}
        gallery = Gallery.load(file, descriptor, self.config.gallery_size)

        def put_in_place() -> str:
            in_this_frame = self.placement is None or self.file.is_own(file)
            if descriptor is not self.descriptor:
                self._use(model, descriptor)
            self._settled = True
            self.reset()
            if in_this_frame:
                self._start(gallery)
                self.file.revisions = revisions
            else:
                self._waiting = gallery, revisions
            return f"loaded {len(gallery):,} objects from {file}"

        return put_in_place

    def _is_foreign(self) -> bool:
        return self.placement is not None and self.placement.transform is None

    def _follow_map(self, scan: Scan) -> None:
        """Go on from a loaded gallery once the robot is found in the map that it belongs to."""
        if self._waiting and self.placement and self.placement.transform is not None:
            (gallery, self.file.revisions), self._waiting = self._waiting, None
            self._start(gallery)
            self.reidentifier.move(scan.shift @ self.placement.transform)

    def _follow_examples(self) -> None:
        """Read the examples whenever `rlpp match` has written them. A bad file is named once."""
        chosen = self._settled or self._agreeing
        file = written = None
        with suppress(InputError, OSError):  # saving reports a `map_path` that is bad
            file = self.file.at(self.config.map_path).with_name(EXAMPLES_FILE)
            written = file.stat().st_mtime_ns if chosen else None
        if written != self._examples_written:
            self._examples_written = written
            self._namer = Namer(Gallery(self.descriptor, 1), self.descriptor)
            if file and written is not None:
                self._namer = Namer(Gallery.load(file, self.descriptor), self.descriptor)

    def _cut(self, scan: Scan) -> Objects:
        cloud = scan.cloud
        labels, instances = (cloud.fields.get(name) for name in ("label", "instance"))
        if labels is None or instances is None:
            raise InputError("the cloud has no label or no instance field: give it the parser's")
        if any(f.ndim != 1 or f.dtype.kind not in "iu" for f in (labels, instances)):
            raise InputError("the cloud's label and instance must each be one integer a point")
        ids = instances * ((instances > 0) & (labels >= 0) & (labels < INVALID) & cloud.valid())
        if ids.max(initial=0) > _MOST_OBJECTS and (count := len(np.unique(ids))) > _MOST_OBJECTS:
            raise InputError(f"the scan has {count:,} instances; the limit is {_MOST_OBJECTS:,}")
        return cut_objects(
            cloud.xyz, labels, ids, scan.classes, most=_MOST_POINTS, pose=scan.pose, rgb=cloud.rgb
        )
