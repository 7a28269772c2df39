"""Makes a node's picture: passes and optics in, files out."""

import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..aperture_views import defocus_views
from ..images import exr
from ..images.atomic import writing
from ..images.parts import Part
from ..model.inference import Model
from ..optics.depth import Pixels
from ..optics.radius import largest_of, masked
from ..optics.viewpoints import ApertureView, Viewpoint
from . import passes
from .client import Worker
from .passes import Passes
from .server import Request
from .specs import SHARP_RADIUS, ModelChoice, Optics, Picture, PictureSpec, Source

ZONE_PIXELS = 1280 * 720  # the most that Focus View is drawn with
MODELS_KEPT = 4


class PictureMaker:
    """Keeps the models, the last inputs and the second Blender from one request to the next."""

    def __init__(self) -> None:
        self._models: dict[ModelChoice, Model] = {}
        self._inputs: dict[Source, Passes] = {}
        self._views: dict[Source, list[ApertureView]] = {}
        self._blender: Worker | None = None

    def make(
        self, request: Request, spec: PictureSpec, folder: Path, most_pixels: int = 0
    ) -> Picture:
        """A frame with more than `most_pixels`, if that is given, comes out as a preview."""
        model, full = self.model(spec.optics.model), self._read(spec.source, folder.parent)
        step = full.step_for(most_pixels) if most_pixels else 1
        views = self._read_views(request, spec.source, folder.parent) if step == 1 else []
        start = time.perf_counter()
        used = full.reduced(step)
        views = views or [ApertureView(used.rgba, used.depth, Viewpoint())]
        request.on_cancel(model.interrupt)
        rgba, radius = _defocus(used, views, spec, model, request)

        picture = Picture(
            folder,
            is_preview=step > 1,
            size=full.display_window[2:],
            width=full.data_window.width,
            largest_radius=largest_of([radius]) * step,
            sharp_range=spec.optics.sharp_range(full.frame_width),
            device=model.device,
            seconds=time.perf_counter() - start,
            views=sum(view.viewpoint.zoom == 1 for view in views),
        )
        with writing(folder):
            _write(picture, used, rgba, radius * step)
        return picture

    def model(self, choice: ModelChoice) -> Model:
        model = self._models.pop(choice, None) or Model(choice.path, choice.device)
        self._models = dict([*self._models.items(), (choice, model)][-MODELS_KEPT:])
        return model

    def _read(self, source: Source, scratch: Path) -> Passes:
        if source not in self._inputs:
            self._inputs.clear()
            self._views.clear()
            self._inputs[source] = self._passes(source, scratch)
        return self._inputs[source]

    def _read_views(self, request: Request, source: Source, scratch: Path) -> list[ApertureView]:
        """Only once they are needed, which a preview does not wait for. Empty if there is one."""
        centre = self._read(source, scratch)
        views = self._views.setdefault(source, [])
        rendered = source.renders[0].views if source.has_views else ()
        for view in rendered[len(views) :]:  # a request that was cancelled has read the others
            request.progress(0, 1)
            inputs = self._passes(source.seen_from(view), scratch) if views else centre
            views.append(ApertureView(inputs.rgba, inputs.depth, view.viewpoint))
        return views

    def _passes(self, source: Source, scratch: Path) -> Passes:
        if (upstream := source.upstream) is None:
            return passes.read_direct(source)
        name = "the Blender that runs the nodes before this one"
        self._blender = self._blender or Worker(name, lambda: upstream.blender)
        with TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
            return passes.read_upstream(source, self._blender, Path(folder))


def _defocus(
    inputs: Passes, views: list[ApertureView], spec: PictureSpec, model: Model, request: Request
) -> tuple[Pixels, Pixels]:
    """The picture, and the blur radius that it was made with."""
    optics, views = spec.optics, _with_sky(views, spec)
    shape = np.load(optics.aperture_image) if optics.aperture_image else None
    aperture = replace(optics.lens.aperture.on_pixels(optics.pixel_aspect), image=shape)
    radius = optics.lens.blur_radius(views[0].depth, inputs.frame_width, optics.pixel_aspect)
    radius = _scaled(radius, optics, inputs.mask)
    rgba = defocus_views(
        model,
        views,
        optics.lens,
        inputs.frame_width,
        pixel_aspect=optics.pixel_aspect,
        aperture=aperture,
        radius=radius,
        progress=request.progress,
    )
    return rgba, radius


def _with_sky(views: list[ApertureView], spec: PictureSpec) -> list[ApertureView]:
    """EEVEE 4.5 puts the sky at the far clipping plane."""
    if not spec.source.renders:
        return views
    far, sky = np.float32(0.999 * spec.optics.clip_end), np.float32(np.inf)
    return [view._replace(depth=np.where(view.depth < far, view.depth, sky)) for view in views]


def _scaled(radius: Pixels, optics: Optics, mask: Pixels | None) -> Pixels:
    strengths = np.array([optics.near_strength, optics.far_strength], np.float32)
    if (strengths != 1).any():
        radius *= np.where(radius < 0, *strengths)
    return masked(radius, mask)


def _write(picture: Picture, inputs: Passes, rgba: Pixels, radius: Pixels) -> None:
    window, display = inputs.window, inputs.display_window
    data = display if picture.is_preview else inputs.data_window

    def write_exr(path: Path, planes: dict[str, Pixels]) -> None:
        moved = {name: window.moved(plane, data) for name, plane in planes.items()}
        exr.write(path, [Part({}, moved, data, display)], "none")

    write_exr(picture.path, {name: rgba[..., i] for i, name in enumerate("RGBA")})
    zones = np.uint8(1) + (radius >= -SHARP_RADIUS) + (radius > SHARP_RADIUS)
    step = inputs.step_for(ZONE_PIXELS)
    np.save(picture.zones_path, window.moved(zones, display)[::step, ::step])
    if not picture.is_preview:
        write_exr(picture.radius_path, {"Y": radius})
        np.save(picture.depth_path, window.moved(inputs.depth, display))
