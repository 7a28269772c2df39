"""Reads an Image node's EXR as `defocal apply` does, for what Blender makes nothing of.

That is what its depth means, a depth that Blender has no socket for, its lens, its deep samples and
its aperture views. A flat file's colour still comes from Blender, through its colour management and
the nodes in between.
"""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import DefocalError
from ..frames import depth_pass
from ..frames.aperture_views import views_in
from ..frames.depth_pass import DepthMapping
from ..frames.reading import Frame, attributes, read_frame
from ..images import camera, exr, lens_record
from ..images.files import naming
from ..lens import Lens
from ..optics.depth import Pixels
from .specs import ImageFiles

_AS_NAMED = DepthMapping()
_CONVERT = (
    "A Math or Map Range node before Depth can turn it into distances, which are then trusted"
)


def read(files: ImageFiles, paths: Mapping[str, str]) -> Frame | None:
    """`paths` are by Image node. None leaves the depth as Blender has read it."""
    picture, depth = Path(paths[files.picture.node]), files.depth
    is_apart = depth is not None and depth.node != files.picture.node
    try:
        frame = read_frame(
            picture,
            layer=files.picture.label or None,
            depth_file=paths[depth.node] if depth and is_apart else None,
            depth_channel=(depth and depth.label) or None,
        )
        if depth:
            depth_pass.stored_depth(frame)
    except DefocalError as error:
        views_in(picture)  # which raises if the views are at fault
        if files.is_depth_linked:
            return None
        cause = _cause(str(error).removeprefix(f"{picture}: "))
        raise DefocalError(f"nothing is linked to Depth, and {picture.name} has {cause}") from error
    return frame


def recorded_lens(path: Path, others_only: bool) -> dict[str, Any]:
    """The fields of `Lens` that the header tells. A missing file is left for the render to name."""
    if not path.is_file():
        return {}
    with naming(path):
        parts = exr.read_headers(path)
        header = attributes(parts)
        if record := lens_record.from_header(header):
            fields = {k: v for k, v in asdict(record.lens).items() if v is not None}
            return {} if others_only else fields
    told = camera.taken(camera.from_header(header, parts[0].display_window), {})
    usual = {"sensor_width": Lens.sensor_width} if "focal_length" in told else {}
    return usual | {name: reading.value for name, reading in told.items()}


def has_depth_in_alpha(frame: Frame) -> bool:
    channel, is_one_file = frame.depth_channel, frame.depth_path == frame.path
    return (
        is_one_file
        and channel is not None
        and (channel.layer, channel.leaf) == (frame.colour.layer, "A")
    )


def planar_z(frame: Frame, lens: Lens) -> tuple[Pixels, list[str]]:
    """In metres, with what the panel is to say about it."""
    try:
        depth, is_mended = depth_pass.planar_z(frame, lens, _AS_NAMED)
        depth_pass.require_likely_kind(frame, lens, _AS_NAMED)
    except DefocalError as error:
        raise DefocalError(f"{frame.depth_path.name}: {_cause(error)}. {_CONVERT}") from error
    said = ["The depth's anti-aliased edges were mended"] * is_mended
    if (unit := depth_pass.depth_unit(frame, _AS_NAMED)) != 1:
        said.append(f"By its name, the depth counts in units of {unit:g} m")
    if depth_pass.depth_kind(frame, _AS_NAMED) == "distance":
        said.append("By its name, the depth is the distance along each ray")
    try:
        depth_pass.require_one_unit(frame, depth, lens, _AS_NAMED)
    except DefocalError as error:
        said.append(f"Is the depth in centimetres? In this file {_cause(error)}")
    return depth, said


def _cause(error: object) -> str:
    """Without the advice that follows it, which names the command's flags."""
    return str(error).partition(": ")[0].partition("; choose with")[0]
