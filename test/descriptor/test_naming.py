import numpy as np
import pytest

from rl_pointcloud_parser import Cloud, Descriptor
from rl_pointcloud_parser.descriptor.gallery import Gallery
from rl_pointcloud_parser.descriptor.naming import Namer

BROWN = (170, 120, 60)


@pytest.fixture(scope="module")
def tabletop():
    return Descriptor.load("tabletop", "cpu")


def carton(height, colour=None):
    xyz = np.random.default_rng(0).random((250, 3))
    xyz[np.arange(250), np.arange(250) % 3] = 1
    rgb = None if colour is None else np.tile(np.uint8(colour), (250, 1))
    return Cloud(xyz * [0.08, 0.1, height] + 1, rgb)


def test_its_own_colourless_example_beats_a_coloured_look_alike(tabletop):
    gallery, sought = Gallery(tabletop), carton(0.2, BROWN)
    for name, example in (("own", carton(0.2)), ("taller", carton(0.215, BROWN))):
        gallery.add(tabletop.embed([example]), example.xyz, name, rgb=example.rgb)
    namer, vectors = Namer(gallery, tabletop), tabletop.embed([sought])
    assert namer.scores([sought], vectors).min() > 0.85
    assert namer([sought], vectors)[0] == ["own"]


@pytest.mark.parametrize("paint", [(0, 0, 255), (255, 255, 255), "one point"])
def test_a_viewers_paint_and_a_stray_coloured_point_are_no_colour(tabletop, paint):
    painted = carton(0.2, (0, 0, 0) if paint == "one point" else paint)
    if paint == "one point":
        painted.rgb[0] = BROWN
    bare, as_painted, brown = tabletop.embed([carton(0.2), painted, carton(0.2, BROWN)])
    assert bare @ as_painted > 0.999 > bare @ brown
