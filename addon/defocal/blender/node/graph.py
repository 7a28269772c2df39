"""Reads a compositor tree: where the Defocal nodes are, and what feeds each of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bpy.types import Node, NodeSocket, NodeTree, Scene

from ...errors import DefocalError
from ...images.files import READ_ONLY_SUFFIXES, SUFFIXES
from .. import versions
from . import group

# A File Output node cannot save where these have moved a picture to.
_MOVERS = {"TRANSLATE", "TRANSFORM", "STABILIZE2D"}


class Links:
    """A tree's working links. `socket.links` scans the whole tree on every use."""

    def __init__(self, tree: NodeTree) -> None:
        self.tree = tree
        self._into = {
            link.to_socket: link.from_socket
            for link in tree.links
            if link.is_valid and not link.is_muted and link.to_socket.enabled
        }

    def into(self, socket: NodeSocket) -> NodeSocket | None:
        """The output that `socket` gets its pixels from, past reroutes and muted nodes."""
        source = self._into.get(socket)
        if source is None or not (source.node.mute or source.node.type == "REROUTE"):
            return source if source and source.enabled else None
        if source.node.type == "REROUTE":
            return self.into(source.node.inputs[0])
        through = (i.from_socket for i in source.node.internal_links if i.to_socket == source)
        return next(map(self.into, through), None)

    def upstream(self, sockets: Iterable[NodeSocket]) -> list[tuple[NodeSocket, NodeSocket]]:
        """Every (output, input) pair that the inputs `sockets` depend on."""
        pairs, seen, waiting = [], set(), list(sockets)
        while waiting:
            socket = waiting.pop()
            if source := self.into(socket):
                pairs.append((source, socket))
                if source.node not in seen:
                    seen.add(source.node)
                    waiting.extend(source.node.inputs)
        return pairs

    def used_nodes(self, viewers: bool = False) -> set[Node]:
        """The nodes that contribute to what a render writes."""
        kinds = {versions.OUTPUT_NODE, "CompositorNodeOutputFile"}
        kinds |= {"CompositorNodeViewer"} if viewers else set()
        outputs = (n for n in self.tree.nodes if n.bl_idname in kinds and not n.mute)
        return {source.node for source, _ in self.upstream(s for n in outputs for s in n.inputs)}


@dataclass(frozen=True)
class Layer:
    """A view layer whose render is read."""

    scene: Scene
    name: str


class Feed:
    """What is linked into one Defocal node. It refers to nodes, so it is never kept."""

    def __init__(self, scene: Scene, node: Node) -> None:
        self.scene, self.node = scene, node
        links = Links(node.id_data)
        self.inputs = {socket.name: links.into(socket) for socket in node.inputs}
        self.pairs = links.upstream(node.inputs[: len(group.INPUTS)])
        self.nodes = list(dict.fromkeys(source.node for source, _ in self.pairs))
        self.layers = self._layers(self.pairs)
        # Each aperture view goes through these. The mask is needed of the central one alone.
        self.view_pairs = links.upstream(node.inputs[:2])
        self.view_nodes = list(dict.fromkeys(source.node for source, _ in self.view_pairs))
        self.view_layers = self._layers(self.view_pairs)
        # Those that the picture itself comes from, and the scene whose camera took it.
        self._picture_pairs = links.upstream(node.inputs[:1])
        self.picture_layers = self._layers(self._picture_pairs)
        first = next(iter(self._layers(links.upstream(node.inputs[1:2]))), None)
        self.camera_scene = first.scene if first else scene

    def layer_of(self, node: Node) -> Layer | None:
        return layer_of(self.scene, node)

    @property
    def picture_file(self) -> NodeSocket | None:
        """The output of the one Image node that the picture comes from, if that shows a file."""
        outputs = [output for output, _ in self._picture_pairs if output.node.type == "IMAGE"]
        if self.layers or len({each.node for each in outputs}) != 1:
            return None
        colours = (each for each in outputs if each.type == "RGBA" and shows_file(each.node))
        return next(colours, None)

    @property
    def is_direct(self) -> bool:
        """Whether picture and depth come straight from one view layer, with no mask."""
        image, depth, mask = (self.inputs[name] for name in group.INPUTS)
        return (
            mask is None
            and image is not None
            and depth is not None
            and len(self.layers) == 1
            and {image.node.type, depth.node.type} == {"R_LAYERS"}
            and (image.identifier, depth.identifier) == ("Image", "Depth")
        )

    @property
    def is_left_out(self) -> bool:
        """Whether the picture comes only from view layers that are not used for rendering."""
        layers = [layer.scene.view_layers.get(layer.name) for layer in self.picture_layers]
        return bool(layers) and not any(layer is None or layer.use for layer in layers)

    def check(self) -> None:
        """Refuse whatever would give a wrong picture."""
        group.check(self.node.node_tree)
        if self.inputs["Image"] is None:
            raise DefocalError("nothing is linked to the node's Image input")
        depth = self.inputs["Depth"]
        if depth is None and self.picture_file is None:
            raise DefocalError("the node has no depth: turn on the Z pass and link it to Depth")
        if depth and (depth.name == "Mist" or depth.node.type == "NORMALIZE"):
            raise DefocalError(
                "Depth needs distances, not Mist or normalised depth: link the Z pass, "
                "or turn them into distances with a Map Range node"
            )
        for name in group.LENS_INPUTS:
            if (source := self.inputs[name]) and source.node.type != "VALUE":
                raise DefocalError(f"{name} takes a Value node, keyframes or a driver")
        for node in self.nodes:
            self._check_upstream(node)
        for scene in {self.scene, *(layer.scene for layer in self.layers)}:
            if scene.render.use_multiview:
                raise DefocalError("stereoscopy is not supported")
        for layer in self.picture_layers:
            view_layer = layer.scene.view_layers.get(layer.name)
            lines = layer.scene.render.use_freestyle and view_layer and view_layer.use_freestyle
            if lines and not view_layer.freestyle_settings.as_render_pass:
                raise DefocalError(
                    "Freestyle lines would be lost: turn on Freestyle's As Render Pass, "
                    "and lay that pass over the node's output"
                )

    def _check_upstream(self, node: Node) -> None:
        inside = list(nested_nodes(node))
        if any(map(group.is_node, (node, *inside))):
            raise DefocalError("one Defocal node feeds another, which would blur twice")
        if any(n.type in _MOVERS for n in (node, *inside)):
            raise DefocalError(f'"{node.name}" moves the picture: put it after the Defocal node')
        if any(n.type != "GROUP_INPUT" and self.layer_of(n) for n in inside):
            raise DefocalError(f'"{node.name}" reads the render inside a group: ungroup it')
        if node.type == "GROUP_INPUT" and not self.layer_of(node):
            raise DefocalError("an earlier compositor effect feeds the node: put it in the first")

    def _layers(self, pairs: list[tuple[NodeSocket, NodeSocket]]) -> list[Layer]:
        return list(dict.fromkeys(filter(None, (self.layer_of(s.node) for s, _ in pairs))))


def layer_of(scene: Scene, node: Node) -> Layer | None:
    """The view layer that `node`, in the compositor of `scene`, reads from the render."""
    if node.type == "R_LAYERS" and node.scene:
        return Layer(node.scene, node.layer)
    if node.type == "CRYPTOMATTE_V2" and node.source == "RENDER" and node.scene:
        return Layer(node.scene, node.layer_name.rpartition(".")[0])
    if versions.is_render_input(scene, node):
        return Layer(scene, scene.view_layers[0].name)
    return None


def shows_file(node: Node, suffixes: tuple[str, ...] = SUFFIXES + READ_ONLY_SUFFIXES) -> bool:
    """Whether it is an Image node that shows such a file just as it lies on disk."""
    image = node.image if node.type == "IMAGE" else None
    if image is None or image.packed_file or image.is_dirty:
        return False
    return image.source in ("FILE", "SEQUENCE") and image.filepath.lower().endswith(suffixes)


def is_exr_file(node: Node) -> bool:
    return shows_file(node, (".exr",))


def nested_nodes(node: Node) -> Iterator[Node]:
    """The nodes within a user's group, at any depth."""
    if node.type == "GROUP" and node.node_tree and not group.is_node(node):
        for inner in node.node_tree.nodes:
            if not inner.mute:
                yield inner
                yield from nested_nodes(inner)


def defocal_nodes(scene: Scene) -> list[Node]:
    trees = versions.compositor_trees(scene)
    return [node for tree in trees for node in tree.nodes if group.is_node(node)]


def used_nodes(scene: Scene, viewers: bool = False) -> list[Node]:
    """The Defocal nodes that lead to an output, and the user's groups that hide one."""
    return [
        node
        for tree in versions.compositor_trees(scene)
        for node in sorted(Links(tree).used_nodes(viewers), key=lambda node: node.name)
        if (group.is_node(node) and not Feed(scene, node).is_left_out)
        or any(map(group.is_node, nested_nodes(node)))
    ]
