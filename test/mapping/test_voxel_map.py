import numpy as np
import pytest

from rl_pointcloud_parser.cloud import Cloud
from rl_pointcloud_parser.errors import InputError
from rl_pointcloud_parser.mapping.voxel_map import VoxelMap
from rl_pointcloud_parser.models.choice import suitable_voxel_size

POINT = np.array([[1.02, 0.02, 0.02]])


def at(x, y=0.0, z=0.0):
    pose = np.eye(4)
    pose[:3, 3] = x, y, z
    return pose


def patch(side=20, step=0.1):
    x, y = np.meshgrid(*[(np.arange(side) + 0.5) * step] * 2)
    return np.c_[x.ravel(), y.ravel(), np.full(side**2, -1.01)]


def labelled(label, confidence=1.0, instance=0, xyz=POINT, frame=""):
    fields = {"label": label, "confidence": confidence, "instance": instance}
    return Cloud(xyz, frame=frame, fields={k: np.full(len(xyz), v) for k, v in fields.items()})


def only(voxel_map, field):
    return voxel_map.cloud().fields[field].item()


def in_order(xyz):
    return xyz[np.lexsort(xyz.round(3).T)]


def test_a_voxel_holds_the_mean_of_its_points():
    voxel_map = VoxelMap(0.1, 1000)
    voxel_map.add(Cloud(POINT, rgb=[[130, 0, 255]], intensity=[10]))
    voxel_map.add(Cloud(POINT + 0.04, rgb=[[140, 2, 255]], intensity=[30]))
    voxel_map.add(Cloud(POINT + 0.02))  # from a sensor with no colour
    cloud = voxel_map.cloud()
    assert cloud.xyz == pytest.approx(POINT + 0.02, abs=1e-6)
    assert (cloud.rgb.tolist(), cloud.intensity.tolist()) == ([[135, 1, 255]], [20])
    assert only(voxel_map, "label") == 255


def test_a_dense_sweep_is_not_biased_towards_where_it_enters_a_voxel():
    voxel_map = VoxelMap(0.1, 1000)
    voxel_map.add(Cloud(POINT + np.outer(np.arange(400) * 0.025 - 0.0075, [0, 1, 0])))
    assert np.mean(voxel_map.cloud().xyz[:, 1] % 0.1) == pytest.approx(0.05, abs=1e-4)


@pytest.mark.parametrize("origin", [(388096, 3948996, 0), (200000, 0, 412), (-5e6, -9e6, -50)])
@pytest.mark.parametrize("posed", [True, False])
def test_points_5_cm_apart_survive_any_origin(origin, posed):
    voxel_map, xyz = VoxelMap(0.05, 10_000), patch(step=0.05)
    cloud = Cloud(xyz.astype("f4"), pose=at(*origin)) if posed else Cloud(xyz + origin)
    for _ in range(3):
        voxel_map.add(cloud, clear=posed)
    assert np.abs(in_order(voxel_map.cloud().xyz - origin) - in_order(xyz)).max() < 1e-5


def test_labels_are_fused_by_confidence_and_can_change():
    voxel_map = VoxelMap(0.1, 1000)
    for label, confidence in [(1, 0.9), (2, 0.3), (3, 0.4), (4, 0.3), (2, 0.3)]:
        voxel_map.add(labelled(label, confidence))
    assert voxel_map.labels_at(np.r_[POINT, POINT + 1]).tolist() == [1, 255]
    for _ in range(500):
        voxel_map.add(labelled(1))
    assert only(voxel_map, "confidence") == pytest.approx(1)
    for _ in range(20):
        voxel_map.add(labelled(2))
    assert only(voxel_map, "label") == 2


def test_neighbours_outvote_a_stray_label_but_not_a_pole():
    voxel_map, pole = VoxelMap(0.1, 2000), np.c_[[[0.55, 0.55]] * 9, np.arange(9) / 10 - 0.91]
    voxel_map.add(labelled(0, xyz=patch()[np.arange(400) != 210]), clear=False)
    voxel_map.add(labelled(7, 0.8, 4, patch()[210:211]), clear=False)
    voxel_map.add(labelled(6, 0.8, 5, pole), clear=False)
    assert voxel_map.labels_at(np.r_[patch()[210:211], pole[1:]]).tolist() == [0] + [6] * 8
    fields = voxel_map.cloud().fields
    assert set(zip(fields["label"], fields["instance"], strict=True)) == {(0, 0), (6, 5)}


def test_an_instance_goes_with_its_label():
    voxel_map, seen = VoxelMap(0.1, 1000), []
    for label, confidence, instance in [
        (7, 0.9, 5),
        (8, 0.2, 6),
        (7, 0.2, 0),
        (0, 1, 0),
        (0, 1, 0),
    ]:
        voxel_map.add(labelled(label, confidence, instance))
        seen.append(only(voxel_map, "instance"))
    assert seen[:3] + seen[-1:] == [5, 5, 5, 0]


def test_two_sensors_instances_do_not_collide():
    voxel_map = VoxelMap(0.1, 1000)
    voxel_map.add(labelled(7, instance=1, frame="front"))
    voxel_map.add(labelled(7, instance=1, frame="rear", xyz=-POINT))
    assert sorted(voxel_map.cloud().fields["instance"]) == [1, 2**24 + 1]


def test_invalid_and_far_points_are_left_out():
    voxel_map = VoxelMap(0.1, 1000)
    bad = [[np.nan, 0, 0], [np.inf, 0, 0], [0, 0, 0], [3e38, 0, 0]]
    for cloud in (Cloud(np.zeros((0, 3))), Cloud(bad), labelled(255), Cloud([[60, 0, 0]])):
        voxel_map.add(cloud, max_range=50)
    assert len(voxel_map) == len(voxel_map.cloud()) == 0
    voxel_map.add(Cloud(np.r_[bad, POINT], intensity=np.full(5, np.nan)))
    assert voxel_map.cloud().intensity.tolist() == [0]


@pytest.mark.parametrize(
    ("cloud", "cause"), [(Cloud(POINT, pose=at(1e6)), "too far"), (labelled(-1), "0 to 255")]
)
def test_a_bad_cloud_is_refused_and_nothing_is_lost(cloud, cause):
    voxel_map = VoxelMap(0.1, 1000)
    voxel_map.add(Cloud(POINT))
    with pytest.raises(InputError, match=cause):
        voxel_map.add(cloud)
    assert voxel_map.cloud().xyz == pytest.approx(POINT)


def test_a_long_drive_keeps_to_the_cap_and_keeps_the_newest():
    voxel_map, xyz = VoxelMap(0.1, 10_000), patch()
    for n in range(1000):
        voxel_map.add(Cloud(xyz, pose=at(5.0 * n)), clear=False)
        assert len(voxel_map) <= 10_000
    assert len(voxel_map) > 8000
    assert len(voxel_map) + voxel_map.evicted == 1000 * len(xyz)
    assert all(voxel_map.holds(xyz + at(5.0 * n)[:3, 3]).all() for n in range(985, 1000))


def test_what_is_seen_again_is_not_evicted():
    voxel_map = VoxelMap(0.1, 4000)
    for n in range(1, 50):
        voxel_map.add(Cloud(patch(), pose=at(10.0 * n)), clear=False)
        if n % 3 == 1:
            voxel_map.add(Cloud(patch()[:1] if n > 1 else patch()), clear=False)
    assert voxel_map.holds(patch()).all()


def test_a_scan_larger_than_the_cap_keeps_what_is_near():
    voxel_map = VoxelMap(0.1, 4000)
    voxel_map.add(Cloud(patch(side=200)))
    assert len(voxel_map) <= 4000
    assert voxel_map.holds(patch()).all()


def test_the_store_agrees_with_a_dict_through_adding_and_forgetting():
    rng, voxel_map, last_seen = np.random.default_rng(0), VoxelMap(1.0, 8192), {}
    for scan in range(1, 60):
        cells = rng.integers(-40, 40, (1000, 3)) // [1, 1, 20]
        voxel_map.add(Cloud(cells + 0.5), clear=False)
        voxel_map.forget_before(oldest := max(scan - rng.integers(8), 0))
        last_seen |= dict.fromkeys(map(tuple, cells), scan)
        last_seen = {cell: seen for cell, seen in last_seen.items() if seen >= oldest}
        assert set(map(tuple, np.floor(voxel_map.cloud().xyz))) == set(last_seen)
        assert voxel_map.holds(np.array(list(last_seen)) + 0.5).all()
    assert (len(voxel_map), voxel_map.evicted) == (len(last_seen), 0)


@pytest.mark.parametrize("radius", [0.0, 3.3, 1e5])
def test_the_local_map_is_the_ball_about_a_point(radius):
    voxel_map = VoxelMap(0.1, 50_000)
    voxel_map.add(Cloud(np.random.default_rng(0).uniform(-8, 8, (5000, 3))))
    xyz, center = voxel_map.cloud().xyz, np.array([1, -2, 3])
    wanted = xyz[np.linalg.norm(xyz - center, axis=1) <= radius]
    assert np.array_equal(in_order(voxel_map.around(center, radius).xyz), in_order(wanted))


@pytest.mark.parametrize(("radius", "size"), [(4, 0.05), (14, 0.1), (50, 0.2)])
def test_the_voxel_size_suits_the_scan(radius, size):
    assert suitable_voxel_size(Cloud(patch(step=radius / 14) + 1000)) == size
