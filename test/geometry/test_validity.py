"""Arrays and kernels agree on which points count."""

import numpy as np

from rl_pointcloud_parser import Cloud
from rl_pointcloud_parser.geometry.validity import is_valid_within, returns

XYZ = np.float32(
    [[1, 2, 3], [0, 0, 0.01], [1e38, 1e38, 0], [0, -0.0, 0], [np.nan, 1, 1], [1, 1, -np.inf]]
)


def test_a_valid_point_is_finite_and_off_the_origin():
    expected = [True, True, True, False, False, False]
    assert Cloud(XYZ).valid().tolist() == expected
    assert [is_valid_within(*point, np.inf) for point in XYZ] == expected


def test_a_return_is_neither_at_the_sensor_nor_filler():
    assert returns(XYZ).tolist() == [True, False, False, False, False, False]
