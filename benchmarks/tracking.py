"""The tracker's IDF1 on a recorded drive, and its time: python benchmarks/tracking.py [MODEL]

The drive's boxes cover only the front camera's view, so tracks count only there. A track matches a
true box when their centres are within 2 m on the ground, or when its centre is inside the box (a
tram is seldom seen whole). True boxes with under 20 points, the tracks on them, and other tracks
with under 20 points are left out. IDF1 is that of Ristani et al. 2016, over vehicles and people.
"""

import sys
import time
from collections import Counter
from collections.abc import Iterable

import numpy as np
from drives import DATA, located, numbers, outside, read_boxes, read_drive
from scipy.optimize import linear_sum_assignment

from rl_pointcloud_parser.config import ParserConfig
from rl_pointcloud_parser.pipeline.parser import Parsed, ParserStage
from rl_pointcloud_parser.scene import USUAL_SPEEDS, SceneObject
from rl_pointcloud_parser.tracking.tracker import Tracker

HALF_VIEW = np.radians(40.7)  # KITTI's 1242 pixels at a focal length of 721.5
MIN_POINTS = 20

# One scan: the true ids, the track ids, and which (true id, track id) pairs match.
Pairing = tuple[list[int], list[int], list[tuple[int, int]]]


def pairing(parsed: Parsed, boxes: list[dict[str, str]]) -> Pairing:
    pose, points = parsed.scan.pose, Counter(parsed.scene.instances.tolist())
    tracks = [one for one in parsed.scene.objects if one.label in USUAL_SPEEDS]
    centers = (np.reshape([one.center for one in tracks], (-1, 3)) - pose[:3, 3]) @ pose[:3, :3]
    matches = np.zeros((len(boxes), len(tracks)), bool)
    for row, box in enumerate(boxes):
        near = np.linalg.norm(centers[:, :2] - numbers(box, "x", "y"), axis=1) < 2
        matches[row] = near | (outside(centers, box) < 0)
    scored = np.array([int(box["points"]) >= MIN_POINTS for box in boxes], bool)
    in_view = np.abs(np.arctan2(centers[:, 1], centers[:, 0])) < HALF_VIEW
    large = np.array([points[one.id] >= MIN_POINTS for one in tracks], bool)
    counted = matches[scored].any(axis=0) | (in_view & large & ~matches.any(axis=0))
    true_ids = np.array([int(box["track"]) for box in boxes], int)[scored]
    ids = np.array([one.id for one in tracks], int)
    pairs = [(true_ids[row], ids[column]) for row, column in np.argwhere(matches[scored])]
    return true_ids.tolist(), ids[counted].tolist(), pairs


def best_total(pairs: Iterable[tuple[int, int]]) -> int:
    """The most of these pairs that a one-to-one assignment of ids can keep."""
    table = np.reshape(list(pairs), (-1, 2))
    rows, columns = (np.unique(ids, return_inverse=True)[1] for ids in table.T)
    counts = np.zeros((len(set(rows)), len(set(columns))), int)
    np.add.at(counts, (rows, columns), 1)
    return int(counts[linear_sum_assignment(counts, maximize=True)].sum())


def report(pairings: list[Pairing]) -> None:
    true, said = (sum(len(scan[k]) for scan in pairings) for k in (0, 1))
    kept = best_total(pair for *_, pairs in pairings for pair in pairs)
    found = sum(best_total(pairs) for *_, pairs in pairings)
    print(
        f"IDF1 {200 * kept / (true + said):.1f} ({true} true boxes, {said} reported, {found} "
        f"found); with perfect ids these objects would give {200 * found / (true + said):.1f}"
    )


def time_tracker(count: int) -> None:
    rng, tracker, times = np.random.default_rng(0), Tracker(), []
    starts, speeds = rng.uniform(-60, 60, (count, 3)) * [1, 1, 0], rng.normal(0, 3, (count, 3))
    for scan in range(100):
        centers = starts + speeds * [1, 1, 0] * scan / 10 + rng.normal(0, 0.05, (count, 3))
        objects = [
            SceneObject(n + 1, "car", 0.9, center, rng.normal([4, 2, 1.5], 0.1), 0.0, True)
            for n, center in enumerate(centers)
        ]
        start = time.perf_counter()
        tracker.update(objects, scan * 10**8)
        times.append(time.perf_counter() - start)
    print(f"{count} objects: {1000 * np.median(times):.2f} ms a scan")


def main(model: str = "street") -> None:
    for count in (20, 200, 2000):
        time_tracker(count)
    parser = ParserStage(ParserConfig(model=model))
    scans = zip(located(read_drive(DATA / "drive")), read_boxes(DATA / "drive"), strict=True)
    report([pairing(parser.process(scan), boxes) for scan, boxes in scans])


if __name__ == "__main__":
    main(*sys.argv[1:])
