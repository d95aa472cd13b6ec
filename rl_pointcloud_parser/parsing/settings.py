"""A model's classes, scale and shape, which are stored with its weights."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from ..cloud import INVALID
from ..scene import USUAL_SPEEDS
from ..sparse.layers import WIDTH_STEP

Width = Annotated[int, Field(gt=0, multiple_of=WIDTH_STEP)]


class ModelSettings(BaseModel):
    """Everything but the weights that is needed to rebuild a parser.

    Attributes:
        background: Classes that form no objects.
        objects: Classes that eye windows look for.
        voxel_size: Metres.
        ground_cell: Metres. The networks see heights above the lowest ground in so wide a square.
        vote_cell: Voxels; objects whose centres are nearer than about two of these are one.
        vote_cells: In place of that for these classes, such as people, who stand close together.
        min_voxels: The least evidence on which a window starts.
        min_score: Objects that score less are left out, unless a parser is told otherwise.
        speeds: Typical metres a second of the classes that move by themselves. The tracker expects
            that, and a map clears their trails. Unless given, they are vehicles and people.
        footprints: For classes of a known size, the least length and width in metres of a box that
            is fitted to points, as the true ones are where the training data has no boxes.
        logit_bias: Added to these classes' logits outside objects.
        axis_aligned: Whether its windows are those of format 1 (`version1.py`).
        widths: Channels at each level of the U-Net, finest first.
        hidden: Width inside each level's MLPs.
        depths: Encoder blocks at each level.
        plain_skips: Whether the encoder's features join the decoder's as they are, and not through
            a linear layer.
        temperature, calibration_bias: The confidence's log-odds are divided by the first, and the
            second is added, so that it is the probability of being right (Platt scaling).
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    background: tuple[str, ...]
    objects: tuple[str, ...] = Field(min_length=1)
    voxel_size: PositiveFloat
    ground_cell: PositiveFloat
    vote_cell: float = Field(default=1.5, ge=1)
    vote_cells: dict[str, Annotated[float, Field(ge=0.5)]] = {}
    min_voxels: PositiveInt = 3
    min_score: float = Field(default=0.0, ge=0, le=1)
    speeds: dict[str, PositiveFloat] = {}
    footprints: dict[str, tuple[PositiveFloat, PositiveFloat]] = {}
    logit_bias: dict[str, float] = {}
    axis_aligned: bool = False
    widths: tuple[Width, ...] = Field(default=(32, 64, 96, 128, 160), min_length=3)
    hidden: tuple[Width, ...] = (64, 64, 128, 256, 320)
    depths: tuple[PositiveInt, ...] = (1, 1, 2, 2, 2)
    plain_skips: bool = False
    temperature: PositiveFloat = 1.0
    calibration_bias: float = 0.0

    @property
    def classes(self) -> tuple[str, ...]:
        return self.background + self.objects

    @property
    def cells_of_votes(self) -> tuple[float, ...]:
        """Each object class's."""
        return tuple(self.vote_cells.get(name, self.vote_cell) for name in self.objects)

    @property
    def shape(self) -> dict[str, object]:
        return self.model_dump(include={"widths", "hidden", "depths", "plain_skips"})

    @model_validator(mode="before")
    @classmethod
    def _usual_speeds(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("objects"), list | tuple):
            return given
        usual = {name: speed for name, speed in USUAL_SPEEDS.items() if name in given["objects"]}
        return {"speeds": usual, **given}

    @model_validator(mode="after")
    def _check(self) -> "ModelSettings":
        if not len(self.widths) == len(self.hidden) == len(self.depths):
            raise ValueError("widths, hidden and depths need one entry for each level")
        if not len(set(self.classes)) == len(self.classes) < INVALID:
            raise ValueError(f"classes must be distinct, and fewer than {INVALID}")
        for key in ("footprints", "vote_cells", "speeds"):
            if unknown := set(getattr(self, key)) - set(self.objects):
                raise ValueError(f"{key} names {sorted(unknown)}, which are not among the objects")
        if unknown := set(self.logit_bias) - set(self.classes):
            raise ValueError(f"logit_bias names {sorted(unknown)}, which are not among the classes")
        return self
