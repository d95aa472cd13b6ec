"""How the CNN states a box, so that the mean of many voxels' statements is a box too.

A code is the centre, the logarithms of length, width and height, and the cosine and sine of twice
and of four times the yaw. The last pair gives the direction of the sides, also of a square box. The
pair before it says which side is the longer, and fades out as they become equal.
"""

import torch
from torch import Tensor

BOX_WIDTH = 10
CENTRE, SIZE, HEADING = slice(0, 3), slice(3, 6), slice(6, 10)
_USUAL_SIZE = 8.0  # voxels; keeps the logarithms near 0
_MOST_LOG_SIZE = 4.0


def encode_boxes(boxes: Tensor) -> Tensor:
    """(B, BOX_WIDTH) codes of (B, 7) centres, sizes and yaws, in voxels."""
    sizes = (boxes[:, SIZE].clamp(min=1) / _USUAL_SIZE).log()
    footprint, yaw = sizes[:, :2].sort(1, descending=True).values, boxes[:, 6:]
    elongation = (3 * (sizes[:, :1] - sizes[:, 1:2])).tanh()
    twice = [elongation * (2 * yaw).cos(), elongation * (2 * yaw).sin()]
    return torch.cat(
        [boxes[:, CENTRE], footprint, sizes[:, 2:], *twice, (4 * yaw).cos(), (4 * yaw).sin()], 1
    )


def decode_boxes(codes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(B, 3) centres, (B, 3) sizes and (B,) yaws."""
    cos2, sin2, cos4, sin4 = codes[:, HEADING].unbind(1)
    twice = torch.atan2(sin4 + 2 * sin2 * cos2, cos4 + cos2 * cos2 - sin2 * sin2) / 2
    across = cos2 * twice.cos() + sin2 * twice.sin() < 0
    sizes = codes[:, SIZE].clamp(max=_MOST_LOG_SIZE).exp() * _USUAL_SIZE
    return codes[:, CENTRE], sizes, (twice + torch.pi * across) / 2
