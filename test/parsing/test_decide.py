import torch

from rl_pointcloud_parser.parsing.decide import decide
from rl_pointcloud_parser.parsing.localizer.localizer import Contents
from rl_pointcloud_parser.parsing.rnn import Logits
from rl_pointcloud_parser.parsing.settings import ModelSettings

SETTINGS = ModelSettings(
    background=("floor",), objects=("table", "chair"), voxel_size=1, ground_cell=8
)


def decided(*windows):
    """Ten voxels that look like floor, and windows of (class, voxels, the RNN's logits)."""
    window = torch.tensor([i for i, (_, rows, _) in enumerate(windows) for _ in rows])
    rows, belongs = (torch.tensor([v for w in windows for v in w[part]]) for part in (1, 2))
    logits = 5 * torch.eye(3)
    classes = torch.tensor([w[0] for w in windows])
    logits = Logits(logits[[0] * 10], logits[classes[window]], belongs.float())
    contents = Contents(window, rows, torch.empty(0), torch.ones(len(windows)))
    result = decide(logits, contents, SETTINGS)
    return result.labels.tolist(), result.owner.tolist()


def test_a_voxel_that_is_handed_back_keeps_the_scenes_label():
    labels, owner = decided((2, range(5), [1, 1, 1, 1, -1]))
    assert labels == [2] * 4 + [0] * 6
    assert owner == [0] * 4 + [-1] * 6


def test_two_windows_on_one_object_give_one_object():
    assert decided((1, range(4), [9] * 4), (1, range(6), [1] * 6))[1] == [1] * 6 + [-1] * 4


def test_a_shared_voxel_goes_to_the_surer_window():
    labels, _ = decided((1, range(6), [1] * 6), (2, range(5, 10), [3] * 5))
    assert labels == [1] * 5 + [2] * 5


def test_a_window_on_background_is_no_object():
    assert decided((0, range(5), [1] * 5))[1] == [-1] * 10


def test_a_voxel_of_another_class_is_handed_back():
    logits = 5 * torch.eye(3)[[1, 1, 1, 1, 2]]
    contents = Contents(torch.zeros(5).long(), torch.arange(5), torch.empty(0), torch.ones(1))
    result = decide(Logits(logits, logits, torch.ones(5)), contents, SETTINGS)
    assert result.labels.tolist() == [1, 1, 1, 1, 2]
    assert result.owner.tolist() == [0, 0, 0, 0, -1]


def test_a_logit_bias_decides_a_close_call():
    logits, none = torch.tensor([[2.0, 1, 0], [4, 1, 0]]), torch.zeros(0).long()
    settings = SETTINGS.model_copy(update={"logit_bias": {"floor": -1.5}})
    logits = Logits(logits, logits[none], none.float())
    assert decide(logits, Contents(none, none, none, none.float()), settings).labels.tolist() == [
        1,
        0,
    ]
