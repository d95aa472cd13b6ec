from contextlib import nullcontext

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from rl_pointcloud_parser.sparse.dispatch import torch_kernels
from rl_pointcloud_parser.sparse.grid import pyramid, voxelise
from rl_pointcloud_parser.sparse.layers import (
    Block,
    Linear,
    PlainSkip,
    RunLSTM,
    convolve,
    perceptron,
    use_half_precision,
)
from rl_pointcloud_parser.sparse.rows import likeliest
from rl_pointcloud_parser.sparse.simd import FAST_FLOAT16, FAST_INT16


@pytest.fixture
def grid():
    torch.manual_seed(0)
    voxels = voxelise((torch.rand(8, 8, 8) < 0.3).nonzero().float())
    return voxels.means.long(), pyramid(voxels.keys, 1)[0]


@pytest.mark.parametrize("form", [nullcontext, torch_kernels], ids=["numba", "torch"])
@pytest.mark.parametrize("width", [32, 96])
@pytest.mark.parametrize("side", [3, 2], ids=["neighbours", "pooling"])
def test_the_sparse_convolution_and_its_gradient_equal_conv3d(grid, form, width, side):
    cells, level = grid
    table = level.neighbours if side == 3 else level.siblings
    x, taps, bias = inputs = [
        torch.randn(rows, width, requires_grad=True) for rows in (cells.shape[1], side**3, 1)
    ]
    with form():
        sparse = convolve(x, table, taps, bias)

    volume = torch.zeros(8, 8, 8, width).index_put(tuple(cells), x).permute(3, 0, 1, 2)
    weight = taps.T.reshape(width, 1, side, side, side)
    dense = functional.conv3d(volume, weight, bias[0], 4 - side, side - 2, groups=width)
    where = cells if side == 3 else cells[:, level.siblings.amax(1)] // 2
    dense = dense.permute(1, 2, 3, 0)[tuple(where)]

    assert_close(sparse, dense, atol=1e-4, rtol=1e-4)
    push = torch.randn_like(dense)
    gradients = [torch.autograd.grad(out, inputs, push) for out in (sparse, dense)]
    assert_close(*gradients, atol=1e-4, rtol=1e-4)


def assert_all_forms_agree(layer, x, *tables):
    for parameter in layer.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    inputs = [x.requires_grad_(), *layer.parameters()]
    with torch_kernels():
        expected = layer(x, *tables)
    with torch.no_grad():
        assert_close(layer(x, *tables), expected, atol=5e-4, rtol=1e-4)
    push = torch.randn_like(expected)
    gradients = [
        torch.autograd.grad(out, inputs, push, allow_unused=True)
        for out in (layer(x, *tables), expected)
    ]
    assert_close(*gradients, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("taps", "outputs"), [(27, 64), (8, 96), (0, 64)])
def test_numba_and_torch_agree_on_a_block(grid, taps, outputs):
    cells, level = grid
    table = {27: level.neighbours, 8: level.siblings, 0: None}[taps]
    assert_all_forms_agree(Block(64, 96, outputs, taps), torch.randn(cells.shape[1], 64), table)


@pytest.mark.parametrize("rows", [0, 1, 5, 48, 103])
def test_numba_and_torch_agree_on_a_linear_layer(rows):
    torch.manual_seed(rows)
    assert_all_forms_agree(Linear(13, 64), torch.randn(13, rows).T)
    skip, index = torch.randn(7, 32), torch.randint(7, (rows,))
    assert_all_forms_agree(Linear(1, 32), torch.randn(rows, 1), skip, index)


@pytest.mark.parametrize("rows", [1, 8, 97, 250])
def test_numba_and_torch_agree_on_the_lstm(rows):
    torch.manual_seed(rows)
    assert_all_forms_agree(RunLSTM(32, run=8), 3 * torch.randn(rows, 32))


@pytest.mark.skipif(not FAST_FLOAT16, reason="this CPU has no fast float16")
@torch.no_grad()
def test_half_precision_is_close_to_float32():
    torch.manual_seed(0)
    layers = Linear(13, 64), Block(64, 96, 64, 0), Linear(64, 32), RunLSTM(32, 8)
    network, x = torch.nn.Sequential(*layers, Linear(32, 32, last=True)), torch.randn(103, 13)
    exact = network(x)
    use_half_precision(network)
    assert (network[:-1](x).dtype, network(x).dtype) == (torch.half, torch.float32)
    assert 1e-6 < (network(x) - exact).abs().max() < 0.03


@pytest.mark.skipif(not FAST_INT16, reason="this CPU has no fast int16")
@pytest.mark.parametrize("size", [1e-3, 1, 50])
@torch.no_grad()
def test_integers_are_close_to_float32_even_for_the_worst_rows(size):
    torch.manual_seed(0)
    block = Block(160, 320, 160, 0)
    block.expand.weight.mul_(size).add_(size * torch.randn(160, 1))  # every unit fires at once
    block.project.weight.abs_()
    x = torch.cat([torch.randn(50, 160), block.expand.weight.T, 1e4 * torch.eye(160)])
    exact = block(x) - x
    block.quantise()
    assert 0 < (block(x) - x - exact).abs().max() < 2e-3 * exact.abs().max() + 1e-3


@pytest.mark.parametrize(
    "run",
    [
        lambda x, table: Linear(64, 32)(x),
        lambda x, table: Linear(32, 32)(x, x[:5], table[:, 13]),
        lambda x, table: Linear(32, 32)(x, x, table[:, 0]),
        lambda x, table: Block(64, 64, 64, 0)(x),
        lambda x, table: Block(32, 32, 32, 8)(x, table),
        lambda x, table: Block(32, 32, 32, 27)(x, table.long()),
        lambda x, table: Block(32, 32, 32, 27)(x[:5], table),
        lambda x, table: RunLSTM(64, 8)(x),
    ],
)
@torch.no_grad()
def test_shapes_that_would_read_out_of_bounds_are_refused(grid, run):
    table = grid[1].neighbours
    with pytest.raises(ValueError, match="expected"):
        run(torch.randn(len(table), 32), table)


def test_torchs_convolution_is_the_same_in_parts(grid, monkeypatch):
    table = grid[1].neighbours
    inputs = torch.randn(len(table), 32), table, torch.randn(27, 32), torch.randn(1, 32)
    monkeypatch.setattr("rl_pointcloud_parser.sparse.layers._GATHERED_AT_ONCE", 27 * 32 * 10)
    with torch_kernels():
        in_parts = convolve(*inputs)
    assert_close(in_parts, convolve(*inputs), atol=1e-4, rtol=1e-4)


def test_a_layer_that_trains_takes_an_earlier_networks_float16():
    with torch_kernels():
        assert Linear(32, 32)(torch.ones(3, 32, dtype=torch.half)).dtype == torch.float32


def test_a_plain_skip_adds_the_coarser_rows_in_either_form():
    x, coarse = torch.randn(100, 64), torch.randn(7, 64)
    rows = torch.randint(7, (100,), dtype=torch.int32)
    expected = PlainSkip()(x, coarse, rows)
    with torch.no_grad():
        assert_close(PlainSkip()(x.clone(), coarse, rows), expected)
        with pytest.raises(ValueError, match="100 rows"):
            PlainSkip()(x, coarse[:3], rows)


def test_the_kernels_softmax_and_perceptron_are_torchs():
    torch.manual_seed(0)
    x = torch.randn(300, 20) * 6
    layers = Linear(20, 64), Linear(64, 32), Linear(32, 32)
    with torch.no_grad():
        ours = (*likeliest(x, 13), perceptron(x, *layers))
        with torch_kernels():
            theirs = (*likeliest(x, 13), perceptron(x, *layers))
    assert_close(ours, theirs, atol=1e-3, rtol=1e-3)
