"""EXR files through OpenImageIO: a bare Blender has that, and lacks the OpenEXR package."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio

from defocal.errors import DefocalError
from defocal.images import encoding, files
from defocal.images.atomic import atomic_path
from defocal.images.channels import channels_by_view, choose_colour
from defocal.images.parts import Part, Window
from defocal.images.raster import write_pixels

from .scenes.meshes import Array


def read_parts(path: Path) -> list[Part]:
    """Every channel of every part, as float32 with the top row first."""
    file = oiio.ImageInput.open(str(path))
    if file is None:
        raise DefocalError(f"cannot read {path}: {oiio.geterror()}")
    parts: list[Part] = []
    with closing(file):
        while file.seek_subimage(len(parts), 0):
            spec = file.spec()
            pixels = file.read_image(len(parts), 0, 0, spec.nchannels, "float")
            if pixels is None:
                raise DefocalError(f"cannot read {path}: {file.geterror()}")
            planes = dict(zip(spec.channelnames, np.moveaxis(pixels, -1, 0), strict=True))
            window = Window(spec.x, spec.y, spec.width, spec.height)
            parts.append(
                Part({a.name: a.value for a in spec.extra_attribs}, planes, window, window)
            )
    return parts


def read_colour(path: Path) -> Array:
    """The linear RGB of a file in any format that `defocal` reads, from its main colour layer."""
    parts = read_parts(path) if files.is_exr(path) else files.read_parts(path)
    with files.naming(path):
        colour = choose_colour(next(iter(channels_by_view(parts).values())))
        part = parts[colour.rgb[0].part]
        return encoding.decode(part, colour, encoding.usual_transfer(part, colour))[..., :3]


def write_channels(
    path: Path, channels: Mapping[str, Array], attributes: Mapping[str, str] | None = None
) -> None:
    """Write each channel in its own array's type."""
    spec, pixels = _described(channels, attributes or {})
    with atomic_path(path) as partial:
        write_pixels(partial, spec, pixels)


def write_parts(path: Path, parts: Sequence[Part]) -> None:
    """Named parts, each of which covers the whole frame."""
    specs, images = zip(*(_described(part.channels, part.header) for part in parts), strict=True)
    with atomic_path(path) as partial:
        with closing(oiio.ImageOutput.create(str(partial))) as file:
            is_sound = file.open(str(partial), specs) and file.write_image(images[0])
            for spec, pixels in zip(specs[1:], images[1:], strict=True):
                is_sound = is_sound and file.open(str(partial), spec, "AppendSubimage")
                is_sound = is_sound and file.write_image(pixels)
        if not is_sound:
            raise DefocalError(file.geterror())
        read_parts(partial)  # OpenImageIO claims success when its last writes fail


def _described(
    channels: Mapping[str, Array], attributes: Mapping[str, Any]
) -> tuple[oiio.ImageSpec, Array]:
    pixels = np.dstack(list(channels.values()))
    height, width, count = pixels.shape
    spec = oiio.ImageSpec(width, height, count, _TYPES[pixels.dtype.name])
    spec.channelnames = tuple(channels)
    spec.channelformats = tuple(oiio.TypeDesc(_TYPES[c.dtype.name]) for c in channels.values())
    spec.attribute("DateTime", "")  # or it is stamped, and equal pictures differ as files
    for name, value in attributes.items():
        if isinstance(value, np.ndarray):
            spec.attribute(name, oiio.TypeVector2, tuple(value.tolist()))
        else:
            spec.attribute(name, value)
    return spec, pixels


_TYPES = {"float32": "float", "float16": "half"}
