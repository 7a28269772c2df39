"""Tiny emission-only scenes, and ways to render and measure them.

It imports nothing of Defocal's, so that a Blender with only the zip installed can run it too.
"""

from contextlib import contextmanager
from pathlib import Path

import bpy
import numpy as np

OLD = bpy.app.version < (5, 0)
FOCUS, FAR = 2.0, 6.0  # metres in front of the camera, which looks down from the origin


def read(path):
    """RGBA, top row first, through Blender's own loader."""
    image = bpy.data.images.load(str(path))
    pixels = np.array(image.pixels, np.float32).reshape(image.size[1], image.size[0], 4)[::-1]
    bpy.data.images.remove(image)
    return pixels


def psnr(picture, truth):
    return -10 * np.log10(np.mean((picture.clip(0, 1) - truth.clip(0, 1)) ** 2) + 1e-12)


def spread(picture):
    """The standard deviations, across and down, of a lone light: half its bokeh's radii."""
    light = picture[..., 1].astype(np.float64)
    rows, columns = np.indices(light.shape)
    return np.sqrt(
        [np.cov(at.ravel(), aweights=light.clip(0).ravel(), ddof=0) for at in (columns, rows)]
    )


class Studio:
    def __init__(self, folder):
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        self.folder = Path(folder)
        scene = self.scene
        scene.render.engine, scene.render.compositor_device = "CYCLES", "CPU"
        scene.render.resolution_x, scene.render.resolution_y = 64, 48
        self.use_single_layer_files()
        scene.cycles.samples, scene.cycles.max_bounces = 16, 0
        scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
        scene.eevee.taa_render_samples = 4
        scene.world = bpy.data.worlds.new("Black")
        scene.world.color = (0, 0, 0)
        for node in getattr(scene.world.node_tree, "nodes", ()):
            if node.type == "BACKGROUND":
                node.inputs["Strength"].default_value = 0
        scene.camera = self.new_camera()

    @property
    def scene(self):
        return bpy.context.scene

    @property
    def camera(self):
        return self.scene.camera.data

    @property
    def tree(self):
        if bpy.app.version >= (5, 3):
            return self.scene.compositor_effects[0].node_group
        return self.scene.node_tree if OLD else self.scene.compositing_node_group

    @property
    def render_layers(self):
        return next(node for node in self.tree.nodes if node.type == "R_LAYERS")

    @property
    def output(self):
        return next(n for n in self.tree.nodes if n.type in ("COMPOSITE", "GROUP_OUTPUT")).inputs[0]

    def link(self, thing):
        self.scene.collection.objects.link(thing)
        return thing

    def new_camera(self, f_stop=0.1):
        """At FAR it blurs by a radius of 7.4 pixels."""
        data = bpy.data.cameras.new("Camera")
        data.dof.focus_distance, data.dof.aperture_fstop = FOCUS, f_stop
        return self.link(bpy.data.objects.new("Camera", data))

    def card(self, distance, size, colour, at=(0, 0), checks=0):
        """A glowing rectangle that faces the camera."""
        x, y = np.broadcast_to(size, 2) / 2
        mesh = bpy.data.meshes.new("Card")
        mesh.from_pydata([(-x, -y, 0), (x, -y, 0), (x, y, 0), (-x, y, 0)], [], [(0, 1, 2, 3)])
        material = bpy.data.materials.new("Glow")
        if OLD:
            material.use_nodes = True
        nodes, links = material.node_tree.nodes, material.node_tree.links
        glow = nodes.new("ShaderNodeEmission")
        glow.inputs["Color"].default_value = (*colour, 1)
        links.new(glow.outputs[0], nodes["Material Output"].inputs["Surface"])
        if checks:
            checker = nodes.new("ShaderNodeTexChecker")
            checker.inputs["Color1"].default_value = (*colour, 1)
            checker.inputs["Color2"].default_value = (0.02, 0.02, 0.02, 1)
            checker.inputs["Scale"].default_value = checks
            links.new(checker.outputs[0], glow.inputs["Color"])
        mesh.materials.append(material)
        card = self.link(bpy.data.objects.new("Card", mesh))
        card.location = (*at, -distance)
        return card

    def light(self, distance=FAR, at=(0, 0)):
        """A small light on a black wall."""
        self.card(distance + 1e-3, 50, (0, 0, 0))
        return self.card(distance, distance * 0.04, (9, 9, 9), at)

    def still_life(self):
        """A chequered card in focus, before a chequered wall."""
        wall = self.card(FAR, 12, (0.2, 0.5, 0.9), checks=21)
        return self.card(FOCUS, 0.5, (0.9, 0.4, 0.1), at=(-0.25, 0), checks=5), wall

    def add_node(self):
        assert bpy.ops.defocal.add_node() == {"FINISHED"}
        return self.tree.nodes.active

    def insert(self, kind, socket):
        """A new node on the link that goes into `socket`."""
        node = self.tree.nodes.new(kind)
        first = next((each for each in node.inputs if each.type == "RGBA"), node.inputs[0])
        self.tree.links.new(socket.links[0].from_socket, first)
        self.tree.links.new(node.outputs[0], socket)
        return node

    def render(self, **options):
        path = self.folder / "still.exr"
        path.unlink(missing_ok=True)
        self.scene.render.filepath = str(path)
        bpy.ops.render.render(write_still=True, **options)
        return read(path)

    def animation(self, frames):
        self.scene.frame_end, self.scene.render.filepath = frames, str(self.folder / "frame")
        bpy.ops.render.render(animation=True)
        paths = sorted(self.folder.glob("frame*.exr"))
        pictures = [read(path) for path in paths]
        for path in paths:
            path.unlink()
        return pictures

    @contextmanager
    def without_compositor(self, lens):
        """Cycles alone: through its own thin lens, or a pinhole."""
        scene, cameras = self.scene, list(bpy.data.cameras)
        before = scene.cycles.samples, [camera.dof.use_dof for camera in cameras]
        scene.render.use_compositing = False
        scene.cycles.samples = 192 if lens else scene.cycles.samples
        for camera in cameras:
            camera.dof.use_dof = lens
        yield
        scene.render.use_compositing, scene.cycles.samples = True, before[0]
        for camera, use_dof in zip(cameras, before[1], strict=True):
            camera.dof.use_dof = use_dof

    def truth(self, frames=None):
        with self.without_compositor(lens=True):
            return self.animation(frames) if frames else self.render()

    def sharp(self):
        with self.without_compositor(lens=False):
            return self.render()

    def pull_focus(self, owner, frames=3):
        for frame, distance in ((1, FOCUS), (frames, FAR)):
            owner.focus_distance = distance
            owner.keyframe_insert("focus_distance", frame=frame)
        self.scene.frame_set(1)

    def use_multilayer(self):
        if not OLD:
            self.scene.render.image_settings.media_type = "MULTI_LAYER_IMAGE"
        self.scene.render.image_settings.file_format = "OPEN_EXR_MULTILAYER"
        self.scene.render.image_settings.color_depth = "32"

    def use_single_layer_files(self):
        if not OLD:
            self.scene.render.image_settings.media_type = "IMAGE"
        self.scene.render.image_settings.file_format = "OPEN_EXR"
        self.scene.render.image_settings.color_mode = "RGBA"
        self.scene.render.image_settings.color_depth = "32"

    def contents(self):
        """Everything that a stray datablock or node would show up in."""
        kinds = ("scenes", "objects", "cameras", "node_groups", "actions", "collections", "worlds")
        blocks = {kind: sorted(getattr(bpy.data, kind).keys()) for kind in kinds}
        links = [
            (k.from_node.name, k.from_socket.name, k.to_node.name, k.to_socket.name)
            for k in self.tree.links
        ]
        return blocks, sorted(self.tree.nodes.keys()), sorted(links)

    psnr, spread, read = map(staticmethod, (psnr, spread, read))
