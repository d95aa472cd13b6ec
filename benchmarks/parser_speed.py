"""Time the parser: python benchmarks/parser_speed.py [RUN ...] [--device D]

`sizes`, `stages` and `commands` use simulated clouds. `peers` uses real 64-beam scans.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np
import peers
import torch
from drives import DATA, read_drive

from rl_pointcloud_parser import Cloud, Parser, read_cloud, write_cloud
from rl_pointcloud_parser.parsing import parser as steps
from rl_pointcloud_parser.simulation.drive import build_world, drive, survey
from rl_pointcloud_parser.simulation.sensors import DepthCamera, Lidar, Sensor

SEED = 7000  # past every seed that training uses
STEPS = ("to_local", "build_grid", "gather_evidence", "find_peaks", "decide", "make_scene")


def scan(place: str, sensor: Sensor) -> Cloud:
    cloud = next(drive(build_world(place, SEED), sensor, scans=1)).cloud
    return Cloud(cloud.xyz @ cloud.pose[:3, :3].T, cloud.rgb, cloud.intensity)


def room() -> Cloud:
    cloud = survey(build_world("room", SEED), points=120_000).cloud
    return Cloud(cloud.xyz, cloud.rgb)


def town(millions: int) -> Cloud:
    """Copies of a street's survey, side by side, a million points each."""
    xyz = survey(build_world("street", SEED, duration=0), points=2_000_000).cloud.xyz
    street = np.random.default_rng(0).permutation(xyz)[:1_000_000].astype(float)
    street = street[np.lexsort((street[:, 1], street[:, 0] // 1))]  # as a vehicle would scan it
    return Cloud(np.concatenate([street + np.array([0, 150 * n, 0]) for n in range(millions)]))


INPUTS: dict[str, tuple[str, Callable[[], Cloud]]] = {
    **{
        f"{n} beams": ("street", partial(scan, "street", Lidar(n, 2048))) for n in (16, 32, 64, 128)
    },
    "640 x 480 frame": ("indoor", partial(scan, "room", DepthCamera())),
    "room": ("indoor", room),
    "small map": ("street", partial(town, 1)),
    "large map": ("street", partial(town, 10)),
}


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return 1e3 * (time.perf_counter() - start)


def time_input(name: str, device: str) -> str:
    model, make = INPUTS[name]
    parser, cloud = Parser.load(model, device), make()
    parser.warm_up()
    Path("/proc/self/clear_refs").write_text("5")  # forget the simulator's peak
    repeats = int(np.clip(15_000_000 // len(cloud), 3, 100))
    times = [milliseconds(partial(parser.parse, cloud)) for _ in range(repeats + 1)][1:]
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    median, worst = np.percentile(times, [50, 99])
    return f"{name:16}{len(cloud):>11,}{median:11.1f}{worst:9.1f}{peak:9.0f}"


def sizes(device: str) -> None:
    print(f"{'Parser.parse':16}{'points':>11}{'median ms':>11}{'99% ms':>9}{'peak MB':>9}")
    for name in INPUTS:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # each has its own peak
            print(fresh.submit(time_input, name, device).result())


def stages(device: str) -> None:
    for name in ("64 beams", "room"):
        model, make = INPUTS[name]
        parser, cloud, times = Parser.load(model, device), make(), defaultdict(list)

        def timed(stage: str, work: Callable, *args: object, times: dict = times) -> object:
            results = []
            times[stage].append(milliseconds(lambda: results.append(work(*args))))
            return results[0]

        for network in ("cnn", "localizer", "rnn"):
            module = parser.get_submodule(network)
            module.forward = partial(timed, network, module.forward)
        with patch.multiple(steps, **{n: partial(timed, n, getattr(steps, n)) for n in STEPS}):
            for _ in range(30):
                parser.parse(cloud)
        print(f"{name}, ms:", ", ".join(f"{k} {np.median(v):.1f}" for k, v in times.items()))


def beside_peers(device: str) -> None:
    parser, times = Parser.load("street", device), defaultdict(list)
    lighter = Parser.load("street-open", device)
    for cloud in read_drive(DATA / "drive")[::7]:
        scan = Cloud(cloud.xyz, intensity=cloud.intensity)
        works = {"street": partial(parser.parse, scan), "street-open": partial(lighter.parse, scan)}
        for peer in (peers.spconv_unet, peers.randla_net, peers.open3d_clusters):
            works[peer.__name__] = peer(cloud.xyz, parser.voxel_size)
        for _ in range(2):
            for name, work in works.items():
                times[name].append(milliseconds(work))
    ours = np.median(times["street"][1:])
    for name, each in times.items():
        median = np.median(each[1:])
        print(f"{name:16}{median:7.0f} ms{median / ours:7.1f} times street's")


def commands(device: str) -> None:
    def run(*words: object) -> float:
        command = partial(subprocess.run, ["rlpp", *words], check=True, capture_output=True)
        return np.median([milliseconds(command) for _ in range(3)]) / 1e3

    print(f"rlpp --help: {run('--help'):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "in.laz"), Path(folder, "out.laz")
        for name in ("64 beams", "small map"):
            write_cloud(source, INPUTS[name][1]())
            seconds = run("parse", source, "-o", out, "--device", device)
            print(f"rlpp parse, {name}, {len(read_cloud(out)):,} points: {seconds:.1f} s")


RUNS = {"sizes": sizes, "stages": stages, "peers": beside_peers, "commands": commands}

if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("runs", nargs="*", metavar="RUN", help=", ".join(RUNS))
    options.add_argument("--device", default="cpu")
    args = options.parse_args()
    print(f"{len(os.sched_getaffinity(0))} cores, device {args.device}, Python {sys.version[:7]}")
    for chosen in args.runs or RUNS:
        RUNS[chosen](args.device)
