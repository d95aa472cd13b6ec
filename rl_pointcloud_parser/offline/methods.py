"""The two methods by name, for the front ends. Torch loads only with a model."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..cloud import Cloud
from ..errors import InputError
from ..models.choice import choose_model
from ..scene import PAPER_STEPS
from .results import digest

if TYPE_CHECKING:
    from ..parsing.paper.parser import PaperParser
    from ..parsing.parser import Parser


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

    def digest(self, model: str) -> str:
        """Of a model's file, which a new release or more training changes under the same name."""
        return digest([_version_of("parser" if self.name == "fast" else "paper", model)[0]])

    def load(self, model: str, device: str, min_score: float = -1.0) -> "Parser | PaperParser":
        """Its parser, which a process loads once for as long as the model's file is unchanged."""
        if self.name == "fast":
            return load_fast(model, device, min_score)
        return _load_paper(*_version_of("paper", model), device, min_score, self.steps)


def load_fast(model: str, device: str, min_score: float = -1.0) -> "Parser":
    """`Method("fast").load`, for callers that need what only that parser has."""
    return _load_fast(*_version_of("parser", model), device, min_score)


def _version_of(kind: str, model: str) -> tuple[Path, int]:
    """A model's file, and when it was written."""
    from ..models.files import find_model

    path = find_model(kind, model)
    return path.resolve(), path.stat().st_mtime_ns


@lru_cache(maxsize=4)
def _load_fast(path: Path, _written: int, device: str, min_score: float) -> "Parser":
    from ..parsing.parser import Parser

    return Parser.load(path, device, min_score)


@lru_cache(maxsize=4)
def _load_paper(
    path: Path, _written: int, device: str, min_score: float, steps: int
) -> "PaperParser":
    from ..parsing.paper.parser import PaperParser

    parser = PaperParser.load(path, device, min_score)
    parser.steps = steps
    return parser
