# mypy: disable-error-code="valid-type"
"""A node's settings and the extension's preferences."""

import math

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import AddonPreferences, Context, Image, PropertyGroup

from ..lens import MAX_BLADES
from . import edits

# The module that Blender enabled: the zip's root, or this package when it is a library.
ADDON = __name__.rpartition(".")[0].removesuffix(".addon.defocal.blender")
RELATIVE_PATH = {"PATH_SUPPORTS_BLEND_RELATIVE"}


def _changed(self: PropertyGroup, context: Context) -> None:
    edits.note()


class NodeSettings(PropertyGroup):
    override_focus: BoolProperty(
        name="Override Focus", description="Ignore the camera's focus", update=_changed
    )
    focus_distance: FloatProperty(
        name="Focus Distance", default=10, min=1e-4, subtype="DISTANCE", update=_changed
    )
    override_aperture: BoolProperty(
        name="Override Aperture", description="Ignore the camera's aperture", update=_changed
    )
    f_stop: FloatProperty(
        name="F-Stop", default=2.8, min=1e-3, soft_min=0.1, soft_max=128, update=_changed
    )
    blades: IntProperty(
        name="Blades", description="Under 3 is a circle", min=0, max=MAX_BLADES, update=_changed
    )
    rotation: FloatProperty(
        name="Rotation", min=-math.pi, max=math.pi, subtype="ANGLE", update=_changed
    )
    ratio: FloatProperty(
        name="Ratio", description="Anamorphic squeeze", default=1, min=0.01, update=_changed
    )
    override_view: BoolProperty(
        name="Override Focal Length",
        description="For a picture that the scene's camera did not take",
        update=_changed,
    )
    focal_length: FloatProperty(
        name="Focal Length", default=50, min=1, unit="CAMERA", update=_changed
    )
    sensor_width: FloatProperty(
        name="Sensor Width",
        description="What the picture's width covers",
        default=36,
        min=1,
        unit="CAMERA",
        update=_changed,
    )
    near_strength: FloatProperty(
        name="Near",
        description="Scales the blur in front of the focus plane",
        default=1,
        min=0,
        soft_max=2,
        update=_changed,
    )
    far_strength: FloatProperty(
        name="Far",
        description="Scales the blur behind the focus plane",
        default=1,
        min=0,
        soft_max=2,
        update=_changed,
    )
    aperture_image: PointerProperty(
        type=Image,
        name="Aperture Image",
        description="The shape of the bokeh, white on black, in place of the blades",
        update=_changed,
    )
    model: StringProperty(
        name="Model",
        description="An ONNX file from `defocal export`. Empty is the shipped model",
        subtype="FILE_PATH",
        options=RELATIVE_PATH,
        update=_changed,
    )
    focus_view: BoolProperty(
        name="Focus View",
        description="Tint what is near orange, sharp green and far blue. Renders are never tinted",
        options=set(),
        update=_changed,
    )


class Preferences(AddonPreferences):
    bl_idname = ADDON

    device: EnumProperty(
        name="Device",
        items=[
            ("auto", "Automatic", "CUDA if it works, else the CPU"),
            ("cpu", "CPU", ""),
            ("cuda", "CUDA", "Needs the CUDA zip of the extension"),
            ("webgpu", "WebGPU", "Any vendor's GPU"),
        ],
        update=_changed,
    )
    python: StringProperty(
        name="Training Python",
        description='The python of an environment where pip install ".[train]" was run',
        subtype="FILE_PATH",
    )

    def draw(self, context: Context) -> None:
        self.layout.prop(self, "device")
        self.layout.prop(self, "python")


def preferences() -> Preferences | None:
    addon = bpy.context.preferences.addons.get(ADDON)
    return addon and addon.preferences


def device() -> str:
    chosen = preferences()
    return chosen.device if chosen else "auto"
