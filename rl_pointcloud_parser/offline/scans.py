"""Parse a recording into a bag, a file for each scan, or a picture."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from ..atomic import replacing
from ..config import DescriptorConfig
from ..errors import InputError
from ..guard import check_outputs
from ..io.bags.writer import check_bag_path, writing_bag
from ..io.files import CLOUD_SUFFIXES, WRITTEN_SUFFIXES
from ..models.choice import AUTO, SHIPPED
from ..viewing.picture import save_picture
from .files import FileParser
from .recording import Recording, Selection
from .replay import Replay, Replayed
from .results import digest

_Watch = Callable[[Recording, Iterable[Replayed]], Iterable[Replayed]]


@dataclass(frozen=True)
class RecordingParser:
    """Takes recordings through the parser's stage and, given `matching`, the descriptor's."""

    files: FileParser
    selection: Selection
    matching: DescriptorConfig | None = None

    def parse(
        self,
        source: Path,
        output: Path | None,
        suffix: str | None = None,
        picture: Path | None = None,
        watch: _Watch = lambda _, scans: scans,
    ) -> tuple[int, str]:
        """Write what is asked for, and give the number of scans and the model's name.

        Args:
            output: A bag or, with a `suffix`, the folder for the scans' files.
            watch: Passes the scans on, as a progress bar does.
        """
        if output is not None:
            if (kind := output.suffix.lower()) in (*CLOUD_SUFFIXES, ".bag", ".db3"):
                each = kind[1:] if kind in WRITTEN_SUFFIXES else "laz"
                raise InputError(
                    f"`output` {output}: give a folder or an .mcap for a bag, a folder and "
                    f"`format` {each} for a file of each scan, or use rlpp map for one cloud"
                )
            check_bag_path(output, source)
        recording = Recording(source, self.selection, self.files.config)
        check_outputs(picture)
        replay, shown = Replay(recording, self.files.config, None, self.matching), None
        assert replay.parser is not None
        with writing_bag(output) if output and not suffix else nullcontext() as bag:
            for number, (name, cloud, scene) in enumerate(watch(recording, replay.run(bag))):
                if scene is None:
                    continue
                if output and suffix:
                    self.files.save_scan(
                        output / f"{name}{suffix}", cloud, scene, replay.parser.model
                    )
                # The picture is of the middle scan, or of the nearest one that has points.
                if shown is None or number <= recording.count // 2 or not shown[0].valid().any():
                    shown = cloud, scene
                elif output is None:
                    break
            if picture and shown:
                save_picture(picture, *shown, title=source.resolve().name)
        return replay.scans, replay.parser.model

    def claim(self, source: Path, output: Path) -> None:
        """Note beside a bag that is about to be written what it is made from."""
        if output.exists():
            raise InputError(
                f"{output} was made from other input, weights or settings: remove it, or name "
                "another folder"
            )
        with replacing(_note_of(output)) as draft:
            draft.write_text(self._describe(source), "utf-8")

    def is_done(self, source: Path, output: Path) -> bool:
        """Whether a bag is the whole result of this very recording, under the same settings."""
        with suppress(OSError):
            return output.exists() and _note_of(output).read_text("utf-8") == self._describe(source)
        return False

    def _describe(self, source: Path) -> str:
        parts = sorted(filter(Path.is_file, source.iterdir())) if source.is_dir() else [source]
        config, method = self.files.config, self.files.method
        weights = [method.digest(m) for m in (SHIPPED if config.model == AUTO else [config.model])]
        lines = f"{source.name}, {digest(parts)}", config, *weights, self.selection, self.matching
        return "".join(f"{line}\n" for line in lines)


def _note_of(bag: Path) -> Path:
    return bag.with_suffix(".settings")
