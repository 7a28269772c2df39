"""What test_extension.py runs in a Blender that has never seen Defocal. It prints JSON."""

import importlib.util
import json
import runpy
import sys
import time
from pathlib import Path

import bpy

MODULE = "bl_ext.user_default.defocal"

here = Path.cwd()
Studio = runpy.run_path(str(Path(__file__).with_name("studio.py")))["Studio"]
report = {
    "visible": [n for n in ("defocal", "onnxruntime", "OpenEXR") if importlib.util.find_spec(n)]
}
studio = Studio(here)
bpy.ops.extensions.package_install_files(
    filepath=sys.argv[1], repo="user_default", enable_on_install=True
)

studio.still_life()
studio.card(5.9, (2, 9), (0.3, 0.3, 0.3), at=(1.9, 0))
studio.pull_focus(studio.camera.dof)
studio.camera.dof.use_dof = True
node = studio.add_node()
chosen = bpy.context.preferences.addons[MODULE].preferences
chosen.device, chosen.cache_directory = "cpu", str(here)
frames, truths, sharp = studio.animation(3), studio.truth(3), studio.sharp()
report["scores"] = [[float(studio.psnr(frame, truth)) for truth in truths] for frame in frames]
report["sharp"] = [float(studio.psnr(sharp, truth)) for truth in truths]
studio.insert("CompositorNodeExposure", node.inputs["Image"])
report["upstream"] = float(studio.psnr(studio.render(), frames[0]))

tools = bpy.context.window_manager.defocal_models
tools.dataset, tools.count, tools.size = str(here / "data"), 1, (32, 32)
tools.samples, tools.shading = 2, "emission"
bpy.ops.defocal.generate()
state = sys.modules[f"{MODULE}.addon.defocal.blender.state"]


def outcome(operator):
    job = state.STATE.jobs[operator]
    while job.running:
        time.sleep(0.02)
        job.poll()
    return job.message


report["generate"] = outcome("defocal.generate")

depth = bpy.context.window_manager.defocal_depth
depth.sharp, depth.blurred, depth.f_stop = str(here / "sharp.png"), str(here / "blurred.png"), 0.4
studio.camera.dof.aperture_fstop = depth.f_stop  # any wider, and nothing is left of the wall
for path, picture in ((depth.sharp, sharp), (depth.blurred, studio.truth())):
    image = bpy.data.images.new("Photo", 64, 48)
    image.pixels.foreach_set(picture[::-1].clip(0).ravel() ** (1 / 2.2))
    image.save(filepath=path)
bpy.ops.defocal.make_depth()
report["depth"] = outcome("defocal.make_depth")

libraries = ("onnxruntime", "OpenEXR")
report["files"] = [state.__file__, *(importlib.util.find_spec(name).origin for name in libraries)]
report["loaded"] = [name for name in libraries if name in sys.modules]
addon_utils = sys.modules["addon_utils"]
addon_utils._extensions_warnings_get._is_first = True
report["warnings"] = addon_utils._extensions_warnings_get()
bpy.ops.preferences.addon_disable(module=MODULE)
report["left"] = dir(bpy.ops.defocal)
print(f"\nreport: {json.dumps(report)}", flush=True)
