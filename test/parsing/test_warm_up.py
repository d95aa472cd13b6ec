"""No kernel is left for the first real cloud to compile."""

import subprocess
import sys

import pytest

PROGRAM = """
import gc, sys
from numba.core.dispatcher import Dispatcher
from rl_pointcloud_parser import Parser
from rl_pointcloud_parser.simulation.drive import build_world, drive
from rl_pointcloud_parser.simulation.sensors import Lidar

def compiled():
    kernels = (each for each in gc.get_objects() if issubclass(type(each), Dispatcher))
    return {(each.py_func.__qualname__, types) for each in kernels for types in each.signatures}

cloud = next(drive(build_world(sys.argv[2], 1), Lidar(32, 1024), 1)).cloud
parser = Parser.load(sys.argv[1], "cpu")
parser.warm_up()
before = compiled()
assert parser.parse(cloud).objects and len(before) > 20
assert not compiled() - before, compiled() - before
"""


@pytest.mark.parametrize(("model", "place"), [("street", "street"), ("indoor", "room")])
def test_warming_up_readies_every_kernel(model, place):
    subprocess.run([sys.executable, "-c", PROGRAM, model, place], check=True)
