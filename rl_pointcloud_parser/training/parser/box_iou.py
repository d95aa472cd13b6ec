"""The overlap of upright boxes, (..., 7) rows of centre, size and yaw, which broadcast."""

import torch
from torch import Tensor

_CORNERS = [0.5 + 0.5j, -0.5 + 0.5j, -0.5 - 0.5j, 0.5 - 0.5j]  # anticlockwise


def box_iou(first: Tensor, second: Tensor) -> Tensor:
    """(...) by volume."""
    half = first[..., 5] / 2, second[..., 5] / 2
    height = (first[..., 2] + half[0]).minimum(second[..., 2] + half[1])
    height -= (first[..., 2] - half[0]).maximum(second[..., 2] - half[1])
    shared = _shared_area(first, second) * height.clamp(min=0)
    return shared / (first[..., 3:6].prod(-1) + second[..., 3:6].prod(-1) - shared)


def birds_eye_iou(first: Tensor, second: Tensor) -> Tensor:
    """(...) by area, seen from above."""
    shared = _shared_area(first, second)
    return shared / (first[..., 3:5].prod(-1) + second[..., 3:5].prod(-1) - shared)


def _shared_area(first: Tensor, second: Tensor) -> Tensor:
    """Green's theorem, along the part of each rectangle's outline that lies in the other."""
    a, b = (each.double() for each in torch.broadcast_tensors(first, second))
    # An edge that both have must count once.
    sizes = a[..., None, 3:5], b[..., None, 3:5] * (1 + 1e-7) + 1e-9
    unit = torch.tensor(_CORNERS, dtype=torch.complex128, device=a.device)
    own = [torch.complex(unit.real * size[..., 0], unit.imag * size[..., 1]) for size in sizes]
    turn = torch.exp(1j * (b[..., 6:] - a[..., 6:]))
    centre = torch.complex(*(b - a)[..., :2].split(1, -1)) * torch.exp(-1j * a[..., 6:])
    b_in_a, a_in_b = centre + own[1] * turn, (own[0] - centre) / turn
    area = sum(
        ((corners.conj() * corners.roll(-1, -1)).imag * _share_inside(seen, size)).sum(-1)
        for corners, seen, size in ((own[0], a_in_b, sizes[1]), (b_in_a, b_in_a, sizes[0]))
    )
    return (torch.as_tensor(area) / 2).clamp(min=0).to(first.dtype)


def _share_inside(corners: Tensor, size: Tensor) -> Tensor:
    """(..., 4) of each edge, in a rectangle about the origin (Liang and Barsky's clipping)."""
    start = torch.view_as_real(corners)
    edge = start.roll(-1, -2) - start
    edge = edge.masked_fill(edge == 0, 1e-30)
    one, other = (-size / 2 - start) / edge, (size / 2 - start) / edge
    enters, leaves = one.minimum(other).amax(-1), one.maximum(other).amin(-1)
    return (leaves.clamp(max=1) - enters.clamp(min=0)).clamp(min=0)
