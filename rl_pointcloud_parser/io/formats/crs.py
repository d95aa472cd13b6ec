"""What a LAS file's coordinate reference system says of its lengths."""

from typing import TYPE_CHECKING, NamedTuple

import laspy
import numpy as np
from laspy.vlrs.known import GeoKeyDirectoryVlr, WktCoordinateSystemVlr

from ...errors import InputError
from ..columns import DEGREES, REPROJECT

if TYPE_CHECKING:
    from pyproj import CRS

# GeoTIFF keys (OGC 19-008r4), and the values that matter here.
_MODEL, _PROJECTED_CRS, _LINEAR_UNIT, _VERTICAL_CRS, _VERTICAL_UNIT = 1024, 3072, 3076, 4096, 4099
_GEODETIC_CRS = 2048
_PROJECTED, _GEOCENTRIC = 1, 3
_EPSG_CODES = range(1024, 32767)
_EARTH_CENTRED = "its coordinates are Earth-centred, so z is not up: reproject it to its UTM zone"
_OVERRIDE = "; if its CRS is wrong, give `crs` with the right one, or `crs` none for plain metres"
_MOST_STRETCH = 0.02  # UTM's is 0.001, and Web Mercator's passes this 11 degrees from the equator
_LOCAL = 1e4  # coordinates within this of the origin are a site's own, whatever the CRS

Units = tuple[float | None, float | None]  # metres in a horizontal and a vertical unit, if stated


class Reference(NamedTuple):
    """The metres in a unit along x, y and z; and the CRS as WKT, or "" if there is none."""

    metres: tuple[float, float, float]
    wkt: str


def reference_of(header: laspy.LasHeader) -> Reference:
    """With no CRS, the unit is the metre; with no vertical unit, it is the horizontal one."""
    stated: list[tuple[Units, CRS | None]] = []
    try:
        for record in [*header.vlrs, *(header.evlrs or [])]:
            if isinstance(record, WktCoordinateSystemVlr) and record.string.strip("'\" \0"):
                stated.insert(0, _from_wkt(record.string))
            elif isinstance(record, GeoKeyDirectoryVlr):
                stated.append(_from_keys(record))
        across = next((unit for (unit, _), _ in stated if unit), 1.0)
        up = next((unit for (_, unit), _ in stated if unit), across)
        if (crs := next((each for _, each in stated if each), None)) and crs.is_projected:
            _check_stretch(crs, (header.mins + header.maxs)[:2] / 2 * across)
    except InputError as error:
        raise InputError(f"{error}{_OVERRIDE}") from error
    return Reference((across, across, up), crs.to_wkt() if crs else "")


def replace_crs(header: laspy.LasHeader, name: str) -> None:
    """Make a header state this CRS, or with "none" no CRS."""
    import pyproj

    for records in (header.vlrs, header.evlrs or []):
        records[:] = [each for each in records if each.user_id not in ("LASF_Projection", "liblas")]
    if name.lower() != "none":
        try:
            header.add_crs(pyproj.CRS.from_user_input(name), keep_compatibility=False)
        except (RuntimeError, UserWarning) as error:  # which pyproj and laspy raise
            raise InputError(
                f"`crs` {name}: give none, or a code such as EPSG:32633; before LAS 1.4, only one"
            ) from error


def _check_stretch(crs: "CRS", middle: np.ndarray) -> None:
    """Refuse a projection whose lengths are not true at the (2,) `middle`, in its metres."""
    import pyproj

    if np.abs(middle).max() < _LOCAL or not (earth := crs.get_geod()):
        return
    steps = middle + np.array([(0, 0), (100, 0), (0, 100)])
    try:
        to_degrees = pyproj.Transformer.from_crs(crs.to_2d(), "OGC:CRS84", always_xy=True)
    except pyproj.exceptions.ProjError:  # a projection that PROJ cannot undo
        return
    east, north = to_degrees.transform(*(steps / crs.axis_info[0].unit_conversion_factor).T)
    for factor in 100 / earth.inv(east[[0, 0]], north[[0, 0]], east[1:], north[1:])[2]:
        if abs(factor - 1) > _MOST_STRETCH:
            raise InputError(
                f"its projection, {crs.name}, makes lengths there {factor:.2f} times the true "
                f"ones: {REPROJECT}"
            )


def _from_wkt(text: str) -> "tuple[Units, CRS]":
    import pyproj  # slow to load, and most robots' files have no CRS

    try:
        crs = pyproj.CRS.from_wkt(text)
    except pyproj.exceptions.CRSError as error:
        raise InputError(f"its CRS cannot be read, so its unit is unknown: {text[:80]}") from error
    return _from_crs(crs), crs


def _from_keys(record: GeoKeyDirectoryVlr) -> "tuple[Units, CRS | None]":
    import pyproj

    keys = {key.id: key.value_offset for key in record.geo_keys if key.tiff_tag_location == 0}
    if keys.get(_MODEL) == _GEOCENTRIC:
        raise InputError(_EARTH_CENTRED)
    projected = keys.get(_MODEL) == _PROJECTED or keys.get(_PROJECTED_CRS)
    if not projected and (keys.get(_MODEL) or keys.get(_GEODETIC_CRS)):
        raise InputError(DEGREES)
    units = pyproj.database.get_units_map("EPSG", "linear").values()
    lengths = {int(unit.code): unit.conv_factor for unit in units}
    # A stated unit outranks the CRS's own: surveys often pair a metric CRS code with feet.
    across, up = lengths.get(keys.get(_LINEAR_UNIT, 0)), lengths.get(keys.get(_VERTICAL_UNIT, 0))
    known = str(keys.get(_PROJECTED_CRS)) in pyproj.get_codes("EPSG", "CRS", allow_deprecated=True)
    crs = pyproj.CRS.from_epsg(keys[_PROJECTED_CRS]) if known else None
    if across is None and keys.get(_PROJECTED_CRS) in _EPSG_CODES:
        if crs is None:
            raise InputError(
                f"its CRS, EPSG:{keys[_PROJECTED_CRS]}, is unknown, and so is its unit"
            )
        across = _from_crs(crs)[0]
    if up is None and str(keys.get(_VERTICAL_CRS)) in pyproj.get_codes("EPSG", "VERTICAL_CRS"):
        up = _from_crs(pyproj.CRS.from_epsg(keys[_VERTICAL_CRS]))[1]
    return (across, up), crs


def _from_crs(crs: "CRS") -> Units:
    if crs.is_geographic:
        raise InputError(DEGREES)
    if crs.is_geocentric:
        raise InputError(_EARTH_CENTRED)
    units = {axis.direction == "up": axis.unit_conversion_factor for axis in crs.axis_info}
    return units.get(False), units.get(True)
