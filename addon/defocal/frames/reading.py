"""Image files as linear premultiplied RGBA with a depth and a lens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DefocalError
from ..images import camera, channels, encoding, lens_record, programs
from ..images.camera import Camera
from ..images.channels import Channel, Colour
from ..images.files import StrPath, naming, read_parts
from ..images.lens_record import LensRecord
from ..images.parts import Part, Window
from ..lens import Lens
from ..optics.depth import Pixels
from ..optics.samples import Samples
from ..optics.viewpoints import ApertureView
from . import maps
from .aperture_views import view_channels, views_among


@dataclass(frozen=True, eq=False)
class Frame:
    """One view of one layer of a file. The arrays cover the data window, top row first."""

    rgba: Pixels  # HxWx4, linear, premultiplied
    depth: Pixels | None  # HxW, as stored: planar Z from Blender; an integer file's is in 0..1
    record: LensRecord | None
    camera: Camera  # from another program's attributes; empty if there is a record
    data_window: Window
    display_window: Window
    pixel_aspect: float
    colour: Colour
    depth_channel: Channel | None
    depth_is_normalised: bool  # Mist, or an integer file: it cannot hold distances
    depth_is_enlarged: bool
    path: Path
    depth_path: Path
    transfer: str  # how the file encodes light: "linear" or "srgb"
    parts: Sequence[Part] = field(repr=False)  # the whole file
    depth_writer: programs.Program | None = None  # if the header of the depth's file tells
    samples: Samples | None = field(default=None, repr=False)  # of a deep file, with RGB values
    aperture_views: Sequence[ApertureView] = field(default=(), repr=False)  # this one first

    @property
    def lens(self) -> Lens | None:
        """The lens, if the file tells all of it."""
        try:
            return self.lens_with()
        except DefocalError:
            return None

    def lens_with(self, **given: Any) -> Lens:
        """The lens with the `given` fields, and the rest from the file."""
        read = {name: reading.value for name, reading in camera.taken(self.camera, given).items()}
        return lens_record.complete_lens(read | given, self.record.lens if self.record else None)

    @property
    def defocused(self) -> bool:
        """Whether the file says that this layer already has depth of field."""
        return self.record is not None and self.record.is_defocused(self.colour.layer)


def read_frame(
    path: StrPath,
    *,
    layer: str | None = None,
    depth_file: StrPath | None = None,
    depth_channel: str | None = None,
    transfer: str | None = None,
    depth_orientation: str | None = None,
    fill_holes: bool = False,
) -> Frame:
    """Read an EXR, PNG, JPEG, TIFF or WebP; of a stereo file, the default view."""
    return next(
        read_views(path, layer, depth_file, depth_channel, transfer, depth_orientation, fill_holes)
    )


def read_views(
    path: StrPath,
    layer: str | None = None,
    depth_file: StrPath | None = None,
    depth_channel: str | None = None,
    transfer: str | None = None,
    depth_orientation: str | None = None,
    fill_holes: bool = False,
) -> Iterator[Frame]:
    """A frame for each stereo view of a file, which is read once."""
    path = Path(path)
    parts = read_parts(path)
    depth_parts = parts if depth_file is None else read_parts(Path(depth_file))
    views = channels.channels_by_view(parts)
    with naming(path):
        aperture_views = views_among(parts)
    for every in views.values():
        found = [c for c in every if c.part == 0] if aperture_views and not layer else every
        with naming(path):
            record = lens_record.from_header(attributes(parts))
            colour = channels.choose_colour(
                found, layer, record.is_defocused if record else lambda _: False
            )
            part = parts[colour.rgb[0].part]
        with naming(depth_file or path):
            if depth_file is None:
                chosen = channels.choose_depth(found, colour, depth_channel)
                if chosen == colour.alpha:  # then it is not coverage
                    colour = replace(colour, alpha=None)
            else:
                chosen = maps.choose_in_depth_file(
                    depth_parts, colour, depth_channel, len(views) > 1
                )
                beside = lens_record.from_header(attributes(depth_parts))
                if record is None and beside is not None:
                    # A TIFF has no note, but if the render had the node, then it is blurred too.
                    composited = {lens_record.COMPOSITED} & set(beside.defocused)
                    record = LensRecord(beside.lens, tuple(composited))
        with naming(path):
            curve = transfer or encoding.usual_transfer(part, colour)
            rgba = encoding.decode(part, colour, curve)
        with naming(depth_file or path):
            depth, normalised, enlarged, aspect = None, False, False, part.pixel_aspect
            if chosen is not None:
                source = depth_parts[chosen.part]
                depth = maps.laid_over(part, rgba, source, chosen, depth_orientation, fill_holes)
                enlarged = sorted(source.display_window[2:]) != sorted(part.display_window[2:])
                stored = source.channels[chosen.name].dtype
                normalised = channels.is_mist(chosen) or stored in (np.uint8, np.uint16)
                # Blender leaves the pixel aspect out of its JPEG and TIFF files.
                aspect = source.pixel_aspect if aspect == 1 else aspect
        header = attributes(depth_parts) | attributes(parts) | part.header
        has_own_z = (
            depth_file is None
            and chosen
            and (chosen.part, chosen.name) == (colour.rgb[0].part, "Z")
        )
        is_plain = has_own_z and curve == "linear"
        is_first_view = (
            depth_file is None
            and curve == "linear"
            and [c and (c.part, c.name) for c in (colour.rgb[0], chosen)]
            == [(0, view_channels(parts[0]).get(name)) for name in "RZ"]
        )
        yield Frame(
            rgba=rgba,
            depth=depth,
            record=record,
            camera={} if record else camera.from_header(header, part.display_window),
            data_window=part.data_window,
            display_window=part.display_window,
            pixel_aspect=aspect,
            colour=colour,
            depth_channel=chosen,
            depth_is_normalised=normalised,
            depth_is_enlarged=enlarged,
            path=path,
            depth_path=Path(depth_file or path),
            transfer=curve,
            parts=parts,
            depth_writer=programs.writer_of(attributes(depth_parts)),
            samples=_samples(part, colour) if is_plain else None,
            aperture_views=aperture_views if is_first_view else (),
        )


def _samples(part: Part, colour: Colour) -> Samples | None:
    """None unless they tell more than the flattened picture, which the model makes more of."""
    if not all(channel.name in part.samples for channel in colour.rgb):
        return None
    first, *_ = rgb = [part.samples[channel.name] for channel in colour.rgb]
    if np.diff(first.pixel).all() and np.array_equal(first.front, first.back):
        return None
    return first._replace(values=np.concatenate([samples.values for samples in rgb]))


def attributes(parts: Sequence[Part]) -> dict[str, Any]:
    return {name: value for part in reversed(parts) for name, value in part.header.items()}
