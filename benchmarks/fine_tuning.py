"""What fine-tuning on a new sensor gains: python benchmarks/fine_tuning.py [RECIPE]

`street` learns for ten minutes from three Oakland tiles, and is scored on the other two. The result
is thrown away.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from drives import DATA

from rl_pointcloud_parser import Parser
from rl_pointcloud_parser.training.loop import Budget
from rl_pointcloud_parser.training.parser.commands import train
from rl_pointcloud_parser.training.parser.evaluation import evaluate
from rl_pointcloud_parser.training.recipe import Recipe, find_recipe, read_yaml

BACKGROUND = {
    "road": [29],
    "sidewalk": [32],
    "terrain": [35],
    "vegetation": [34, 36, 37, 38, 39, 40],
    "building": [41, 42, 52],
}
OBJECTS = {"pole": [9, 13, 16, 17, 22], "car": [56]}
KEPT = ("background", "objects", "voxel_size", "ground_cell")
TILES = {"train": ["oakland/part2_0[135].laz"], "test": ["oakland/part2_0[24].laz"]}
STREET = {key: read_yaml(find_recipe("street"))["model"][key] for key in KEPT}
OWN = {**STREET, "background": list(BACKGROUND), "objects": list(OBJECTS)}
VARIED = {"mix": 0.4, "warp": 0.3, "scale": 0.25, "paste": {"car": 2, "pole": 3}}

RECIPES = {
    "own-classes": {"model": OWN},
    "varied": {"model": OWN, "augmentation": {**VARIED, "paste_on": ["road", "sidewalk"]}},
}


def recipe_with(**settings):
    names = {id_: name for name, ids in (BACKGROUND | OBJECTS).items() for id_ in ids}
    source = {**TILES, "labels": {"classification": dict.fromkeys(range(59)) | names}}
    return Recipe(sources={"oakland": source}, learning_rate=0.003, drop_path=0.25, **settings)


def score(model, recipe):
    classes = evaluate(Parser.load(model), recipe, DATA, "test")["oakland"].by_class()
    ious = {name: round(figures["IoU"]) for name, figures in classes.items()}
    return f"mIoU {np.mean([figures['IoU'] for figures in classes.values()]):.1f} {ious}"


if __name__ == "__main__":
    recipe = recipe_with(**RECIPES[sys.argv[1] if len(sys.argv) > 1 else "own-classes"])
    print("street:", score("street", recipe_with(model=STREET)))
    with TemporaryDirectory() as folder:
        tuned = train(recipe, DATA, Path(folder), Budget(minutes=10), "auto", start="street")
        print("fine-tuned:", score(tuned, recipe))
