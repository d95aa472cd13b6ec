"""The obstacle stage: what stops the robot. It waits for no network, map or service."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from ..cloud import MAX_SENSORS, Cloud
from ..config import ObstacleConfig
from ..preprocessing.cropping import BlindnessCheck, crop
from ..preprocessing.ground import Ground, find_ground
from ..preprocessing.obstacles import find_obstacles
from ..preprocessing.scan import Scan, Surroundings
from . import messages
from .stage import Figures, Publish, Stage
from .topics import GROUND_POINTS, OBSTACLE_POINTS


@dataclass
class _Sensor:
    blindness: BlindnessCheck = field(default_factory=BlindnessCheck)
    height: float | None = None  # metres above the ground, as last found


class ObstacleStage(Stage[ObstacleConfig, Scan]):
    """Finds the ground and the obstacles of each scan. Only the user's settings remove a point."""

    def __init__(self, config: ObstacleConfig) -> None:
        super().__init__(config)
        self._sensors: dict[str, _Sensor] = defaultdict(_Sensor)
        self._figures: Figures = {}
        self._blind_scans = 0

    def warm_up(self) -> None:
        xyz = np.random.default_rng(0).uniform([-3, -3, -1], [3, 3, -1], (2000, 3))
        xyz[::10, 2] = 0
        for precision in (np.float32, np.float64):
            ObstacleStage(ObstacleConfig()).process(Scan(Cloud(xyz.astype(precision))))

    def process(self, scan: Scan) -> Scan:
        """The scan with its `surroundings`, or marked as `blind`."""
        config = self.config
        height = config.sensor_height or scan.cloud.sensor_height
        scan = replace(scan, cloud=replace(scan.cloud, sensor_height=height))
        xyz, returns, kept = crop(scan, config.crop_box, config.max_range)
        if len(self._sensors) > MAX_SENSORS:
            self._sensors.clear()
        sensor = self._sensors[scan.cloud.frame]
        if blind := sensor.blindness.why_blind(len(xyz), returns, kept):
            self._blind_scans += 1
            self.warning = f"{blind} No obstacles or objects are published"
            return replace(scan, blind=blind)

        cloud = replace(scan.cloud, xyz=xyz)
        ground = self._find_ground(cloud, scan.base_height, sensor)
        obstacles = find_obstacles(
            cloud, ground, config.obstacle_min_height, config.obstacle_max_height
        )
        self.warning = ground.warning
        found = ground.sensor_height
        self._figures = {
            "obstacle points": len(obstacles.points),
            "sensor height (m)": "unknown" if found is None else round(found, 2),
            "ground tilt (deg)": round(ground.tilt, 1),
        }
        return replace(scan, surroundings=Surroundings(cloud, ground, obstacles))

    def publish(self, result: Scan, publish: Publish) -> None:
        """An empty cloud reads as "all clear", so it is sent only if the ground was seen."""
        if result.surroundings is None:
            return
        found = result.surroundings.obstacles
        if not (len(found.points) or result.surroundings.ground.terrain.seen):
            return
        header = messages.header(result.cloud.stamp, result.cloud.frame)
        publish(OBSTACLE_POINTS, lambda: messages.cloud_message(header, {"xyz": found.points}))
        publish(GROUND_POINTS, lambda: messages.cloud_message(header, {"xyz": found.ground}))

    def _find_ground(self, cloud: Cloud, base_height: float | None, sensor: _Sensor) -> Ground:
        in_world = cloud.frame == self.config.fixed_frame
        ground = find_ground(cloud, base_height, from_robot=not in_world)
        if not ground.terrain.seen and cloud.sensor_height is None and sensor.height:
            # A scrap of floor is enough, once its height is known.
            again = find_ground(replace(cloud, sensor_height=sensor.height))
            ground = again if again.terrain.seen else ground
        sensor.height = ground.sensor_height or sensor.height
        return ground

    def status(self) -> Figures:
        return {**self._figures, "empty": self._blind_scans}
