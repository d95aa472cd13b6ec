"""When each of the mapper's topics is due."""

import math

from ..config import MapperConfig
from .topics import LOCAL_MAP, MAP_OBJECTS, OCCUPANCY, SEMANTIC_MAP, Topic

_LATCHED = (SEMANTIC_MAP, OCCUPANCY, MAP_OBJECTS)
_LOCAL_PERIOD = 0.2  # seconds
_JITTER = 0.05  # share of a period by which a scan may be early, and still count as on time
_IDLE_CALLS = 4  # a second's worth of a node's calls between scans


class MapSchedule:
    """While scans come, each topic has its period. Once they stop, the latched ones catch up.

    Times are seconds on the map's clock.
    """

    def __init__(self, changed: bool) -> None:
        """`changed` says that the latched topics are out of date from the start."""
        self._sent: dict[Topic, float] = {}
        self._stale = set(_LATCHED if changed else ())
        self._idle_calls = _IDLE_CALLS

    def note_scan(self) -> None:
        """The map has changed."""
        self._stale, self._idle_calls = set(_LATCHED), 0

    def note_sent(self, topic: Topic, now: float) -> None:
        """A topic is up to date."""
        self._sent[topic] = now
        self._stale.discard(topic)

    def note_idle(self) -> bool:
        """Count a call between scans, and say whether the scans have stopped."""
        self._idle_calls += 1
        return self._idle_calls >= _IDLE_CALLS

    def restart(self) -> None:
        """Make every topic due, for a new clock."""
        self._sent.clear()

    def due(self, config: MapperConfig, now: float) -> list[Topic]:
        """The topics whose period has passed."""
        periods = {
            SEMANTIC_MAP: config.map_period,
            LOCAL_MAP: _LOCAL_PERIOD,
            OCCUPANCY: config.occupancy_period,
            MAP_OBJECTS: config.occupancy_period,
        }
        return [
            topic
            for topic, period in periods.items()
            if now >= self._sent.get(topic, -math.inf) + (1 - _JITTER) * period
        ]

    def stale(self) -> list[Topic]:
        """The latched topics that are out of date."""
        return [topic for topic in _LATCHED if topic in self._stale]
