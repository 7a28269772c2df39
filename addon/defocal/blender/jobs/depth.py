# mypy: disable-error-code="valid-type"
"""The sidebar's section that measures depth from a sharp and a defocused photograph."""

import sys
from pathlib import Path
from typing import Any, ClassVar

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Context, Image, Operator, PropertyGroup

from ...errors import DefocalError
from ...lens import Lens
from ...optics.aperture import MAX_BLADES
from .. import preferences, versions
from ..node import wiring
from ..node.settings import RELATIVE_PATH
from ..state import STATE
from ..ui.editors import show_viewer
from ..ui.panels import Section, fields
from . import job
from .controls import JobOperator, draw_job, full_path

_LENS = ("focal_length", "sensor_width", "f_stop", "focus_distance", "blades")
_LENS_KEY = "defocal_lens"


class DepthTools(PropertyGroup):
    sharp: StringProperty(name="Sharp", subtype="FILE_PATH", options=RELATIVE_PATH)
    blurred: StringProperty(
        name="Defocused",
        description="The same view, with a wider aperture or another focus",
        subtype="FILE_PATH",
        options=RELATIVE_PATH,
    )
    use_exif: BoolProperty(
        name="Lens from EXIF",
        description="Take each photograph's lens from its file. What that lacks comes from below",
        default=True,
    )
    refocused: BoolProperty(
        name="Focus Differs",
        description="The first photograph was focused at another distance, which settles the side",
    )
    sharp_focus: FloatProperty(name="First Focus (m)", default=1, min=1e-3, precision=3)
    focal_length: FloatProperty(name="Focal Length", default=50, min=1, unit="CAMERA")
    sensor_width: FloatProperty(name="Sensor Width", default=36, min=1, unit="CAMERA")
    f_stop: FloatProperty(name="F-Stop", default=2, min=1e-3)
    focus_distance: FloatProperty(name="Focus (m)", default=2, min=1e-3, precision=3)
    blades: IntProperty(name="Blades", min=0, max=MAX_BLADES)
    side: EnumProperty(
        name="Side",
        description="Where the scene lies, if all of it is on one side of the focus plane",
        items=[("auto", "Both", ""), ("near", "In Front", ""), ("far", "Behind", "")],
    )
    result: PointerProperty(type=Image)


class MakeDepth(JobOperator, Operator):
    """Measure the depth, and save it with the sharp picture in a new EXR beside that"""

    bl_idname = "defocal.make_depth"
    bl_label = "Make Depth Image"

    def start(self, context: Context) -> None:
        tools = context.window_manager.defocal_depth
        sharp = full_path(tools.sharp, "sharp picture")
        blurred = full_path(tools.blurred, "defocused picture")
        values = {name: getattr(tools, name) for name in _LENS}
        out = _unused_name(sharp)

        def finish(result: dict[str, Any]) -> str:
            image = bpy.data.images.load(str(out))
            used = {name: result["lens"][name] for name in _LENS}
            image[_LENS_KEY] = used | {"size": result["size"]}
            bpy.context.window_manager.defocal_depth.result = image
            return f"Wrote {out}, for {result['used']}"

        bpy.utils.expose_bundled_modules()  # OpenImageIO, which the bpy module keeps off the path
        arguments = {"sharp": sharp, "blurred": blurred, "out": out, "lens": Lens(**values)}
        arguments |= {"side": tools.side, "device": preferences.device()}
        arguments["use_exif"] = tools.use_exif
        arguments["sharp_focus"] = tools.sharp_focus if tools.refocused else None
        if bpy.app.module and sys.platform == "win32":  # the program's Python finds them itself
            arguments["dll_folder"] = Path(bpy.utils.resource_path("LOCAL")).parent
        job.start("defocal.make_depth", "measure_depth", arguments, finish)


class RefocusPhoto(Operator):
    """Make a new scene whose compositor feeds the picture and its depth to a Defocal node"""

    bl_idname = "defocal.refocus_photo"
    bl_label = "Refocus in a New Scene"
    bl_options: ClassVar = {"UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Make the depth image first")
        return context.window_manager.defocal_depth.result is not None

    def execute(self, context: Context) -> set[str]:
        image = context.window_manager.defocal_depth.result
        scene = bpy.data.scenes.new("Refocus")
        scene.view_settings.view_transform = "Standard"  # a photograph has its own look
        scene.render.compositor_device = context.scene.render.compositor_device
        tree = versions.ensure_compositor(scene)
        tree.nodes.remove(next(node for node in tree.nodes if node.type == "R_LAYERS"))
        tree.nodes.new("CompositorNodeImage").image = image
        scene.render.resolution_x, scene.render.resolution_y = image[_LENS_KEY]["size"]
        chosen = wiring.add(scene, scene.view_layers[0].name).node_tree.defocal
        chosen.override_focus = chosen.override_aperture = chosen.override_view = True
        for name in _LENS:
            setattr(chosen, name, image[_LENS_KEY][name])
        versions.synchronise_layers()
        context.window.scene = scene
        show_viewer(context.window.screen, context.area)  # the new scene has no Render Result
        wiring.prepare_all()
        STATE.edits.note()
        return {"FINISHED"}


class DepthSection(Section):
    bl_label = "Depth from Photos"
    bl_options: ClassVar = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, tools = self.layout, context.window_manager.defocal_depth
        fields(layout.column(align=True), tools, "sharp", "blurred", "side")
        focus = ["focus_distance", "refocused", *(["sharp_focus"] if tools.refocused else [])]
        fields(layout.column(align=True), tools, *focus)
        layout.prop(tools, "use_exif")
        column = layout.column(align=True)
        column.active = not tools.use_exif  # dimmed, but still used for a file without EXIF
        fields(column, tools, "focal_length", "sensor_width", "f_stop")
        layout.prop(tools, "blades")
        draw_job(layout, context, "defocal.make_depth")
        layout.operator("defocal.refocus_photo")


def _unused_name(sharp: Path) -> Path:
    """An earlier result may be in use in some scene, so it is never overwritten."""
    for number in range(1, 1000):
        path = sharp.with_name(f"{sharp.stem}-depth{number if number > 1 else ''}.exr")
        if not path.exists():
            return path
    raise DefocalError(f"too many depth images lie beside {sharp}")
