import itertools
import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from rl_pointcloud_parser.geometry.boxes import within
from rl_pointcloud_parser.parsing.box_codes import decode_boxes, encode_boxes
from rl_pointcloud_parser.parsing.localizer.agent import CONTRACT, EXPAND, STAY, DuelingDQN, q_value
from rl_pointcloud_parser.parsing.localizer.evidence import Evidence, inside
from rl_pointcloud_parser.parsing.localizer.localizer import Localizer
from rl_pointcloud_parser.parsing.localizer.replay import PrioritisedReplay
from rl_pointcloud_parser.parsing.localizer.search import search
from rl_pointcloud_parser.parsing.localizer.target import confidence, n_step_target
from rl_pointcloud_parser.parsing.localizer.view import look_around
from rl_pointcloud_parser.parsing.localizer.windows import (
    CLOSING_IN,
    find_peaks,
    open_on_boxes,
    turned,
)
from rl_pointcloud_parser.parsing.paper.tactics import Tactics
from rl_pointcloud_parser.parsing.settings import ModelSettings
from rl_pointcloud_parser.training.loop import Budget, fit
from rl_pointcloud_parser.training.parser.box_iou import box_iou
from rl_pointcloud_parser.training.parser.dqn import Learner
from rl_pointcloud_parser.training.parser.episodes import Episodes


def evidence_of(xyz, centres, labels, boxes=None):
    probabilities, ground = torch.eye(2)[labels], torch.zeros(len(xyz))
    codes = torch.zeros(len(xyz), 10) if boxes is None else encode_boxes(boxes)
    rows, objectness = torch.arange(len(xyz)), probabilities.sum(1)
    return Evidence(rows, xyz, centres, codes, ground, probabilities, labels, objectness)


def toy_episodes(count, rng, each=120):
    """A row of crates with points on all their sides, and proposals that are somewhat off."""
    boxes = rng.uniform([0, 0, 0, 16, 7, 6, -3], [1, 1, 1, 24, 10, 9, 3], (count, 7))
    boxes[:, 0] += 60 * np.arange(count)
    boxes[:, 2] = boxes[:, 5] / 2
    proposed = boxes + rng.normal(0, [0.8, 0.8, 0.5, 1.5, 1, 0.7, 0.08], boxes.shape)
    true, proposed = (torch.tensor(b).float().repeat_interleave(each, 0) for b in (boxes, proposed))
    shell = torch.tensor(rng.uniform(-1, 1, (len(true), 3))).float()
    shell = shell / shell.abs().amax(1, keepdim=True) * true[:, 3:6] / 2
    xyz = true[:, :3] + turned(shell, torch.stack([true[:, 6].cos(), true[:, 6].sin()], 1))
    evidence = evidence_of(xyz, true[:, :3], torch.zeros(len(xyz)).long(), proposed)
    peaks = find_peaks(evidence, (1.5, 1.5), 3)[0]
    view = look_around(evidence, open_on_boxes(peaks.take(peaks.xyz[:, 0].argsort())))
    return Episodes(view, true[::each], torch.ones(count, dtype=torch.bool))


def test_the_dqn_learns_to_fit_boxes_and_r1_to_judge_them(tmp_path):
    torch.manual_seed(0)
    settings = ModelSettings(background=(), objects=("crate", "b"), voxel_size=1, ground_cell=8)
    localizer, unseen = Localizer(settings), toy_episodes(200, np.random.default_rng(1))
    learner = Learner(localizer)

    def loss(rng):
        learner.remember(toy_episodes(16, rng), rng)
        return learner.loss(rng)

    fit(localizer, loss, Budget(steps=400), tmp_path / "toy", seed=0, learning_rate=0.004)
    with torch.no_grad():
        trace = localizer.search(unseen.view)
    first, last = unseen.iou(trace.states[[0, -1]])
    assert first.mean() < 0.7
    assert last.mean() > first.mean() + 0.15
    assert np.corrcoef(trace.r1[0], first)[0, 1] > 0.6


def test_a_box_comes_back_from_its_code():
    rng = np.random.default_rng(0)
    boxes = torch.tensor(rng.uniform([-9, -9, -9, 1, 1, 1, -7], [9, 9, 9, 60, 60, 20, 7], (200, 7)))
    boxes[:20, 4] = boxes[:20, 3]  # a square's sides have a direction too
    centres, sizes, yaw = decode_boxes(encode_boxes(boxes))
    assert box_iou(torch.cat([centres, sizes, yaw[:, None]], 1), boxes).min() > 0.999


def test_a_windows_box_holds_the_voxels_that_it_takes_for_inside():
    view = toy_episodes(6, np.random.default_rng(0)).view
    states = view.windows.start + torch.tensor([1.0, -1, 0, -2, 2, -1, 5])
    xyz = (view.offsets + view.windows.anchors[view.window]).numpy()
    inner = view.beyond(states).amax(1) <= 0
    assert 0.1 < inner.float().mean() < 0.9
    for window, box in enumerate(view.windows.boxes(states).numpy()):
        own = view.window == window
        assert (within(xyz[own], box) == inner[own].numpy()).all()


def test_the_reward_and_target_are_equations_1_and_4():
    assert confidence(torch.tensor(0.8)) == pytest.approx(2 * 0.8 + 1 - 0.2)
    rewards, q = torch.tensor([[0.3, -0.1]] * 2), torch.tensor([0.5, 0.5])
    expected = [math.tanh(0.3 - 0.07 + 0.49 * 0.5), math.tanh(0.3 + 0.7 * 0.5)]
    assert n_step_target(rewards, q, torch.tensor([2, 1])).tolist() == pytest.approx(expected)


def test_the_mean_q_of_all_729_actions_is_the_value_as_in_equation_3():
    torch.manual_seed(0)
    dqn, state = DuelingDQN(5), torch.randn(1, 5)
    value = dqn.value(dqn.second.activate(dqn.first.activate(state)))[0, 0]
    q = q_value(
        dqn(state).expand(729, 6, 3), torch.tensor([*itertools.product(range(3), repeat=6)])
    )
    assert q.std() > 0.01
    assert_close(q.mean(), value)


def test_a_window_stops_when_r1_reaches_the_lock():
    view, r1 = toy_episodes(3, np.random.default_rng(0)).view, iter([0.2, 0.5, 0.95, 0.99, 0.3])
    trace = search(
        view,
        CLOSING_IN.steps,
        lambda _: torch.full((3, 7), EXPAND),
        lambda _: torch.full((3,), next(r1)),
    )
    states, scores = trace.outcome()
    assert_close(states, view.windows.start + sum(CLOSING_IN.steps[:2]))
    assert scores.tolist() == pytest.approx([0.95] * 3)
    assert (trace.r1[3:] == -1).all()


def test_each_tactic_can_be_switched_off():
    stay, winner, random = (torch.full((1, 6), action) for action in (STAY, EXPAND, CONTRACT))

    def act(**switches):
        return Tactics(**switches).escape(
            stay, torch.tensor([1]), winner, torch.tensor([True]), random
        )[0, 0]

    assert [act(), act(winner_replay=False)] == [EXPAND, CONTRACT]
    assert act(winner_replay=False, random_walk=False) == STAY
    r1 = torch.tensor([0.2, 0.5])
    assert Tactics().rewards(r1).item() == pytest.approx(0.9)
    assert Tactics(literal_reward=True).rewards(r1).item() == pytest.approx(1.5)


def test_replay_prefers_large_errors_and_weighs_them_less():
    replay, rng = PrioritisedReplay(4), np.random.default_rng(0)
    replay.add({"number": torch.arange(3)})
    replay.add({"number": torch.arange(3, 6)})
    replay.update(np.arange(4), torch.tensor([0.01, 0.01, 0.01, -1]))
    _, batch, weights = replay.sample(2000, rng)
    surprising = batch["number"] == 3
    assert set(batch["number"].tolist()) == {2, 3, 4, 5}
    assert surprising.float().mean() == pytest.approx(1 / (1 + 3 * 0.011**0.6), abs=0.03)
    assert weights[surprising].max() < weights[~surprising].min()


def test_the_voxels_inside_boxes_are_all_found():
    torch.manual_seed(0)
    xyz = (torch.rand(3000, 3) * 9).sort(0)[0] + torch.rand(3000, 3)
    low, wanted, labels = torch.rand(20, 3) * 6, torch.rand(20, 2) < 0.7, torch.randint(2, (3000,))
    expected = ((xyz >= low[:, None]) & (xyz < low[:, None] + 3)).all(2) & wanted[:, labels]
    assert expected.sum() > 100
    found = inside(evidence_of(xyz, xyz, labels), low, low + 3, wanted)
    assert_close(found, (expected.sum(1), expected.nonzero()[:, 1]))


def test_touching_objects_get_a_window_each():
    torch.manual_seed(0)
    centres = torch.tensor([[10.0, 10, 5], [18, 10, 5], [18, 10, 5]]).repeat_interleave(50, 0)
    xyz = centres + 8 * torch.rand(150, 3) - 4
    labels = (torch.arange(150) >= 100).long()
    peaks, home = find_peaks(
        evidence_of(xyz, centres + torch.randn(150, 3) / 2, labels), (1.5, 1.5), 3
    )
    assert len(peaks.voters) == 3
    assert [len(part.unique()) for part in home.split(50)] == [1, 1, 1]
