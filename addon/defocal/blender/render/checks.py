"""What a render refuses, and how it does so without path tracing first."""

from collections.abc import Sequence

from bpy.types import Object, Scene

from ...errors import DefocalError
from .. import temporary, versions
from ..node import camera, graph, group
from ..node.camera import NodeState
from ..node.graph import Feed
from ..results import views_file
from . import hook


def check_nodes(scene: Scene) -> list[Feed]:
    """The feeds of the nodes that the render needs, if all of them can be right."""
    feeds = []
    for node in graph.used_nodes(scene):
        if not group.is_node(node):
            raise DefocalError(f'a Defocal node is inside the group "{node.name}": move it out')
        feeds.append(Feed(scene, node))
        feeds[-1].check()
        camera.model_choice(node.node_tree)
    paths = list(filter(None, (views_file.path_for(feed.node.node_tree, 1) for feed in feeds)))
    if len(set(paths)) < len(paths):
        raise DefocalError("two nodes have the same Views Output: give each its own")
    return feeds


def doubts_cameras(feeds: Sequence[Feed], override: Object | None) -> bool:
    """Whether some frame may be taken with a camera that gives no lens."""
    return any(
        camera.read_camera(feed.scene, each).problem
        for feed in feeds
        for each in (override or feed.camera_scene.camera, *camera.scene_cameras(feed.camera_scene))
    )


def check_cameras(scene: Scene, frame: int, override: Object | None) -> None:
    for feed in check_nodes(scene):
        own = override if feed.camera_scene == scene else None
        taken_with = camera.read_camera(scene, own or camera.camera_at(feed.camera_scene, frame))
        camera.check(taken_with, camera.read_node(feed.node.node_tree, feed.node))


def skip_path_tracing(scene: Scene) -> None:
    """On the main thread. With no view layer to render, Blender goes straight to the hook."""
    nodes = (node for tree in versions.compositor_trees(scene) for node in tree.nodes)
    layers = filter(None, (graph.layer_of(scene, node) for node in nodes))
    for each in {scene, *(layer.scene for layer in layers)}:
        if not hook.draws_nothing(each):
            temporary.borrow(each, {f"{it.path_from_id()}.use": False for it in each.view_layers})


def is_plain(feed: Feed) -> bool:
    """Whether the camera's own lens would give the same picture as the node."""
    tree = feed.node.node_tree
    return (
        bool(feed.picture_layers)
        and feed.inputs.get("Mask") is None
        and tree.defocal.aperture_image is None
        and tree.animation_data is None
        and camera.read_node(tree, feed.node) == NodeState({}, 1.0, 1.0)
    )
