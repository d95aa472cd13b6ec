"""Sum up each object's colours as a histogram, for the identity half of its vector."""

import numpy as np

from ..jit import kernel

_HUES, _GREYS, _MEANS = 8, 4, 3
_BAND = _HUES + _GREYS + _MEANS
COLOUR_FEATURES = 2 * _BAND  # for an object's lower part and its upper part
_DARK = 30.0  # of 255; the hue of a darker point is mostly noise
_LEAST_LIT = 0.2  # share of an object's points; fewer do not show its colours
_VIVID = 0.6  # saturation from which a point counts only for its hue


@kernel
def has_colour(rgb: np.ndarray) -> bool:
    """Whether an object's (N, 3) colours, from 0 to 255, are a camera's.

    Points outside its view are black, and a viewer paints a cloud in one pure colour.
    """
    lit = pure = 0
    for red, green, blue in rgb:
        lit += red > 0 or green > 0 or blue > 0
        is_first = red == rgb[0, 0] and green == rgb[0, 1] and blue == rgb[0, 2]
        pure += is_first and red % 255 == 0 and green % 255 == 0 and blue % 255 == 0
    return lit > _LEAST_LIT * len(rgb) and pure < len(rgb)


@kernel
def colour_histograms(points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(M, COLOUR_FEATURES) float32 for objects end to end; zeros for one with no colour.

    Args:
        points: (N, 6) x, y, z, and red, green and blue from 0 to 255. Pure black is no colour,
            which is what a point outside the camera's view is given.
        offsets: (M + 1,) object i is rows offsets[i] to offsets[i + 1].
    """
    features = np.zeros((len(offsets) - 1, COLOUR_FEATURES), np.float32)
    for i in range(len(features)):
        own = points[offsets[i] : offsets[i + 1]]
        low, high = own[:, 2].min(), own[:, 2].max()
        sums, bins, count = np.zeros((2, _BAND)), np.empty(_BAND), 0
        for j in range(len(own)):
            if own[j, 3] + own[j, 4] + own[j, 5] > 0:
                _bin(own[j, 3], own[j, 4], own[j, 5], bins)
                upper = (own[j, 2] - low + 1e-4) / (high - low + 2e-4)
                for k in range(_BAND):
                    sums[0, k] += (1 - upper) * bins[k]
                    sums[1, k] += upper * bins[k]
                count += 1
        if count:
            sums *= 2 / count
            sums[:, :-_MEANS] = np.sqrt(sums[:, :-_MEANS])  # so that a small patch shows
            features[i] = sums.ravel()
    return features


@kernel
def _bin(red: float, green: float, blue: float, bins: np.ndarray) -> None:
    """One point's shares of neighbouring hues and greys, and its opponent colours."""
    value = max(red, green, blue)
    warm, yellow = red - (green + blue) / 2, (green - blue) * 0.75**0.5
    vivid = min((value - min(red, green, blue)) / (value + _DARK) / _VIVID, 1.0)
    hue = (np.arctan2(yellow, warm) / (2 * np.pi) + 1) * _HUES
    grey = min(value / 256, 0.999) * (_GREYS - 1)
    bins[:] = 0
    bins[int(hue) % _HUES] = vivid * (1 - hue % 1)
    bins[(int(hue) + 1) % _HUES] = vivid * (hue % 1)
    bins[_HUES + int(grey)] = (1 - vivid) * (1 - grey % 1)
    bins[_HUES + int(grey) + 1] = (1 - vivid) * (grey % 1)
    bins[-3], bins[-2] = 2 * warm / (value + _DARK), 2 * yellow / (value + _DARK)
    bins[-1] = value / 128 - 1
