"""Time the compositor node inside real renders, and refocusing after them. Needs bpy.

node       a render with the node, less the same render with the node muted
model      the part of that spent in the model
overhead   the rest: caching the passes, reading them, the radius, and handing the result back
upstream   the overhead with an Exposure node before ours, from the second frame on
preview    from an edit until the reduced picture is in the node and Blender has loaded it
full       from that edit until the full-size picture is, the pause before it included
"""

import argparse
import contextlib
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import bpy
import numpy as np
import tables

from defocal import blender
from defocal.blender import events, graph, status
from defocal.inference import Model

Clock = Callable[[], float]


def build_scene(width: int, height: int, radius: float) -> None:
    """Cubes from 1.5 to 30 m. `radius` is the blur at infinity as a share of the frame's width."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene, rng = bpy.context.scene, np.random.default_rng(0)
    for distance in np.geomspace(1.5, 30, 40):
        x, y = rng.uniform(-0.3, 0.3, 2) * distance
        bpy.ops.mesh.primitive_cube_add(
            size=0.06 * distance, location=(x, 0.6 * y, -distance), rotation=rng.uniform(0, 3, 3)
        )
    bpy.ops.object.camera_add()
    scene.camera, scene.world = bpy.context.object, bpy.data.worlds.new("Grey")
    dof = scene.camera.data.dof
    dof.focus_distance = 3
    dof.aperture_fstop = 0.05 * (50 / 36) / (2 * dof.focus_distance * radius)
    scene.render.engine, scene.render.compositor_device = "CYCLES", "CPU"
    scene.render.resolution_x, scene.render.resolution_y = width, height
    scene.cycles.samples, scene.cycles.max_bounces, scene.cycles.use_denoising = 1, 0, False
    bpy.ops.defocal.add_node()


@contextlib.contextmanager
def model_timer(clock: Clock) -> Iterator[list[float]]:
    spent, real = [], Model.defocus

    def timed(*arguments, **options):  # type: ignore[no-untyped-def]
        start = clock()
        result = real(*arguments, **options)
        spent.append(clock() - start)
        return result

    Model.defocus = timed  # type: ignore[method-assign]
    yield spent
    Model.defocus = real  # type: ignore[method-assign]


def render(clock: Clock) -> tuple[float, float]:
    """The whole render's seconds, and the model's."""
    with model_timer(clock) as spent:
        start = clock()
        bpy.ops.render.render()
        return clock() - start, sum(spent)


def refocus(clock: Clock, tree: bpy.types.NodeTree, distance: float) -> tuple[float, float]:
    """Runs the extension's timer as a window would."""
    start, shown = clock(), []
    picture = status.of(tree).picture
    bpy.context.scene.camera.data.dof.focus_distance = distance
    bpy.context.view_layer.update()
    while True:
        interval, now = events.tick(), status.of(tree)
        if now.error:
            sys.exit(now.error)
        if now.picture != picture:
            picture = now.picture
            assert tree.nodes["Result"].image.size[0]  # loads it
            shown.append(clock() - start)
            if not now.is_preview:
                return shown[0], shown[-1]
        time.sleep(interval)


def measure(clock: Clock, repeats: int) -> dict[str, float]:
    (node,) = graph.defocal_nodes(bpy.context.scene)
    tree, rounds = node.id_data, []
    render(clock)  # opens the model
    for index in range(repeats):
        node.mute = True
        bare, _ = render(clock)
        node.mute = False
        whole, model = render(clock)
        radius = status.of(node.node_tree).picture.largest_radius
        times = (whole - bare, model, whole - bare - model)
        rounds.append((radius, bare, *times, *refocus(clock, node.node_tree, 3.01 + index / 100)))
    names = ("radius", "bare", "node", "model", "overhead", "preview", "full")
    figures = dict(zip(names, map(statistics.median, zip(*rounds, strict=True)), strict=True))

    exposure = tree.nodes.new("CompositorNodeExposure")
    tree.links.new(node.inputs["Image"].links[0].from_socket, exposure.inputs[0])
    tree.links.new(exposure.outputs[0], node.inputs["Image"])
    render(clock)  # starts the second Blender
    rest = statistics.median(whole - model for whole, model in (render(clock) for _ in rounds))
    return figures | {"upstream": rest - figures["bare"]}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sizes", nargs="+", default=["640x360", "1920x1080"], metavar="WxH")
    parser.add_argument("--radius", type=float, default=32, help="pixels at 1920 wide")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--cpu-time", action="store_true", help="of this process, not the wall's")
    args = parser.parse_args()

    blender.register()
    columns = ("node", "model", "overhead", "upstream", "preview", "full")
    title = f"The node on Blender {bpy.app.version_string}, in seconds, median of {args.repeats}"
    tables.heading(title, "size", "largest radius", *columns)
    for size in args.sizes:
        width, height = map(int, size.split("x"))
        build_scene(width, height, args.radius / 1920)
        figures = measure(time.process_time if args.cpu_time else time.perf_counter, args.repeats)
        tables.row(size, f"{figures['radius']:.0f} px", *(figures[name] for name in columns))


if __name__ == "__main__":
    main()
