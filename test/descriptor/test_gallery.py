import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from rl_pointcloud_parser import Cloud, Descriptor, InputError
from rl_pointcloud_parser.descriptor.gallery import Gallery, maker_of
from rl_pointcloud_parser.descriptor.naming import Namer

NAMES = ["a", "b", "c", "Stühle", "e", "pallet"]


@pytest.fixture
def gallery(street, blobs):
    gallery = Gallery(street)
    for vector, xyz, name in zip(street.embed(blobs), blobs, NAMES, strict=True):
        gallery.add(vector, xyz, name)
    return gallery


def nearest_names(gallery, vectors, least):
    scores = np.c_[gallery.scores(vectors), np.full(len(vectors), least)]
    names = [*map(gallery.name, range(len(gallery))), ""]
    return [names[row] for row in scores.argmax(1)], scores.max(1)


def test_like_things_are_named_and_others_unknown(gallery, street, blobs):
    gallery.remove(np.array([0, 1]))  # two or three points make a stick, which is like a pole
    pole = np.c_[np.ones((80, 2)), np.linspace(0, 8, 80)]
    vectors = street.embed([blobs[-1][::2], pole])
    assert nearest_names(gallery, vectors, street.thresholds.alike)[0] == ["pallet", ""]
    assert nearest_names(Gallery(street), vectors, -1)[0] == ["", ""]


def test_a_full_gallery_drops_the_entry_seen_longest_ago(street):
    gallery = Gallery(street, 3)
    for row, turn in enumerate([5, 2, 7, 8]):
        gallery.add(np.eye(64)[row], np.eye(3), str(turn), turn)
    assert nearest_names(gallery, np.eye(64)[:4], 0.9)[0] == ["5", "", "7", "8"]


def test_removing_keeps_the_rest_with_their_vectors(gallery):
    vectors = gallery.vectors.copy()
    gallery.remove(np.array([5, 0, 2]))
    assert nearest_names(gallery, vectors, 0.9999)[0] == ["", "b", "", "Stühle", "e", ""]


def test_it_loads_as_it_was_saved(gallery, street, tmp_path):
    gallery.save(tmp_path / "g")
    loaded = Gallery.load(tmp_path / "g", street, capacity=2)
    np.testing.assert_array_equal(loaded.vectors, gallery.vectors)
    assert [loaded.name(row) for row in range(len(loaded))] == NAMES


def test_other_weights_open_it_from_its_shapes(gallery, indoor, blobs, tmp_path):
    gallery.save(tmp_path / "g")
    written = (tmp_path / "g").read_bytes()
    names, scores = nearest_names(Gallery.load(tmp_path / "g", indoor), indoor.embed(blobs), 0.9)
    assert names == NAMES, scores
    assert (tmp_path / "g").read_bytes() == written and maker_of(tmp_path / "g") == "street"


def test_colours_stay_with_their_shapes(street, indoor, blobs, tmp_path):
    gallery, rng = Gallery(street), np.random.default_rng(0)
    clouds = [Cloud(xyz, rng.integers(0, 256, 3) + 0 * xyz.astype(int)) for xyz in blobs[2:5]]
    for cloud in clouds:
        gallery.add(street.embed([cloud]), cloud.xyz, rgb=cloud.rgb)
    gallery.remove(np.array([0]))
    gallery.save(tmp_path / "g")
    loaded = Gallery.load(tmp_path / "g", indoor)
    np.testing.assert_array_equal(loaded.shape(0).rgb, clouds[2].rgb)
    assert (loaded.vectors * indoor.embed(clouds[:0:-1])).sum(1).min() > 0.98


def test_a_file_of_format_1_opens(gallery, street, blobs, tmp_path):
    gallery.save(tmp_path / "g")
    tensors = load_file(tmp_path / "g")
    del tensors["colours"]
    tensors["vectors"] = np.roll(tensors["vectors"], 1, 0)
    header = {"kind": "gallery", "version": "1", "fingerprint": "5f2551a74c901582", "revision": "a"}
    save_file(tensors, tmp_path / "g", header)
    assert maker_of(tmp_path / "g") == "indoor"
    loaded = Gallery.load(tmp_path / "g", street)
    assert nearest_names(loaded, street.embed(blobs), 0.9)[0] == NAMES
    loaded.save(tmp_path / "g")


def test_it_never_saves_over_work_that_it_has_not_seen(gallery, street, tmp_path):
    path = tmp_path / "g"
    gallery.save(path)
    gallery.save(path)
    Gallery.load(path, street).save(path)
    for other in (gallery, Gallery(street)):
        with pytest.raises(InputError, match="would destroy it"):
            other.save(path)
    Gallery(street).save(path, overwrite=True)
    assert len(Gallery.load(path, street)) == 0


def test_bad_files_are_refused_by_name(gallery, street, tmp_path):
    gallery.save(tmp_path / "g")
    with safe_open(tmp_path / "g", "np") as file:
        header, tensors = file.metadata(), load_file(tmp_path / "g")
    (tmp_path / "cut").write_bytes((tmp_path / "g").read_bytes()[:-9])
    save_file(tensors, tmp_path / "newer", header | {"version": "3"})
    save_file(tensors | {"shapes": tensors["shapes"][:2]}, tmp_path / "short", header)
    save_file(tensors, tmp_path / "foreign")
    causes = {"cut": "cut off", "newer": "format 3", "short": "damaged", "foreign": "not a gallery"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name} .*{cause}"):
            Gallery.load(tmp_path / name, street)


def test_a_long_name_is_refused(gallery):
    with pytest.raises(InputError, match="32 bytes"):
        gallery.add(gallery.vectors[0], np.eye(3), "ü" * 17)
    assert len(gallery) == len(NAMES)


def test_an_example_with_no_colour_names_its_object_in_any_colour():
    descriptor, rng = Descriptor.load("tabletop"), np.random.default_rng(0)
    corner = rng.random((600, 3))
    corner[np.arange(600), np.arange(600) % 3] = 1  # the three faces that a camera sees
    carton, plate = corner * (0.1, 0.1, 0.25), corner * (0.2, 0.2, 0.02)
    red, green = (np.tile(np.uint8(colour), (600, 1)) for colour in ((200, 30, 30), (30, 200, 30)))
    objects = [Cloud(carton, red), Cloud(carton, green), Cloud(carton), Cloud(plate, red)]

    def names(rgb, least=None):
        examples = Gallery(descriptor)
        examples.add(descriptor.embed([Cloud(carton, rgb)]), carton, "milk", rgb=rgb)
        return Namer(examples, descriptor)(objects, descriptor.embed(objects), least)[0]

    assert names(None) == ["milk", "milk", "milk", ""]
    assert names(red, least=0.95) == ["milk", "", "milk", ""]
