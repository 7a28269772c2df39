"""What Blender asks the model's worker for, and what it gets back. All of it is plain values."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..images.parts import Window
from ..lens import Lens
from ..look.field import Field
from ..look.settings import IDEAL, Look
from ..optics.viewpoints import Viewpoint
from .client import Launch

SHARP_RADIUS = 1.0  # pixels: a smaller blur counts as sharp


@dataclass(frozen=True)
class Framing:
    """Where a render's pixels lie in the frame."""

    size: tuple[int, int]
    border: Window
    cropped: bool

    @property
    def output(self) -> Window:
        """What the compositor gets."""
        return Window(0, 0, *(self.border[2:] if self.cropped else self.size))

    @property
    def window(self) -> Window:
        """The part of `output` that was rendered."""
        return self.output if self.cropped else self.border


def cropped(lens: Lens, share: float) -> Lens:
    """The lens of a picture that is only this share of the frame's width."""
    ortho_width = lens.ortho_width and lens.ortho_width * share
    return replace(lens, sensor_width=lens.sensor_width * share, ortho_width=ortho_width)


@dataclass(frozen=True)
class RenderedView:
    """The passes as seen from one point on the aperture."""

    name: str  # of the file, which lies beside the frame's own
    viewpoint: Viewpoint


@dataclass(frozen=True)
class RenderedFrame:
    """All passes of one frame of one scene, in the multilayer EXR that Blender wrote."""

    name: str  # of the file: it is never used again, and stays when the file moves
    folder: Path = field(compare=False)
    frame: int
    framing: Framing
    blurred_layers: tuple[str, ...]  # rendered through the camera's own lens
    camera: str  # the one that took it, if that was not the scene's own
    views: tuple[RenderedView, ...] = ()  # if there are several; the first is this very file
    view_layers: tuple[str, ...] = ()  # those that all views hold
    views_asked: int = 1  # the node's setting, which is not the number of files

    @property
    def path(self) -> Path:
        return self.folder / Path(self.name).name

    @property
    def paths(self) -> list[Path]:
        return [self.path, *(self.seen_from(view).path for view in self.views[1:])]

    def seen_from(self, view: RenderedView) -> "RenderedFrame":
        return replace(self, name=view.name, views=(), view_layers=())


@dataclass(frozen=True)
class Upstream:
    """The nodes before a Defocal node, copied to a file that a second Blender runs."""

    blend_file: Path  # the JSON file beside it holds their links
    scenes: tuple[str, ...]  # the names that they know the source's renders by
    inputs: tuple[str, ...]  # those of the node that are wanted
    blender: Launch


@dataclass(frozen=True)
class FileOutput:
    """An output of an Image node that shows a file."""

    node: str
    label: str  # of the layer or the channel; empty leaves it to the names in the file


@dataclass(frozen=True)
class ImageFiles:
    """The files that a node is fed from, if no render is."""

    picture: FileOutput
    depth: FileOutput | None  # None if it goes through other nodes
    is_depth_linked: bool
    is_picture_plain: bool  # no node and no colour transform changes it on the way
    fill_holes: bool


@dataclass(frozen=True)
class Source:
    """Where a node's inputs come from: straight from `layer`, or else through `upstream`."""

    frame: int
    renders: tuple[RenderedFrame, ...]
    layer: str = ""
    upstream: Upstream | None = None
    files: ImageFiles | None = None
    has_views: bool = False  # those of the first render, or of the file, can be used

    def seen_from(self, index: int) -> "Source":
        """Picture and depth of one of those views. Only the central one has a mask."""
        renders = tuple(each.seen_from(each.views[index]) for each in self.renders[:1])
        if upstream := self.upstream:
            inputs = tuple(name for name in upstream.inputs if name != "Mask")
            upstream = replace(upstream, scenes=upstream.scenes[:1], inputs=inputs)
        return replace(self, renders=renders, upstream=upstream, has_views=False)


@dataclass(frozen=True)
class ModelChoice:
    path: Path | None  # None is the shipped model
    revision: str  # differs once the file has been replaced
    device: str


@dataclass(frozen=True)
class DepthUse:
    """What the depth of an Image node's file holds."""

    kind: str  # AUTO, or a depth kind or a white of `DepthMapping` in capitals
    scale: float
    map_blur: float  # px; the largest radius, for a map that holds no distances


@dataclass(frozen=True)
class Optics:
    """Everything but the pixels that decides the picture."""

    lens: Lens
    aperture_image: Path | None  # a .npy file, which is never written twice
    pixel_aspect: float
    clip_end: float
    near_strength: float
    far_strength: float
    model: ModelChoice
    depth_use: DepthUse
    look: Look = IDEAL  # without its aperture image
    render_scale: float = 1.0  # the resolution's percentage: a look's pixels count at 100

    def sharp_range(self, frame_width: float, zone: float = 0.0) -> tuple[float, float]:
        """The distances between which the blur's radius is under SHARP_RADIUS, exactly.

        They hold on the lens's axis, and `zone` is the sharp zone in pixels.
        """
        focus = self.lens.focus_distance
        # At half the focus distance the radius is this, times -1, or times -1/2 if orthographic.
        halfway = np.array([focus / 2], np.float32)
        unit = -float(self.lens.blur_radius(halfway, frame_width, self.pixel_aspect)[0])
        near, far = (
            (SHARP_RADIUS / strength + zone) / unit if unit * strength else math.inf
            for strength in (self.near_strength, self.far_strength)
        )
        if self.lens.ortho_width is not None:
            return focus * max(1 - near / 2, 0), focus * (1 + far / 2)
        return focus / (1 + near), focus / (1 - far) if far < 1 else math.inf


@dataclass(frozen=True)
class PictureSpec:
    """One picture to make. Equal specs give equal pictures."""

    source: Source
    optics: Optics


@dataclass(frozen=True)
class Picture:
    """A result on disk, and what the panel says about it. Its files share a folder."""

    folder: Path
    is_preview: bool  # reduced, and then only for the editors to draw
    size: tuple[int, int]  # of the display window at full size
    width: int  # of the node's input at full size
    largest_radius: float  # pixels at full size
    sharp_range: tuple[float, float]
    device: str
    seconds: float
    remarks: tuple[str, ...]  # on how a file was read
    lens: Lens  # that it was made with, which for a depth map is not the spec's
    frame_field: Field  # of the display window at full size

    @property
    def path(self) -> Path:
        return self.folder / "picture.exr"

    @property
    def radius_path(self) -> Path:
        """The signed blur radius in pixels. A preview has none."""
        return self.folder / "radius.exr"

    @property
    def zones_path(self) -> Path:
        """Over the display window, top row first: 0 is empty, 1 near, 2 sharp and 3 far."""
        return self.folder / "zones.npy"

    @property
    def depth_path(self) -> Path:
        """Over the display window at full size, top row first. A preview has none."""
        return self.folder / "depth.npy"
