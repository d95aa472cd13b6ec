"""A thread that runs one link of the chain, so that no callback waits for a stage."""

import threading
import time
import traceback
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from ..errors import InputError
from ..pipeline.chain import Link
from ..pipeline.stage import Figures, Publish, Stage
from ..preprocessing.scan import Scan
from .diagnostics import ERROR, LOADING, OK, WARN, Health
from .meter import Meter
from .queue import CloudQueue

StageT = TypeVar("StageT", bound=Stage)

_IDLE = 0.25  # seconds between looks at the latched outputs


class Arrival(NamedTuple):
    """A queued scan. A message is decoded only by `read`, as it may yet be dropped."""

    frame: str
    stamp: int
    read: Callable[[], Scan]


class Worker(Generic[StageT]):
    """Loads a link's stage, and then takes the newest scan through it, for as long as it runs.

    Attributes:
        lock: Held while the stage is in use.
        loaded: Set once loading has ended, well or badly.
        stage: None until it is loaded and its kernels are compiled.
        bad_setting: Why it did not load, if the cause is the user's to mend.
        health: How the last scan went.
        figures: The stage's own, as of the last scan.
        failed: How many scans could not be used.
    """

    def __init__(
        self,
        name: str,
        link: Link[StageT],
        queue: CloudQueue[Arrival],
        publish: Publish,
        log_error: Callable[[str], object],
    ) -> None:
        self.name, self.queue, self.meter = name, queue, Meter()
        self.lock, self.loaded = threading.Lock(), threading.Event()
        self.stage: StageT | None = None
        self.bad_setting: InputError | None = None
        self.health = LOADING
        self.figures: Figures = {}
        self.failed = 0
        self._link, self._publish, self._log_error = link, publish, log_error
        self._thread: threading.Thread | None = None
        link.submit = self.submit

    def start(
        self,
        after: threading.Event | None,
        prepare: Callable[[StageT], None],
        rest: Callable[[float], float] = lambda _: 0.0,
    ) -> None:
        """Start the thread.

        Args:
            after: Loading waits for this, as two threads must not import torch at once.
            prepare: Called on the thread with the loaded stage, before its first scan.
            rest: Gives the seconds to pause after a scan, from the seconds that one usually takes.
        """
        self._thread = threading.Thread(
            target=self._work, args=(after, prepare, rest), name=self.name, daemon=True
        )
        self._thread.start()

    def submit(self, scan: Scan) -> None:
        """Queue a scan that is already decoded."""
        self.receive(Arrival(scan.cloud.frame, scan.cloud.stamp or 0, lambda: scan))

    def receive(self, arrival: Arrival) -> None:
        """Queue a scan, without waiting."""
        self.meter.arrived(arrival.frame, arrival.stamp)
        self.queue.put(arrival.frame, arrival)

    def stop(self, timeout: float) -> None:
        """End the thread, waiting up to `timeout` seconds for the scan in hand."""
        self.queue.close()
        if self._thread:
            self._thread.join(timeout)

    def is_alive(self) -> bool:
        """Whether the thread is still running."""
        return self._thread is not None and self._thread.is_alive()

    def _work(
        self,
        after: threading.Event | None,
        prepare: Callable[[StageT], None],
        rest: Callable[[float], float],
    ) -> None:
        if after is not None:
            after.wait()
        try:
            if self.queue.closed:
                return
            stage = self._link.load()
            stage.warm_up()
            prepare(stage)
            self.stage, self.health = stage, Health(OK, "ready")
        except Exception as error:
            self.bad_setting = error if isinstance(error, InputError) else None
            self._fail(error)
            return
        finally:
            self.loaded.set()
        while not self.queue.closed:
            arrival = self.queue.take(_IDLE)
            try:
                self._step(stage, arrival)
            except Exception as error:  # whatever one message does, the next gets its turn
                self.failed += 1
                self._fail(error)
            if arrival and (pause := rest(self.meter.median_time("process"))):
                time.sleep(pause)

    def _step(self, stage: StageT, arrival: Arrival | None) -> None:
        scan = arrival and arrival.read()
        with self.lock:
            if scan is None:
                stage.publish_latched(self._publish)
            else:
                with self.meter.timing("process"):
                    self._link.run(scan)
                self.meter.finished()
                warning = stage.warning
                self.health = Health(WARN, warning) if warning else Health(OK, "running")
            self.figures = stage.status()

    def _fail(self, error: Exception) -> None:
        expected = isinstance(error, InputError)
        health = Health(ERROR, str(error) if expected else repr(error))
        if not expected and health != self.health:
            self._log_error(traceback.format_exc())
        self.health = health
