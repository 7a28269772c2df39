"""Makes a node's picture: passes and optics in, files out."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..aperture_views import defocus_views
from ..frames.aperture_views import write_views
from ..frames.deep import deep_view
from ..frames.reading import Frame
from ..images import exr
from ..images.atomic import writing
from ..images.parts import Part
from ..look.field import Field
from ..look.focus import blur_radius
from ..look.pupil import shaped_aperture
from ..look.settings import Look
from ..model.deep import defocus_samples
from ..model.inference import Model
from ..optics.depth import Pixels
from ..optics.radius import largest_of, shaped, with_sharp_zone
from ..optics.viewpoints import ApertureView
from . import looks
from .client import Launch, Worker
from .image_files import mapping_of
from .inputs import Inputs
from .passes import Passes
from .server import Request
from .specs import SHARP_RADIUS, ModelChoice, Optics, Picture, PictureSpec, Source, cropped

ZONE_PIXELS = 1280 * 720  # the most that Focus View is drawn with
MODELS_KEPT = 4


class PictureMaker:
    """Keeps the models, the last inputs and the second Blender from one request to the next."""

    def __init__(self) -> None:
        self._models: dict[ModelChoice, Model] = {}
        self._inputs: Inputs | None = None
        self._blender: Worker | None = None

    def make(
        self, request: Request, spec: PictureSpec, folder: Path, most_pixels: int = 0
    ) -> Picture:
        """A frame with more than `most_pixels`, if that is given, comes out as a preview."""
        model, inputs = self.model(spec.optics.model), self._read(spec.source, folder.parent)
        full, optics, remarks = inputs.centre(spec.optics)
        step = full.step_for(most_pixels) if most_pixels else 1
        used = full.reduced(step)
        views = inputs.views(request, used, optics, centre_only=step > 1)
        deep = inputs.deep if step == 1 else None
        start = time.perf_counter()
        request.on_cancel(model.interrupt)
        look, field = looks.look_of(spec, step), looks.field_of(spec, full, full.window, step)
        rgba, radius = _defocus(used, views, deep, optics, look, field, model, request)

        picture = Picture(
            folder,
            is_preview=step > 1,
            size=full.display_window[2:],
            width=full.data_window.width,
            largest_radius=largest_of([radius]) * step,
            sharp_range=optics.sharp_range(full.frame_width, look.sharp_zone * step),
            device=model.device,
            seconds=time.perf_counter() - start,
            remarks=tuple(remarks),
            lens=optics.lens,
            frame_field=looks.field_of(spec, full, full.display_window),
        )
        with writing(folder):
            _write(picture, used, rgba, radius * step)
        return picture

    def save_views(self, request: Request, spec: PictureSpec, path: Path, scratch: Path) -> None:
        """As they reach the node, with the present lens."""
        inputs = self._read(spec.source, scratch)
        centre, optics, _ = inputs.centre(spec.optics)
        share = centre.display_window.width / centre.frame_width  # under 1 if cropped to a border
        views = [
            ApertureView(rgba, depth, replace(at, magnification=at.magnification / share))
            for rgba, depth, at in inputs.views(request, centre, optics)
        ]
        windows = centre.window, centre.display_window
        write_views(path, views, cropped(optics.lens, share), *windows, optics.pixel_aspect)

    def model(self, choice: ModelChoice) -> Model:
        model = self._models.pop(choice, None) or Model(choice.path, choice.device)
        self._models = dict([*self._models.items(), (choice, model)][-MODELS_KEPT:])
        return model

    def _read(self, source: Source, scratch: Path) -> Inputs:
        if self._inputs is None or self._inputs.source != source:
            self._inputs = None  # first, so that two frames are never in memory
            self._inputs = Inputs(source, self._second_blender, scratch)
        return self._inputs

    def _second_blender(self, launch: Launch) -> Worker:
        name = "the Blender that runs the nodes before this one"
        self._blender = self._blender or Worker(name, lambda: launch)
        return self._blender


def _defocus(
    inputs: Passes,
    views: list[ApertureView],
    deep_file: Frame | None,
    optics: Optics,
    look: Look,
    field: Field,
    model: Model,
    request: Request,
) -> tuple[Pixels, Pixels]:
    """The picture, and the blur radius that it was made with."""
    lens, scaled = optics.lens, partial(_scaled, optics, look)
    radius = scaled(blur_radius(lens, look, field, views[0].depth), inputs.mask)
    mapping = mapping_of(optics.depth_use)
    deep = deep_file and deep_view(deep_file, lens, mapping, look, scaled, inputs.mask)
    if deep:
        aperture = shaped_aperture(lens.aperture.on_pixels(optics.pixel_aspect), look)
        rgba = defocus_samples(deep.samples, deep.radii, inputs.rgba, radius, deep.sky, aperture)
        return rgba, radius
    rgba = defocus_views(
        model,
        views,
        optics.lens,
        inputs.frame_width,
        pixel_aspect=optics.pixel_aspect,
        look=look,
        field=field,
        radius=radius,
        progress=request.progress,
    )
    return rgba, radius


def _scaled(optics: Optics, look: Look, radius: Pixels, mask: Pixels | None) -> Pixels:
    radius = with_sharp_zone(radius, look.sharp_zone)
    strengths = np.array([optics.near_strength, optics.far_strength], np.float32)
    if (strengths != 1).any():
        radius *= np.where(radius < 0, *strengths)
    return shaped(radius, 0, None, mask, look.limit)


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
