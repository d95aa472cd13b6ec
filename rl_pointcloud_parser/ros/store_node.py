"""What the mapper's and the descriptor's nodes share."""

import threading
import time
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.parameter import Parameter
from rclpy.task import Future
from std_msgs.msg import String
from std_srvs.srv import Trigger
from vision_msgs.msg import LabelInfo

from .. import runtime
from ..cloud import INVALID
from ..errors import InputError
from ..pipeline.chain import Link
from ..pipeline.stage import Figures, Store, StoreConfigT
from ..pipeline.topics import LABEL_INFO, LABELED_POINTS, MOVING_CLASSES, PARSER_MODEL
from .diagnostics import OK, WARN, Health
from .node import ChainNode
from .subscriptions import subscribe_latched
from .worker import Worker

StoreT = TypeVar("StoreT", bound=Store)

_Service = Callable[[Trigger.Request, Trigger.Response], Awaitable[Trigger.Response]]

_LIGHT_WORK, _LONGEST_REST = 0.04, 0.2  # seconds


class StoreNode(ChainNode[StoreConfigT]):
    """A node that builds something up from labelled clouds, and keeps it in `map_path`.

    A thread of its own saves and loads, so no callback waits for the disk. The worker is paused
    only while the store is copied, or a loaded one is put in place.
    """

    subscribes = LABELED_POINTS.name

    def __init__(
        self, name: str, kind: type[StoreConfigT], upstream: ChainNode | None, **options: object
    ) -> None:
        super().__init__(name, kind, upstream, **options)
        self._disk = ThreadPoolExecutor(1, f"{name} disk", runtime.prepare_background_worker)
        self._saved_at, self._saving = time.monotonic(), threading.Event()
        self._disk_error = self._last_save = ""
        # The stores of one process share a `map_path`, whichever of them it is set on.
        self._peers: list[StoreNode] = upstream._peers if isinstance(upstream, StoreNode) else []
        self._peers.append(self)

    def add_store(self, link: Link[StoreT]) -> Worker[StoreT]:
        """Run the node's stage, from what is saved, and offer its services once it has loaded."""
        if self.input:
            subscribe_latched(self, LabelInfo, LABEL_INFO.name, self._on_label_info, depth=1)
            subscribe_latched(self, LabelInfo, MOVING_CLASSES.name, self._on_moving, depth=1)
            subscribe_latched(self, String, PARSER_MODEL.name, self._on_model, depth=1)

        def prepare() -> None:
            runtime.prepare_background_worker()
            link.load().config = self.config
            if self.config.map_path:
                self._run_unattended(partial(_open, link.load()))

        return self.add_worker(self.get_name(), link, prepare, self._offer_services, _rest)

    def follow(self) -> None:
        super().follow()
        period = self.config.save_period
        if 0 < period < time.monotonic() - self._saved_at and not self._saving.is_set():
            self._saving.set()
            self._disk.submit(self._save_periodically)

    def figures(self) -> Figures:
        return super().figures() | ({"last save": self._last_save} if self._last_save else {})

    def stop(self, timeout: float) -> None:
        """End the worker, and then save, however long that takes."""
        super().stop(timeout)
        self._disk.shutdown()
        self._saving.set()  # so that `follow` starts no more saves
        if (stage := self.workers[0].stage if self.workers else None) is None:
            return
        # If `map_path` has since been set to a bad one, the last good one will do.
        for path in filter(None, dict.fromkeys([self.config.map_path, stage.file.last_path])):
            if stage.unsaved:
                self._run_unattended(partial(self._save, stage, path, last_chance=True))
        if self is self._peers[-1]:
            for worker in (peer.workers[0] for peer in self._peers):
                if worker.stage is not None:
                    worker.stage.file.release()

    def _offer_services(self, stage: Store) -> None:
        group = MutuallyExclusiveCallbackGroup()  # apart from the clouds', which must not wait
        actions = {"save": self._save, "load": self._load, "reset": self._reset}
        for name, action in actions.items():
            callback = self._service(partial(action, stage))
            self.create_service(Trigger, f"~/{name}", callback, callback_group=group)

    def _service(self, action: Callable[[], str]) -> _Service:
        async def serve(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            answer = Future(executor=self.executor)
            self._disk.submit(lambda: answer.set_result(self._attempt(action)))
            response.success, response.message = await answer
            return response

        return serve

    def _save(self, stage: Store, path: str | None = None, last_chance: bool = False) -> str:
        with self.workers[0].lock:
            write = stage.snapshot(path or self.config.map_path, last_chance=last_chance)
        try:
            self._last_save, self._disk_error = write(), ""
        except Exception:
            stage.unsaved = True
            raise
        return self._last_save

    def _save_periodically(self) -> None:
        stage = self.workers[0].stage
        if stage is not None and stage.unsaved and self.config.map_path:
            self._run_unattended(partial(self._save, stage))
        self._saved_at = time.monotonic()
        self._saving.clear()

    def _load(self, stage: Store) -> str:
        put_in_place = stage.read()
        if stage.unsaved and stage.file.last_path not in ("", self.config.map_path):
            self._save(stage, stage.file.last_path, last_chance=True)  # keep the old map
        with self.workers[0].lock:
            done, self._disk_error = put_in_place(), ""
            with suppress(InputError, OSError):  # the next save says why
                stage.file.claim(self.config.map_path)
        return done

    def _reset(self, stage: Store) -> str:
        with self.workers[0].lock:
            return stage.reset()

    def _attempt(self, action: Callable[[], str]) -> tuple[bool, str]:
        """Whether an action succeeded, and what it or its failure says."""
        try:
            return True, action()
        except (InputError, OSError) as error:
            return False, str(error)
        except Exception as error:  # the node, and the map in it, outlive any failure
            self.get_logger().error(traceback.format_exc())
            return False, repr(error)

    def _run_unattended(self, action: Callable[[], str]) -> None:
        """Run an action that has no caller to answer. Its failure stays on diagnostics."""
        success, message = self._attempt(action)
        if success:
            self.get_logger().info(message)
        else:
            self._disk_error = f"map_path: {message}"
            self.get_logger().error(self._disk_error)

    def _reconfigure(self, config: StoreConfigT) -> None:
        super()._reconfigure(config)
        for peer in self._peers:
            if peer.config.map_path != config.map_path:
                peer.set_parameters([Parameter("map_path", value=config.map_path)])

    def _health(self) -> Health:
        health = super()._health()
        if not self._disk_error:
            return health
        summary = (
            self._disk_error if health.level == OK else f"{health.summary}; {self._disk_error}"
        )
        return Health(max(health.level, WARN), summary)

    def _on_model(self, message: String) -> None:
        assert self.input
        self.input.model = message.data

    def _on_moving(self, message: LabelInfo) -> None:
        assert self.input
        self.input.moving = tuple(each.class_name for each in message.class_map)

    def _on_label_info(self, message: LabelInfo) -> None:
        assert self.input
        names = {c.class_id: c.class_name for c in message.class_map if c.class_id < INVALID}
        count = max(names, default=-1) + 1
        self.input.classes = tuple(names.get(label, f"class_{label}") for label in range(count))


def _open(stage: Store) -> str:
    """Load what is saved, if anything is, and become its one writer."""
    path = stage.config.map_path
    try:
        return stage.load() if stage.is_saved() else f"{stage.file.at(path)} will be a new file"
    finally:
        stage.file.claim(path)


def _rest(busy: float) -> float:
    """Seconds to pause after a scan that took `busy`, which leaves the parser its cores."""
    return min(max(4 * (busy - _LIGHT_WORK), 0), _LONGEST_REST)
