"""PNG, JPEG and TIFF files to and from parts, at their full bit depth.

OpenImageIO does the coding because Pillow cuts 16-bit colour to 8 bits. Blender ships it.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio

from .encoding import ICC_PROFILE, STRAIGHT_ALPHA, is_jpeg
from .errors import DefocalError
from .lens_record import ATTRIBUTE
from .picture import Part, Window, check_size

_NAMES = {1: "Y", 2: "YA", 3: "RGB", 4: "RGBA"}
_TYPES = {
    "uint8": "uint8",
    "uint16": "uint16",
    "float16": "half",
    "float32": "float",
    "float64": "double",
}
# Attributes that told how the old file was coded, and would mislead the writer of a new one.
_LAYOUT = re.compile(r"tiff:|jpeg:|planarconfig|oiio:(BitsPerSample|RowsPerChunk|subimages)")
# JPEG and TIFF have no free attributes, so Defocal's travel as lines of the description.
_DESCRIPTION = "ImageDescription"
_OUR_LINE = re.compile(rf"\n?\[({ATTRIBUTE}[^=]*)=(.*)\]")


def read(path: Path) -> list[Part]:
    """The picture as stored, turned upright."""
    config = oiio.ImageSpec()
    config.attribute(STRAIGHT_ALPHA, 1)
    source = oiio.ImageInput.open(str(path), config)
    if source is None:
        raise DefocalError(f"the file is damaged or not an image: {oiio.geterror()}")
    try:
        spec = source.spec()
        check_size(spec.width, spec.height, spec.width * spec.height * spec.nchannels)
        header: dict[str, Any] = {entry.name: entry.value for entry in spec.extra_attribs}
        pixels = source.read_image(spec.format)
        if pixels is None or source.has_error:
            raise DefocalError(f"the file is truncated or damaged: {source.geterror()}")
    finally:
        source.close()
    if description := header.get(_DESCRIPTION):
        header |= dict(_OUR_LINE.findall(description))
        header[_DESCRIPTION] = _OUR_LINE.sub("", description)
    orientation = header.pop("Orientation", 1)  # as EXIF numbers them
    aspect = header.pop("PixelAspectRatio", 1.0)
    if orientation >= 5:
        pixels, aspect = pixels.swapaxes(0, 1), 1 / aspect
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    height, width, count = pixels.shape
    window = Window(0, 0, width, height)
    names = _NAMES.get(count, spec.channelnames)
    return [Part(header, {n: pixels[..., i] for i, n in enumerate(names)}, window, window, aspect)]


def write(path: Path, parts: Sequence[Part], compression: str | None = None) -> None:
    """`compression` is for EXR: these formats get a lossless method, or JPEG's quality 95."""
    (part,) = parts
    pixels = np.stack(list(part.channels.values()), axis=-1)
    height, width, count = pixels.shape
    spec = oiio.ImageSpec(width, height, count, _TYPES[pixels.dtype.name])
    spec.alpha_channel = list(part.channels).index("A") if "A" in part.channels else -1
    header = {name: value for name, value in part.header.items() if not _LAYOUT.match(name)}
    if path.suffix.lower() == ".png":
        header |= {STRAIGHT_ALPHA: 1, "png:compressionLevel": 2}
    else:
        ours = [name for name in header if name.startswith(ATTRIBUTE)]
        lines = [header.get(_DESCRIPTION), *(f"[{name}={header.pop(name)}]" for name in ours)]
        header[_DESCRIPTION] = "\n".join(filter(None, lines))
        header["compression"] = "jpeg:95" if is_jpeg(path) else "zip"
        header["jpeg:subsampling"] = "4:4:4"
    if part.pixel_aspect != 1:
        density = float(header.get("XResolution", 72))
        header |= {"XResolution": density, "YResolution": density * part.pixel_aspect}
        header["PixelAspectRatio"] = float(part.pixel_aspect)
    for name, value in header.items():
        if isinstance(value, str | int | float):
            spec.attribute(name, value)
        elif name == ICC_PROFILE:
            spec.attribute(name, f"uint8[{len(value)}]", np.asarray(value, np.uint8))
    target = oiio.ImageOutput.create(str(path))
    if not (target.open(str(path), spec) and target.write_image(pixels) and target.close()):
        raise DefocalError(f"cannot be written: {target.geterror()}")
