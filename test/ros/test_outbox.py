import threading

from rl_pointcloud_parser.pipeline.topics import DETECTIONS, LABEL_INFO, MARKERS, TRACKS
from rl_pointcloud_parser.ros.outbox import Outbox


def test_a_stage_goes_on_while_its_messages_go_out_in_order_and_a_bad_one_is_logged():
    sent, errors, free = [], [], threading.Event()

    def publish(_topic, build):
        sent.append(build())
        return True

    outbox = Outbox(publish, lambda topic: topic != MARKERS, errors.append)
    assert outbox(DETECTIONS, lambda: free.wait(60) and "boxes")
    assert outbox(TRACKS, lambda: 1 / 0)
    assert not outbox(MARKERS, lambda: "unwanted")
    assert outbox(LABEL_INFO, lambda: "names")
    assert sent == ["names"]
    free.set()
    outbox(DETECTIONS, lambda: "more boxes")
    outbox.close()
    assert sent == ["names", "boxes", "more boxes"]
    assert ["ZeroDivisionError" in each for each in errors] == [True]
