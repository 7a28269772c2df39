"""Which view layers are rendered from several points on the aperture, and why some cannot be."""

from collections.abc import Sequence
from dataclasses import dataclass

from bpy.types import Node, Scene

from .. import temporary, versions
from . import camera, graph
from .graph import Feed

SAMPLES = {"CYCLES": "cycles.samples", versions.EEVEE: "eevee.taa_render_samples"}

# What these bring, or where they put a pixel, is fixed to the frame. It would not move with a view.
_FIXED_TO_FRAME = {
    f"CompositorNode{name}"
    for name in (
        *("Image", "MovieClip", "Texture", "KeyingScreen", "ImageCoordinates"),
        *("Mask", "BoxMask", "EllipseMask", "Split", "Crop", "Flip", "Rotate", "Scale"),
        *("Lensdist", "MovieDistortion", "CornerPin", "PlaneTrackDeform", "Displace", "MapUV"),
    )
}


@dataclass(frozen=True)
class Sharing:
    """The nodes that are fed by one scene's views. The first asks for most, and its lens counts."""

    feeds: tuple[Feed, ...]

    @property
    def scene(self) -> Scene:
        return self.feeds[0].camera_scene

    @property
    def count(self) -> int:
        return _count(self.feeds[0])

    @property
    def layers(self) -> set[str]:
        return {layer.name for feed in self.feeds for layer in feed.view_layers}

    @property
    def obstacle(self) -> str:
        """Why there can be only one view, if that is so."""
        reasons = (*map(feed_obstacle, self.feeds), _scene_obstacle(self.scene))
        return next(filter(None, reasons), "")


def sharings(feeds: Sequence[Feed]) -> list[Sharing]:
    """A node that reads a layer with views takes part too, as one view has few of the samples."""
    asking = sorted((f for f in feeds if _count(f) > 1 and f.view_layers), key=_count, reverse=True)
    found = []
    for scene in dict.fromkeys(feed.camera_scene for feed in asking):
        members = [feed for feed in asking if feed.camera_scene == scene]
        for member in members:  # which grows meanwhile
            read = set(member.view_layers)
            members += [f for f in feeds if f not in members and read & set(f.view_layers)]
        found.append(Sharing(tuple(members)))
    return found


def obstacle(scene: Scene, node: Node) -> str:
    """Why the next render gives `node` one view although it asks for more, if it does."""
    feeds = [Feed(scene, each) for each in graph.defocal_nodes(scene)]
    used = {node, *graph.used_nodes(scene)}
    found = sharings([feed for feed in feeds if feed.node in used])
    return next((it.obstacle for it in found if node in (feed.node for feed in it.feeds)), "")


def feed_obstacle(feed: Feed) -> str:
    """Why the nodes before this one cannot be run on each view, if they cannot."""
    if len({layer.scene for layer in feed.view_layers}) > 1:
        return "picture and depth come from more than one scene"
    own_file = feed.picture_file and feed.picture_file.node
    for node in feed.view_nodes:
        if node != own_file and any(map(_is_fixed, (node, *graph.nested_nodes(node)))):
            return f'"{node.name}" is fixed to the frame, so put it after the Defocal node'
    return ""


def _is_fixed(node: Node) -> bool:
    is_matte_file = node.type == "CRYPTOMATTE_V2" and node.source == "IMAGE"
    is_texture = node.bl_idname.startswith("ShaderNodeTex")
    return node.bl_idname in _FIXED_TO_FRAME or is_matte_file or is_texture


def _scene_obstacle(scene: Scene) -> str:
    engine = temporary.users_value(scene, "render.engine")
    if engine not in SAMPLES:
        return "only Cycles and EEVEE can share their samples among views"
    if versions.is_animated(scene, SAMPLES[engine]):
        return "the scene's samples are animated"
    # A copy of the scene would build a second world from the same bodies, which crashes Blender.
    world = scene.rigidbody_world
    if world and world.enabled and world.collection and world.collection.all_objects:
        return "the Rigid Body World is on. Use Bake to Keyframes, and turn it off"
    cameras = (scene.camera, *camera.scene_cameras(scene))
    return next(filter(None, (camera.read_camera(scene, each).problem for each in cameras)), "")


def _count(feed: Feed) -> int:
    return int(feed.node.node_tree.defocal.views)
