"""What every node shares: parameters, publishers, a worker for each stage, and diagnostics."""

import time
from collections.abc import Callable
from typing import ClassVar, Generic, TypeVar

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from ..config import StageConfig
from ..pipeline.chain import Chain, Link
from ..pipeline.stage import Figures, Message, Stage
from ..pipeline.topics import Topic
from .cloud_input import CloudInput
from .convert import message_class, to_message
from .diagnostics import LOADING, OK, WARN, Health, Reporter
from .meter import Meter
from .parameters import declare
from .queue import CloudQueue
from .subscriptions import qos
from .worker import Arrival, Worker

ConfigT = TypeVar("ConfigT", bound=StageConfig)
StageT = TypeVar("StageT", bound=Stage)

_STARVED = 3.0  # seconds without a cloud
_FOLLOW_PERIOD = 0.25  # seconds between looks at the publishers


class ChainNode(Node, Generic[ConfigT]):
    """Runs links of the chain. A subclass lists its topics and adds its workers.

    Attributes:
        config: The parameters' values.
        chain: Shared with the nodes before it in this process.
        input: Its subscription to clouds; None if its scans come in memory.
        workers: In the order in which a scan passes through them.
    """

    subscribes: ClassVar[str]
    publishes: ClassVar[tuple[Topic, ...]]
    # Only then do gaps in the stamps mean lost clouds. Further down, they are the parser's drops.
    reads_sensor: ClassVar[bool] = False

    def __init__(
        self, name: str, kind: type[ConfigT], upstream: "ChainNode | None", **options: object
    ) -> None:
        """`upstream` is the node before it in this process, if any. `options` are rclpy's."""
        super().__init__(name, **options)
        self.config: ConfigT = declare(self, kind, self._reconfigure)
        self.chain: Chain = Chain() if upstream is None else upstream.chain
        self.input = CloudInput(self, self.config) if upstream is None else None
        self.workers: list[Worker] = []
        self._upstream = upstream
        self._outputs = {
            topic: self.create_publisher(
                message_class(topic.type),
                topic.name,
                qos(1, latched=True) if topic.latched else qos(5),
            )
            for topic in self.publishes
        }
        self._publishing, self._reporter = Meter(), Reporter(self)
        self._listening_since: float | None = None
        self._on_load: dict[Worker, Callable[[], None]] = {}

        # Simulated time may stand still, or never start, and the node must still say why.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_FOLLOW_PERIOD, self.follow, clock=steady)
        self.create_timer(1.0, self._report, clock=steady)

    def add_worker(
        self,
        name: str,
        link: Link[StageT],
        prepare: Callable[[], None],
        on_load: Callable[[StageT], None] = lambda _: None,
        rest: Callable[[float], float] = lambda _: 0.0,
    ) -> Worker[StageT]:
        """Run a link on a thread of its own. Workers load one after another, as they are added.

        Args:
            prepare: Called on that thread, once the stage has loaded.
            on_load: Called after that on the node's own thread, where callbacks run.
            rest: Gives the seconds to pause after a scan, from the seconds that one usually takes.
        """
        source = None if self.workers else self.input  # only the first worker takes messages
        queue = source.queue if source else CloudQueue[Arrival]()
        worker = Worker(name, link, queue, self.publish, self.get_logger().error)
        before = self.workers or (self._upstream.workers if self._upstream else [])

        def prepare_stage(stage: StageT) -> None:
            if source:
                source.tf_lookup.warm_up()
            prepare()
            stage.config = self.config  # a parameter may have been set meanwhile

        def on_loaded() -> None:
            if worker.stage is not None:
                on_load(worker.stage)
                if source:
                    source.subscribe(self.subscribes, worker.receive)
            self._listening_since = time.monotonic()
            self._report()

        after = before[-1].loaded if before else None
        self.workers.append(worker)
        self._on_load[worker] = on_loaded
        worker.start(after, prepare_stage, rest)
        return worker

    def publish(self, topic: Topic, build: Callable[[], Message]) -> bool:
        """Build and send a message if its topic has a subscriber, and say whether it has."""
        if not self.is_wanted(topic):
            return False
        with self._publishing.timing(f"publish {topic.name}"):
            self._outputs[topic].publish(to_message(topic.type, build()))
        return True

    def is_wanted(self, topic: Topic) -> bool:
        """Whether one of its topics has a subscriber."""
        return bool(self._outputs[topic].get_subscription_count())

    def follow(self) -> None:
        """Connect what has loaded, and keep the subscriptions matched to the publishers.

        Raises:
            InputError: A stage cannot load with these settings.
        """
        for worker in [worker for worker in self._on_load if worker.loaded.is_set()]:
            if worker.bad_setting:
                raise worker.bad_setting
            self._on_load.pop(worker)()
        if self.input:
            self.input.follow()

    def figures(self) -> Figures:
        """For diagnostics. Rates and times are those of the last worker."""
        first, last = self.workers[0], self.workers[-1]
        figures = {
            **first.meter.input_figures(),
            **last.meter.output_figures(),
            **self._publishing.times(),
        }
        figures["dropped"] = sum(worker.queue.dropped for worker in self.workers)
        figures["failed"] = sum(worker.failed for worker in self.workers)
        for worker in self.workers:
            figures |= worker.figures
        return figures | (self.input.figures() if self.input else {})

    def stop(self, timeout: float) -> None:
        """End the workers, waiting up to `timeout` seconds in all for the scans in hand."""
        for worker in self.workers:
            worker.queue.close()
        end = time.monotonic() + timeout
        for worker in self.workers:
            worker.stop(max(end - time.monotonic(), 0))

    def is_working(self) -> bool:
        """Whether any worker is still running."""
        return any(worker.is_alive() for worker in self.workers)

    def _reconfigure(self, config: ConfigT) -> None:
        self.config = config
        if self.input:
            self.input.tf_lookup.config = config
        for worker in self.workers:
            if worker.stage is not None:
                worker.stage.config = config

    def _health(self) -> Health:
        if self._on_load or self._listening_since is None:
            return LOADING
        worst = max((worker.health for worker in reversed(self.workers)), key=lambda h: h.level)
        if any(worker.stage is None for worker in self.workers):
            return worst
        meter, subscription = self.workers[0].meter, self.input and self.input.subscription
        if min(meter.silence(), time.monotonic() - self._listening_since) > _STARVED:
            cause = subscription.why_silent() if subscription else "the parser has sent nothing"
            return Health(WARN, cause)
        warning = self.input.warning if self.input else ""
        if worst.level == OK and not warning and self.reads_sensor:
            warning = meter.losses()
        if warning and worst.level == WARN:
            return Health(WARN, f"{worst.summary}; {warning}")
        return Health(WARN, warning) if warning and worst.level == OK else worst

    def _report(self) -> None:
        self._reporter.report(self._health(), self.figures())
