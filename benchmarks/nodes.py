"""Time the nodes over DDS: python benchmarks/nodes.py [RUN ...] [--pictures FOLDER]

Each run starts real node processes and sends them clouds with TF at the sensor's rate. The sender
and the listener share the same cores. Real data comes from $RLPP_DATA or ../shared/data.
"""

import argparse
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from drives import DATA, read_drive
from PIL import Image

from rl_pointcloud_parser import Cloud, Scene
from rl_pointcloud_parser.geometry.transforms import upright
from rl_pointcloud_parser.io.pointcloud2 import decode
from rl_pointcloud_parser.io.transforms import stamp_of
from rl_pointcloud_parser.pipeline.messages import DETECTIONS, LABEL_INFO, MARKERS, header
from rl_pointcloud_parser.ros.convert import to_message
from rl_pointcloud_parser.ros.process import ros_session
from rl_pointcloud_parser.ros.subscriptions import qos
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.sensors import Lidar
from rl_pointcloud_parser.viewing.picture import save_picture

sys.path.append(str(Path(__file__).resolve().parents[1] / "scripts"))
from harness import Probe, cloud_to_message, isolate, running

NODES = ["parser_node", "mapper_node", "descriptor_node"]
LEAD_IN, SECONDS = 2, 10  # the first seconds, in which buffers are first touched, are not counted


def kitchen():
    """The Kinect frames of data/rgbd as organised optical-frame clouds, posed in a level world."""
    folder = DATA / "rgbd"
    v, u = np.mgrid[:480, :640]
    rays = (
        np.dstack([u, v, np.ones_like(u)])
        @ np.linalg.inv(np.loadtxt(folder / "camera-intrinsics.txt")).T
    )
    to_level = np.eye(4)
    up = np.array([0.0065, -0.8947, -0.4467])  # from the data's note
    to_level[:3, :3], to_level[2, 3] = upright(up / np.linalg.norm(up)), 1.516
    clouds = []
    for path in sorted(folder.glob("*.depth.png")):
        stem, depth = path.name.split(".")[0], np.array(Image.open(path), np.float32)
        depth[(depth == 0) | (depth == 65535)] = np.nan
        xyz = (rays * depth[..., None] / 1000).reshape(-1, 3).astype(np.float32)
        rgb = np.array(Image.open(folder / f"{stem}.color.jpg")).reshape(-1, 3)
        pose = to_level @ np.loadtxt(folder / f"{stem}.pose.txt")
        clouds.append(Cloud(xyz, rgb=rgb, frame="camera_optical_frame", pose=pose))
    return clouds


def simulated(beams):
    world = build_world("street", seed=7, duration=SECONDS)
    return [frame.cloud for frame in drive(world, Lidar(beams, 1024), 5 * SECONDS)]


# name: (clouds, their rate, model, executables)
RUNS = {
    "parser-16": (lambda: simulated(16), 10, "street", NODES[:1]),
    "parser-64": (lambda: read_drive(DATA / "drive"), 10, "street", NODES[:1]),
    "parser-128": (lambda: simulated(128), 10, "street", NODES[:1]),
    "chain-32": (
        lambda: read_drive(DATA / "nuscenes/test/scene-0103"),
        10,
        "street",
        ["perception_node"],
    ),
    "chain-32-apart": (lambda: read_drive(DATA / "nuscenes/test/scene-0103"), 10, "street", NODES),
    "chain-64": (lambda: read_drive(DATA / "drive"), 10, "street", ["perception_node"]),
    "chain-64-apart": (lambda: read_drive(DATA / "drive"), 10, "street", NODES),
    "parser-depth": (kitchen, 30, "indoor", NODES[:1]),
    "depth": (kitchen, 30, "indoor", ["perception_node"]),
    "depth-apart": (kitchen, 30, "indoor", NODES),
}


def play(probe, clouds, rate):
    """Send the clouds forth and back, so that the pose never jumps. Gives each one by its stamp."""
    prepared = [(cloud, cloud_to_message(cloud)) for cloud in clouds]
    order, sent = prepared + prepared[-2:0:-1], {}
    start, first_stamp = time.monotonic(), time.time_ns()
    for number in range((LEAD_IN + SECONDS) * rate):
        (cloud, message), stamp = order[number % len(order)], first_stamp + number * 10**9 // rate
        message.header = to_message("std_msgs/msg/Header", header(stamp, cloud.frame))
        sent[stamp] = time.monotonic(), cloud
        probe.send(replace(cloud, stamp=stamp), message=message)
        probe.spin_for(start + (number + 1) / rate - time.monotonic())
    return dict(list(sent.items())[LEAD_IN * rate :])


def picture(path, message, names, pose=None):
    cloud = decode(message)
    columns = [cloud.fields[name] for name in ("label", "instance", "confidence")]
    scene = Scene(names, *columns, height=np.zeros(len(cloud), np.float32), objects=[])
    save_picture(path, replace(cloud, pose=pose), scene, title=path.stem)


def measure(name, pictures):
    read, rate, model, executables = RUNS[name]
    clouds, nodes = read(), NODES[:1] if executables == NODES[:1] else NODES
    probe, last = Probe(), {}

    def on_answer(message):
        last["answer"] = message
        return stamp_of(message.header.stamp), time.monotonic()

    # What a robot and an open RViz would subscribe to.
    publisher = probe.offer("points")
    probe.listen("labeled_points", keep=on_answer)
    probe.listen("semantic_map", profile=qos(1, latched=True), keep=lambda m: last.update(map=m))
    probe.listen("label_info", LABEL_INFO, qos(1, latched=True))
    for topic in ("tracks", "obstacle_points", "embeddings"):
        probe.listen(topic, keep=lambda message: message.width)
    for topic, kind in [("detections", DETECTIONS), ("markers", MARKERS)]:
        probe.listen(topic, kind, keep=len, raw=True)
    with ExitStack() as stack:
        start = time.monotonic()
        processes = [stack.enter_context(running(one, model=model)) for one in executables]
        probe.wait_for(publisher.get_subscription_count, 600)
        ready = time.monotonic() - start
        probe.wait_until_ready(*nodes, process=processes[0])
        sent = play(probe, clouds, rate)
        figures = {node: probe.figures(f"/{node}") for node in nodes}
        probe.spin_for(2)
        memory = sum(psutil.Process(one.pid).memory_full_info().pss for one in processes)

    stamps, times = zip(
        *(one for one in probe.heard["labeled_points"] if one[0] in sent), strict=True
    )
    delays = 1e3 * (np.array(times) - [sent[stamp][0] for stamp in stamps])
    first, final = (np.median(part) for part in np.array_split(delays, 4)[::3])
    skipped = round(np.diff(stamps).max() * rate / 1e9) - 1
    print(
        f"{name}: {len(clouds[0]):,} points at {rate} Hz; ready in {ready:.1f} s; "
        f"{memory / 1e9:.2f} GB\n  answered {len(stamps)} of {len(sent)} "
        f"({len(stamps) / SECONDS:.1f} Hz), skipping at most {skipped} in a row\n"
        f"  delay: median {np.median(delays):.0f} ms, 99th percentile "
        f"{np.percentile(delays, 99):.0f} ms; first quarter {first:.0f} ms, last {final:.0f} ms"
    )
    for node, values in figures.items():
        shown = (
            f"{k} {v}"
            for k, v in values.items()
            if "(ms)" in k or k in ("output rate (Hz)", "failed")
        )
        print(f"  {node}: {', '.join(shown)}")
    if pictures:
        names = tuple(one.class_name for one in probe.heard["label_info"][0].class_map)
        picture(pictures / f"{name}-scan.png", last["answer"], names, sent[stamps[-1]][1].pose)
        if "map" in last:
            picture(pictures / f"{name}-map.png", last["map"], names)
    probe.destroy_node()


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("runs", nargs="*", help=f"any of {', '.join(RUNS)}; all by default")
    options.add_argument("--pictures", type=Path, help="folder for the last scan and the map")
    arguments = options.parse_args()
    isolate()
    with ros_session():
        for name in arguments.runs or RUNS:
            measure(name, arguments.pictures)


if __name__ == "__main__":
    main()
