"""Every topic that the chain publishes. docs/nodes.md says what each holds."""

from typing import NamedTuple

from . import messages
from .messages import POINT_CLOUD


class Topic(NamedTuple):
    """An output: its message type, whether late subscribers get it, and whether bags do."""

    name: str
    type: str
    latched: bool = False
    recorded: bool = True


OBSTACLE_POINTS = Topic("obstacle_points", POINT_CLOUD)
GROUND_POINTS = Topic("ground_points", POINT_CLOUD)

LABEL_INFO = Topic("label_info", messages.LABEL_INFO, latched=True)
MOVING_CLASSES = Topic("moving_classes", messages.LABEL_INFO, latched=True)
PARSER_MODEL = Topic("parser_model", messages.STRING, latched=True)
LABELED_POINTS = Topic("labeled_points", POINT_CLOUD)
DETECTIONS = Topic("detections", messages.DETECTIONS)
TRACKS = Topic("tracks", POINT_CLOUD)
MARKERS = Topic("markers", messages.MARKERS)
SEARCH_MARKERS = Topic("search_markers", messages.MARKERS, recorded=False)

SEMANTIC_MAP = Topic("semantic_map", POINT_CLOUD, latched=True)
OCCUPANCY = Topic("occupancy", messages.OCCUPANCY_GRID, latched=True)
MAP_OBJECTS = Topic("map_objects", messages.DETECTIONS, latched=True)
LOCAL_MAP = Topic("local_map", POINT_CLOUD)

EMBEDDINGS = Topic("embeddings", POINT_CLOUD)
MATCH_MARKERS = Topic("match_markers", messages.MARKERS)
