# mypy: disable-error-code="valid-type"
"""The Look section: presets and a picture of the bokeh, with the settings folded away below."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import bpy
from bpy.props import EnumProperty, StringProperty
from bpy.types import Context, Event, Operator

from ...errors import DefocalError
from ...look.file import read_look, write_look
from ...look.presets import CHARACTER, PRESETS
from ...look.settings import SETTINGS
from ..node import look
from . import swatches
from .editors import current_group, current_node
from .panels import NodeSection, fields


class _OnNode:
    @classmethod
    def poll(cls, context: Context) -> bool:
        return current_node(context) is not None


class UsePreset(_OnNode, Operator):
    """Give the lens this character. The focus plane, the limits and any aperture image stay"""

    bl_idname = "defocal.use_preset"
    bl_label = "Use Preset"
    bl_options: ClassVar = {"UNDO"}

    preset: EnumProperty(items=[(name, name.title(), "") for name in PRESETS])

    def execute(self, context: Context) -> set[str]:
        for name in CHARACTER:
            setattr(current_group(context).defocal, name, getattr(PRESETS[self.preset], name))
        return {"FINISHED"}


class _LookFile(_OnNode):
    filepath: StringProperty(subtype="FILE_PATH")
    filter_glob: StringProperty(default="*.json", options={"HIDDEN"})

    def invoke(self, context: Context, event: Event) -> set[str]:
        self.filepath = self.filepath or "look.json"
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: Context) -> set[str]:
        try:
            self.transfer(current_group(context).defocal, Path(bpy.path.abspath(self.filepath)))
        except (DefocalError, OSError) as error:
            self.report({"ERROR"}, str(error))  # type: ignore[attr-defined]
            return {"CANCELLED"}
        return {"FINISHED"}

    def transfer(self, chosen: bpy.types.PropertyGroup, path: Path) -> None:
        raise NotImplementedError


class SaveLook(_LookFile, Operator):
    """Save this frame's look as a file, for another node or for `defocal apply --look`"""

    bl_idname = "defocal.save_look"
    bl_label = "Save Look"

    check_existing: bpy.props.BoolProperty(default=True, options={"HIDDEN"})

    def transfer(self, chosen: bpy.types.PropertyGroup, path: Path) -> None:
        image = chosen.aperture_image and look.pixels_of(chosen.aperture_image)
        write_look(path, replace(look.read(chosen), aperture_image=image))


class LoadLook(_LookFile, Operator):
    """Take all of the look's settings, and its aperture image, from a file"""

    bl_idname = "defocal.load_look"
    bl_label = "Load Look"
    bl_options: ClassVar = {"UNDO"}

    def transfer(self, chosen: bpy.types.PropertyGroup, path: Path) -> None:
        loaded = read_look(path)
        for name in SETTINGS:
            setattr(chosen, name, getattr(loaded, name))
        pixels = loaded.aperture_image
        chosen.aperture_image = None if pixels is None else look.image_of(pixels, path.stem)


class LookSection(NodeSection):
    bl_label = "Look"
    bl_options: ClassVar = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, now = self.layout, look.read(current_group(context).defocal)
        column = layout.column(align=True)
        for index, (name, preset) in enumerate(PRESETS.items()):
            if index < 2 or index % 2:  # the ideal lens has a row to itself
                row = column.row(align=True)
            is_on = all(getattr(now, each) == getattr(preset, each) for each in CHARACTER)
            row.operator("defocal.use_preset", text=name.title(), depress=is_on).preset = name
        row = layout.row(align=True)
        for label, icon in swatches.icons(context).items():
            column = row.column(align=True)
            column.template_icon(icon_value=icon, scale=4.0)
            caption = column.row()
            caption.alignment = "CENTER"
            caption.label(text=label)
        row = layout.row(align=True)
        row.operator("defocal.load_look", text="Load")
        row.operator("defocal.save_look", text="Save")


class _Details(NodeSection):
    parent = LookSection
    bl_options: ClassVar = {"DEFAULT_CLOSED"}
    rows: ClassVar[tuple[str, ...]]  # each is a block of settings

    def draw(self, context: Context) -> None:
        for names in self.rows:
            fields(self.layout.column(align=True), current_group(context).defocal, *names.split())


class CharacterSection(_Details):
    bl_label = "Character"
    rows = ("cats_eye darkening", "spherical swirl fringes", "highlight_boost highlight_threshold")


class ApertureSection(_Details):
    bl_label = "Aperture"
    rows = ("curvature obstruction",)

    def draw(self, context: Context) -> None:
        _Details.draw(self, context)
        chosen, column = current_group(context).defocal, self.layout.column(align=True)
        column.label(text="Aperture Image")
        column.template_ID(chosen, "aperture_image", open="image.open")
        row = column.row(align=True)
        row.active = chosen.aperture_image is not None
        row.prop(chosen, "aperture_colour")


class FocusPlaneSection(_Details):
    bl_label = "Focus Plane"
    rows = ("tilt swing", "split_diopter split_angle split_position split_softness")


class AmountSection(_Details):
    bl_label = "Amount of Blur"
    rows = ("near_strength far_strength", "sharp_zone largest_blur")


class SourceSection(_Details):
    bl_label = "Camera and Model"

    def draw(self, context: Context) -> None:
        chosen, layout = current_group(context).defocal, self.layout
        column = layout.column(align=True)
        column.prop(chosen, "override_view")
        column = column.column(align=True)
        column.active = chosen.override_view
        fields(column, chosen, "focal_length", "sensor_width")
        fields(layout.column(align=True), chosen, "model")


OPERATORS = (UsePreset, SaveLook, LoadLook)
SECTIONS = (
    LookSection,
    CharacterSection,
    ApertureSection,
    FocusPlaneSection,
    AmountSection,
    SourceSection,
)
