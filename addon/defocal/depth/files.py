"""Depth from image files, for the command and the panel alike."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import DefocalError
from ..frames import Frame, read_frame
from ..images.lens_record import ATTRIBUTE, LensRecord
from ..images.parts import Part
from ..lens import Lens
from ..progress import Report
from .estimate import estimate_depth
from .measurement import Method, Side
from .network import DepthModel


def read_shots(
    paths: Sequence[Path], layer: str | None = None, blurred_layer: str | None = None
) -> list[Frame]:
    first = read_frame(paths[0], layer=layer)
    others = [read_frame(path, layer=blurred_layer or layer) for path in paths[1:]]
    for other in others:
        if first.rgba.shape == other.rgba.shape and first.data_window != other.data_window:
            raise DefocalError(f"{first.path} and {other.path} have different data windows")
    return [first, *others]


def depth_part(
    frames: Sequence[Frame],
    sharp_lens: Lens | None,
    lenses: Sequence[Lens],
    model: DepthModel | None,
    progress: Report,
    method: Method = "net",
    side: Side = "auto",
) -> Part:
    """The channels `Z` and `confidence` in the first frame's windows.

    `lenses` are those of the other frames, and the first of them goes on record.
    """
    sharp, blurred, *more = frames
    found = estimate_depth(
        sharp.rgba,
        blurred.rgba,
        lenses[0],
        sharp_lens=sharp_lens,
        more=[(frame.rgba, lens) for frame, lens in zip(more, lenses[1:], strict=True)],
        method=method,
        side=side,
        model=model,
        frame_width=sharp.display_window.width,
        pixel_aspect=sharp.pixel_aspect,
        progress=progress,
    )
    header = {ATTRIBUTE: LensRecord(lenses[0]).to_text()}
    channels = {"Z": found.depth, "confidence": found.confidence}
    return Part(header, channels, sharp.data_window, sharp.display_window, sharp.pixel_aspect)
