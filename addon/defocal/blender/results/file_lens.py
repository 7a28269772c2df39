"""Sets a node's overrides from the lens that its Image node's files record."""

import math
from pathlib import Path

from bpy.types import Node, Scene

from ...errors import DefocalError
from .. import versions
from ..image_paths import image_path
from ..node import camera
from ..node.graph import Feed, is_exr_file
from ..state import STATE


def take(scene: Scene, node: Node, others_only: bool = False) -> str:
    """What was taken, for the user, or nothing. A value that changes gets a key on each frame.

    `others_only` passes over Defocal's own record, which the scene's camera most likely made.
    """
    picture = Feed(scene, node).picture_file
    if picture is None:
        return ""
    source, tree = picture.node, node.node_tree
    frames = range(source.frame_start, source.frame_start + max(source.frame_duration, 1))
    if source.image.source == "FILE":
        frames = frames[:1]
    elif others_only and not is_exr_file(source):  # each would have to be decoded
        return ""
    paths = [Path(image_path(source, frame)) for frame in frames]
    asked = STATE.worker.ask("recorded_lenses", {"paths": paths, "others_only": others_only})
    lenses = dict(zip(frames, STATE.worker.wait(asked), strict=True))
    if any("ortho_width" in lens for lens in lenses.values()):
        raise DefocalError("the file's camera is orthographic: make the scene's camera match it")

    taken = []
    for switch, names in camera.OVERRIDES.items():
        for name in names:
            values = {frame: lens[name] for frame, lens in lenses.items() if name in lens}
            if not values:
                continue
            setattr(tree.defocal, switch, True)
            varies = len(set(values.values())) > 1
            is_keyed = varies or versions.is_animated(tree, f"defocal.{name}")
            for frame, value in values.items():
                setattr(tree.defocal, name, math.radians(value) if name == "rotation" else value)
                if is_keyed:
                    tree.defocal.keyframe_insert(name, frame=frame)
            label = tree.defocal.bl_rna.properties[name].name
            taken.append(f"{label} on each frame" if varies else f"{label} {value:g}")
    if any(len(lenses) > 1 and each for each in lenses.values()):
        scene.frame_set(scene.frame_current)  # the settings hold the last frame's values
    return f"Took from {source.image.name}: {', '.join(taken)}" if taken else ""
