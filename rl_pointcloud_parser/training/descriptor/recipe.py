"""A descriptor's recipe: which objects to learn from, and what each source's labels mean."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from ...descriptor.network import Architecture
from ..recipe import Meaning, Section, Simulated, Source

Range = tuple[PositiveFloat, PositiveFloat]


class CloudSource(Source):
    """Labelled clouds to cut objects from: by their `instance` field, else by connected parts.

    Attributes:
        link: Metres of gap that still leave two points in one part.
        revisit: Where instance numbers last through each folder, how many files later an object
            is looked for again. 0 where they do not.
    """

    link: PositiveFloat = 0.5
    revisit: int = Field(0, ge=0)


class SimulatedSource(Simulated):
    """Simulated clouds. Only the simulator's classes that `labels` lists give objects.

    Attributes:
        scans: More than 1 makes each of `count` a drive, which sees its objects from many sides.
            On a tabletop, the same things are laid out anew for each.
    """

    scans: PositiveInt = 1
    labels: dict[str, Meaning] = Field(min_length=1)
    link: PositiveFloat = 0.5


class ScannedSource(Section):
    """Single objects, each scanned in a pass of a simulated sensor.

    Attributes:
        shapes: What each of the simulator's shapes means (see `scanning.SHAPES`).
        meshes: What the mesh files that match each pattern mean, in metres with z up. With null,
            each file is a class of its own. A file takes the first pattern that matches it.
        count: Passes, shared evenly among the shapes and the files.
        scans: In each pass, half a second apart.
        distance, height: Metres from the object's side to the sensor, and from its foot up to it.
        camera: Share of the passes that a depth camera makes, in colour. A LiDAR makes the rest.
    """

    shapes: dict[str, Meaning] = Field(default_factory=dict)
    meshes: dict[str, Meaning] = Field(default_factory=dict)
    count: PositiveInt
    scans: PositiveInt = 4
    distance: Range = (3.0, 30.0)
    height: Range = (1.5, 2.5)
    camera: float = Field(0.0, ge=0, le=1)
    weight: PositiveFloat = 1.0


class Archive(Section):
    """Single objects in an .npz file of `points`, `offsets`, `label`, `classes` and `split`.

    Attributes:
        train, validation, test: Values of `split`.
        labels: What each of the file's classes means. The others are not used.
        sizes: For shapes with no scale, the range of each class's longest side, in metres. These
            are taken to be whole models, of which a sensor sees only some sides.
        scored: The classes to score on; all, if none are given.
    """

    file: str
    train: tuple[int, ...] = ()
    validation: tuple[int, ...] = ()
    test: tuple[int, ...] = ()
    labels: dict[str, Meaning] = Field(min_length=1)
    sizes: dict[str, Range] = Field(default_factory=dict)
    scored: tuple[str, ...] = ()
    weight: PositiveFloat = 1.0


class Variation(Section):
    """The shares of the views that are varied in each way.

    Attributes:
        seen_again: Scans that are thinned and cut as by another sensor, somewhere else.
        colourless: Those that lose their colour.
        recoloured: Objects whose red, green and blue change places, alike in both their views.
    """

    seen_again: float = Field(default=0.7, ge=0, le=1)
    colourless: float = Field(default=0.35, ge=0, le=1)
    recoloured: float = Field(default=0.0, ge=0, le=1)


class DescriptorRecipe(Section):
    """The classes are those that the sources' tables name.

    Attributes:
        families: Classes whose vectors should lie nearer to each other than to the rest.
        growth: For classes of no fixed size, the range of factors that often scale an object.
        false_names: If it is given, a name stands for one thing and not for its sort. It is the
            share of pairs of different objects that score enough for one to take the other's name.
        pairs: Objects in a batch. Each is shown in two views.
        kind_share: The part of a vector's squared length that stands for the class.
        points, width, unit: Of the network (see `Architecture`).
        start: A descriptor, by name or path, whose weights training starts from.
        metric: Add the metric terms to the paper's hinge loss.
        steps: The budget, where the command line gives none.
    """

    kind: Literal["descriptor"]
    sources: dict[str, CloudSource] = Field(default_factory=dict)
    archives: dict[str, Archive] = Field(default_factory=dict)
    simulated: tuple[SimulatedSource, ...] = ()
    scanned: tuple[ScannedSource, ...] = ()
    families: tuple[tuple[str, ...], ...] = ()
    growth: dict[str, Range] = Field(default_factory=dict)
    variation: Variation = Variation()
    false_names: float | None = Field(None, gt=0, lt=1)
    pairs: int = Field(64, ge=4)
    kind_share: float = Field(0.75, gt=0, lt=1)
    points: Literal[128, 192, 256] = 128
    width: float = Field(1.0, ge=0.25, le=8)
    unit: PositiveFloat = 1.0
    start: str | None = None
    metric: bool = True
    seed: int = Field(0, ge=0)
    steps: PositiveInt = 2000
    learning_rate: PositiveFloat = 0.008
    weight_decay: float = Field(0.1, ge=0)

    def architecture(self) -> Architecture:
        """The network that it trains."""
        return Architecture(
            self.kind_share, self.points, self.width, spreads=True, colour=True, unit=self.unit
        )
