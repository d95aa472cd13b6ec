"""The two methods by name, for the front ends. Torch loads only with a model."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..cloud import Cloud
from ..errors import InputError
from ..models.choice import choose_model
from ..scene import PAPER_STEPS


@dataclass(frozen=True)
class Method:
    """How to parse.

    Attributes:
        name: `fast`, or `paper` for the method as it was published.
        steps: Of the paper's search, for each class.
    """

    name: str = "fast"
    steps: int = PAPER_STEPS

    def __post_init__(self) -> None:
        if self.name not in ("fast", "paper"):
            raise InputError(f"`method` must be fast or paper, not {self.name!r}")

    @property
    def tiles(self) -> bool:
        """Whether it takes a cloud of any size."""
        return self.name == "fast"

    def choose_model(self, cloud: Cloud) -> str:
        """The shipped model for a cloud. The paper's method has only one."""
        return choose_model(cloud) if self.name == "fast" else "indoor"

    def load(self, model: str, device: str) -> Any:
        """Its parser, which a process loads once for as long as the model's file is unchanged."""
        from ..models.files import find_model

        path = find_model("parser" if self.name == "fast" else "paper", model)
        return _load(self, path.resolve(), device, path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _load(method: Method, path: Any, device: str, _written: int) -> Any:
    if method.name == "fast":
        from ..parsing.parser import Parser

        return Parser.load(path, device)
    from ..parsing.paper.parser import PaperParser

    parser = PaperParser.load(path, device)
    parser.steps = method.steps
    return parser
