"""Animate the eye windows as they search and lock: the paper's figure 3."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..atomic import replacing
from ..cloud import Cloud
from ..scene import LOCK, Scene
from .display import EDGES, display
from .palette import LOCKED, SEARCHING
from .picture import compose, draw_box

_SIZE = (1120, 700)
_MOST_FRAMES = 150
_LONGEST_FRAME, _LENGTH, _LAST_FRAME = 600, 12_000, 2500  # milliseconds


def save_animation(path: Path, cloud: Cloud, scene: Scene, title: str = "") -> None:
    """Write a GIF of a scene's search, over its cloud in grey. A long search skips steps."""
    search, shown = scene.search(), display(cloud)
    locked, steps = search.r1 >= LOCK, np.unique(search.steps)
    legend = [(SEARCHING, "searching", ""), (LOCKED, "locked", str(locked.sum()))]
    grey = (shown.rgb.mean(1, keepdims=True) * 0.5 + 50).astype(np.uint8).repeat(3, 1)
    facts = f"{len(search.r1):,} looks in {len(steps):,} steps"
    backdrop, projection = compose(replace(shown, rgb=grey, legend=legend), title, facts, _SIZE)
    low, high = (search.corners - shown.origin).transpose(1, 0, 2)[:, :, None, None]
    turns = Rotation.from_euler("z", search.yaw[:, None]).as_matrix().transpose(0, 2, 1)
    edges = (low + high) / 2 + (np.sign(EDGES) * (high - low) / 2) @ turns[:, None]
    frames = [backdrop]
    for step in steps[:: -(len(steps) // _MOST_FRAMES + 1)][::-1]:
        frames.append(backdrop.copy())
        for look in np.flatnonzero((search.steps == step) | locked & (search.steps < step)):
            draw_box(frames[-1], edges[look], projection, LOCKED if locked[look] else SEARCHING, 2)
    durations = [min(_LENGTH // len(frames), _LONGEST_FRAME)] * (len(frames) - 1) + [_LAST_FRAME]
    with replacing(path) as draft:
        frames[0].save(draft, save_all=True, append_images=frames[1:], duration=durations, loop=0)
