"""`rlpp match`: find objects like an example, name them from a gallery, or pair two clouds."""

import json
import math
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError
from . import _shared as shared

_USES = (
    "FIRST SECOND",
    "FIRST",
    "FIRST --id",
    "FIRST --like",
    "FIRST --like --id",
    "FIRST --gallery",
    "FIRST --gallery --add",
    "FIRST --gallery --add --id",
    "--gallery",
    "--gallery --remove",
    "--gallery --rebuild",
)


def match(
    first: Annotated[Path | None, typer.Argument(help="A cloud file or a map.")] = None,
    second: Annotated[Path | None, typer.Argument(help="A second cloud of the same place.")] = None,
    like: Annotated[Path | None, typer.Option(help="Search for objects like this file's.")] = None,
    id_: Annotated[
        int | None, typer.Option("--id", help="The example is this object, not the whole file.")
    ] = None,
    gallery: Annotated[
        Path | None, typer.Option(help="The folder of named examples, such as a map's.")
    ] = None,
    add: Annotated[str | None, typer.Option(help="Keep the cloud under this name.")] = None,
    remove: Annotated[str | None, typer.Option(help="Drop the examples of this name.")] = None,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Embed the gallery again, with this model.")
    ] = False,
    min_score: Annotated[
        float | None,
        typer.Option(min=-1, max=1, help="Least score of a match.", show_default="the model's"),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="A shipped model, or a parser's file.",
            show_default="suits the gallery or the cloud",
        ),
    ] = None,
    descriptor: Annotated[
        str | None, typer.Option(help="A descriptor's file.", show_default="suits the model")
    ] = None,
    device: shared.Device = "auto",
    up: shared.Up = None,
    scale: shared.Scale = 1.0,
    columns: shared.Columns = None,
    crs: shared.Crs = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")] = False,
) -> None:
    """Find objects like an example, name them from a gallery, or pair two clouds of one place."""
    options: dict[str, object] = {"FIRST": first, "SECOND": second, "--like": like, "--id": id_}
    options |= {
        "--gallery": gallery,
        "--add": add,
        "--remove": remove,
        "--rebuild": rebuild or None,
    }
    _check_use({name for name, value in options.items() if value is not None})
    for path in (first, second, like):
        if path is not None and not path.exists():
            raise InputError(f"{path}: no such file or folder")
    if gallery is not None and gallery.is_file():
        raise InputError(f"--gallery takes the folder, not the file {gallery}")

    from ..offline.match import Matcher

    matcher = Matcher(model, descriptor, device, shared.axes(up, scale, columns, crs), gallery)
    if gallery and (first is None or add is not None):
        if first and add is not None:
            matcher.add(gallery, add, first, id_)
        elif remove is not None:
            matcher.remove(gallery, remove)
        elif rebuild:
            matcher.rebuild(gallery)
        report, describe = matcher.contents(gallery), _contents
    elif first and second:
        report, describe = matcher.pair(first, second), _pairing
    elif first and (like or id_ is not None):
        report, describe = matcher.search(first, like, id_, min_score), _objects
    elif first:
        report, describe = matcher.recognise(first, gallery, min_score), _objects
    typer.echo(json.dumps(report) if as_json else "\n".join(describe(report)))


def _check_use(given: set[str]) -> None:
    if not any(given == set(use.split()) for use in _USES):
        raise InputError(f"give one of: {'; '.join(_USES)}")


def _object(row: dict[str, Any]) -> str:
    x, y, z = row["center"]
    return f"{row['label']} {row['id']} at ({x:.2f}, {y:.2f}, {z:.2f}), {row['points']} points"


def _objects(report: dict[str, Any]) -> list[str]:
    lines = []
    for row in report["objects"]:
        name = f"{row['name'] or 'unknown'}  " if "name" in row else ""
        score = f"{row['score']:.3f}  " if "score" in row else ""
        lines.append(score + name + _object(row))
    return [*lines, shared.counted(len(lines), "object")]


def _contents(report: dict[str, Any]) -> list[str]:
    return [
        f"{part}: {', '.join(f'{count} {name}' for name, count in counts.items()) or 'none'}"
        for part, counts in report.items()
    ]


def _pairing(report: dict[str, Any]) -> list[str]:
    if not report["match"]:
        return [f"no match: {report['why']}"]
    matrix = report["transform"]
    x, y, z = (row[3] for row in matrix[:3])
    yaw = math.degrees(math.atan2(matrix[1][0], matrix[0][0]))
    return [
        f"match: {shared.counted(len(report['paired']), 'object')} paired, and "
        f"{report['overlap']:.0%} of the surfaces coincide",
        f"second to first: x {x:.3f} m, y {y:.3f} m, z {z:.3f} m, yaw {yaw:.2f} degrees",
        *(" ".join(f"{value:14.9f}" for value in row) for row in matrix),
        *(
            f"{change}: {_object(pair['first'])} -> {_object(pair['second'])}"
            for change in ("paired", "moved")
            for pair in report[change]
        ),
        *(f"{kind}: {_object(row)}" for kind in ("vanished", "appeared") for row in report[kind]),
    ]
