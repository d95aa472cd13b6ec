import subprocess
import sys

KERNEL = """
import inner
from rl_pointcloud_parser.jit import kernel

@kernel
def outer():
    return inner.scaled()

print(outer(), sum(outer.stats.cache_hits.values()))
"""
INNER = """
from rl_pointcloud_parser.jit import kernel
from settings import SCALE

@kernel
def scaled():
    return 2 * SCALE
"""
TAKES_A_CLASS = """
from typing import NamedTuple
from rl_pointcloud_parser.jit import kernel

class {name}(NamedTuple):
    value: int

@kernel
def read(pair):
    return pair.value

assert read({name}(3)) == 3
"""


def test_the_cache_is_used_until_a_constant_in_another_file_changes(tmp_path):
    def run(scale):
        (tmp_path / "settings.py").write_text(f"SCALE = {scale}")
        command = [sys.executable, "-B", tmp_path / "outer.py"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    (tmp_path / "outer.py").write_text(KERNEL)
    (tmp_path / "inner.py").write_text(INNER)
    assert [run(scale) for scale in (1, 1, 5)] == [["2", "0"], ["2", "1"], ["10", "0"]]


def test_a_cache_that_names_a_class_since_renamed_is_compiled_again(tmp_path):
    for name in ("Old", "New"):
        (tmp_path / "main.py").write_text(TAKES_A_CLASS.format(name=name))
        subprocess.run([sys.executable, "-B", tmp_path / "main.py"], check=True)
