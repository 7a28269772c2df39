"""PNG, JPEG and TIFF files to and from parts, at their full bit depth.

OpenImageIO does the coding because Pillow cuts 16-bit colour to 8 bits. Blender ships it.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio

from .encoding import STRAIGHT_ALPHA
from .errors import DefocalError
from .picture import Part, Window, check_size

_NAMES = {1: "Y", 2: "YA", 3: "RGB", 4: "RGBA"}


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
        header = {attribute.name: attribute.value for attribute in spec.extra_attribs}
        pixels = source.read_image(spec.format)
        if pixels is None or source.has_error:
            raise DefocalError(f"the file is truncated or damaged: {source.geterror()}")
    finally:
        source.close()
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
    (part,) = parts
    pixels = np.stack(list(part.channels.values()), axis=-1)
    height, width, count = pixels.shape
    kind: Any = {"float16": "half", "float32": "float", "float64": "double"}
    spec = oiio.ImageSpec(width, height, count, kind.get(pixels.dtype.name, pixels.dtype.name))
    spec.alpha_channel = list(part.channels).index("A") if "A" in part.channels else -1
    for name, value in part.header.items():
        if isinstance(value, str | int | float):
            spec.attribute(name, value)
    if path.suffix.lower() == ".png":
        spec.attribute(STRAIGHT_ALPHA, 1)
    target = oiio.ImageOutput.create(str(path))
    if not (target.open(str(path), spec) and target.write_image(pixels) and target.close()):
        raise DefocalError(f"cannot be written: {target.geterror()}")
