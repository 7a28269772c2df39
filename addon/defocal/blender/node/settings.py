# mypy: disable-error-code="valid-type"
"""A node's settings, which are kept on its group."""

import math
from collections.abc import Callable

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Context, Image, PropertyGroup

from ...optics.aperture import MAX_BLADES
from ...optics.viewpoints import MOST_VIEWS
from ..state import STATE
from . import camera, graph
from .look import LookSettings

RELATIVE_PATH = {"PATH_SUPPORTS_BLEND_RELATIVE"}

Update = Callable[[PropertyGroup, Context], None]


def _changed(self: PropertyGroup, context: Context) -> None:
    STATE.edits.note()


def _set_by_hand(name: str) -> Update:
    """A script may set a value first, and turn its override on afterwards."""

    def update(self: PropertyGroup, context: Context) -> None:
        self.id_data[_own_key(name)] = True
        STATE.edits.note()

    return update


def _switched(switch: str) -> Update:
    """An override starts from the camera's values, so that the picture does not jump."""

    def update(self: PropertyGroup, context: Context) -> None:
        tree, is_on = self.id_data, getattr(self, switch)
        lens = _cameras_lens(tree) if is_on else {}
        for name in camera.OVERRIDES[switch]:
            if name in lens and not tree.get(_own_key(name)):
                setattr(self, name, lens[name])
            tree[_own_key(name)] = is_on
        STATE.edits.note()

    return update


def keep_overrides(tree: bpy.types.NodeTree) -> None:
    """For a group of format 1: the values of an override that is on are the user's own."""
    for switch, names in camera.OVERRIDES.items():
        for name in names:
            tree[_own_key(name)] = getattr(tree.defocal, switch)


def _own_key(name: str) -> str:
    return f"defocal_own_{name}"


def _cameras_lens(tree: bpy.types.NodeTree) -> dict[str, float]:
    for scene in (bpy.context.scene, *bpy.data.scenes):
        for node in graph.defocal_nodes(scene):
            if node.node_tree == tree:
                return camera.read_camera(scene, graph.Feed(scene, node).camera_scene.camera).lens
    return {}


class NodeSettings(LookSettings, PropertyGroup):
    override_focus: BoolProperty(
        name="Override Focus",
        description="Ignore the camera's focus",
        update=_switched("override_focus"),
    )
    focus_distance: FloatProperty(
        name="Focus Distance",
        default=10,
        min=1e-4,
        step=1,
        precision=4,
        subtype="DISTANCE",
        update=_set_by_hand("focus_distance"),
    )
    override_aperture: BoolProperty(
        name="Override Aperture",
        description="Ignore the camera's aperture",
        update=_switched("override_aperture"),
    )
    f_stop: FloatProperty(
        name="F-Stop",
        default=2.8,
        min=1e-3,
        soft_min=0.1,
        soft_max=128,
        update=_set_by_hand("f_stop"),
    )
    blades: IntProperty(
        name="Blades",
        description="Under 3 is a circle",
        min=0,
        max=MAX_BLADES,
        update=_set_by_hand("blades"),
    )
    rotation: FloatProperty(
        name="Rotation", min=-math.pi, max=math.pi, subtype="ANGLE", update=_set_by_hand("rotation")
    )
    ratio: FloatProperty(
        name="Ratio",
        description="Anamorphic squeeze",
        default=1,
        min=0.01,
        update=_set_by_hand("ratio"),
    )
    override_view: BoolProperty(
        name="Override Focal Length",
        description="For a picture that the scene's camera did not take",
        update=_switched("override_view"),
    )
    focal_length: FloatProperty(
        name="Focal Length", default=50, min=1, unit="CAMERA", update=_set_by_hand("focal_length")
    )
    sensor_width: FloatProperty(
        name="Sensor Width",
        description="What the picture's width covers",
        default=36,
        min=1,
        unit="CAMERA",
        update=_set_by_hand("sensor_width"),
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
        description="The shape of the bokeh, on black, in place of the blades",
        update=_changed,
    )
    model: StringProperty(
        name="Model",
        description="An ONNX file from `defocal export`. Empty is the shipped model",
        subtype="FILE_PATH",
        options=RELATIVE_PATH,
        update=_changed,
    )
    views: IntProperty(
        name="Views",
        description=(
            "Above 1, also render from this many points on the aperture, at the same total of "
            "samples. They see behind things and beyond the frame. Use 4 for final frames"
        ),
        default=1,
        min=1,
        max=MOST_VIEWS,
        options=set(),
        update=_changed,
    )
    views_path: StringProperty(
        name="Views Output",
        description="If set, each render saves the frame's views here, as one EXR. # is the frame",
        subtype="FILE_PATH",
        options=RELATIVE_PATH,
    )
    depth_kind: EnumProperty(
        name="Depth Holds",
        description="What the depth means, if it comes straight from a file",
        items=[
            ("AUTO", "Automatic", "Distances, in the way that the file's names tell"),
            ("PLANAR", "Z", "Distances along the view axis"),
            ("DISTANCE", "Ray Distance", "Distances along each pixel's ray"),
            ("INVERSE", "1/Z", "As Nuke's own renderer stores it"),
            ("RADIUS", "Blur Radius", "Pixels, negative in front of the focus. No lens is used"),
            ("NEAR", "Map, White Is Near", "An estimated map, which holds no distances"),
            ("FAR", "Map, White Is Far", "An estimated map, which holds no distances"),
        ],
        options=set(),
        update=_changed,
    )
    depth_scale: FloatProperty(
        name="Depth Scale",
        description="Multiplies a file's distances or radii: 0.01 for centimetres",
        default=1,
        min=1e-6,
        precision=4,
        options=set(),
        update=_changed,
    )
    map_blur: FloatProperty(
        name="Map Blur",
        description="The largest blur radius for a map, in place of an f-stop",
        default=12,
        min=0.01,
        soft_max=100,
        subtype="PIXEL",
        options=set(),
        update=_changed,
    )
    fill_holes: BoolProperty(
        name="Fill Holes",
        description="Give what a sensor did not measure the nearest measured depth",
        options=set(),
        update=_changed,
    )
    focus_view: BoolProperty(
        name="Focus View",
        description="Tint what is near orange, sharp green and far blue. It is never saved",
        options=set(),
        update=_changed,
    )
