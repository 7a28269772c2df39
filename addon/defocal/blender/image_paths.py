"""The file that an Image node shows on a frame. The second Blender runs this file on its own."""

import bpy
from bpy.types import Node


def image_path(node: Node, frame: int) -> str:
    if node.image.source == "FILE":
        return bpy.path.abspath(node.image.filepath, library=node.image.library)
    position, length = frame - node.frame_start + 1, max(node.frame_duration, 1)
    position = (position - 1) % length + 1 if node.use_cyclic else min(max(position, 0), length)
    # An Image node does not expose its ImageUser, so a texture's is borrowed.
    texture = bpy.data.textures.new("Frame", "IMAGE")
    texture.image_user.frame_current = position + node.frame_offset
    path = node.image.filepath_from_user(image_user=texture.image_user)
    bpy.data.textures.remove(texture)
    return path
