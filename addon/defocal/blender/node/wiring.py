"""Puts a Defocal node into a compositor tree, and takes it out again."""

from typing import Any

import bpy
from bpy.types import Node, NodeLink, NodeSocket, NodeTree, Scene

from .. import versions
from . import graph, group, settings, sockets

_WIDTH = 200  # of the node, in the editor's units: its labels and values are not cut
_GAP = _WIDTH + 80  # the room that it takes


def add(scene: Scene, view_layer: str, selected: Node | None = None) -> Node:
    """Add a node after `selected`, or else after the first source that has none yet.

    Where every source has one, the new node is left unlinked, since a second would blur twice.
    """
    tree = versions.ensure_compositor(scene)
    scene.render.use_compositing = True
    taken = {n for node in graph.defocal_nodes(scene) for n in graph.Feed(scene, node).nodes}
    links = graph.Links(tree)
    used = links.used_nodes()
    sources = [
        n for n in tree.nodes if n.type == "R_LAYERS" or _is_depth_image(n) or _is_input(scene, n)
    ]
    # Blender has no socket for the depth in many an EXR, which the node then finds by itself.
    files = [n for n in tree.nodes if graph.shows_file(n) and _picture(n) and n not in sources]
    exrs = [n for n in files if graph.is_exr_file(n)]
    sources += [n for n in exrs if n == selected or not sources]
    sources = sources or [n for n in files if n == selected]  # a photograph, to be given a map
    sources.sort(key=lambda n: (n not in used, getattr(n, "layer", None) != view_layer))
    if not sources:
        sources = [_render_layers(scene, tree, view_layer)]
    if selected is not None and selected.id_data == tree and not group.is_node(selected):
        above = {selected, *(source.node for source, _ in links.upstream(selected.inputs))}
        sources.sort(key=lambda n: n not in above)
    else:
        above = set()

    source = next((n for n in sources if n not in taken), None)
    if source is None:
        return new_node(tree, sources[0], below=True)
    if selected is not None and source in above and selected != source and _picture(selected):
        picture = _picture(selected)
    else:
        picture = _denoised(_picture(source))
    node = new_node(tree, picture.node)
    _take_over(picture, source.outputs.get("Alpha"), node)
    tree.links.new(picture, node.inputs["Image"])
    if source not in files:
        tree.links.new(_depth(scene, source), node.inputs["Depth"])
    if not node.outputs[0].is_linked:
        _link_output(tree, node)
    _add_viewer(tree, node)
    return node


def new_node(tree: NodeTree, after: Node, below: bool = False) -> Node:
    x, y = after.location_absolute
    if not below:
        for other in tree.nodes:
            if other.parent is None and other.location.x > x + after.width / 2:
                other.location.x += _GAP
    node = tree.nodes.new("CompositorNodeGroup")
    node.node_tree = group.new()
    node.name, node.label, node.show_options = "Defocal", "Defocal", False
    node.location, node.width = (x + after.width + 50, y - _GAP * below), _WIDTH
    for other in tree.nodes:
        other.select = other == node
    tree.nodes.active = node
    return node


def remove(node: Node) -> None:
    """Delete `node`, and join what fed its picture to what it fed."""
    tree, own = node.id_data, node.node_tree
    targets = [link.to_socket for link in node.outputs[0].links]
    sources = [link.from_socket for link in node.inputs[0].links]
    tree.nodes.remove(node)
    for source in sources:
        for target in targets:
            tree.links.new(source, target)
    group.hide(own)
    if own.users == 0:
        bpy.data.node_groups.remove(own)


def render_layers(tree: NodeTree, scene: Scene, quiet: bool = False) -> Node:
    """A new Render Layers node. A quiet one is folded, above the rest, and not selected."""
    active, top = tree.nodes.active, max((node.location.y for node in tree.nodes), default=0)
    node = versions.new_render_layers(tree, scene)
    if quiet:
        node.hide, node.select, node.show_preview = True, False, False
        node.location, tree.nodes.active = (0, top + 60), active
    return node


def prepare_all(show_lens: bool = True) -> None:
    """Bring each node up to date after whatever the user, or an earlier release, did to it."""
    owners: dict[NodeTree, Node] = {}
    # The scene being looked at comes first, as a tree that several share follows that one.
    for scene in sorted(bpy.data.scenes, key=lambda scene: scene != bpy.context.scene):
        for node in graph.defocal_nodes(scene):
            if owners.get(node.node_tree) == node:
                continue
            if node.node_tree in owners:  # the group holds settings and result, so it is not shared
                node.node_tree = group.separate_copy(node.node_tree)
            owners[node.node_tree] = node
            if group.upgrade(node.node_tree):
                settings.keep_overrides(node.node_tree)
                node.width = max(node.width, _WIDTH)
            sockets.reconcile(scene, node, show_lens)


def _add_viewer(tree: NodeTree, node: Node) -> None:
    """The Compositing workspace shows nothing without one. It gets the tree's final picture."""
    viewer = next((n for n in tree.nodes if n.type == "VIEWER"), None)
    if viewer and viewer.inputs[0].is_linked:
        return
    output = next((n for n in tree.nodes if n.bl_idname == versions.OUTPUT_NODE), node)
    if viewer is None:
        viewer = tree.nodes.new("CompositorNodeViewer")
        x, y = output.location_absolute
        viewer.location, viewer.select = (x + _GAP * (output == node), y - 140), False
        tree.nodes.active = node
    links = output.inputs[0].links if output != node else ()
    tree.links.new(links[0].from_socket if links else node.outputs[0], viewer.inputs[0])


def _take_over(picture: NodeSocket, alpha: NodeSocket | None, node: Node) -> None:
    """Feed from `node` whatever `picture` and its `alpha` fed."""
    tree = node.id_data
    above = {picture.node, *(s.node for s, _ in graph.Links(tree).upstream(picture.node.inputs))}

    def movable(socket: NodeSocket | None) -> list[NodeLink]:
        return [link for link in (socket.links if socket else ()) if link.to_node not in above]

    # A File Output node beside the picture's path saves raw passes, and those stay sharp.
    raw = any(link.to_node.type not in ("OUTPUT_FILE", "VIEWER") for link in movable(picture))

    def move(links: list[NodeLink], source: NodeSocket) -> None:
        for target, muted in [(link.to_socket, link.is_muted) for link in links]:
            if not (raw and target.node.type == "OUTPUT_FILE"):
                tree.links.new(source, target).is_muted = muted

    move(movable(picture), node.outputs[0])
    if any(link.to_node.type != "OUTPUT_FILE" for link in movable(alpha)):
        # The sharp alpha would cut the blurred edge off.
        separate = tree.nodes.new("CompositorNodeSeparateColor")
        separate.location, separate.select = (node.location.x, node.location.y - 260), False
        move(movable(alpha), separate.outputs["Alpha"])
        tree.links.new(node.outputs[0], separate.inputs[0])


def _link_output(tree: NodeTree, node: Node) -> None:
    """Link `node` to the tree's output, unless something else is."""
    output = next((n for n in tree.nodes if n.bl_idname == versions.OUTPUT_NODE), None)
    if output is None:
        output = tree.nodes.new(versions.OUTPUT_NODE)
        output.location = (node.location.x + _GAP, node.location.y)
    if output.inputs[0].type == "CUSTOM":
        tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    socket = output.inputs[0]
    while socket.is_linked and socket.links[0].from_node.type == "REROUTE":
        socket = socket.links[0].from_node.inputs[0]
    if not socket.is_linked:
        tree.links.new(node.outputs[0], socket)


def _picture(node: Node) -> Any:
    """The node's colour output, or None."""
    colours = [socket for socket in node.outputs if socket.type == "RGBA" and socket.enabled]
    return next((s for s in colours if s.name in ("Image", "Combined")), next(iter(colours), None))


def _denoised(picture: NodeSocket) -> NodeSocket:
    """A denoiser's guides are sharp, so it has to come before the blur."""
    links = graph.Links(picture.id_data)
    for node in picture.id_data.nodes:
        source = links.into(node.inputs[0]) if node.type == "DENOISE" else None
        if source and source.node == picture.node:
            return node.outputs[0]
    return picture


def _depth(scene: Scene, source: Node) -> NodeSocket:
    if source.type == "IMAGE":
        return source.outputs["Depth"]
    if source.type != "R_LAYERS":
        x, y = source.location_absolute
        source = _render_layers(scene, source.id_data, scene.view_layers[0].name)
        source.location = (x, y - _GAP)
    source.scene = source.scene or scene
    source.scene.view_layers[source.layer].use_pass_z = True
    return source.outputs["Depth"]


def _render_layers(scene: Scene, tree: NodeTree, view_layer: str) -> Node:
    node = render_layers(tree, scene)
    node.layer = view_layer
    return node


def _is_depth_image(node: Node) -> bool:
    depth = node.outputs.get("Depth") if node.type == "IMAGE" else None
    return depth is not None and depth.enabled and _picture(node) is not None


def _is_input(scene: Scene, node: Node) -> bool:
    return versions.is_render_input(scene, node) and node.outputs[0].is_linked
