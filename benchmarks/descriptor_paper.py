"""The experiments of Shen et al., on Sydney Urban Objects. No weights from here are shipped.

python benchmarks/descriptor_paper.py table|collapse [--steps N]
python benchmarks/descriptor_paper.py histogram [-o histogram.png]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import open3d
import torch
from drives import DATA
from PIL import Image, ImageDraw

from rl_pointcloud_parser.descriptor.descriptor import Descriptor, Thresholds, describe
from rl_pointcloud_parser.models.files import find_model
from rl_pointcloud_parser.training.descriptor import metrics
from rl_pointcloud_parser.training.descriptor.batches import Batches
from rl_pointcloud_parser.training.descriptor.objects import gather
from rl_pointcloud_parser.training.descriptor.recipe import DescriptorRecipe
from rl_pointcloud_parser.training.descriptor.sightings import Collection
from rl_pointcloud_parser.training.descriptor.trainer import Trainer, pair_masks
from rl_pointcloud_parser.training.loop import Budget, mixed_precision
from rl_pointcloud_parser.training.recipe import read_recipe

STREET = read_recipe(find_model("descriptor", "street").with_suffix(".yaml"), DescriptorRecipe)
FOLDS = range(4)
COLUMNS = ("search", "pairs", "search by sign bits")


class DistanceTrainer(Trainer):
    """The paper's first try: Euclidean distance as the loss, with no discriminator."""

    push = 1.0

    def loss(self, rng: np.random.Generator) -> torch.Tensor:
        batch = self.batches.draw(rng, self.recipe.pairs)
        with mixed_precision(self.device):
            vectors = self.network.encoder(batch.points, batch.offsets)
        distances = torch.cdist(*vectors.float().chunk(2))
        same, different = pair_masks(batch)
        return distances[same].mean() - self.push * distances[different].mean()


class PullTrainer(DistanceTrainer):
    push = 0.0


def sydney(fold: int, **changes: object) -> DescriptorRecipe:
    splits = {"train": tuple(f for f in FOLDS if f != fold), "test": (fold,)}
    archives = {"sydney": STREET.archives["sydney"].model_copy(update=splits)}
    return DescriptorRecipe(kind="descriptor", archives=archives, pairs=32, **changes)


def modelnet() -> DescriptorRecipe:
    """All forty classes. The shapes have no scale, so each gets a size at random."""
    archive = STREET.archives["modelnet40"]
    names = np.load(DATA / archive.file)["classes"].tolist()
    tables = {"labels": {n: n for n in names}, "sizes": dict.fromkeys(names, (1.0, 6.0))}
    archives = {"modelnet40": archive.model_copy(update=tables)}
    return DescriptorRecipe(kind="descriptor", archives=archives, pairs=32)


def held_out(fold: int) -> Collection:
    return gather(sydney(fold), DATA, "test")["sydney"]


def trained(recipe: DescriptorRecipe, steps: int, kind: type[Trainer] = Trainer) -> Descriptor:
    trainer = kind(recipe, Batches(gather(recipe, DATA, "train").values(), {}), torch.device("cpu"))
    with tempfile.TemporaryDirectory() as folder:
        trainer.run(Budget(steps=steps), Path(folder, "experiment"))
    return Descriptor(*describe(trainer.network, Thresholds(0, 1, 0, 0)), "cpu")


def mean_fpfh(xyz: np.ndarray) -> np.ndarray:
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(xyz.astype(float)))
    cloud.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(0.4, 30))
    cloud.orient_normals_towards_camera_location()  # the centroid
    search = open3d.geometry.KDTreeSearchParamHybrid(1.0, 100)
    return open3d.pipelines.registration.compute_fpfh_feature(cloud, search).data.mean(1)


def labels_of(collection: Collection) -> np.ndarray:
    return np.array([sighting.meaning[0] for sighting in collection.sightings])


def show(name: str, folds: list[dict[str, float]]) -> None:
    means = [f"{np.mean([f[c] for f in folds]):.1f}" if c in folds[0] else "" for c in COLUMNS]
    each = ", ".join(f"{fold['search']:.1f}" for fold in folds)
    print(f"| {name} | {' | '.join(means)} | {each} |", flush=True)


def table(steps: int) -> None:
    tests = [held_out(fold) for fold in FOLDS]
    print(f"| Method | {' | '.join(COLUMNS)} | search, by fold |")
    for name, metric in (("Sydney, hinge loss alone", False), ("Sydney, with metric terms", True)):
        models = (trained(sydney(fold, metric=metric), steps) for fold in FOLDS)
        show(name, [metrics.score(*each) for each in zip(models, tests, strict=True)])
    model = trained(modelnet(), steps)
    show("ModelNet40 alone", [metrics.score(model, test) for test in tests])
    for name, describe_all in (
        ("Mean FPFH", lambda shapes: np.array([mean_fpfh(xyz) for xyz in shapes])),
        ("Plain extents", metrics.plain_extents),
    ):
        vectors = [describe_all([sighting.xyz for sighting in test.sightings]) for test in tests]
        pairs = zip(vectors, map(labels_of, tests), strict=True)
        show(name, [{"search": metrics.search_accuracy(*each)} for each in pairs])


def collapse(steps: int) -> None:
    test = held_out(0)
    print("| Loss | spread | dimensions in use | search |")
    for name, kind, metric in (
        ("Distance, pulling only", PullTrainer, False),
        ("Distance, pulling and pushing", DistanceTrainer, False),
        ("Hinge, through the discriminator", Trainer, False),
    ):
        model = trained(sydney(0, metric=metric), steps, kind)
        vectors = model.embed([sighting.xyz for sighting in test.sightings])
        variances = np.linalg.eigvalsh(np.cov(vectors.T))
        used = variances.sum() ** 2 / (variances**2).sum()  # the participation ratio
        search = metrics.search_accuracy(vectors, labels_of(test))
        print(f"| {name} | {variances.sum() ** 0.5:.3f} | {used:.1f} | {search:.1f} |", flush=True)


def histogram(path: Path) -> None:
    """The paper's figure 6: the shipped model's vectors for signs, and for others to compare."""
    test = held_out(0)
    vectors = Descriptor.load("street").embed([sighting.xyz for sighting in test.sightings])
    picture = Image.new("RGB", (1120, 480), "white")
    pen = ImageDraw.Draw(picture)
    for row, name in enumerate(("traffic_sign", "car", "person")):
        own, base = vectors[labels_of(test) == name], 90 + 155 * row
        pen.text((150, base - 80), name, "black", font_size=16)
        for column, vector in enumerate(own[:4]):
            for index, value in enumerate(vector):
                x, colour = 20 + 275 * column + 4 * index, "#1f5fa8" if index < 32 else "#e08a1e"
                pen.line([(x, base), (x, base - 150 * value)], colour, 3)
        within = (own @ own.T)[np.triu_indices(len(own), 1)].mean()
        across = (own @ vectors[labels_of(test) != name].T).mean()
        print(f"{name}: mean score {within:.2f} with its class, {across:.2f} with the others")
    picture.save(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=("table", "collapse", "histogram"))
    parser.add_argument("--steps", type=int, default=300, help="of each training run")
    parser.add_argument("-o", type=Path, default=Path("histogram.png"))
    args = parser.parse_args()
    if args.experiment == "histogram":
        histogram(args.o)
    else:
        {"table": table, "collapse": collapse}[args.experiment](args.steps)
