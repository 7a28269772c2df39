"""Finds the files that a node's picture and depth come from, where that is plain."""

from bpy.types import NodeSocket

from ...worker.specs import FileOutput, ImageFiles
from .graph import Feed, is_exr_file, shows_file

_LINEAR = "Linear Rec.709"  # what Blender takes an EXR for, and composites in


def of(feed: Feed) -> ImageFiles | None:
    """The depth is the file's only if it is linked straight from it, or not linked at all."""
    picture, link = feed.picture_file, feed.inputs["Depth"]
    if picture is None:
        return None
    depth = None
    if link is None:
        depth = FileOutput(picture.node.name, "")
    elif shows_file(link.node) and link != picture:
        depth = FileOutput(link.node.name, _label(link))
    if depth is None and not is_exr_file(picture.node):  # so it has no views either
        return None
    space = picture.node.image.colorspace_settings
    is_plain = feed.inputs["Image"] == picture and (space.is_data or space.name == _LINEAR)
    output = FileOutput(picture.node.name, _label(picture))
    return ImageFiles(
        output, depth, link is not None, is_plain, feed.node.node_tree.defocal.fill_holes
    )


def _label(output: NodeSocket) -> str:
    """Blender makes up names for the channels that belong to no layer."""
    layer, name = output.node.layer if output.node.has_layers else "", output.name
    if name == "Alpha":
        return f"{layer}.Combined.A" if layer else "A"
    if name in ("Image", "Combined") or (name == "Depth" and not layer):
        return layer
    return f"{layer}.{name}" if layer else name
