"""Time the descriptor, the gallery and the stage: python benchmarks/descriptor_speed.py"""

from dataclasses import replace
from itertools import count

import numpy as np
from map_speed import report

from rl_pointcloud_parser import Descriptor
from rl_pointcloud_parser.config import DescriptorConfig
from rl_pointcloud_parser.descriptor.gallery import Gallery
from rl_pointcloud_parser.descriptor.objects import cut_objects
from rl_pointcloud_parser.pipeline.descriptor import DescriptorStage
from rl_pointcloud_parser.preprocessing.scan import Scan
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.sensors import Lidar


def fill(gallery: Gallery, vectors: np.ndarray) -> None:
    """To the brim, with near copies of real vectors, which is the worst case for matching."""
    rng, points = np.random.default_rng(0), np.eye(3)
    vectors = rng.choice(vectors, gallery.capacity) + rng.normal(0, 0.03, (gallery.capacity, 64))
    for vector in vectors / np.linalg.norm(vectors, axis=1, keepdims=True):
        gallery.add(vector, points)


def main() -> None:
    descriptor = Descriptor.load("street", "cpu")
    descriptor.warm_up()
    clouds = [frame.cloud for frame in drive(build_world("street", 777_000), Lidar(64), 30)]
    objects = [
        xyz
        for cloud in clouds
        for xyz in cut_objects(
            cloud.xyz, cloud.fields["label"], cloud.fields["instance"], fewest=20
        ).points
    ]
    mean = np.mean([len(xyz) for xyz in objects])
    for size in (1, 50, 500):
        batches = [np.arange(start, start + size) % len(objects) for start in range(0, 2000, 50)]
        name = f"embed {size} objects of {mean:.0f} points on average"
        report(name, lambda rows: descriptor.embed([objects[row] for row in rows]), batches)
    million = np.random.default_rng(0).random((1_000_000, 3))
    report("embed one object of a million points", descriptor.embed, [[million]] * 3)

    vectors, gallery = descriptor.embed(objects), Gallery(descriptor, 100_000)
    fill(gallery, vectors)
    report("query a gallery of 100,000", lambda one: gallery.scores(one).argmax(), vectors[:100])

    stage, seconds = DescriptorStage(DescriptorConfig(device="cpu")), count()

    def step(cloud) -> None:
        stage.messages(stage.process(Scan(replace(cloud, stamp=next(seconds) * 10**8))))

    report("stage and both messages, 64 beams, empty gallery", step, clouds)
    stage.reset()
    fill(stage.reidentifier.gallery, vectors)
    report("stage and both messages, 64 beams, gallery of 10,000", step, clouds)


if __name__ == "__main__":
    main()
