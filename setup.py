"""Package metadata, here and not in pyproject.toml so that Humble's setuptools can read it."""

import sys
from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "rl_pointcloud_parser"
MANIFEST = ElementTree.parse("package.xml")
X86_LINUX = "sys_platform == 'linux' and platform_machine == 'x86_64'"
ELSEWHERE = "sys_platform != 'linux' or platform_machine != 'x86_64'"


def files(folder, pattern):
    return sorted(str(path) for path in Path(folder).glob(pattern))


def commands():
    """For `colcon build --symlink-install`, whose `develop` ignores setup.cfg's interpreter."""
    if "develop" not in sys.argv:  # setuptools is retiring that command
        return {}
    from setuptools.command.develop import develop

    class Develop(develop):
        def write_script(self, script_name, contents, *arguments):
            body = contents.partition("\n")[2]
            super().write_script(script_name, f"#!/usr/bin/env python3\n{body}", *arguments)

    return {"develop": Develop}


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=" ".join(MANIFEST.findtext("description").split()),
    maintainer=MANIFEST.findtext("maintainer"),
    maintainer_email=MANIFEST.find("maintainer").get("email"),
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={f"{NAME}.models": ["*.safetensors", "*.yaml"], f"{NAME}.ros": ["*.xml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", files("launch", "*.launch.py")),
        (f"share/{NAME}/config", files("config", "*")),
    ],
    install_requires=[
        "laspy[lazrs]>=2.5",
        "lz4>=4",
        "mcap>=1.1",
        "numba>=0.59,<0.69",  # jit.py and sparse/simd.py use its private API
        "numpy>=1.21",
        f"open3d-cpu>=0.18; {X86_LINUX}",
        f"open3d>=0.18; {ELSEWHERE}",
        "pandas>=1.3",
        "pillow>=10.1",
        "pydantic>=2.5",
        "pypcd4>=1.5",
        "pyproj>=3.3",
        "pyyaml>=5.4",
        "rich>=13",
        "rosbags>=0.11.9",
        "safetensors>=0.4",
        "scipy>=1.8",
        "threadpoolctl>=3",
        "torch>=2.4,<3",
        "trimesh>=4.11",
        "typer>=0.12",
        "zstandard>=0.19",
    ],
    extras_require={
        "cluster": ["distributed>=2024.1"],
        "odometry": ["kiss-icp>=1.2"],
        "peers": [
            "addict",
            "dufomap",
            "matplotlib",
            "pyoctomap",
            "pypatchworkpp",
            "pyquaternion",
            "scikit-learn",
            "spconv",
            "tensorboard",
            "tqdm",
        ],
        "test": ["distributed", "mypy==2.5.0", "psutil", "pytest==8.4.2", "ruff==0.17.8"],
    },
    entry_points={
        "console_scripts": [
            f"rlpp = {NAME}.cli:main",
            f"parser_node = {NAME}.ros.parser_node:main",
            f"mapper_node = {NAME}.ros.mapper_node:main",
            f"descriptor_node = {NAME}.ros.descriptor_node:main",
            f"perception_node = {NAME}.ros.perception_node:main",
        ]
    },
    cmdclass=commands(),
    zip_safe=False,
)
