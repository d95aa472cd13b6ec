"""What `rlpp teach` learns from three examples: python benchmarks/teaching.py pallet|cone [OPTIONS]

`pallet` teaches `indoor` in one simulated warehouse, and is scored in eight others. `cone` teaches
`street` on one nuScenes training drive, and is scored on the other training drives. The examples
are the three objects of which the true class has the most points. Options go to `rlpp teach`.
"""

import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from drives import DATA

from rl_pointcloud_parser import Parser, read_cloud
from rl_pointcloud_parser.config import ParserConfig
from rl_pointcloud_parser.geometry.clusters import euclidean_clusters
from rl_pointcloud_parser.offline.recording import Selection
from rl_pointcloud_parser.offline.teach.sources import parses_of
from rl_pointcloud_parser.preprocessing.axes import Axes
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.recording import record
from rl_pointcloud_parser.simulation.sensors import Lidar
from rl_pointcloud_parser.simulation.shapes import bounds
from rl_pointcloud_parser.training.parser.evaluation import evaluate
from rl_pointcloud_parser.training.parser.metrics import Scores
from rl_pointcloud_parser.training.recipe import Recipe, find_recipe, read_recipe

LIDAR = Lidar(64, 1024)
CONE, CONE_DRIVE = 8, "scene-0061"


def pallets(seed, scans, rate):
    """A warehouse's frames, each with the (N,) number of each point's pallet, or 0."""
    world = build_world("warehouse", seed)
    sizes = [np.ptp(bounds(body.shape), axis=0)[:2] for body in world.bodies]
    ids = 1 + np.flatnonzero(np.isclose(sizes, (1.2, 0.8), atol=1e-3).all(1))
    for frame in drive(world, LIDAR, scans, rate):
        instances = frame.cloud.fields["instance"]
        yield frame, instances * np.isin(instances, ids)


def cones(path):
    cloud = read_cloud(path)
    numbers, rows = np.zeros(len(cloud), int), cloud.fields["classification"] == CONE
    if rows.any():
        numbers[rows] = euclidean_clusters(cloud.xyz[rows], 0.4) + 1
    return cloud, numbers


def examples(recording, model, truths):
    """The ids that a user would read off the picture: one for each of three true objects."""
    parses = parses_of(recording, Selection(), ParserConfig(model=model), (), lambda _, s: s)
    points, total, places = Counter(), Counter(), {}
    for parse, truth in zip(parses, truths, strict=True):
        points.update(parse.scene.instances[truth > 0].tolist())
        total.update(parse.scene.instances.tolist())
        places |= {each.id: each.box for each in parse.scene.objects}
    chosen = []
    for id_, count in points.most_common():
        apart = id_ and all(np.hypot(*(places[id_] - places[o])[:2]) > places[o][3] for o in chosen)
        if apart and count > 0.7 * total[id_]:
            chosen.append(id_)
    return chosen[:3]


def score(parser, clouds):
    """Of the last class, against each cloud's (N,) true object numbers."""
    scores = Scores(("other", "new"), np.eye(2))
    for cloud, truth in clouds:
        scene = parser.parse(cloud)
        new = scene.labels == len(parser.classes) - 1
        scene = replace(scene, labels=new.astype(np.uint8), instances=scene.instances * new)
        scores.add(scene, (truth > 0).astype(int), truth)
    return {
        key: round(float(value), 1) for key, value in list(scores.by_class()["new"].items())[:4]
    }


class OldClasses:
    """A taught parser whose new class counts as the one that it was taken for."""

    def __init__(self, parser, taken_for):
        self.parser, self.classes = parser, parser.classes[:-1]
        self.table = np.arange(256, dtype=np.uint8)
        self.table[len(self.classes)] = self.classes.index(taken_for)

    def parse(self, cloud):
        scene = self.parser.parse(cloud)
        return replace(scene, labels=self.table[scene.labels])


def main(kind, options):
    world = "indoor" if kind == "pallet" else "street"
    model = options[options.index("--model") + 1] if "--model" in options else world
    with TemporaryDirectory() as scratch:
        if kind == "pallet":
            frames, truths = zip(*pallets(0, 60, 3), strict=True)
            record(recording := Path(scratch, "warehouse"), frames)
            others = (
                (f.cloud, truth) for seed in range(1, 9) for f, truth in pallets(seed, 5, 0.4)
            )
        else:
            recording = DATA / "nuscenes/train" / CONE_DRIVE
            truths = [cones(path)[1] for path in sorted(recording.glob("*.laz"))]
            files = sorted(DATA.glob("nuscenes/train/*/*.laz"))
            others = (cones(path) for path in files if path.parent != recording)
        ids, started = ",".join(map(str, examples(recording, model, truths))), time.monotonic()
        command = ["rlpp", "teach", recording, "-o", Path(scratch, "lesson"), "--model", model]
        subprocess.run([*command, "--name", kind, "--ids", ids, *options], check=True)
        print(f"took {(time.monotonic() - started) / 60:.1f} minutes")
        taught = Parser.load(Path(scratch, "lesson/model.safetensors"))
    print(kind, score(taught, others))
    recipe = read_recipe(find_recipe(world), Recipe)
    before, after = (
        evaluate(each, recipe, DATA, "test")
        for each in (Parser.load(model), OldClasses(taught, "clutter"))
    )
    for name in before:
        first, second = (each[name].summary()["mIoU"] for each in (before, after))
        print(f"{name}: mIoU {first:.1f} before, {second:.1f} after")
    if kind == "pallet":
        scene = taught.parse(Axes().levelled(read_cloud(DATA / "robots/frames/five_people.pcd")))
        print("people of five:", sum(each.label == "person" for each in scene.objects))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
