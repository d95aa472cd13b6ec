"""Time the simulator and the pictures: python benchmarks/simulator.py"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.samples import PLACES, training_cloud
from rl_pointcloud_parser.simulation.sensors import DepthCamera, Lidar
from rl_pointcloud_parser.viewing.picture import save_picture


def report(name: str, work: Callable[[int], object], runs: int) -> None:
    work(0)
    start = time.perf_counter()
    for seed in range(1000, 1000 + runs):
        work(seed)
    print(f"{name:32} {(time.perf_counter() - start) / runs * 1000:5.0f} ms")


def main() -> None:
    for place in PLACES:
        report(f"training cloud, {place}", partial(training_cloud, place), 40)
    street = drive(build_world("street"), Lidar(), 100)
    room = drive(build_world("room"), DepthCamera(), 100)
    report("street scan, 64 x 2048", lambda _: next(street), 20)
    report("room frame, 640 x 480", lambda _: next(room), 20)
    frame = next(street)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "street.png"
        report("picture of that scan", lambda _: save_picture(path, frame.cloud, frame.truth), 3)


if __name__ == "__main__":
    main()
