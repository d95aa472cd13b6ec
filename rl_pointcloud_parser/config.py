"""Every setting of the stages, once: each field is a ROS parameter and a command-line setting."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic.fields import FieldInfo

from .errors import InputError

_Config = TypeVar("_Config", bound="Config")

_LOWEST_OBSTACLE = 0.08  # metres, under a pallet's height and over a depth camera's noise
_LEAST_BAND = 0.05  # metres between the obstacle heights, as obstacle points are that far apart
_LEAST_RANGE = 0.1  # metres; nearer returns are taken for missed ones

# tf2 stores frame names without a leading slash, but older drivers still send one.
Frame = Annotated[str, AfterValidator(lambda name: name.strip().lstrip("/"))]


def limits(field: FieldInfo) -> tuple[float, float] | None:
    """A number's least and greatest value, where it has both."""
    low = [rule.ge for rule in field.metadata if hasattr(rule, "ge")]
    high = [rule.le for rule in field.metadata if hasattr(rule, "le")]
    return (low[0], high[0]) if low and high else None


class Config(BaseModel):
    """Settings that cannot change, with their descriptions and ranges."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True
    )

    @classmethod
    def checked(cls: type[_Config], **values: Any) -> _Config:
        """The defaults with `values` over them, or an InputError that names each bad value."""
        try:
            return cls(**values)
        except ValidationError as error:
            faults = (
                f"{fault['loc'][0]} = {fault['input']!r}: "
                + fault["msg"].removeprefix("Value error, ")
                for fault in error.errors()
            )
            raise InputError("; ".join(faults)) from error


class StageConfig(Config):
    """How any stage receives clouds and finds where they were taken."""

    fixed_frame: Frame = Field(
        default="odom", description="Level frame that does not move, for tracks and the map."
    )
    base_frame: Frame = Field(
        default="base_link",
        description="The robot's frame, which levels the sensor when TF lacks the fixed frame.",
    )
    ground_frame: Frame = Field(
        default="base_footprint",
        description="Frame on the ground under the robot, which gives the sensor's height.",
    )
    sensor_frame: Frame = Field(
        default="", description="Replaces the clouds' frame_id, where the driver's is wrong."
    )
    transform_time: Literal["stamp", "latest"] = Field(
        default="stamp",
        description="Read TF at the cloud's `stamp`, or take the `latest` if the clocks differ.",
    )
    tf_wait: float = Field(
        default=0.2, ge=0, le=5, description="Seconds to hold a cloud that is newer than TF."
    )
    reliability: Literal["auto", "reliable", "best_effort"] = Field(
        default="auto",
        description="QoS for clouds: `reliable`, `best_effort`, or `auto` to follow publishers.",
    )
    deskew: Literal["auto", "always", "never"] = Field(
        default="auto",
        description="Undo the sensor's motion in a sweep: `always`, `never`, or `auto` unless the "
        "points show that it has been undone.",
    )

    @field_validator("fixed_frame", "base_frame", "ground_frame")
    @classmethod
    def _named(cls, frame: str) -> str:
        if not frame:
            raise ValueError("a frame needs a name")
        return frame


class ObstacleConfig(StageConfig):
    """The ground and what stands on it. A mapper needs them for scans that come without."""

    sensor_height: float = Field(
        default=0.0,
        ge=0,
        le=1000,
        description="Metres from the ground up to the sensor; 0 takes it from TF or the data.",
    )
    max_range: float = Field(
        default=0.0,
        ge=0,
        le=10000,
        description="Metres beyond which points are left out; 0 for no limit.",
    )
    find_body: bool = Field(
        default=True,
        description="Keep what seems to be the robot's own body out of objects and the map.",
    )
    crop_box: tuple[float, ...] = Field(
        default=(0.0,) * 6,
        min_length=6,
        max_length=6,
        description="Box to leave out of every result: least x, y, z, then greatest x, y, z, "
        "in metres, in the base frame (the sensor's own when TF lacks that).",
    )
    obstacle_min_height: float = Field(
        default=_LOWEST_OBSTACLE,
        ge=0,
        le=10,
        description="Metres above the ground where obstacles begin; 0 gives the default.",
    )
    obstacle_max_height: float = Field(
        default=2.0, ge=0.1, le=1000, description="Metres above the ground where obstacles end."
    )

    @field_validator("crop_box")
    @classmethod
    def _ordered(cls, box: tuple[float, ...]) -> tuple[float, ...]:
        if any(box) and any(low >= high for low, high in zip(box[:3], box[3:], strict=True)):
            raise ValueError("each of the first three must be less than its match in the last")
        return box

    @field_validator("max_range")
    @classmethod
    def _far_enough(cls, reach: float) -> float:
        if 0 < reach < _LEAST_RANGE:
            raise ValueError(f"must be 0, or at least {_LEAST_RANGE}")
        return reach

    @field_validator("obstacle_min_height")
    @classmethod
    def _off_the_ground(cls, height: float) -> float:
        return height or _LOWEST_OBSTACLE

    @field_validator("obstacle_max_height")
    @classmethod
    def _in_reach(cls, height: float, others: ValidationInfo) -> float:
        lowest = others.data.get("obstacle_min_height", 0)
        if height < lowest + _LEAST_BAND - 1e-9:
            raise ValueError(f"must be {_LEAST_BAND} more than obstacle_min_height, {lowest:g}")
        sensor, reach = (others.data.get(name, 0) for name in ("sensor_height", "max_range"))
        if sensor and reach and reach <= max(sensor - height, lowest - sensor):
            raise ValueError(f"no obstacle is within max_range, {reach:g} m, from sensor_height")
        return height


class ParserConfig(ObstacleConfig):
    """Labels, objects and obstacles."""

    model: str = Field(
        default="auto",
        description="`street`, `indoor`, either with `-open`, `tabletop`, a model file's path, "
        "or `auto` to follow the scene.",
    )
    device: str = Field(default="auto", description="`auto`, `cpu`, `cuda` or `cuda:N`.")
    min_score: float = Field(
        default=-1.0,
        ge=-1,
        le=1,
        description="Objects that score less are left out, and their points keep their labels. "
        "A negative one takes the model's own.",
    )
    context: Literal["auto", "always", "never"] = Field(
        default="auto",
        description="Parse with `local_map` around the cloud: `always`, `never`, or `auto` for "
        "sensors that look one way, such as depth cameras.",
    )


class StoreConfig(StageConfig):
    """Where the map and the objects met in it are kept."""

    map_path: str = Field(
        default="",
        description="The map's folder. It is loaded at the start, and saved to now and then and "
        "at the end.",
    )
    save_period: float = Field(
        default=60.0,
        ge=0,
        le=86400,
        description="Seconds between saves to `map_path`; 0 saves only at the end and on `~/save`.",
    )


class MapperConfig(ObstacleConfig, StoreConfig):
    """The voxel map."""

    voxel_size: float = Field(
        default=0.0,
        ge=0,
        le=100,
        description="Metres; 0 suits the first scans: 0.05 in a room, 0.1 in a hall, 0.2 outdoors.",
    )
    max_voxels: int = Field(
        default=4_000_000,
        ge=1000,
        le=1_000_000_000,
        description="The cap, at about 81 bytes a voxel. What has gone longest unseen makes room.",
    )
    max_cells: int = Field(
        default=8_000_000,
        ge=1_000_000,
        le=1_000_000_000,
        description="The same cap for the occupancy grid, at 9 bytes a cell.",
    )
    map_range: float = Field(
        default=0.0,
        ge=0,
        le=10000,
        description="Metres from the sensor beyond which points are not added; 0 is 500 voxels.",
    )
    clear: bool = Field(default=True, description="Remove the voxels that a scan sees through.")
    max_age: float = Field(
        default=0.0,
        ge=0,
        le=86400,
        description="Seconds after which a voxel that is not seen again goes; 0 is never.",
    )
    map_period: float = Field(
        default=2.0, ge=0, le=3600, description="Seconds between messages on `semantic_map`."
    )
    occupancy_period: float = Field(
        default=0.5,
        ge=0,
        le=3600,
        description="Seconds between messages on `occupancy` and on `map_objects`.",
    )
    map_points: int = Field(
        default=500_000,
        ge=1000,
        le=50_000_000,
        description="Most points on `semantic_map`. Saved and exported maps are never thinned.",
    )
    local_radius: float = Field(
        default=0.0,
        ge=0,
        le=1000,
        description="Metres about the sensor that `local_map` covers; 0 is 120 voxels.",
    )

    @field_validator("voxel_size")
    @classmethod
    def _not_tiny(cls, size: float) -> float:
        if 0 < size < 0.001:
            raise ValueError("must be 0, or at least 0.001")
        return size


class DescriptorConfig(StoreConfig):
    """Embeddings and matches."""

    model: str = Field(
        default="auto", description="The parser's model; `auto` follows `parser_model`."
    )
    descriptor_model: str = Field(
        default="",
        description="A shipped descriptor's name, or a file's path; empty suits `model`.",
    )
    device: str = Field(default="auto", description="`auto`, `cpu`, `cuda` or `cuda:N`.")
    gallery_size: int = Field(
        default=10_000,
        ge=1,
        le=1_000_000,
        description="Most objects remembered, at 2.7 kB each. The longest unseen makes room.",
    )
    min_object_points: int = Field(
        default=20,
        ge=1,
        le=100_000,
        description="An object with fewer points is embedded, but not remembered or named.",
    )
