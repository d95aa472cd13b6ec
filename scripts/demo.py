"""Drive a simulated LiDAR down a street through the real nodes, and parse a simulated room.

python scripts/demo.py FOLDER
"""

import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import Probe, isolate, running
from PIL import Image
from scipy.spatial.transform import Rotation

from rl_pointcloud_parser import Parser, Scene, SceneObject, write_cloud
from rl_pointcloud_parser.io.objects import ObjectList, objects_path, write_objects
from rl_pointcloud_parser.io.pointcloud2 import decode
from rl_pointcloud_parser.io.transforms import stamp_of
from rl_pointcloud_parser.pipeline.messages import DETECTIONS, LABEL_INFO, OCCUPANCY_GRID
from rl_pointcloud_parser.ros.process import ros_session
from rl_pointcloud_parser.ros.subscriptions import qos
from rl_pointcloud_parser.simulation.drive import build_world, drive, survey
from rl_pointcloud_parser.simulation.sensors import Lidar
from rl_pointcloud_parser.viewing.picture import save_picture

SCANS, RATE = 30, 10.0
SEED = 9002  # past every seed that the models were trained on


def save(folder, name, frame, scene):
    """Leave a labelled cloud, its objects and a picture, and say how right the labels are."""
    cloud, path = replace(frame.cloud, fields={}), folder / f"{name}.ply"
    fields = {"label": scene.labels, "instance": scene.instances, "confidence": scene.confidence}
    write_cloud(path, cloud, fields=fields)
    pose = cloud.level_pose
    objects = [vars(one) for one in scene.objects]
    write_objects(objects_path(path), ObjectList(scene.classes, objects, 1.0, pose))
    save_picture(path.with_suffix(".png"), cloud, scene, title=f"Simulated {name}")

    known = scene.labels < len(scene.classes)
    names = np.array(scene.classes)[scene.labels[known]]
    right = names == np.array(frame.truth.classes)[frame.truth.labels[known]]
    counts = Counter(one.label for one in scene.objects).most_common()
    print(f"  {len(cloud):,} points, {right.sum() / len(cloud):.0%} labelled as the simulator did")
    print(f"  objects: {', '.join(f'{count} {label}' for label, count in counts)}")
    print(f"  {path}, {objects_path(path)}, {path.with_suffix('.png')}")


def save_grid(folder, message):
    """Draw the occupancy as map_saver would: white is free, black taken, and grey unknown."""
    cells = np.array(message.data).reshape(message.info.height, message.info.width)
    shades = np.select([cells == 0, cells == 100], [254, 0], 205).astype(np.uint8)
    Image.fromarray(shades[::-1]).save(path := folder / "occupancy.png")
    free, taken = ((cells == value).sum() * message.info.resolution**2 for value in (0, 100))
    print(f"Occupancy grid: {free:,.0f} square metres free and {taken:,.0f} taken\n  {path}")


def scene_from(labelled, detections, label_info, pose):
    """What the node's messages say, with the boxes moved from the sensor's frame to the world's."""
    objects = []
    for detection in detections.detections:
        best, box = detection.results[0].hypothesis, detection.bbox
        at, turn, size = box.center.position, box.center.orientation, box.size
        ahead = pose[:3, :3] @ Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).apply([1, 0, 0])
        objects.append(
            SceneObject(
                int(detection.id),
                best.class_id,
                best.score,
                center=(pose @ [at.x, at.y, at.z, 1])[:3],
                size=np.array([size.x, size.y, size.z]),
                yaw=float(np.arctan2(ahead[1], ahead[0])),
                locked=best.score >= 0.9,
            )
        )
    cloud = decode(labelled)
    classes = tuple(one.class_name for one in label_info.class_map)
    columns = (cloud.fields[name] for name in ("label", "instance", "confidence"))
    return Scene(classes, *columns, height=cloud.xyz @ pose[2, :3] + pose[2, 3], objects=objects)


def street(folder):
    frames = list(drive(build_world("street", SEED), Lidar(64, 1800), SCANS, RATE))
    probe = Probe()
    probe.offer("points")
    probe.listen("labeled_points", keep=lambda message: (time.monotonic(), message))
    probe.listen("detections", DETECTIONS)
    probe.listen("label_info", LABEL_INFO, qos(1, latched=True))
    probe.listen("occupancy", OCCUPANCY_GRID, qos(1, latched=True))
    print("Starting the nodes. Their first start compiles kernels, which takes a minute or two.")
    with running("perception_node", model="street") as node:
        probe.wait_until_ready("parser_node", "mapper_node", process=node)
        sent, start = {}, time.time_ns()
        for frame in frames:
            stamp = start + frame.cloud.stamp
            sent[stamp] = time.monotonic()
            probe.send(replace(frame.cloud, stamp=stamp))
            probe.spin_for(sent[stamp] + 1 / RATE - time.monotonic())

        answers, detections = probe.heard["labeled_points"], probe.heard["detections"]
        probe.wait_for(lambda: answers and stamp_of(answers[-1][1].header.stamp) == stamp)
        probe.wait_for(lambda: detections and stamp_of(detections[-1].header.stamp) == stamp)
        label_info = probe.wait_for(lambda: probe.heard["label_info"])[-1]
        grid = probe.wait_for(lambda: probe.heard["occupancy"])[-1]
    probe.destroy_node()
    delay = np.median([when - sent[stamp_of(m.header.stamp)] for when, m in answers])
    print(f"Street, over DDS at {RATE:g} Hz: {len(answers)} of {SCANS} scans answered, ", end="")
    print(f"with a median delay of {1e3 * delay:.0f} ms. The last one:")
    scene = scene_from(answers[-1][1], detections[-1], label_info, frames[-1].cloud.pose)
    save(folder, "street", frames[-1], scene)
    save_grid(folder, grid)


def room(folder):
    frame, parser = survey(build_world("room", SEED)), Parser.load("indoor")
    parser.warm_up()
    start = time.perf_counter()
    scene = parser.parse(frame.cloud)
    print(f"Room, through the library: {1e3 * (time.perf_counter() - start):.0f} ms")
    save(folder, "room", frame, scene)


def main(folder):
    isolate()
    with ros_session():
        street(folder)
        room(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
