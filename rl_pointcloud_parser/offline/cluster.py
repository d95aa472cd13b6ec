"""Run independent pieces of work in turn, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import starmap
from typing import TYPE_CHECKING, Protocol, TypeVar

from ..errors import InputError

if TYPE_CHECKING:
    from distributed import Client, Future

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_CONNECT_SECONDS = 10


class Runner(Protocol):
    """Where work is done: in this process, or on a cluster."""

    def __call__(
        self, work: Callable[[_Item], _Result], items: Iterable[_Item]
    ) -> Iterator[tuple[_Item, _Result | InputError]]:
        """Yield each item with its result, in order; with an error if its worker was lost."""


def in_turn(
    work: Callable[[_Item], _Result], items: Iterable[_Item]
) -> Iterator[tuple[_Item, _Result]]:
    """The runner of this process."""
    return ((item, work(item)) for item in items)


@contextmanager
def runner(scheduler: str | None) -> Iterator[Runner]:
    """The runner of the Dask scheduler at this address or, with none, `in_turn`."""
    if scheduler is None:
        yield in_turn
        return
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise InputError('`scheduler` needs Dask: pip install ".[cluster]"') from error
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        if not client.nthreads():
            raise InputError(f"the scheduler at {scheduler} has no workers: start `dask worker`")
        yield partial(_on_cluster, client)


def _on_cluster(
    client: "Client", work: Callable[[_Item], _Result], items: Iterable[_Item]
) -> Iterator[tuple[_Item, _Result | InputError]]:
    # Only a few items are out at a time, so that memory does not grow with their number.
    ahead = sum(client.nthreads().values()) + 1
    pending: deque[tuple[_Item, Future[_Result]]] = deque()
    for item in items:
        (sent,) = client.scatter([item], hash=False)
        pending.append((item, client.submit(work, sent, pure=False)))
        if len(pending) > ahead:
            yield _finished(*pending.popleft())
    yield from starmap(_finished, pending)


def _finished(item: _Item, future: "Future[_Result]") -> tuple[_Item, _Result | InputError]:
    from distributed import CancelledError, KilledWorker

    try:
        return item, future.result()
    except (CancelledError, KilledWorker) as error:
        return item, InputError(f"the cluster lost its worker, perhaps for want of memory: {error}")
