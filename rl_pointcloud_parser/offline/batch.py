"""Parse a folder of files and bags, each on its own: it resumes, and outlives a bad one."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..io.bags.reader import bag_name, separate_bags
from ..io.files import cloud_files
from ..io.paths import check_outputs
from ..io.scans import scan_files
from ..models.choice import AUTO
from .cluster import Runner
from .files import FileParser, writable_suffix
from .scans import RecordingParser

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Job:
    parser: FileParser | RecordingParser
    source: Path
    output: Path

    def attempt(self) -> str | None:
        """Parse the source, and give the cause if that fails."""
        try:
            if isinstance(self.parser, RecordingParser):
                self.parser.claim(self.source, self.output)
            self.parser.parse(self.source, self.output)
        except Exception as error:  # whatever one input does, the next gets its turn
            return str(error) if isinstance(error, InputError | OSError) else repr(error)
        return None


class Batch:
    """The inputs in a folder, and where each one's result goes."""

    def __init__(self, source: Path, output: Path, suffix: str | None) -> None:
        """Cloud files keep their format unless `suffix` gives another. Bags become MCAP files."""
        check_outputs([output], [source])
        self._bags = [bag for bag in separate_bags(source) if bag.resolve() != output.resolve()]
        self._files = cloud_files(source, text=False) if self._bags else scan_files(source)
        check_outputs([output], {file.parent for file in self._files})
        if self._bags and suffix:
            raise InputError("each bag of a folder becomes an .mcap: leave out `format`")
        stems = {file: file.stem for file in self._files} | {b: bag_name(b) for b in self._bags}
        repeats, self._outputs = Counter(stems.values()), {}
        for path, stem in stems.items():
            kind = ".mcap" if path in self._bags else suffix or writable_suffix(path)
            name = stem if repeats[stem] == 1 else path.name.replace(".", "_")
            self._outputs[path] = output / f"{name}{kind}"

    def __len__(self) -> int:
        return len(self._outputs)

    def run(self, parser: RecordingParser, run: Runner) -> Iterator[str]:
        """Yield `parsed`, `done before` or `failed` for each input. A failure's cause is logged."""
        files = parser.files
        # The files share one model, which a sliver at a survey's edge must not choose.
        for file in sorted(self._files, key=lambda file: -file.stat().st_size):
            with suppress(InputError):
                files = files.with_model_for(file)
                break
        if files.config.model != AUTO:
            files.method.load(files.config.model, "cpu")  # a bad model ends the run
        jobs = []
        for path, output in self._outputs.items():
            own = parser if path in self._bags else files
            if own.is_done(path, output):
                yield "done before"
            else:
                jobs.append(_Job(own, path.absolute(), output.absolute()))
        for job, fault in run(_Job.attempt, jobs):
            if fault:
                named = str(job.source) in str(fault)
                logger.warning("%s", fault if named else f"{job.source}: {fault}")
            yield "failed" if fault else "parsed"
