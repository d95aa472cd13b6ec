"""Write posed bodies of every build into a folder of meshes, for the simulator's training worlds.

    pip install anny
    python scripts/posed_bodies.py bodies

Anny's code is under Apache-2.0, and the MakeHuman assets that are used here are under CC0. Its
"smpl" and "smplx" topologies are for non-commercial use only, and are not used.
"""

import argparse
import math
from pathlib import Path

import anny
import numpy as np
import torch
import trimesh
from scipy.spatial.transform import Rotation

TOPOLOGY = "notoes_collapse5pc"  # about 1,200 triangles
# The three joints of a limb.
LEG, ARM = ("upperleg01", "lowerleg01", "foot"), ("upperarm01", "lowerarm01", "wrist")


def limb_angles(rng: np.random.Generator, pose: str, phase: float) -> tuple[list, list]:
    """For a leg and an arm, each half's radians forward of straight down, and outward."""
    thigh, shin = rng.uniform(-0.1, 0.12), rng.uniform(-0.15, 0.02)
    upper, fore, out = rng.uniform(-0.15, 0.15), rng.uniform(0, 0.5), rng.uniform(0.1, 0.25)
    inward = 0.0
    if pose == "walk":
        thigh = rng.uniform(0.3, 0.45) * math.sin(phase) + 0.05
        shin = thigh - 0.3 - 0.3 * math.cos(phase)
        upper, fore = -0.8 * thigh, 0.3 - thigh
    elif pose == "sit":
        thigh, shin = rng.uniform(1.4, 1.6), rng.uniform(-0.3, 0.5)
        upper, fore, inward = rng.uniform(0, 0.6), rng.uniform(1.0, 1.7), rng.uniform(0, 0.6)
    gesture = rng.random()
    if gesture < 0.22:  # holds something, or folds the arm
        upper, fore, inward = rng.uniform(0, 0.6), rng.uniform(1.3, 2.7), rng.uniform(0, 1.1)
    elif gesture < 0.26:  # points or waves
        upper, out = rng.uniform(0.5, 1.5), rng.uniform(0, 0.9)
        fore = upper + rng.uniform(0, 1.2)
    elif gesture < 0.3:  # a hand on the hip
        upper, fore, out, inward = -0.3, 0.4, 0.65, 0.6
    spread = rng.uniform(-0.03, 0.12)
    return [(thigh, spread), (shin, spread)], [(upper, out), (fore, 0.05 - inward)]


def posed_body(model: anny.Anny, rng: np.random.Generator, pose: str) -> trimesh.Trimesh:
    """A body that stands, walks or sits, facing +x with z up."""
    child = rng.random() < 0.1
    build = {name: float(rng.random()) for name in model.phenotype_labels}
    build["age"] = rng.uniform(0.25, 0.45) if child else rng.uniform(0.6, 1)
    build["height"] = rng.uniform(0.3, 0.7)
    rest = model(phenotype_kwargs=build)
    joints = dict(zip(model.bone_labels, rest["bone_poses"][0, :, :3, 3].numpy(), strict=True))

    # Anny faces -y, and its left is +x. A turn is given in those axes, before its parent's turn.
    turns = {
        "spine04": Rotation.from_euler("xz", (rng.uniform(-0.05, 0.2), rng.normal(0, 0.12))),
        "neck02": Rotation.from_euler("xz", (rng.uniform(-0.1, 0.5), rng.normal(0, 0.35))),
    }
    phase = rng.uniform(0, math.tau)
    for side, sign in (("L", 1), ("R", -1)):
        angles = limb_angles(rng, pose, phase + math.pi * (sign < 0))
        for limb, halves in zip((LEG, ARM), angles, strict=True):
            parent = Rotation.identity()
            for start, end, (forward, out) in zip(limb, limb[1:], halves, strict=False):
                aim = (sign * math.tan(out), -math.sin(forward), -math.cos(forward))
                bone = joints[f"{end}.{side}"] - joints[f"{start}.{side}"]
                turn = Rotation.align_vectors([parent.inv().apply(aim)], [bone])[0]
                turns[f"{start}.{side}"], parent = turn, parent * turn
    parameters = torch.eye(4).repeat(1, model.bone_count, 1, 1)
    for name, turn in turns.items():
        parameters[0, model.bone_labels.index(name), :3, :3] = torch.tensor(turn.as_matrix())
    x, y, z = model(pose_parameters=parameters, phenotype_kwargs=build)["vertices"][0].numpy().T

    stature = rng.uniform(1.0, 1.5) if child else np.clip(rng.normal(1.7, 0.09), 1.48, 1.98)
    scale = stature / np.ptp(rest["vertices"][0, :, 2].numpy())
    body = trimesh.Trimesh(scale * np.c_[-y, x, z], model.faces.numpy(), process=False)
    # Clothes and hair stand off from the skin, and have folds.
    padding = rng.uniform(0.004, 0.03) * rng.uniform(0.6, 1.4, (len(x), 1))
    body.vertices = body.vertices + padding * body.vertex_normals
    return body.apply_translation((0, 0, -body.bounds[0, 2]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    model = anny.Anny(topology=TOPOLOGY, skinning_method="lbs").to(dtype=torch.float32)
    rng = np.random.default_rng(arguments.seed)
    for index in range(arguments.count):
        pose = ("stand", "walk", "stand", "walk", "sit")[index % 5]
        folder = arguments.folder / ("person_seated" if pose == "sit" else "person")
        folder.mkdir(parents=True, exist_ok=True)
        with torch.no_grad():
            posed_body(model, rng, pose).export(folder / f"{pose}_{index:04}.ply")


if __name__ == "__main__":
    main()
