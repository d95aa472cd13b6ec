"""Parse a folder of files and bags, each on its own: it resumes, and outlives a bad one."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError, NoCloud, cause_of
from ..guard import check_outputs, guarding, protect
from ..io.bags.reader import bag_name, separate_bags
from ..io.files import cloud_files
from ..io.objects import objects_path
from ..io.scans import listed, scans_folder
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

    def attempt(self) -> tuple[str, str]:
        """Parse the source. Gives the outcome, and its cause if that is not `parsed`."""
        try:
            if isinstance(self.parser, RecordingParser):
                self.parser.claim(self.source, self.output)
            self.parser.parse(self.source, self.output)
        except NoCloud as error:
            return "passed over", str(error)
        except Exception as error:  # whatever one input does, the next gets its turn
            return "failed", cause_of(error) or repr(error)
        return "parsed", ""


class Batch:
    """The inputs in a folder, and where each one's result goes."""

    @guarding()
    def __init__(self, source: Path, output: Path, suffix: str | None) -> None:
        """Cloud files keep their format unless `suffix` gives another. Bags become MCAP files."""
        protect(source, folder := scans_folder(source))
        check_outputs(output)
        self._bags = [bag for bag in separate_bags(source) if bag.resolve() != output.resolve()]
        self._files = cloud_files(folder)
        if not (self._bags or self._files):
            raise InputError(f"{source} holds no point clouds and no bag")
        taken = {*self._bags, *self._files, *map(objects_path, self._files)}
        others = [each for each in sorted(folder.glob("[!.]*")) if each not in taken]
        if names := [each.name for each in others if each.resolve() != output.resolve()]:
            logger.warning("passing over what is no cloud file or bag: %s", listed(names))
        if self._bags and suffix:
            raise InputError("each bag of a folder becomes an .mcap: leave out `format`")
        stems = {file: file.stem for file in self._files} | {b: bag_name(b) for b in self._bags}
        repeats, self._outputs = Counter(stems.values()), {}
        for path, stem in stems.items():
            kind = ".mcap" if path in self._bags else suffix or writable_suffix(path)
            name = stem if repeats[stem] == 1 else path.name.replace(".", "_")
            self._outputs[path] = output / f"{name}{kind}"
        protect(*stems)  # a link may lead from one input to another's output
        check_outputs(*self._outputs.values())

    def __len__(self) -> int:
        return len(self._outputs)

    def run(self, parser: RecordingParser, run: Runner) -> Iterator[str]:
        """Yield `parsed`, `done before`, `passed over` or `failed` for each input, and log why."""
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
        for job, result in run(_Job.attempt, jobs):
            outcome, cause = ("failed", str(result)) if isinstance(result, InputError) else result
            if cause:
                logger.warning(
                    "%s", cause if str(job.source) in cause else f"{job.source}: {cause}"
                )
            yield outcome
