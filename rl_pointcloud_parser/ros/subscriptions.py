"""Subscriptions that match whatever publishes, and that can say why nothing comes."""

from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from tf2_msgs.msg import TFMessage

from ..io.pointcloud2 import POINT_CLOUD
from ..io.transforms import TransformBuffer
from .convert import type_name_of
from .environment import shipped_profile

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

MessageT = TypeVar("MessageT")


def qos(depth: int, *, reliable: bool = True, latched: bool = False) -> QoSProfile:
    """A keep-last profile."""
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )


def subscribe(
    node: Node,
    kind: type[MessageT],
    topic: str,
    callback: Callable[[MessageT], None],
    profile: QoSProfile,
) -> Subscription:
    """Subscribe without rclpy's warning of a QoS mismatch, as the callers deal with those."""
    quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
    return node.create_subscription(kind, topic, callback, profile, event_callbacks=quiet)


def subscribe_latched(
    node: Node, kind: type[MessageT], topic: str, callback: Callable[[MessageT], None], depth: int
) -> None:
    """Hear a latched topic, also from a bag that plays it unlatched. Messages may come twice."""
    for latched in (True, False):
        subscribe(node, kind, topic, callback, qos(depth, latched=latched))


class MatchedSubscription(Generic[MessageT]):
    """A subscription whose QoS follows the publishers', as long as `follow` is called now and then.

    A reliable subscriber hears nothing from a best-effort publisher, and a best-effort one loses
    large messages from any. So it is reliable exactly when all publishers are.

    Attributes:
        topic: The topic's full name, after remapping.
        reliable: Whether it is reliable now.
    """

    def __init__(
        self,
        node: Node,
        kind: type[MessageT],
        topic: str,
        callback: Callable[[MessageT], None],
        reliability: str = "auto",
        depth: int = 5,
    ) -> None:
        self._node, self._kind, self._name = node, kind, topic
        self._callback, self._reliability, self._depth = callback, reliability, depth
        self.reliable, self._latched = reliability != "best_effort", False
        self._subscription = self._subscribe()
        self.topic: str = self._subscription.topic_name
        self.follow()

    def follow(self) -> None:
        """Subscribe anew if the publishers have changed their QoS."""
        if not (offers := self._offers()):
            return
        reliable = self.reliable
        if self._reliability == "auto":
            reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        if (reliable, latched) != (self.reliable, self._latched):
            self.reliable, self._latched = reliable, latched
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._subscribe()

    def why_silent(self) -> str:
        """The likeliest reason that no cloud arrives."""
        offers = self._offers()
        if self.reliable and any(o.reliability != ReliabilityPolicy.RELIABLE for o in offers):
            return (
                f"QoS mismatch on {self.topic}: its publisher is best effort and this subscriber "
                "is reliable; set reliability to auto"
            )
        if offers and self.reliable:
            return f"{self.topic} has a publisher, but it sends nothing: is it paused or starting?"
        if offers:
            return (
                f"{self.topic} has a publisher, but nothing arrives. Best effort loses large "
                "clouds: make the driver reliable, or start it with "
                f"FASTRTPS_DEFAULT_PROFILES_FILE={shipped_profile()}"
            )
        if others := self._node.get_publishers_info_by_topic(self.topic):
            livox = " (set Livox's xfer_format to 0)" if "livox" in others[0].topic_type else ""
            return f"{self.topic} carries {others[0].topic_type}, not PointCloud2{livox}"
        if topics := cloud_topics(self._node):
            return f"nothing publishes {self.topic}; clouds are on {', '.join(topics)}"
        return (
            f"nothing publishes {self.topic} or any other cloud: start the driver, and check that "
            "ROS_DOMAIN_ID is the same"
        )

    def _offers(self) -> list[QoSProfile]:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        return [one.qos_profile for one in publishers if one.topic_type == type_name_of(self._kind)]

    def _subscribe(self) -> Subscription:
        profile = qos(self._depth, reliable=self.reliable, latched=self._latched)
        return subscribe(self._node, self._kind, self._name, self._callback, profile)


def cloud_topics(node: Node) -> list[str]:
    """The PointCloud2 topics that something other than this package's nodes publishes."""
    ours = ("parser_node", "mapper_node", "descriptor_node", node.get_name())
    return sorted(
        topic
        for topic, types in node.get_topic_names_and_types()
        if POINT_CLOUD in types
        and any(one.node_name not in ours for one in node.get_publishers_info_by_topic(topic))
    )


def listen_to_tf(
    node: Node, buffer: TransformBuffer, on_news: Callable[[], None]
) -> MatchedSubscription[TFMessage]:
    """Fill the buffer from /tf and /tf_static. The result is the subscription to /tf."""

    def receive(message: TFMessage, static: bool) -> None:
        buffer.add_message(message, static)
        on_news()

    subscribe_latched(node, TFMessage, "/tf_static", partial(receive, static=True), depth=100)
    return MatchedSubscription(node, TFMessage, "/tf", partial(receive, static=False), depth=100)
