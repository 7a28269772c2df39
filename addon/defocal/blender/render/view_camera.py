"""A camera that stands on a point of the real camera's aperture, and follows it.

Constraints and drivers do the following. So it holds within a frame's motion blur too, and
whatever another add-on's frame handler does to either camera. Only the main thread may use this.
"""

import bpy
from bpy.types import ID, Object
from mathutils import Matrix, Vector

from ...optics.viewpoints import Viewpoint
from . import hook

_FOLLOWED = ("lens", "clip_start", "clip_end")
_WIDENED = ("sensor_width", "sensor_height", "ortho_scale")


class ViewCamera:
    def __init__(self) -> None:
        self.object = hook.mark(bpy.data.objects.new(hook.NAME, hook.new_camera_data()))
        self._stand = hook.mark(bpy.data.objects.new(hook.NAME, None))
        self.object.constraints.new("COPY_TRANSFORMS").target = self._stand

    def pose(
        self, real: Object, scale: Vector, viewpoint: Viewpoint, middle: tuple[float, float]
    ) -> None:
        """`scale` is the real camera's. `middle` is the border's, in the units of its shift."""
        own, data, zoom = self.object.data, real.data, viewpoint.zoom
        step = Matrix.Translation((*viewpoint.place, 0))
        slopes = [distance / viewpoint.focus for distance in viewpoint.place]
        if data.type == "ORTHO":  # its rays stay parallel, and lean toward the point in focus
            step[0][2], step[1][2] = slopes
            slopes = [0.0, 0.0]
        self._stand.parent = real
        # Renderers ignore a camera's scale, which its children would inherit.
        self._stand.matrix_parent_inverse = Matrix.Diagonal((*scale, 1)).inverted_safe() @ step

        own.type, own.sensor_fit = data.type, data.sensor_fit
        for name in _FOLLOWED:
            drive(own, name, "value", data, value=name)
        for name in _WIDENED:
            drive(own, name, f"value / {zoom}", data, value=name)
        sensor = "sensor_height" if data.sensor_fit == "VERTICAL" else "sensor_width"
        for name, slope, centre in zip(("shift_x", "shift_y"), slopes, middle, strict=True):
            shift = f"{zoom} * (value - {slope} * lens / sensor) + {(zoom - 1) * centre}"
            drive(own, name, shift, data, value=name, lens="lens", sensor=sensor)
        if hasattr(real, "cycles"):
            self.object.cycles.use_motion_blur = real.cycles.use_motion_blur
            self.object.cycles.motion_steps = real.cycles.motion_steps


def drive(owner: ID, path: str, expression: str, source: ID | None = None, **paths: str) -> None:
    """Each keyword is a variable, with its path in `source`. Plain arithmetic needs no Python."""
    owner.driver_remove(path)
    curve = owner.driver_add(path)
    curve.keyframe_points.clear()  # they would snap a value that is nearly 0 or 1
    for name, source_path in paths.items():
        variable = curve.driver.variables.new()
        target = variable.targets[0]
        variable.name, target.id_type = name, source and source.id_type
        target.id, target.data_path = source, source_path
    curve.driver.expression = expression
