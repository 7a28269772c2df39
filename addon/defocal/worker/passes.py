"""Reads a node's inputs: from a render's passes, or from the second Blender that runs its nodes."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..errors import DefocalError
from ..images import exr
from ..images.files import read_parts
from ..images.parts import Part, Window
from ..optics.depth import Pixels
from ..optics.noise import unbiased
from .client import Worker
from .specs import RenderedFrame, Source


@dataclass(frozen=True, eq=False)
class Passes:
    """A node's inputs, top row first."""

    rgba: Pixels
    depth: Pixels
    mask: Pixels | None
    frame_width: float  # pixels that the sensor spans, even if these are only a border
    window: Window  # where the arrays lie
    data_window: Window  # what the node outputs: the rest of an uncropped border is empty
    display_window: Window
    images: Mapping[str, str] = field(default_factory=dict, kw_only=True)  # by Image node: its file

    def step_for(self, pixels: int) -> int:
        """How many pixels along each axis make one of a picture that has at most `pixels`."""
        return min(math.ceil(math.sqrt(self.depth.size / pixels)), *self.depth.shape)

    def reduced(self, step: int) -> "Passes":
        """Colour is averaged, which keeps small lights. Depth is picked, never interpolated."""
        if step == 1:
            return self  # kept in `_reductions`, it would be a cycle that outlives its frame
        if step not in self._reductions:
            height, width = (n // step for n in self.depth.shape)
            rows = self.rgba[: height * step, : width * step].reshape(height, step, -1).sum(axis=1)
            rgba = np.einsum("yxsc->yxc", rows.reshape(height, width, step, 4))
            middle = np.s_[step // 2 : height * step : step, step // 2 : width * step : step]
            windows = (self.window, self.data_window, self.display_window)
            self._reductions[step] = Passes(
                rgba / np.float32(step**2),
                self.depth[middle],
                None if self.mask is None else self.mask[middle],
                self.frame_width / step,
                *(Window(*(n // step for n in window)) for window in windows),
            )
        return self._reductions[step]

    @cached_property
    def _reductions(self) -> dict[int, "Passes"]:
        return {}


def read_direct(source: Source, is_view: bool) -> Passes:
    """`is_view` says that the render is one of several aperture views."""
    (render,), layer = source.renders, source.layer
    planes, framing = _planes(_parts(render, is_view)), render.framing
    if f"{layer}.Depth.Z" not in planes:
        raise DefocalError(f'the last render has no passes for the view layer "{layer}"')
    rgba, depth = _rgba(planes, f"{layer}.Combined"), planes[f"{layer}.Depth.Z"]
    whole = framing.output
    return Passes(rgba, depth, None, framing.size[0], framing.window, whole, whole)


def read_upstream(
    source: Source, blender: Worker, scratch: Path, stand_ins: Mapping[str, Path], is_view: bool
) -> Passes:
    """`scratch` is a folder for the files that pass between the two.

    The Image nodes named in `stand_ins` read those files, in place of their own.
    """
    upstream = source.upstream
    assert upstream is not None
    paths = (
        _uncropped(render, scratch, is_view and not index)
        for index, render in enumerate(source.renders)
    )
    arguments = {
        "blend_file": upstream.blend_file,
        "frame": source.frame,
        "renders": dict(zip(upstream.scenes, paths, strict=True)),
        "out": scratch / "inputs",
        "inputs": upstream.inputs,
        "stand_ins": stand_ins,
    }
    images_read = blender.wait(blender.ask("composite", arguments))
    written = next(scratch.glob("inputs*.exr"), None)
    if written is None:
        raise DefocalError(f"the nodes before this one could not write to {scratch}")
    parts = read_parts(written)

    data, display = _windows([] if source.renders else images_read.values(), parts[0].data_window)
    window, frame_width = data, float(display.width)
    if source.renders:
        framing = source.renders[0].framing
        frame_width *= framing.size[0] / framing.output.width
        window = framing.window if data == framing.output else data
    planes, inside = _planes(parts), window.within(data)
    rgba = _rgba(planes, "Image")[inside]
    depth = planes["Depth.V"][inside] if "Depth" in upstream.inputs else np.zeros_like(rgba[..., 0])
    mask = planes["Mask.V"][inside] if "Mask" in upstream.inputs else None
    return Passes(rgba, depth, mask, frame_width, window, data, display, images=images_read)


def _windows(images: Iterable[str], saved: Window) -> tuple[Window, Window]:
    """The data and display windows of the source, which a File Output node forgets."""
    for path in (Path(name) for name in images if name.lower().endswith(".exr")):
        part = exr.read_headers(path)[0]
        if part.data_window[2:] == saved[2:]:
            return part.data_window, part.display_window
    return Window(0, 0, *saved[2:]), Window(0, 0, *saved[2:])


def _uncropped(render: RenderedFrame, scratch: Path, is_view: bool) -> Path:
    """The render as the compositor sees it: the file holds only the border."""
    window, whole = render.framing.window, render.framing.output
    if window == whole and not is_view:
        return render.path
    parts = [
        replace(
            part,
            channels={name: window.moved(plane, whole) for name, plane in part.channels.items()},
            data_window=whole,
            display_window=whole,
        )
        for part in _parts(render, is_view)
    ]
    exr.write(scratch / render.name, parts, "none")
    return scratch / render.name


def _parts(render: RenderedFrame, is_view: bool) -> list[Part]:
    """A view has so few samples that each denoised layer needs its level corrected."""
    parts = read_parts(render.path)
    planes = _planes(parts)
    for name in planes if is_view else ():
        if (layer := name.removesuffix(".Noisy Image.R")) != name:
            rgba = unbiased(*(_rgba(planes, f"{layer}.{it}") for it in ("Combined", "Noisy Image")))
            for index, channel in enumerate("RGB"):
                planes[f"{layer}.Combined.{channel}"][:] = rgba[..., index]
    return parts


def _planes(parts: list[Part]) -> dict[str, Pixels]:
    return {name: plane for part in parts for name, plane in part.channels.items()}


def _rgba(planes: dict[str, Pixels], layer: str) -> Pixels:
    return np.stack([planes[f"{layer}.{channel}"] for channel in "RGBA"], axis=-1)
