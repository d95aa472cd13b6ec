"""The two pictures: every object with its id, and what was gathered for the new class."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...cloud import Cloud
from ...viewing.contact_sheet import Tile, save_contact_sheet
from ...viewing.display import Display, display
from ...viewing.palette import class_colour
from .things import Parse, Thing, View

_VIEWS = 7  # of each named thing, beside all of them together
_PLACE_POINTS = 400_000


def save_objects(path: Path, things: Sequence[Thing], parses: Sequence[Parse]) -> None:
    """The whole place if its scans have poses, and then each thing."""
    labels = [thing.labels.most_common(1)[0][0] for thing in things]
    tiles = [_whole(thing, label, label) for thing, label in zip(things, labels, strict=True)]
    placed = parses if len(parses) == 1 else [parse for parse in parses if parse.fixed]
    save_contact_sheet(path, tiles, _place(placed) if placed else None)


def save_views(path: Path, name: str, named: Sequence[Thing], alike: Sequence[Thing]) -> None:
    """Each named thing with some of its views, and then the look-alikes."""
    tiles = []
    for thing in named:
        views = sorted(thing.views, key=lambda view: -len(view.rows))
        tiles.append(_whole(thing, "named", name))
        for row in np.unique(np.linspace(0, len(views) - 1, _VIEWS).astype(int)):
            tiles.append(
                _tile(f"{len(views[row].rows):,} points", name, views[row].xyz, views[row])
            )
    save_contact_sheet(path, [*tiles, *(_whole(thing, "alike", name) for thing in alike)])


def _whole(thing: Thing, word: str, class_name: str) -> Tile:
    views = [thing.best] if thing.box is None else thing.views
    size = " x ".join(f"{side:.2g}" for side in thing.size)
    xyz = np.concatenate([view.xyz[:: len(view.rows) // 1000 + 1] for view in views])
    return _tile(f"{thing.id or 'file'}  {word}  {size}", class_name, xyz, thing.best)


def _tile(caption: str, class_name: str, xyz: np.ndarray, view: View) -> Tile:
    around, eye = np.delete(view.parse.level, view.rows, 0), view.parse.cloud.level_pose[:3, 3]
    return Tile(caption, class_colour(class_name), xyz, around, eye)


def _place(parses: Sequence[Parse]) -> Display:
    few = slice(None, None, sum(len(parse.cloud) for parse in parses) // _PLACE_POINTS + 1)
    xyz = np.concatenate([np.where(p.cloud.valid()[:, None], p.level, np.nan)[few] for p in parses])
    labels = np.concatenate([parse.scene.labels[few] for parse in parses])
    scene = replace(parses[0].scene.take(np.zeros(len(labels), int)), labels=labels, objects=[])
    return display(Cloud(xyz), scene, "class")
