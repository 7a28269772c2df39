"""Puts the lens into a frame's metadata, marked so that `defocal apply` never blurs it twice."""

from collections.abc import Iterable

from bpy.types import Scene

from ...images import lens_record
from ...worker.specs import PictureSpec, RenderedFrame, cropped
from .. import temporary
from ..node import camera
from ..state import STATE

MOST_BYTES = 766  # that Blender's note holds

_PATHS = ("render.use_stamp_note", "render.stamp_note_text")


def record(scene: Scene, specs: Iterable[PictureSpec], own: RenderedFrame | None) -> None:
    """On the main thread. `own` is the scene's render, if it has one."""
    temporary.give_back(scene, *_PATHS)  # the frame before's
    render, lenses = scene.render, {spec.optics.lens for spec in specs}
    if len(lenses) != 1 or render.use_stamp:  # Burn Into Image would draw it
        return
    (lens,), framing = lenses, camera.framing(scene)
    lens = cropped(lens, framing.output.width / framing.size[0])
    blurred = [f"{name}.Combined" for name in (own.blurred_layers if own else ())]
    text = lens_record.LensRecord(lens, (lens_record.COMPOSITED, *blurred)).to_text()
    note = f"{render.stamp_note_text} {text}" if render.use_stamp_note else text
    if len(note.encode()) <= MOST_BYTES:
        temporary.borrow(scene, dict(zip(_PATHS, (True, note), strict=True)))
        STATE.file.noted.add(scene.session_uid)
