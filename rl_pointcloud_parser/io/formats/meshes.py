"""Sample labelled meshes to coloured points, evenly by area."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ...cloud import Cloud
from ...errors import InputError
from ...geometry.transforms import moved
from ..columns import take_colour
from .ply import Mesh, read_faces

MODEL_SUFFIXES = (".obj", ".glb", ".gltf")
_MOST_POINTS = 20_000_000


def sample_ply(path: Path, vertices: Cloud, mesh: Mesh, spacing: float) -> Cloud:
    """Points with the fields of their face and of its nearest corner, in blended colours."""
    try:
        faces = read_faces(mesh)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if not (name := next((name for name in faces if name.startswith("vertex_ind")), None)):
        raise InputError(f"{path}: its faces have no vertex_indices")
    fans = [
        (face, corners[0], corners[i], corners[i + 1])
        for face, corners in enumerate(faces.pop(name))
        for i in range(1, len(corners) - 1)
    ]
    face, triangles = np.split(np.array(fans, int).reshape(-1, 4), [1], axis=1)
    if not ((triangles >= 0) & (triangles < len(vertices))).all():
        raise InputError(f"{path}: a face names a vertex that is not there")
    chosen, weights = _scatter(path, vertices.xyz[triangles], spacing)
    corners, own = triangles[chosen], {k: a[face[chosen, 0]] for k, a in faces.items()}
    points = vertices.take(corners[np.arange(len(chosen)), weights.argmax(1)])
    rgb = take_colour(own)
    if vertices.rgb is not None:
        rgb = _blend(vertices.rgb[corners], weights).round().astype(np.uint8)
    return Cloud(_blend(vertices.xyz[corners], weights), rgb, fields=points.fields | own)


def sample_model(path: Path, spacing: float) -> Cloud:
    """Points in their materials' colours or textures. Fields: name, instance.

    Each part of the model is an instance, named without its number: `chair.001` is a `chair`.
    """
    import trimesh

    if path.suffix.lower() == ".obj" and re.search(rb"(?m)^f\s+-", path.read_bytes()):
        # trimesh counts these from the file's last vertex, and so gives other faces.
        raise InputError(
            f"{path} numbers its faces' corners backwards: export it with absolute indices"
        )
    try:
        scene = trimesh.load_scene(path, split_objects=True, process=False)
    except Exception as error:  # on damaged data, it raises errors of every kind
        raise InputError(f"{path} cannot be read as a mesh: {error}") from error
    parts = [
        (_part_name(scene, node, mesh), mesh, moved(mesh.vertices, transform)[mesh.faces])
        for node in scene.graph.nodes_geometry
        for transform, geometry in [scene.graph[node]]
        if isinstance(mesh := scene.geometry[geometry], trimesh.Trimesh)
    ]
    if not parts:
        raise InputError(f"{path} holds no faces")
    names, meshes, corners = zip(*parts, strict=True)
    triangles, starts = np.concatenate(corners), np.cumsum([0, *map(len, corners)])
    chosen, weights = _scatter(path, triangles, spacing)
    ends = chosen.searchsorted(starts)
    rgb = [
        _colours(mesh.visual, mesh.faces[chosen[a:b] - start], weights[a:b])
        for mesh, start, (a, b) in zip(meshes, starts, pairwise(ends), strict=False)
    ]
    whole, instance = np.unique(names, return_inverse=True)
    instance = instance.repeat(np.diff(ends))
    classes = np.array([re.sub(r"([\W_]*\d+)+$", "", name) for name in whole], object)
    fields = {"name": classes[instance], "instance": instance + 1}
    return Cloud(_blend(triangles[chosen], weights), np.concatenate(rgb), fields=fields)


def _part_name(scene: Any, node: str, mesh: Any) -> str:
    """The name of the object that a mesh belongs to. Each of its materials is a mesh of its own."""
    if mesh.metadata.get("from_gltf_primitive"):
        return str(scene.graph.transforms.parents[node])
    material = getattr(getattr(mesh.visual, "material", None), "name", None)
    return str(node).removesuffix(f"_{material}")


def _colours(visual: Any, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N, 3) uint8 at points between (N, 3) vertices, from a texture, a material or those."""
    if visual.kind != "texture":
        return _blend(visual.vertex_colors[corners, :3], weights).round().astype(np.uint8)
    found = (
        None if visual.uv is None else visual.material.to_color(_blend(visual.uv[corners], weights))
    )
    colours = np.asarray(visual.material.main_color if found is None else found, np.uint8)
    return np.broadcast_to(colours[..., :3], (len(corners), 3))


def _scatter(path: Path, corners: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """On (T, 3, 3) triangles: (N,) the triangle of each point, and its (N, 3) corners' weights."""
    a, b, c = corners.astype(np.float64).transpose(1, 0, 2)
    due = np.nan_to_num(np.linalg.norm(np.cross(b - a, c - a), axis=1)) / (2 * spacing**2)
    if due.sum() > _MOST_POINTS:
        raise InputError(
            f"{path} would give {due.sum():,.0f} points, over the limit of {_MOST_POINTS:,}: "
            "if it is not in metres, give its source a `scale`"
        )
    rng = np.random.default_rng(0)
    chosen = np.arange(len(due)).repeat((due + rng.random(len(due))).astype(int))
    return chosen, rng.dirichlet([1, 1, 1], len(chosen))


def _blend(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("nck,nc->nk", values, weights)
