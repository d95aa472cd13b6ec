import numpy as np

from rl_pointcloud_parser.ros.meter import Meter


def metered(**sensors):
    meter = Meter()
    for seconds, name in sorted((t, name) for name, times in sensors.items() for t in times):
        meter.arrived(name, round(seconds * 1e9))
    return meter


def test_gaps_in_the_stamps_count_as_lost_clouds():
    meter = metered(lidar=np.delete(np.arange(30) / 10, [8, 9, 15, 22]))
    assert meter.input_figures()["lost before arrival"] == 4
    assert meter.losses().startswith("4 of the last")


def test_jitter_and_a_second_sensor_are_no_loss():
    jitter = np.random.default_rng(0).uniform(-0.01, 0.01, 40)
    meter = metered(lidar=np.arange(40) / 10 + jitter, camera=np.arange(120) / 30)
    assert (meter.received, meter.missing, meter.losses()) == (160, 0, "")
