"""Label every point and box every object in a point cloud."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .cloud import Cloud
    from .descriptor.descriptor import Descriptor
    from .errors import InputError
    from .io.bags.poses import read_bag
    from .io.files import read_cloud, write_cloud
    from .parsing.parser import Parser
    from .scene import Scene, SceneObject

__all__ = [
    "Cloud",
    "Descriptor",
    "InputError",
    "Parser",
    "Scene",
    "SceneObject",
    "read_bag",
    "read_cloud",
    "write_cloud",
]

# Names load on first use, so that `rlpp --help` does not wait for torch.
_HOMES = {
    "Cloud": ".cloud",
    "Descriptor": ".descriptor.descriptor",
    "InputError": ".errors",
    "Parser": ".parsing.parser",
    "Scene": ".scene",
    "SceneObject": ".scene",
    "read_bag": ".io.bags.poses",
    "read_cloud": ".io.files",
    "write_cloud": ".io.files",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
