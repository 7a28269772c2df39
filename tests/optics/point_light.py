"""Renders a small light on black for each case: FOLDER FOCUS {"name": [distance, aperture]}."""

import json
import math
import os
import sys

import bpy

folder, focus, cases = sys.argv[1], float(sys.argv[2]), json.loads(sys.argv[3])
bpy.ops.wm.read_factory_settings(use_empty=True)
scene = bpy.context.scene
scene.render.engine = "CYCLES"
scene.render.resolution_x = scene.render.resolution_y = 64
scene.render.image_settings.file_format = "OPEN_EXR"
scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
scene.cycles.max_bounces = 0
bpy.ops.object.camera_add(rotation=(0, 0, 0))
scene.camera = bpy.context.object
lens = scene.camera.data.dof
lens.focus_distance, lens.aperture_fstop = focus, 0.07

bpy.ops.mesh.primitive_circle_add(fill_type="NGON")
light = bpy.context.object
material = bpy.data.materials.new("light")
material.use_nodes = True
nodes = material.node_tree.nodes
emission = nodes.new("ShaderNodeEmission")
material.node_tree.links.new(emission.outputs[0], nodes["Material Output"].inputs[0])
light.data.materials.append(material)

for name, (distance, shape) in cases.items():
    light.location = (0.02 * distance, 0.01 * distance, -distance)
    light.scale = (0.022 * distance,) * 3  # 2 pixels in radius
    lens.aperture_blades = shape.get("blades", 0)
    lens.aperture_rotation = math.radians(shape.get("rotation", 0))
    lens.aperture_ratio = shape.get("ratio", 1)
    for kind, samples in (("pinhole", 32), ("truth", 512)):
        lens.use_dof, scene.cycles.samples = kind == "truth", samples
        scene.render.filepath = f"{folder}/{name}.{kind}.exr"
        bpy.ops.render.render(write_still=True)
os._exit(0)  # the 4.5 wheel can hang on the way out
