"""From what feeds a node, and the passes at hand, to the source of a picture."""

from dataclasses import replace

import bpy

from ...errors import DefocalError
from ...worker.specs import Optics, Source
from ..node import camera, image_files, views
from ..node.graph import Feed
from . import upstream
from .cache import Renders


def source_of(feed: Feed, frame: int, renders: Renders) -> Source:
    feed.check()
    for layer in feed.layers:
        if layer.scene not in renders:
            raise DefocalError(f'the last render has no passes for the view layer "{layer.name}"')
    for layer in feed.picture_layers:
        if layer.name in renders[layer.scene].blurred_layers:
            raise DefocalError(
                f'"{layer.name}" was rendered with the camera\'s own depth of field: render again'
            )
    layers = (*feed.view_layers, *feed.layers)  # the picture's scene comes first
    used = {layer.scene.name_full: renders[layer.scene] for layer in layers}
    has_views = not views.feed_obstacle(feed) and all(
        layer.name in renders[layer.scene].view_layers for layer in feed.view_layers
    )
    source = Source(frame, tuple(used.values()), files=image_files.of(feed), has_views=has_views)
    if feed.is_direct:
        return replace(source, layer=feed.layers[0].name)
    return replace(source, upstream=upstream.copied(feed, tuple(used)))


def present_optics(feed: Feed, renders: Renders) -> Optics:
    """Between renders: the settings as they are now, of the camera that took `renders`."""
    tree, own = feed.node.node_tree, renders.get(feed.camera_scene)
    taken_with = own.camera if own else ""
    chosen = bpy.data.objects.get(taken_with) if taken_with else feed.camera_scene.camera
    state = camera.read_camera(feed.scene, chosen)
    return camera.optics(state, camera.read_node(tree, feed.node), tree)
