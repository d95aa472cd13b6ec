"""`mapper_node`: a labelled voxel map from the clouds of one sensor or several."""

from ..config import MapperConfig
from ..pipeline import topics
from .node import ChainNode
from .process import run
from .store_node import StoreNode


class MapperNode(StoreNode[MapperConfig]):
    """Subscribes to `labeled_points`, on which any clouds will do."""

    publishes = (topics.SEMANTIC_MAP, topics.LOCAL_MAP, topics.OCCUPANCY, topics.MAP_OBJECTS)

    def __init__(self, upstream: ChainNode | None = None, **options: object) -> None:
        super().__init__("mapper_node", MapperConfig, upstream, **options)
        self.mapper = self.add_store(self.chain.add_mapper(self.config, self.publish))


def main() -> None:
    run(MapperNode)
