"""The sidebar's Defocal tab, in the compositor, the Image Editor and the 3D Viewport.

The rows stay the same whatever the state, so that nothing moves under a dragging pointer. Only a
message comes and goes, and that is below them all.
"""

import math
import textwrap
from typing import Any, ClassVar

import blf
import bpy
from bpy.types import Context, Header, Menu, Panel, UILayout

from .. import preferences
from ..node import graph, views
from ..results import status
from ..results.status import Status
from ..state import STATE
from .editors import current_camera, current_group, current_node

_EDITORS = ("NODE_EDITOR", "IMAGE_EDITOR", "VIEW_3D")
_MARGINS = 75  # pixels of a sidebar that a boxed label cannot use: the tabs, and the padding


class Section:
    """A panel, apart from the editor that it is in."""

    bl_region_type = "UI"
    bl_category = "Defocal"
    parent: ClassVar[type["Section"] | None] = None
    layout: UILayout

    @classmethod
    def poll(cls, context: Context) -> bool:
        return getattr(context.space_data, "tree_type", None) in (None, "CompositorNodeTree")


class NodeSection(Section):
    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and current_node(context) is not None


class Main(Section):
    bl_label = "Defocal"

    def draw(self, context: Context) -> None:
        layout, node = self.layout, current_node(context)
        row = layout.row(align=True)
        row.operator(
            "defocal.add_node", text="Add Node" if node else "Add Defocal Node", icon="ADD"
        )
        if node is None:
            return
        row.operator("defocal.remove_node", text="", icon="X")
        if len(graph.defocal_nodes(context.scene)) > 1:
            layout.label(text=node.name, icon="NODE")
        now = status.of(node.node_tree)
        row = layout.row()
        row.alert = bool(now.error)
        row.progress(factor=now.progress or 0.0, text=_state(now), translate=False)
        layout.prop(node.node_tree.defocal, "views")


class LensSection(NodeSection):
    bl_label = "Lens"

    def draw(self, context: Context) -> None:
        chosen, layout, data = current_group(context).defocal, self.layout, current_camera(context)
        dof = data and data.dof
        column = layout.column(align=True)
        row = column.row(align=True)
        row.operator("defocal.pick_focus", icon="EYEDROPPER")
        row.operator("defocal.pick_focus", text="", icon="CAMERA_DATA").camera = True
        column.prop(chosen, "focus_view", toggle=1)

        column = layout.column(align=True)
        column.prop(chosen, "override_focus")
        own = chosen.override_focus or not dof
        row = column.row(align=True)
        row.active = chosen.override_focus or (dof is not None and dof.focus_object is None)
        row.prop(chosen if own else dof, "focus_distance", text="Focus")
        if dof:
            row = column.row(align=True)
            row.active = not own
            row.prop(dof, "focus_object", text="")

        column = layout.column(align=True)
        column.prop(chosen, "override_aperture")
        if chosen.override_aperture or not dof:
            fields(column, chosen, "f_stop", "blades", "rotation", "ratio")
        else:
            fields(
                column, dof, *(f"aperture_{n}" for n in ("fstop", "blades", "rotation", "ratio"))
            )


class FileSection(NodeSection):
    bl_label = "From a File"
    bl_options: ClassVar = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        chosen, layout = current_group(context).defocal, self.layout
        layout.operator("defocal.lens_from_file")
        fields(layout.column(align=True), chosen, "depth_kind", "depth_scale", "map_blur")
        layout.prop(chosen, "fill_holes")


class ResultSection(NodeSection):
    bl_label = "Result"

    def draw(self, context: Context) -> None:
        layout, now = self.layout, status.of(current_group(context))
        column = layout.column(align=True)
        column.operator("defocal.save_refocused")
        column.operator("defocal.refocus_animation")
        column.operator("defocal.save_views")
        fields(layout.column(align=True), current_group(context).defocal, "views_path")

        picture, spec = (now.preview, now.previewed) if now.preview else (now.picture, now.spec)
        values = ["-"] * 4
        if picture and spec:
            distances = (spec.optics.lens.focus_distance, *picture.sharp_range)
            values = [
                *(_distance(context, d) for d in distances),
                f"{picture.largest_radius:.1f} px",
            ]
        column = layout.column(align=True)
        for name, value in zip(
            ("Focus", "Sharp from", "Sharp to", "Max blur"), values, strict=True
        ):
            row = column.split(factor=0.5)
            row.label(text=name)
            row.label(text=value, translate=False)
        row = layout.row(align=True)
        used, limit = (STATE.cache.size or 0) / 1e9, preferences.cache_limit() / 1e9
        row.label(text=f"Cache {used:.1f} of {limit:.3g} GB", translate=False)
        row.operator("defocal.clear_cache", text="", icon="TRASH")

        if now.error or now.hint:
            paragraph(layout, context, now.error or now.hint, alert=bool(now.error))
        for remark in filter(
            None, (_about_views(context, now), *(picture.remarks if picture else ()))
        ):
            paragraph(layout, context, remark)
        if context.scene.render.use_single_layer:
            paragraph(layout, context, "With Render Single Layer on, Blender skips this node")
        if STATE.cache.problem:
            paragraph(layout, context, STATE.cache.problem)
        if STATE.worker.last_death and not now.error:
            paragraph(layout, context, f"Restarted, after {STATE.worker.last_death}")


def in_every_editor(*sections: type[Section]) -> list[type[Panel]]:
    def name(section: type[Section], editor: str) -> str:
        return f"DEFOCAL_PT_{section.__name__}_{editor}"

    return [
        type(
            name(section, editor),
            (section, Panel),
            {"bl_space_type": editor, "bl_order": place}
            | ({"bl_parent_id": name(section.parent, editor)} if section.parent else {}),
        )
        for editor in _EDITORS
        for place, section in enumerate(sections)
    ]


def redraw_if_outdated() -> None:
    """From the timer: Blender redraws a panel for its own data, but knows nothing of ours."""
    if STATE.cache.size is None and STATE.file.statuses:
        STATE.cache.measure()
    nodes = [
        (_state(s), s.picture, s.preview, s.hint, s.error) for s in STATE.file.statuses.values()
    ]
    jobs = [(job.progress, job.message) for job in STATE.jobs.values()]
    news = nodes, jobs, STATE.cache.size, STATE.cache.problem, STATE.worker.last_death
    if news != STATE.panel_news:
        STATE.panel_news = news
        for window in bpy.context.window_manager.windows:
            for region in (region for area in window.screen.areas for region in area.regions):
                if region.type == "UI":
                    region.tag_redraw()


def add_menu_entry(menu: Menu, context: Context) -> None:
    if getattr(context.space_data, "tree_type", None) == "CompositorNodeTree":
        menu.layout.operator("defocal.add_node", text="Defocal", icon="CAMERA_DATA")


def draw_status_bar(header: Header, context: Context) -> None:
    """Blender's own bar stays at the end of the path tracing, and no add-on can move it."""
    for now in STATE.file.statuses.values() if STATE.file.sessions else ():
        if now.progress is not None:
            row = header.layout.row()
            row.ui_units_x = 7
            row.progress(factor=now.progress, text=f"Defocal {now.progress:.0%}", translate=False)


def fields(layout: UILayout, owner: Any, *names: str) -> None:
    """Each at the full width, which a label beside it would not have in a narrow sidebar."""
    for name in names:
        definition = owner.bl_rna.properties[name]
        if definition.type in ("STRING", "ENUM"):
            layout.label(text=definition.name)
            layout.prop(owner, name, text="")
        else:
            layout.prop(owner, name)


def paragraph(layout: UILayout, context: Context, text: str, alert: bool = False) -> None:
    """Labels do not wrap by themselves."""
    text, scale = text[:1].upper() + text[1:], context.preferences.system.ui_scale or 1
    room = (context.region.width if context.region else 280) - _MARGINS * scale
    blf.size(0, context.preferences.ui_styles[0].widget.points * scale)
    for letters in range(int(room / scale / 4), 7, -1):
        lines = textwrap.wrap(text, letters)
        if all(blf.dimensions(0, line)[0] <= room for line in lines):
            break
    else:
        lines = textwrap.wrap(text, 8)
    column = layout.box().column(align=True)
    column.alert, column.scale_y = alert, 0.8
    for line in lines:
        column.label(text=line, translate=False)


def _state(now: Status) -> str:
    if now.error:
        return "Failed: see Result"
    if now.progress is not None or now.is_due:
        return f"Working {now.progress or 0:.0%}"
    if STATE.file.sessions:
        return "Rendering"
    if now.hint or now.picture is None:
        return "Idle: see Result"
    return f"{now.picture.seconds:.2f} s on {now.picture.device.upper()}"


def _about_views(context: Context, now: Status) -> str:
    node = current_node(context)
    assert node is not None
    if obstacle := views.obstacle(context.scene, node):
        return f"Only one view is used: {obstacle}"
    renders = now.spec.source.renders if now.spec else ()
    if renders and renders[0].views_asked != node.node_tree.defocal.views:
        return "Render again for a change of Views to count"
    return ""


def _distance(context: Context, value: float) -> str:
    units = context.scene.unit_settings
    if math.isinf(value):
        return "infinity"
    if units.system == "IMPERIAL":
        return bpy.utils.units.to_string(
            "IMPERIAL", "LENGTH", value * units.scale_length, precision=5
        )
    return f"{value * units.scale_length:.3f} m" if units.system == "METRIC" else f"{value:.3f}"
