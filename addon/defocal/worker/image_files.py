"""Reads an Image node's file as `defocal apply` does, for what Blender makes nothing of.

That is what its depth means, a depth that Blender has no socket for, its lens, its deep samples and
its aperture views. A flat file's colour still comes from Blender, through its colour management and
the nodes in between.
"""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..errors import DefocalError
from ..frames import depth_pass
from ..frames.aperture_views import views_in
from ..frames.blur_settings import BlurSettings
from ..frames.depth_pass import WHITES, DepthMapping
from ..frames.reading import Frame, attributes, read_frame
from ..frames.views import prepare
from ..images import camera, exr, lens_record
from ..images.files import is_exr, naming, read_parts
from ..images.parts import Window
from ..images.resample import upright
from ..lens import Lens
from ..optics.depth import Pixels
from .specs import DepthUse, ImageFiles

_CONVERT = "Set Depth Holds, or turn it into distances with a Math or Map Range node before Depth"
_TURNED_BACK = {6: 8, 8: 6}  # every other EXIF orientation undoes itself
NEEDS_A_FILE = "Depth Holds and Depth Scale need a depth that is linked straight from a file"


def read(files: ImageFiles, paths: Mapping[str, str]) -> Frame | str:
    """`paths` are by Image node. Where the depth is left as Blender has read it, the cause."""
    picture, depth = Path(paths[files.picture.node]), files.depth
    is_apart = depth is not None and depth.node != files.picture.node
    try:
        frame = read_frame(
            picture,
            layer=files.picture.label or None,
            depth_file=paths[depth.node] if depth and is_apart else None,
            depth_channel=(depth and depth.label) or None,
            fill_holes=files.fill_holes,
        )
        if depth:
            depth_pass.stored_depth(frame)
    except DefocalError as error:
        views_in(picture)  # which raises if the views are at fault
        if files.is_depth_linked:
            return _cause(str(error).removeprefix(f"{paths[depth.node] if depth else picture}: "))
        cause = _cause(str(error).removeprefix(f"{picture}: "))
        raise DefocalError(f"nothing is linked to Depth, and {picture.name} has {cause}") from error
    if (turn := frame.parts[0].orientation) == 1 or frame.depth is None:
        return frame
    # Blender shows a photograph as it is stored.
    rgba, z = (upright(each, _TURNED_BACK.get(turn, turn)) for each in (frame.rgba, frame.depth))
    whole = Window(0, 0, *z.shape[::-1])
    return replace(frame, rgba=rgba, depth=z, data_window=whole, display_window=whole)


def recorded_lens(path: Path, others_only: bool) -> dict[str, Any]:
    """The fields of `Lens` that the header tells. A missing file is left for the render to name."""
    if not path.is_file():
        return {}
    with naming(path):
        parts = exr.read_headers(path) if is_exr(path) else read_parts(path)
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


def mapping_of(use: DepthUse) -> DepthMapping:
    kind, scale = use.kind.lower(), None if use.scale == 1 else use.scale
    if kind in WHITES:
        return DepthMapping(white=kind)
    return DepthMapping(None if kind == "auto" else kind, scale=scale)


def planar_z(frame: Frame, lens: Lens, use: DepthUse) -> tuple[Pixels, Lens, list[str]]:
    """In metres, with the lens that blurs it and what the panel is to say about it."""
    mapping = mapping_of(use)
    try:
        if mapping.white:
            # Pick Focus finds the map's made-up distances, which lie from 0.5 to 1.
            given = asdict(lens) | {"focus_distance": min(max(lens.focus_distance, 0.5), 1)}
            return _as_the_command(frame, given, mapping, use.map_blur)
        if mapping.kind == "radius":
            return _as_the_command(frame, asdict(lens), mapping, None)
        depth, is_mended = depth_pass.planar_z(frame, lens, mapping)
        depth_pass.require_likely_kind(frame, lens, mapping)
    except DefocalError as error:
        cause = _cause(str(error).removeprefix(f"{frame.depth_path}: "))
        raise DefocalError(f"{frame.depth_path.name}: {cause}. {_CONVERT}") from error
    said = ["The depth's anti-aliased edges were mended"] * is_mended
    if not mapping.scale and (unit := depth_pass.depth_unit(frame, mapping)) != 1:
        said.append(f"By its name, the depth counts in units of {unit:g} m")
    if depth_pass.depth_kind(frame, mapping) != mapping.kind:
        said.append("By its name, the depth is the distance along each ray")
    try:
        depth_pass.require_one_unit(frame, depth, lens, mapping)
    except DefocalError as error:
        said.append(f"Is the depth in centimetres? In this file {_cause(error)}")
    return depth, lens, said


def _as_the_command(
    frame: Frame, lens: dict[str, Any], mapping: DepthMapping, blur: float | None
) -> tuple[Pixels, Lens, list[str]]:
    (view,), used, _ = prepare([frame], None, BlurSettings(lens, blur=blur, mapping=mapping))
    return view.depth, used, []


def _cause(error: object) -> str:
    """Without the advice that follows it, which names the command's flags."""
    return str(error).partition(": ")[0].partition("; choose with")[0].removeprefix("--depth-kind ")
