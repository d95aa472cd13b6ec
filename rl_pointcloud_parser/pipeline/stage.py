"""What a stage takes and offers, so that nodes, bags and benchmarks drive every stage alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from ..config import StageConfig, StoreConfig
from ..preprocessing.scan import Scan
from .messages import Message as Message
from .saving import SavedFile
from .topics import Topic

Figures = dict[str, str | int | float]

ConfigT = TypeVar("ConfigT", bound=StageConfig)
StoreConfigT = TypeVar("StoreConfigT", bound=StoreConfig)
ResultT = TypeVar("ResultT")


class Publish(Protocol):
    """Where a stage's messages go: a node's publishers, or a bag."""

    def __call__(self, topic: Topic, build: Callable[[], Message], /) -> bool:
        """Build and send a message if anything wants the topic, and say whether it did."""


def discard(_topic: Topic, _build: Callable[[], Message], /) -> bool:
    """The `Publish` that wants nothing."""
    return False


class Stage(ABC, Generic[ConfigT, ResultT]):
    """One step of the chain. It reads no clock, and is called by one thread at a time.

    Attributes:
        config: Read at each use, so a node may replace it between two scans.
        warning: What the user should know about the last scan, or "".
    """

    def __init__(self, config: ConfigT) -> None:
        self.config = config
        self.warning = ""

    @abstractmethod
    def warm_up(self) -> None:
        """Compile the kernels, so that the first scan is as quick as any other."""

    @abstractmethod
    def process(self, scan: Scan) -> ResultT:
        """Take one scan."""

    @abstractmethod
    def publish(self, result: ResultT, publish: Publish) -> None:
        """Offer the messages that answer a scan."""

    def publish_latched(self, publish: Publish) -> None:
        """Between scans, offer what has changed on the latched topics."""

    def messages(self, result: ResultT | None) -> dict[str, Message]:
        """The messages for a result, by topic. With None, those that it offers between scans."""
        built: dict[str, Message] = {}

        def keep(topic: Topic, build: Callable[[], Message]) -> bool:
            built[topic.name] = build()
            return True

        if result is None:
            self.publish_latched(keep)
        else:
            self.publish(result, keep)
        return built

    @abstractmethod
    def status(self) -> Figures:
        """Figures for diagnostics, by name."""


class Store(Stage[StoreConfigT, ResultT]):
    """A stage that builds something up from labelled scans. Each action says what it did.

    Saving and loading each have a slow half that leaves the stage alone, so that a node can run
    that half while scans go on.

    Attributes:
        file: Its file in the map's folder.
        unsaved: Whether it has taken a scan since it was last copied.
    """

    def __init__(self, config: StoreConfigT, file_name: str) -> None:
        super().__init__(config)
        self.file = SavedFile(file_name)
        self.unsaved = False

    def save(self, overwrite: bool = False) -> str:
        """Write what it holds to `map_path` or, if something else is there, beside that."""
        return self.snapshot(self.config.map_path, overwrite)()

    def snapshot(
        self, map_path: str, overwrite: bool = False, last_chance: bool = False
    ) -> Callable[[], str]:
        """Copy what it holds, and give the slow half of `save`. See `SavedFile.writer`."""
        self.file.at(map_path)  # a bad path is named before anything is copied
        write = self.file.writer(map_path, self._copy(), overwrite, last_chance, self._is_foreign())
        self.unsaved = False
        return write

    def is_saved(self) -> bool:
        """Whether `map_path` is set, and holds anything to load."""
        return bool(self.config.map_path) and self.file.at(self.config.map_path).exists()

    def load(self) -> str:
        """Go on from what `map_path` holds."""
        return self.read()()

    def read(self) -> Callable[[], str]:
        """The slow half of `load`. It gives the call that puts what was read in place."""
        file = self.file.at(self.config.map_path)
        try:
            return self._read(file)
        except Exception:
            self.file.revisions.pop(file, None)  # what cannot be read is never written over
            raise

    @abstractmethod
    def reset(self) -> str:
        """Forget what it holds. What is on disk stays, and is not saved over."""

    def _is_foreign(self) -> bool:
        """Whether what it holds does not belong with the map in `map_path`."""
        return False

    @abstractmethod
    def _copy(self) -> Callable[[Path], str]:
        """Copy what it holds, and give the call that writes the copy to a file."""

    @abstractmethod
    def _read(self, file: Path) -> Callable[[], str]:
        """Read a file, and give the call that puts its contents in place."""
