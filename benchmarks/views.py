"""Aperture views beside one view and the engine's own lens, on the test scenes. Needs bpy 5.2.

Views are rendered through the node. All renders are kept in --work, so a second run only blurs and
scores them again, and a stopped one goes on where it was.
"""

import argparse
import resource
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import bpy
import numpy as np
import psutil
import tables
from khronos_scenes import HEADLINE_SCENES, SCENES
from peers import rendered
from PIL import Image, ImageDraw
from quality import BORDER

import defocal
from defocal import blender
from defocal.blender.node import graph
from defocal.dataset import read_pairs
from defocal.images.encoding import linear_to_srgb
from defocal.optics.depth import Pixels
from defocal_generator.capture import set_lens, use_device

FULL, SMALL = (640, 360), (256, 144)
STEP = 0.002  # of the focus distance, that the camera moves sideways in a frame
TRUTH_SEED = 77
PARTS = ("quality", "refocus", "lenses", "few", "eevee", "flicker")


@dataclass(frozen=True)
class Shot:
    scene: str
    size: tuple[int, int] = FULL
    samples: int = 96
    views: int = 0  # of the node; 0 is the engine's own lens
    focus: float = 1.0  # times the scene's
    f_stop: float = 1.0  # likewise
    blades: int | None = None
    frame: int = 0
    engine: str = "CYCLES"
    seed: int = 0

    def changed(self, lens: defocal.Lens) -> defocal.Lens:
        blades = lens.blades if self.blades is None else self.blades
        focus, f_stop = lens.focus_distance * self.focus, lens.f_stop * self.f_stop
        return replace(lens, focus_distance=focus, f_stop=f_stop, blades=blades)

    @property
    def truth(self) -> "Shot":
        return replace(self, views=0, samples=SCENES[self.scene].truth_samples, seed=TRUTH_SEED)


def set_up(shot: Shot, args: argparse.Namespace, views_path: str = "") -> None:
    lens = shot.changed(SCENES[shot.scene].build(args.models))
    use_device(args.device, 0, 1)
    scene = bpy.context.scene
    render, cycles, camera = scene.render, scene.cycles, scene.camera
    camera.data.lens = lens.focal_length
    sideways = camera.rotation_euler.to_matrix().col[0]
    camera.location += sideways * shot.frame * STEP * lens.focus_distance
    set_lens(lens)
    render.engine, (render.resolution_x, render.resolution_y) = shot.engine, shot.size
    cycles.samples = scene.eevee.taa_render_samples = shot.samples
    cycles.seed, cycles.use_adaptive_sampling, cycles.diffuse_bounces = shot.seed, False, 1
    cycles.caustics_reflective = cycles.caustics_refractive = False
    render.compositor_device, cycles.denoising_use_gpu = "CPU", args.device == "gpu"
    if shot.views:
        if not hasattr(bpy.types.NodeTree, "defocal"):
            blender.register()
        bpy.ops.defocal.add_node()
        (node,) = graph.defocal_nodes(scene)
        node.node_tree.defocal.views, node.node_tree.defocal.views_path = shot.views, views_path


def picture(shot: Shot, args: argparse.Namespace) -> Pixels:
    """The node's views are rendered with the scene's own lens, and refocused to the shot's."""
    if args.cases and shot == Shot(shot.scene).truth:
        return defocal.read_frame(args.cases / f"{shot.scene}.truth.exr").rgba
    if args.cases and shot == Shot(shot.scene, views=1):
        (pair,) = (pair for pair in read_pairs(args.cases) if pair.name == shot.scene)
        return defocal.defocus_frame(defocal.read_frame(pair.pinhole), pair.lens)
    taken = replace(shot, focus=1.0, f_stop=1.0, blades=None) if shot.views else shot
    path = args.work.resolve() / ("-".join(map(str, vars(taken).values())) + " 0001.exr")
    from_node = None
    if not path.exists():
        set_up(taken, args, str(path).replace("0001.exr", "####.exr"))
        from_node = rendered()[0]
        if not shot.views:
            defocal.write_image(path, from_node)
    frame = defocal.read_frame(path)
    if not shot.views:
        return frame.rgba
    result = defocal.defocus_frame(frame, shot.changed(frame.lens))
    if from_node is not None and taken == shot and psnr(result, from_node, 0) < 60:
        sys.exit(f"the node's picture differs from that of {path}")
    return result


def shown(rgba: Pixels) -> Pixels:
    return linear_to_srgb(rgba[..., :3].clip(0, 1))


def psnr(result: Pixels, truth: Pixels, border: int) -> float:
    error = (shown(result) - shown(truth))[border : -border or None, border : -border or None]
    return float(-10 * np.log10(np.mean(error**2) + 1e-12))


def compare(
    title: str, shots: list[Shot], args: argparse.Namespace, with_lens: bool = True
) -> None:
    tables.heading(title, "PSNR, dB", *(shot.scene for shot in shots), "mean", "whole frame")
    methods = {f"{args.views} views": args.views, "one view": 1, "the engine's lens": 0}
    for name, views in list(methods.items())[: 2 + with_lens]:
        scores = []
        for shot in shots:
            truth = picture(replace(shot, engine="CYCLES").truth, args)
            result = picture(replace(shot, views=views), args)
            scores.append([psnr(result, truth, b * shot.size[0] // FULL[0]) for b in (BORDER, 0)])
        inner, whole = np.transpose(scores).tolist()
        tables.row(name, *inner, float(np.mean(inner)), float(np.mean(whole)), digits=1)


def flicker(shot: Shot, args: argparse.Namespace) -> float:
    """The mean change of the error from one frame to the next, in 8-bit levels."""
    frames = [replace(shot, frame=frame) for frame in range(2)]
    errors = [shown(picture(each, args)) - shown(picture(each.truth, args)) for each in frames]
    return float(255 * np.abs(np.diff(errors, axis=0)).mean())


def core_seconds() -> float:
    """Of this process and the node's worker."""
    processes = psutil.Process(), *psutil.Process().children(recursive=True)
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def cost(args: argparse.Namespace) -> None:
    """One render, in a process of its own so that its memory is its own."""
    scene, size, triangles, views = args.cost
    set_up(Shot(scene, tuple(map(int, size.split("x"))), views=int(views)), args)
    if side := round((int(triangles) / 2) ** 0.5):
        bpy.ops.mesh.primitive_grid_add(x_subdivisions=side, y_subdivisions=side, size=3)
        bpy.context.object.location.z = -0.01  # hidden, so that it costs only its syncing
    samples, bpy.context.scene.cycles.samples = bpy.context.scene.cycles.samples, 1
    bpy.ops.render.render()  # loads the kernels and the model, as the frame before would have
    bpy.context.scene.cycles.samples = samples
    start, worked = time.perf_counter(), core_seconds()
    bpy.ops.render.render()
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    tables.row(
        scene, size, triangles, views, seconds, core_seconds() - worked, peak / 2**20, digits=1
    )


def save_crops(args: argparse.Namespace) -> None:
    crops = {"fence": (150, 200), "grass": (170, 190), "glass": (150, 190)}  # top and left
    names = "One view", f"{args.views} views", "Cycles' lens, converged"
    sheet = Image.new("RGB", (3 * 480, 24 + 280 * len(crops)))
    for row, (scene, (top, left)) in enumerate(crops.items()):
        shots = Shot(scene, views=1), Shot(scene, views=args.views), Shot(scene).truth
        for column, shot in enumerate(shots):
            crop = np.uint8(255 * shown(picture(shot, args))[top:, left:][:140, :240] + 0.5)
            sheet.paste(Image.fromarray(crop).resize((480, 280)), (480 * column, 24 + 280 * row))
            ImageDraw.Draw(sheet).text((480 * column + 4, 3), names[column], font_size=16)
    sheet.save(args.crops, quality=92)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", type=Path, required=True, metavar="DIR", help="as for cases.py")
    add("--work", type=Path, required=True, metavar="DIR", help="keeps the renders")
    add("--cases", type=Path, metavar="DIR", help="take what cases.py has already rendered")
    add("--scenes", nargs="+", choices=SCENES, default=HEADLINE_SCENES)
    add("--device", choices=("cpu", "gpu"), default="cpu", help="of Cycles")
    add("--views", type=int, default=4)
    add("--only", nargs="*", choices=PARTS, default=PARTS)
    add("--time", nargs=3, metavar=("SCENE", "WxH", "TRIANGLES"), help="add that many, and time it")
    add("--cost", nargs=4, help=argparse.SUPPRESS)
    add("--crops", type=Path, metavar="FILE", help="write a side-by-side picture")
    args = parser.parse_args()
    if args.cost:
        return cost(args)

    def shots(size: tuple[int, int], **changes: object) -> list[Shot]:
        return [replace(Shot(scene, size), **changes) for scene in args.scenes]

    if "quality" in args.only:
        compare("96 samples", shots(FULL), args)
    if "few" in args.only:
        compare("16 samples", shots(FULL, samples=16), args)
    for focus in (0.5, 2.0) if "refocus" in args.only else ():
        compare(f"Refocused to {focus:g} times the distance", shots(SMALL, focus=focus), args)
    lenses = {"f_stop": 0.707}, {"f_stop": 2.0}, {"f_stop": 8.0}, {"blades": 3}
    for change in lenses if "lenses" in args.only else ():
        compare(f"Changed afterwards: {change}", shots(SMALL, **change), args, with_lens=False)
    if "eevee" in args.only:
        compare("EEVEE, 32 samples", shots(SMALL, engine="BLENDER_EEVEE", samples=32), args)
    if "flicker" in args.only:
        tables.heading("Flicker in a camera move, 8-bit levels", "", *args.scenes)
        for name, views in {f"{args.views} views": args.views, "one view": 1, "lens": 0}.items():
            tables.row(name, *(flicker(shot, args) for shot in shots(SMALL, views=views)))
    if args.crops:
        save_crops(args)
    if args.time:
        costs = "seconds", "core seconds", "GB in Blender"
        tables.heading("One frame", "scene", "size", "triangles added", "views", *costs)
        for views in (1, args.views):
            command = [sys.executable, *sys.argv, "--cost", *args.time, str(views)]
            printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            tables.row(printed.splitlines()[-1].strip("| "))
    return None


if __name__ == "__main__":
    main()
