"""Score matching on real and simulated drives.

    python benchmarks/descriptor_matching.py places|again|examples|things [--split train]

Only `places` depends on the parser; the others take true instances.
"""

import argparse
import itertools
import time
from collections import Counter
from dataclasses import replace

import numpy as np
from drives import DATA, read_drive
from scipy.spatial.transform import Rotation

from rl_pointcloud_parser import Cloud, Descriptor, Parser
from rl_pointcloud_parser.config import DescriptorConfig
from rl_pointcloud_parser.descriptor.alignment import Place, align
from rl_pointcloud_parser.descriptor.gallery import Gallery
from rl_pointcloud_parser.descriptor.naming import Namer
from rl_pointcloud_parser.descriptor.objects import cut_objects
from rl_pointcloud_parser.pipeline.descriptor import DescriptorStage
from rl_pointcloud_parser.preprocessing.scan import Scan
from rl_pointcloud_parser.training.descriptor.objects import gather
from rl_pointcloud_parser.training.descriptor.recipe import Archive, DescriptorRecipe, ScannedSource
from rl_pointcloud_parser.training.descriptor.scanning import scan_objects

# Classes of ModelNet40 that the indoor model never saw, with their sizes in metres.
NEW_THINGS = {
    "bathtub": (1.4, 1.8),
    "bowl": (0.2, 0.4),
    "curtain": (1.5, 2.4),
    "guitar": (0.9, 1.1),
    "keyboard": (0.4, 0.5),
    "mantel": (1.3, 1.8),
    "piano": (1.4, 2.0),
    "range_hood": (0.7, 1.1),
    "tent": (1.8, 2.8),
    "cup": (0.1, 0.2),
}


def places(split: str) -> None:
    """Align parsed scans of one street, and of different ones, with no use of their poses."""
    parser, descriptor = Parser.load("street"), Descriptor.load("street")

    def parsed(cloud: Cloud) -> Place:
        scene, valid = parser.parse(Cloud(cloud.xyz, intensity=cloud.intensity)), cloud.valid()
        objects = cut_objects(cloud.xyz[valid], scene.labels[valid], scene.instances[valid], (), 10)
        return Place(cloud.xyz[valid], objects, descriptor.embed(objects.points))

    streets = []
    for folder in sorted(DATA.glob(f"*/{split}/*/poses.tsv")):
        clouds = read_drive(folder.parent)
        chosen = [(0, 9), (10, 11)] if folder.parent.name == "08" else [(0, 3)]
        for a, b in chosen:
            first, start = parsed(clouds[a]), time.perf_counter()
            found = align(first, parsed(clouds[b]), descriptor.thresholds.alike)
            truth, outcome = np.linalg.solve(clouds[a].pose, clouds[b].pose), found.why
            if found.transform is not None:
                error = np.linalg.solve(truth, found.transform)
                degrees = np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude())
                outcome = f"off by {np.linalg.norm(error[:3, 3]):.2f} m and {degrees:.2f} degrees"
            print(
                f"{folder.parent.name} scans {a} and {b}, "
                f"{np.linalg.norm(truth[:3, 3]):.1f} m apart: "
                f"{outcome}; overlap {found.overlap:.2f}, {time.perf_counter() - start:.1f} s"
            )
            streets.append(first)
    others = [
        align(*two, descriptor.thresholds.alike) for two in itertools.combinations(streets, 2)
    ]
    print(
        f"different streets: {sum(each.transform is not None for each in others)} of {len(others)} "
        f"pairs matched; greatest overlap {max(each.overlap for each in others):.2f}"
    )


def again(split: str) -> None:
    """Every 4 s the sensor is blind for 2 s, after which all objects have new ids."""
    drives = [read_drive(folder) for folder in sorted(DATA.glob(f"nuscenes/{split}/*"))]
    for fixed in (True, False):
        count = Counter()
        for clouds in drives:
            stage, met, outcomes = DescriptorStage(DescriptorConfig()), {}, {}
            for number, cloud in enumerate(clouds):
                lap, ids = number // 8, cloud.fields["instance"].astype(np.uint32)
                if number % 8 > 4:
                    continue
                fields = {"label": cloud.fields["classification"], "instance": ids}
                fields["instance"] = ids + np.uint32(10_000 * lap) * (ids > 0)
                result = stage.process(Scan(replace(cloud, fields=fields), fixed))
                full = result.objects.counts >= stage.config.min_object_points
                for id_, old in zip(
                    result.objects.ids[full], result.matches.earlier[full], strict=True
                ):
                    outcomes[id_] = (met.setdefault(id_ % 10_000, lap) < lap, old)
            for id_, (returned, old) in outcomes.items():
                right = old % 10_000 == id_ % 10_000
                count.update(returned=int(returned), matched=int(old > 0), right=int(right))
        print(
            f"{'with' if fixed else 'without'} poses: {count['right']} of {count['returned']} "
            f"returning objects known again; {count['matched'] - count['right']} wrong matches"
        )


def examples(split: str) -> None:
    """Three examples each of five new classes; five more classes should be unknown."""
    names, descriptor = list(NEW_THINGS), Descriptor.load("indoor")
    parts = (int(split == "test"),)
    labels = {name: name for name in names}
    archive = Archive(file="objects/modelnet40.npz", test=parts, labels=labels, sizes=NEW_THINGS)
    things = gather(DescriptorRecipe(kind="descriptor", archives={"new": archive}), DATA, "test")
    shapes = [each.xyz for each in things["new"].sightings]
    truth = np.array([each.meaning[0] for each in things["new"].sightings])
    vectors, rng, shares = descriptor.embed(shapes), np.random.default_rng(0), []
    for _ in range(50):
        known, gallery = rng.choice(names, 5, replace=False), Gallery(descriptor)
        shown = np.concatenate([rng.choice(np.flatnonzero(truth == n), 3, False) for n in known])
        for row in shown:
            gallery.add(vectors[row], shapes[row], truth[row])
        said = np.array(Namer(gallery, descriptor)(list(map(Cloud, shapes)), vectors)[0])
        said, true = np.delete(said, shown), np.delete(truth, shown)
        taught = np.isin(true, known)
        shares.append(
            [
                (said == true)[taught].mean(),
                (said == "")[taught].mean(),
                (said == "")[~taught].mean(),
            ]
        )
    right, missed, unknown = 100 * np.mean(shares, 0)
    print(
        f"taught classes: {right:.1f}% named right, {missed:.1f}% unknown; "
        f"others: {unknown:.1f}% unknown"
    )


def things(_split: str) -> None:
    """YCB meshes that training never saw, painted at random, each taught from three views."""
    pattern, descriptor = "meshes/small/ycb_[m-z]*.ply", Descriptor.load("indoor")
    count, right = len(list(DATA.glob(pattern))), Counter()
    camera = {"distance": (0.5, 1.3), "height": (0.2, 0.8), "camera": 1}
    for seed in range(100, 105):
        entry = ScannedSource(meshes={pattern: None}, count=count, scans=10, **camera)
        seen = list(scan_objects(entry, DATA, seed))
        names = np.array([each.meaning[0] for each in seen])
        taught = np.array([each.frame % 4 == 0 for each in seen])
        clouds = [each.cloud() for each in seen]
        for sense, shown in (("with", clouds), ("without", [cloud.xyz for cloud in clouds])):
            vectors = descriptor.embed(shown)
            said = names[taught][(vectors[~taught] @ vectors[taught].T).argmax(1)]
            right[sense] += 20 * (said == names[~taught]).mean()
    for sense, share in right.items():
        print(f"{sense} colour, the nearest of {count} things is right for {share:.1f}% of views")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    trials = {"places": places, "again": again, "examples": examples, "things": things}
    parser.add_argument("what", choices=trials)
    parser.add_argument("--split", choices=("train", "test"), default="test")
    args = parser.parse_args()
    trials[args.what](args.split)
