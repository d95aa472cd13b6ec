import numpy as np
import pytest
import trimesh
from PIL import Image

from rl_pointcloud_parser import InputError
from rl_pointcloud_parser.io.datasets import read_labelled
from rl_pointcloud_parser.training.recipe import Recipe, Source, find_recipe, read_recipe
from rl_pointcloud_parser.training.truth import read_truth


def classes_in(name, data, split):
    """The class of each point of the one file that a shipped recipe finds."""
    recipe = read_recipe(find_recipe(name), Recipe)
    source = recipe.sources[name]
    (path,) = source.files(data, split)
    truth = read_truth(recipe, source, path)
    return truth.cloud, [recipe.model.classes[t] if t >= 0 else None for t in truth.targets]


def test_s3dis_is_read_as_published_stray_character_and_all(tmp_path):
    for room in ("office_1", "hallway_12"):
        (tmp_path / "Area_5" / room / "Annotations").mkdir(parents=True)
    (tmp_path / "Area_5/Area_5_alignmentAngle.txt").write_text("## Global alignment angle")
    folder = tmp_path / "Area_5/hallway_12/Annotations"
    (folder / "ceiling_1.txt").write_bytes(b"1 2 3 185\x10187 182\n1 2 3 103.0\x100000 9 9\n")
    (folder / "chair_10.txt").write_bytes(b"4.5 5 6 1.000000 2 3 \r\n")
    (folder / "stairs_1.txt").write_bytes(b"7 8 9 4 5 6\n\n")
    recipe = read_recipe(find_recipe("s3dis"), Recipe)
    hallway, office = recipe.sources["s3dis"].files(tmp_path, "test")
    truth = read_truth(recipe, recipe.sources["s3dis"], hallway)
    cloud, targets = truth.cloud, truth.targets
    assert [recipe.model.classes[target] for target in targets] == ["ceiling", "chair", "clutter"]
    assert cloud.xyz[:, 0].tolist() == [1, 4.5, 7]
    assert cloud.rgb.tolist() == [[185, 187, 182], [1, 2, 3], [4, 5, 6]]
    assert cloud.fields["instance"].tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="no Annotations"):
        read_labelled(office, 0.1)


def test_semantickitti_is_read_as_published(tmp_path):
    folder = tmp_path / "sequences/08"
    for part in ("velodyne", "labels"):
        (folder / part).mkdir(parents=True)
    np.array([[1, 2, -1, 0.5]] * 3, "<f4").tofile(folder / "velodyne/000000.bin")
    np.array([40, 252 | 7 << 16, 0], "<u4").tofile(folder / "labels/000000.label")
    cloud, classes = classes_in("semantickitti", tmp_path, "test")
    assert classes == ["road", "car", None]
    assert cloud.fields["instance"].tolist() == [0, 7, 0]
    (folder / "labels/000000.label").write_bytes(b"1234")
    with pytest.raises(InputError, match="a label for each"):
        classes_in("semantickitti", tmp_path, "test")


def test_a_ply_mesh_is_sampled_by_area_with_its_faces_labels(tmp_path):
    (path := tmp_path / "mesh.ply").write_text(
        "ply\nformat ascii 1.0\nelement vertex 5\n"
        + "".join(f"property float {axis}\n" for axis in "xyz")
        + "".join(f"property uchar {channel}\n" for channel in ("red", "green", "blue"))
        + "element face 2\nproperty list uchar int vertex_indices\nproperty int label\nend_header\n"
        "0 0 1 0 9 9\n2 0 1 200 9 9\n2 1 1 200 9 9\n0 1 1 0 9 9\n0 0 2 0 9 9\n"
        "4 0 1 2 3 5\n3 0 3 4 6\n"
    )
    cloud = read_labelled(path, spacing=0.05)
    assert np.bincount(cloud.fields["label"])[5:] == pytest.approx([800, 200], abs=2)
    assert cloud.xyz[cloud.fields["label"] == 5, 2] == pytest.approx(1)
    assert cloud.rgb[:, 0] == pytest.approx(100 * cloud.xyz[:, 0], abs=0.51)
    with pytest.raises(InputError, match="`scale`"):
        read_labelled(path, spacing=1e-5)


def test_an_obj_models_parts_are_named_instances_in_their_materials_colours(tmp_path):
    Image.fromarray(np.uint8([[[255, 0, 0]], [[0, 0, 255]]])).save(tmp_path / "red_on_blue.png")
    (tmp_path / "house.mtl").write_text(
        "newmtl green\nKd 0 1 0\nnewmtl flag\nKd 1 1 1\nmap_Kd red_on_blue.png\n"
    )
    corners = [(0, 0), (1, 0), (1, 1), (0, 1)]
    lines = ["mtllib house.mtl", *(f"vt {u} {v}" for u, v in corners)]
    parts = [("chair.001", "green"), ("chair.002", "green"), ("wall", "flag")]
    for depth, (name, material) in enumerate(parts):
        lines += [f"o {name}", *(f"v {100 * x} {100 * y} {100 * depth}" for x, y in corners)]
        lines += [
            f"usemtl {material}",
            "f " + " ".join(f"{4 * depth + k}/{k}" for k in (1, 2, 3, 4)),
        ]
    lines += ["v 0 0 300", "v 100 0 300", "v 0 100 300", "usemtl green", "f 13/1 14/1 15/1"]
    (path := tmp_path / "house.obj").write_text("\n".join(lines))
    cloud = Source(labels={"name": {"wall": "wall"}}, up="y", scale=0.01).read(path, spacing=0.05)
    names, height = cloud.fields["name"], cloud.xyz @ cloud.pose[2, :3]
    assert np.bincount(cloud.fields["instance"])[1:] == pytest.approx([400, 400, 600], abs=2)
    assert (cloud.rgb[names == "chair"] == [0, 255, 0]).all()
    flag = (names == "wall") & (cloud.xyz[:, 2] < 2.5)
    assert np.array_equal(cloud.rgb[flag, 0] > 127, height[flag] > 0.5)
    assert (cloud.rgb[(names == "wall") & ~flag] == [0, 255, 0]).all()
    trimesh.load_scene(path, split_objects=True).export(path.with_suffix(".glb"))
    assert len(read_labelled(path.with_suffix(".glb"), 5)) == pytest.approx(1400, abs=4)
    path.write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf -3 -2 -1\n")
    with pytest.raises(InputError, match="absolute indices"):
        read_labelled(path, 0.1)
