"""Naming things on tables: python benchmarks/tabletop_names.py [DESCRIPTOR] [--made-up]

Each YCB object that training never saw is taught from three views, alone on a table. It is then
sought in cluttered scenes, among other things. `tabletop` parses every view and scene. With
`--made-up`, the simulator's own shapes take the place of those objects, to choose settings on.
"""

import sys

import numpy as np
from drives import DATA

from rl_pointcloud_parser import Descriptor, Parser
from rl_pointcloud_parser.descriptor.gallery import Gallery
from rl_pointcloud_parser.descriptor.naming import Namer
from rl_pointcloud_parser.descriptor.objects import cut_objects
from rl_pointcloud_parser.simulation.samples import tabletop_sample
from rl_pointcloud_parser.simulation.shapes import Dice
from rl_pointcloud_parser.simulation.tabletop import arrange
from rl_pointcloud_parser.simulation.tabletop_meshes import mesh_thing
from rl_pointcloud_parser.simulation.tabletop_things import made_up
from rl_pointcloud_parser.simulation.varied.meshes import is_held_out

SCENES, LEAST_POINTS = 100, 100


def found(parser, dice, things):
    """For each thing that shows, its index and the parser's object on it, or None."""
    cloud, _ = tabletop_sample(dice, arrange(dice, things))
    scene, truth = parser.parse(cloud), cloud.fields["instance"]
    objects = cut_objects(cloud.xyz, scene.labels, scene.instances, fewest=10, rgb=cloud.rgb)
    clouds = dict(zip(objects.ids, objects.clouds(), strict=True))
    for index in np.flatnonzero(np.bincount(truth)[1:] >= LEAST_POINTS):
        own = truth == index + 1
        best = np.bincount(scene.instances[own]).argmax()
        iou = (own & (scene.instances == best)).sum() / (own | (scene.instances == best)).sum()
        yield index, clouds.get(best) if iou > 0.5 else None


def trial(made_up_only):
    """The examples and the sought objects, each with the index of its thing, or -1 for another."""
    parser, dice = Parser.load("tabletop"), Dice(f"names {made_up_only}")
    things = [mesh_thing(path) for path in sorted(DATA.glob("meshes/small/*")) if is_held_out(path)]
    things = [made_up(dice) for _ in things] if made_up_only else things
    examples, sought = [], []
    for index, thing in enumerate(things):
        views = (view for _ in range(12) for _, view in found(parser, dice, [thing]) if view)
        examples += [(index, view) for _, view in zip(range(3), views, strict=False)]
    for _ in range(SCENES):
        chosen = [*dice.sample(sorted({i for i, _ in examples}), 4), *[-1] * dice.randint(2, 6)]
        dice.shuffle(chosen)
        shapes = [things[index] if index >= 0 else made_up(dice) for index in chosen]
        sought += [(chosen[index], view) for index, view in found(parser, dice, shapes)]
    return examples, sought


def report(descriptor, examples, sought):
    gallery, views = Gallery(descriptor), [view for _, view in sought if view]
    for index, view in examples:
        gallery.add(descriptor.embed([view]), view.xyz, str(index), rgb=view.rgb)
    namer, vectors = Namer(gallery, descriptor), descriptor.embed(views)
    names, nearest = (np.array(namer(views, vectors, least)[0]) for least in (None, -1))
    truth = np.array([str(index) for index, view in sought if view])
    taught = truth != "-1"
    print(f"{taught.sum()} of {sum(i >= 0 for i, _ in sought)} taught things are boxed. Of those:")
    print(f"  the nearest example is right for {(nearest == truth)[taught].mean():.1%}")
    print(f"  {(names == truth)[taught].mean():.1%} are named right")
    print(f"{(names != '')[~taught].mean():.1%} of {(~taught).sum()} other things get a name")


if __name__ == "__main__":
    model = Descriptor.load(next((word for word in sys.argv[1:] if word[0] != "-"), "tabletop"))
    report(model, *trial("--made-up" in sys.argv))
