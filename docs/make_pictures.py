"""Make the artist's guide's pictures with the node itself: python docs/make_pictures.py"""

import time
from pathlib import Path

import bpy
import numpy as np
from PIL import Image, ImageDraw

from defocal import blender, read_frame
from defocal.blender import events
from defocal.blender.node import graph
from defocal.blender.results import status
from defocal.look.presets import PRESETS
from defocal.look.settings import SETTINGS
from defocal_generator import sheets
from defocal_generator.build import build_scene, studio_hdris
from defocal_generator.capture import capture, configure, set_lens
from defocal_generator.scenes.showpiece import LENS, showpiece

IMAGES = Path(__file__).with_name("images")
SIZE = (400, 250)


def node_group() -> bpy.types.NodeTree:
    return graph.defocal_nodes(bpy.context.scene)[0].node_tree


def refocused(**settings: object) -> Image.Image:
    """Change the node's settings, and run the extension's timer as a window would."""
    for name, value in settings.items():
        setattr(node_group().defocal, name, value)
    bpy.context.view_layer.update()
    while events.tick() == events.BUSY_INTERVAL:
        time.sleep(events.BUSY_INTERVAL)
    now = status.of(node_group())
    if now.picture is None:
        raise SystemExit(now.error or now.hint)
    return sheets.to_picture(read_frame(now.picture.path).rgba)


def star() -> bpy.types.Image:
    angles, radii = np.arange(10) * np.pi / 5, np.resize([63, 27], 10)
    corners = 64 + radii[:, None] * np.stack([np.sin(angles), np.cos(angles)], axis=1)
    shape = Image.new("RGBA", (128, 128), "black")
    ImageDraw.Draw(shape).polygon(corners.ravel().tolist(), "white")
    image = bpy.data.images.new("Star", *shape.size)
    image.pixels.foreach_set(np.asarray(shape, np.float32).ravel() / 255)
    return image


def add_glass_pane() -> None:
    """Across the right of the frame, at the focus distance."""
    camera = bpy.context.scene.camera
    bpy.ops.mesh.primitive_plane_add(size=0.2)
    pane = bpy.context.object
    pane.parent, pane.location = camera, (0.135, 0, -LENS.focus_distance)
    material = bpy.data.materials.new("Glass")
    if material.node_tree is None:
        material.use_nodes = True
    inputs = material.node_tree.nodes["Principled BSDF"].inputs
    for name, value in (("Transmission Weight", 1), ("Roughness", 0), ("IOR", 1.01)):
        inputs[name].default_value = value
    pane.data.materials.append(material)


def stained_glass() -> bpy.types.Image:
    y, x = np.mgrid[-1:1:128j, -1:1:128j]
    hues = (np.cos(np.arctan2(y, x)[..., None] - np.arange(3) * 2 * np.pi / 3) + 0.5).clip(0, 1)
    image = bpy.data.images.new("Stained Glass", 128, 128)
    rgba = np.dstack([hues * (np.hypot(x, y) < 1)[..., None], np.ones_like(x)])
    image.pixels.foreach_set(rgba.astype(np.float32).ravel())
    return image


def save(name: str, panels: dict[str, Image.Image]) -> None:
    """In rows of three."""
    items = list(panels.items())
    rows = [sheets.side_by_side(dict(items[at : at + 3])) for at in range(0, len(items), 3)]
    sheets.save(Image.fromarray(np.vstack(rows)), IMAGES / name)


def save_looks() -> None:
    rest = {name: setting.rest for name, setting in SETTINGS.items()} | {"aperture_image": None}

    def each(looks: dict[str, dict[str, object]]) -> dict[str, Image.Image]:
        return {label: refocused(**rest | settings) for label, settings in looks.items()}

    presets = {name.title(): look.changes for name, look in PRESETS.items() if look.changes}
    save("look-presets.jpg", each(presets))
    refocused(override_aperture=True, blades=5)
    shapes = {
        "Five blades": {},
        "Curvature 0.6": {"curvature": 0.6},
        "Obstruction 0.6": {"obstruction": 0.6},
    }
    panels = each(shapes)
    refocused(blades=0)
    character = {
        "Cat's Eye 1": {"cats_eye": 1},
        "Cat's Eye 1, Darkening 1": {"cats_eye": 1, "darkening": 1},
        "Swirl 1": {"swirl": 1},
        "Spherical -1": {"spherical": -1},
        "Spherical 1": {"spherical": 1},
        "Fringes 0.6": {"fringes": 0.6},
    }
    save("look-character.jpg", each(character))
    panels |= each({"A coloured aperture image": {"aperture_image": stained_glass()}})
    refocused(override_aperture=False)
    panels |= each({"The camera's lens": {}, "Highlight Boost 2": {"highlight_boost": 2}})
    save("look-aperture.jpg", panels)
    focus = {
        "The camera's focus": {},
        "Tilt 80": {"tilt": 80},
        "Swing 60": {"swing": 60},
        "Split Diopter 0.7, on the left": {
            "split_diopter": 0.7,
            "split_angle": 180,
            "split_position": 0.25,
        },
        "Sharp Zone 5": {"sharp_zone": 5},
        "Largest Blur 6": {"largest_blur": 6},
    }
    save("look-focus.jpg", each(focus))
    refocused(**rest)


def render_scene() -> None:
    build_scene(showpiece(SIZE, next(p for p in studio_hdris() if p.stem == "interior")), lit=True)
    configure(SIZE, denoise=True, threads=0)
    set_lens(LENS)
    scene = bpy.context.scene
    scene.cycles.samples, scene.render.compositor_device = 16, "CPU"
    blender.register()
    bpy.ops.defocal.add_node()
    bpy.ops.render.render()


def main() -> None:
    render_scene()
    save_looks()
    places = {"a near pawn": 0.4, "the king": LENS.focus_distance, "the lights": 1.5}
    save(
        "node-refocus.jpg",
        {
            f"Focus on {name}": refocused(override_focus=True, focus_distance=distance)
            for name, distance in places.items()
        },
    )
    save(
        "node-look.jpg",
        {
            "The camera's lens": refocused(override_focus=False),
            "Near 0, Far 0.5": refocused(near_strength=0, far_strength=0.5),
            "An aperture image": refocused(near_strength=1, far_strength=1, aperture_image=star()),
        },
    )

    add_glass_pane()
    bpy.ops.render.render()
    through_node = refocused(aperture_image=None)
    bpy.context.scene.render.use_compositing = False
    through_lens = sheets.to_picture(capture(LENS, 64, seed=1).rgba)
    save(
        "node-glass.jpg",
        {"Defocal, with glass on the right": through_node, "Cycles' lens": through_lens},
    )


if __name__ == "__main__":
    main()
