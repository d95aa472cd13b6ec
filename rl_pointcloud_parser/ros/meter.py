"""Rates, gaps and times of a stream of clouds, for diagnostics."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from ..pipeline.stage import Figures

_WINDOW = 50  # clouds


class Meter:
    """Counts what arrives and how long each step takes. Any thread may call it.

    Attributes:
        received: Clouds that have arrived.
        missing: Clouds that the gaps in the stamps say were lost on the way here.
    """

    def __init__(self) -> None:
        self.received = self.missing = 0
        self._lock = threading.Lock()
        self._arrivals: deque[float] = deque(maxlen=_WINDOW)
        self._stamps: deque[tuple[str, int]] = deque(maxlen=_WINDOW)
        self._periods: deque[tuple[str, int]] = deque(maxlen=_WINDOW)
        self._gaps: deque[int] = deque(maxlen=_WINDOW)
        self._finishes: deque[float] = deque(maxlen=_WINDOW)
        self._steps: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_WINDOW))

    def arrived(self, sensor: str, stamp: int) -> None:
        """Note a cloud, with its stamp in nanoseconds."""
        with self._lock:
            self.received += 1
            self._arrivals.append(time.monotonic())
            last = next((t for name, t in reversed(self._stamps) if name == sensor), stamp)
            self._stamps.append((sensor, stamp))
            if 0 < (step := stamp - last) < 10e9:
                usual = [period for name, period in self._periods if name == sensor]
                if len(usual) >= 3:
                    # The lower quartile is the sensor's period even when most clouds are lost.
                    self._gaps.append(max(round(step / sorted(usual)[len(usual) // 4]) - 1, 0))
                    self.missing += self._gaps[-1]
                self._periods.append((sensor, step))

    def finished(self) -> None:
        """Note that a cloud went through."""
        with self._lock:
            self._finishes.append(time.monotonic())

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        """Time the block as one run of a named step."""
        start = time.monotonic()
        yield
        self.took(step, time.monotonic() - start)

    def took(self, step: str, seconds: float) -> None:
        """Note one run of a named step."""
        with self._lock:
            self._steps[step].append(seconds)

    def median_time(self, step: str) -> float:
        """The median seconds of a step's recent runs; 0 before its first."""
        with self._lock:
            return median(self._steps.get(step, [0.0]))

    def silence(self) -> float:
        """Seconds since the last cloud; infinite before the first."""
        with self._lock:
            return time.monotonic() - self._arrivals[-1] if self._arrivals else float("inf")

    def losses(self) -> str:
        """What the recent gaps in the stamps say, if a tenth of the clouds or more are lost."""
        with self._lock:
            lost, sent = sum(self._gaps), sum(self._gaps) + len(self._gaps)
        if lost < max(0.1 * sent, 3):
            return ""
        return (
            f"{lost} of the last {sent} clouds never arrived, going by their stamps: DDS loses "
            "large clouds from a best-effort publisher, or the driver skips them"
        )

    def input_figures(self) -> Figures:
        """The recent rate at which clouds come, and the counts so far."""
        with self._lock:
            return {
                "input rate (Hz)": _rate(self._arrivals),
                "received": self.received,
                "lost before arrival": self.missing,
            }

    def output_figures(self) -> Figures:
        """The recent rate at which clouds go through, and the times of the steps."""
        with self._lock:
            rate = _rate(self._finishes)
        return {"output rate (Hz)": rate, **self.times()}

    def times(self) -> Figures:
        """The median milliseconds of each step's recent runs."""
        with self._lock:
            return {f"{step} (ms)": round(1e3 * median(t), 1) for step, t in self._steps.items()}


def _rate(moments: deque[float]) -> float:
    recent = [moment for moment in moments if moment > time.monotonic() - 5]
    return round((len(recent) - 1) / (recent[-1] - recent[0]), 1) if len(recent) > 1 else 0.0
