"""`descriptor_node`: an embedding for each object, its name, and the id that it had before."""

from ..config import DescriptorConfig
from ..pipeline import topics
from .node import ChainNode
from .process import run
from .store_node import StoreNode


class DescriptorNode(StoreNode[DescriptorConfig]):
    """Subscribes to the parser's `labeled_points`."""

    publishes = (topics.EMBEDDINGS, topics.MATCH_MARKERS)

    def __init__(self, upstream: ChainNode | None = None, **options: object) -> None:
        super().__init__("descriptor_node", DescriptorConfig, upstream, **options)
        self.descriptor = self.add_store(self.chain.add_descriptor(self.config, self.publish))


def main() -> None:
    run(DescriptorNode)
