"""Renders a scene's other aperture views within the user's own render.

Each is a copy of the scene with a camera of its own. The copies share all objects with it, and
Blender renders them because the compositor names them, as it does the hook's scenes.
"""

from dataclasses import replace

from bpy.types import Depsgraph, Object, Scene, ViewLayer
from mathutils import Vector

from ...aperture_views import plan_views
from ...errors import Cancelled, DefocalError
from ...lens import STAND_IN, Lens
from ...optics.viewpoints import Viewpoint
from ...worker.specs import RenderedFrame, RenderedView
from .. import temporary, versions
from ..main_thread import stalled_for
from ..node import camera
from ..node.views import Sharing
from ..state import STATE
from . import hook, view_samples
from .lenses import Lenses
from .view_camera import ViewCamera, drive

PATIENCE = 5.0  # seconds to wait for an idle main thread, which may be waiting for the render
SEED_STEP = 1_000_003  # between views; so large that a seed which counts frames repeats none

_BARE = {"Image", "Alpha", "Depth"}  # the outputs of a Render Layers node that need no other pass
# The last two change what is drawn into the picture itself.
_KEPT = {f"use_pass_{name}" for name in ("combined", "z", "shadow_catcher", "grease_pencil")}


class ViewScenes:
    """Made on the main thread, and then used by the render's."""

    def __init__(self, scene: Scene, sharing: Sharing, lenses: Lenses) -> None:
        """`scene` is the one being rendered, whose size and border all others take."""
        self.source, self._lenses, self._count = sharing.scene, lenses, sharing.count
        self._tree, self._framing = sharing.feeds[0].node.node_tree, camera.framing(scene)
        self._layers = sharing.layers & {each.name for each in self.source.view_layers if each.use}
        self._samples = view_samples.total(self.source, self._layers)
        self._posed: tuple[Object, Vector, tuple[float, float], list[Viewpoint]] | None = None
        self._is_due = True

        own, *others = (samples / self._samples for _, samples in self._plan(STAND_IN))
        self._cameras = [ViewCamera() for _ in others]
        self.scenes = [
            self._copy(scene, sharing, index, share) for index, share in enumerate(others)
        ]
        if others:
            temporary.borrow(self.source, view_samples.settings(self.source, self._layers, own))

    def start_frame(self) -> None:
        self._is_due = True

    def on_layer(self, scene: Scene, depsgraph: Depsgraph) -> None:
        """Before a frame's first copy is rendered, place all cameras for that frame's lens."""
        if not self._is_due or scene not in self.scenes:
            return
        self._is_due = False
        if self._lenses.need_depsgraph():
            self._lenses.read(depsgraph)
        real = self._lenses.camera(self.source)
        taken_with, node = self._lenses.states(self.source, self._tree)
        if real is None or taken_with.problem:
            raise DefocalError(f"{taken_with.problem} with more than one view")
        lens = camera.lens_of(taken_with.lens | node.overrides)
        axes = real.evaluated_get(depsgraph).matrix_world.to_3x3().col
        scale = Vector([axis.length for axis in axes])
        viewpoints = [_for_camera(it, taken_with) for it, _ in self._plan(lens)]
        pose = real, scale, self._middle(taken_with), viewpoints
        try:
            if pose != self._posed:
                STATE.main_thread.call(lambda: self._pose(*pose), stalled_for(PATIENCE))
        except Cancelled:  # the last frame's places do as well, as each view records its own
            if self._posed is None or self._posed[0] != real:
                raise DefocalError("Blender was not responding: start the render again") from None

    def gather(self, renders: dict[Scene, RenderedFrame]) -> None:
        """Make the copies' renders the views of the scene's own."""
        if self.source in renders:
            renders[self.source] = replace(renders[self.source], views_asked=self._count)
        if not self.scenes:  # there are too few samples to share
            return
        if self._posed is None or not renders.keys() >= {self.source, *self.scenes}:
            raise DefocalError("a view was not rendered: was the compositor edited meanwhile?")
        centre, *viewpoints = self._posed[-1]
        own, others = renders[self.source], [renders.pop(each) for each in self.scenes]
        views = zip((own, *others), (centre, *viewpoints), strict=True)
        renders[self.source] = replace(
            own,
            views=tuple(RenderedView(render.name, viewpoint) for render, viewpoint in views),
            view_layers=tuple(sorted(self._layers)),
        )

    def _plan(self, lens: Lens) -> list[tuple[Viewpoint, int]]:
        framing = self._framing
        return plan_views(self._count, lens, self._samples, framing.size[0], framing.border[2:])

    def _middle(self, taken_with: camera.CameraState) -> tuple[float, float]:
        """Of the border, from the frame's: right and up, in the units of a camera's shift."""
        (width, height), (x, y, across, down) = self._framing.size, self._framing.border
        pixel = taken_with.width_in_shifts / width
        right, up = x + (across - width) / 2, (height - down) / 2 - y
        return right * pixel, up * pixel / taken_with.pixel_aspect

    def _pose(
        self, real: Object, scale: Vector, middle: tuple[float, float], viewpoints: list[Viewpoint]
    ) -> None:
        """On the main thread."""
        for each, viewpoint in zip(self._cameras, viewpoints[1:], strict=True):
            each.pose(real, scale, viewpoint, middle)
        self._posed = real, scale, middle, viewpoints
        versions.synchronise_layers()

    def _copy(self, scene: Scene, sharing: Sharing, index: int, share: float) -> Scene:
        copy = hook.mark(versions.copy_without_compositor(self.source))
        copy.sequence_editor_clear()
        for marker in copy.timeline_markers:
            marker.camera = None  # which switches the scene's camera, so that is set afterwards
        copy.name, copy.camera = f"{hook.NAME} view {index + 2}", self._cameras[index].object
        copy.render.use_persistent_data = copy.render.use_freestyle = False
        outputs = (output for feed in sharing.feeds for output, _ in feed.view_pairs)
        is_bare = all(
            each.node.type != "CRYPTOMATTE_V2"
            and (each.node.type != "R_LAYERS" or each.identifier in _BARE)
            for each in outputs
        )
        for layer in copy.view_layers:
            layer.use = layer.name in self._layers
            if is_bare:
                _drop_passes(layer)
        for path, value in view_samples.settings(copy, self._layers, share).items():
            temporary.assign(copy, path, value)
        if copy.render.engine == "CYCLES":
            copy.cycles.seed = seed = (copy.cycles.seed + (index + 1) * SEED_STEP) % 2**24
            if versions.is_animated(copy, "cycles.seed"):  # which would make all seeds equal again
                drive(copy, "cycles.seed", f"{seed} + frame")
        hook.have_rendered(scene, copy, self._lenses.datablocks())
        return copy


def _for_camera(planned: Viewpoint, taken_with: camera.CameraState) -> Viewpoint:
    """The node may claim another focal length than the camera has. The parallax is the node's."""
    actual = camera.lens_of(taken_with.lens | {"focus_distance": planned.focus}).magnification
    x, y = (distance * planned.magnification / actual for distance in planned.place)
    return replace(planned, place=(x, y), magnification=actual)


def _drop_passes(layer: ViewLayer) -> None:
    for owner in filter(None, (layer, layer.eevee, getattr(layer, "cycles", None))):
        for name in (each.identifier for each in owner.bl_rna.properties):
            is_pass = name.startswith("use_pass_") or name == "denoising_store_passes"
            if is_pass and name not in _KEPT and getattr(owner, name):
                setattr(owner, name, False)
    for named in (layer.aovs, layer.lightgroups):
        while named:
            named.remove(named[0])
