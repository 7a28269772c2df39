"""A defocused frame as a file that keeps what it can of the input: all of it, from EXR to EXR."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DefocalError
from ..images import encoding, lens_record
from ..images.files import StrPath, is_exr, naming, write_parts
from ..images.lens_record import LensRecord
from ..images.parts import Part, Window
from ..lens import STAND_IN, Lens
from ..optics.depth import Pixels
from .aperture_views import without_views
from .reading import Frame

_REC709 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329)
# Attributes about a format's coding or colour, which would be untrue in another format.
_OF_THE_FORMAT = re.compile(
    r"(oiio|tiff|jpeg|png):|ICCProfile|(compression|planarconfig|name|type|chunkCount|version"
    r"|colorInteropID|pixelAspectRatio|screenWindowWidth|BlenderMultiChannel|dwaCompressionLevel)$"
)


@dataclass(frozen=True, eq=False)
class Result:
    """The defocused pixels of one view."""

    frame: Frame
    rgba: Pixels
    window: Window  # what `rgba` covers: the frame's data window, or more


def write_frame(path: StrPath, frame: Frame, rgba: Pixels, lens: Lens | None = None) -> None:
    """Write `frame`'s file anew with `rgba` as its colour, and record the lens that blurred it.

    With no lens here or in the file, a stand-in is recorded, which marks the layer as blurred.
    """
    path, lens = Path(path), lens or frame.lens or STAND_IN
    with naming(path):
        if rgba.shape != frame.rgba.shape:
            raise DefocalError(f"the pixels have the shape {rgba.shape}, not {frame.rgba.shape}")
        if file_id(path) in {file_id(frame.path), file_id(frame.depth_path)} - {None}:
            raise DefocalError("is an input, and would be overwritten")
    write_results(path, [Result(frame, rgba, frame.data_window)], lens)


def write_results(
    path: Path,
    results: Sequence[Result],
    lens: Lens,
    attributes: Mapping[str, str] | None = None,
    compression: str | None = None,
) -> None:
    frame = results[0].frame
    check_format(path, [result.frame for result in results])
    if _format(path) == _format(frame.path):
        parts = list(frame.parts)
        for result in results:
            index = result.frame.colour.rgb[0].part
            parts[index] = _with_colour(parts[index], result)
        earlier = frame.record.defocused if frame.record else ()
        layers = (*earlier, *(result.frame.colour.layer for result in results))
        if frame.aperture_views:  # the layer of a file's only part has no name
            parts, layers = without_views(parts), (*layers, "")
    else:
        parts, layers = [_converted(path, results[0])], ("",)
    record = LensRecord(lens, tuple(dict.fromkeys(layers)))
    header = parts[0].header | {lens_record.ATTRIBUTE: record.to_text(), **(attributes or {})}
    write_parts(path, [replace(parts[0], header=header), *parts[1:]], compression)


def check_format(path: Path, views: Sequence[Frame]) -> None:
    """Refuse an output format that would misrepresent the picture."""
    with naming(path):
        if is_exr(path) or not is_exr(views[0].path):
            return
        if len(views) > 1:
            raise DefocalError("only an EXR can hold the input's stereo views")
        header = views[0].parts[views[0].colour.rgb[0].part].header
        space = header.get("colorInteropID", "unknown")
        primaries = np.ravel(header.get("chromaticities", _REC709))
        if not np.allclose(primaries, _REC709, atol=2e-3) or re.match("lin_(?!rec709)", space):
            raise DefocalError("the input's primaries are not sRGB's, so write an EXR")


def file_id(path: Path) -> tuple[int, int] | None:
    """The same for every name of one file, links included; None if there is no such file."""
    if not path.exists():
        return None
    status = path.stat()
    return status.st_dev, status.st_ino


def _format(path: Path) -> str:
    return path.suffix.lower().replace("jpeg", "jpg").replace("tiff", "tif")


def _with_colour(part: Part, result: Result) -> Part:
    colour, window = result.frame.colour, result.window
    planes = {name: part.data_window.moved(plane, window) for name, plane in part.channels.items()}
    alpha = result.rgba[..., 3] if colour.alpha else None
    straight = bool(part.header.get(encoding.STRAIGHT_ALPHA))
    for index, name in enumerate(dict.fromkeys(channel.name for channel in colour.rgb)):
        planes[name] = encoding.encode(
            result.rgba[..., index], alpha, planes[name].dtype, result.frame.transfer, straight
        )
    if colour.alpha:
        name = colour.alpha.name
        planes[name] = encoding.to_stored(result.rgba[..., 3], planes[name].dtype)
    return replace(part, channels=planes, data_window=window)


def _converted(path: Path, result: Result) -> Part:
    """The picture alone in another format, at no fewer bits than it came in if that can be."""
    frame, display = result.frame, result.frame.display_window
    source = frame.parts[frame.colour.rgb[0].part]
    stored = source.channels[frame.colour.rgb[0].name].dtype
    rgba = result.window.moved(result.rgba, display)
    names = "RGBA" if frame.colour.alpha else "RGB"
    planes: encoding.Planes = {name: rgba[..., index] for index, name in enumerate(names)}
    header: dict[str, Any] = {
        name: value
        for name, value in source.header.items()
        if isinstance(value, str | int | float) and not _OF_THE_FORMAT.match(name)
    }
    if is_exr(path):
        kind = np.float16 if stored in (np.uint8, np.float16) else np.float32
        planes = {name: encoding.to_stored(plane, kind) for name, plane in planes.items()}
    else:
        bits = min(32 if stored.kind == "f" else 8 * stored.itemsize, encoding.bit_depths(path)[-1])
        planes = encoding.encode_for(path, planes, bits)
        if encoding.ICC_PROFILE in source.header and frame.transfer == "srgb":
            header[encoding.ICC_PROFILE] = source.header[encoding.ICC_PROFILE]
    return Part(header, planes, display, display, frame.pixel_aspect)
