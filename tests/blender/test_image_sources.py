"""An Image node as the source: saved renders, and files that other programs wrote."""

import bpy
import numpy as np
import OpenEXR
import pytest
from PIL import ExifTags, Image

import defocal
from defocal.blender import versions
from defocal.blender.node import wiring
from defocal.blender.results import status
from defocal.frames.aperture_views import view_parts
from defocal.images.files import write_parts
from defocal.images.lens_record import LensRecord


def open_source(studio, path, frames=0):
    """Composite from the file alone, so that nothing is path traced."""
    tree = versions.ensure_compositor(studio.scene)
    tree.nodes.remove(studio.render_layers)
    source = tree.nodes.new("CompositorNodeImage")
    source.image = bpy.data.images.load(str(path))
    if frames:
        source.image.source, source.frame_duration = "SEQUENCE", frames
        source.frame_start, source.frame_offset = 1, 0
    studio.add_node()
    return source


def write_layers(path, rgba, depth, **header):
    planes = {f"ViewLayer.Combined.{name}": rgba[..., i].copy() for i, name in enumerate("RGBA")}
    OpenEXR.File(header, planes | {"ViewLayer.Depth.Z": depth}).write(str(path))


@pytest.fixture
def noise():
    rgba = np.random.default_rng(0).random((48, 64, 4), np.float32)
    rgba[..., 3] = 1
    return rgba


LENS = defocal.Lens(50, 0.1, 2)


def test_a_saved_sequence_gives_the_frames_of_a_render(studio, capfd):
    subject, _ = studio.still_life()
    subject.driver_add("location", 0).driver.expression = "0.2 * frame - 0.4"
    studio.pull_focus(studio.camera.dof)
    studio.add_node()
    expected = studio.animation(3)
    bpy.ops.defocal.remove_node()
    studio.use_multilayer()
    studio.scene.render.filepath = str(studio.folder / "layers")
    studio.scene.render.use_compositing = False
    bpy.ops.render.render(animation=True)
    studio.use_single_layer_files()
    subject.hide_render = True

    open_source(studio, studio.folder / "layers0001.exr", frames=3)
    for picture, rendered in zip(studio.animation(3), expected, strict=True):
        assert np.allclose(picture, rendered, atol=1e-4)

    (studio.folder / "layers0002.exr").unlink()
    assert len(studio.animation(3)) == 1
    assert "layers0002.exr is missing" in capfd.readouterr().err


def test_every_spelling_of_the_sky_and_bad_pixels(studio, noise):
    depth = np.repeat(np.float32([1e10, 65504, np.inf, 0]), 16)[None].repeat(48, axis=0)
    expected = defocal.defocus(noise, np.full_like(depth, np.inf), LENS)
    noise[10, 10, :3], noise[30, 40, :3], noise[20, 50, :3] = np.nan, np.inf, -0.5
    write_layers(studio.folder / "sky.exr", noise, depth)
    open_source(studio, studio.folder / "sky.exr")
    picture = studio.render()
    assert np.isfinite(picture).all()
    assert studio.psnr(picture, expected) > 40


def test_a_picture_larger_than_the_render_needs_no_camera(studio, noise, settle):
    depth = np.full((48, 64), 6, np.float32)
    write_layers(studio.folder / "big.exr", noise, depth)
    studio.scene.render.resolution_percentage = 50
    bpy.data.objects.remove(studio.scene.camera)
    open_source(studio, studio.folder / "big.exr")
    tree = studio.tree.nodes["Defocal"].node_tree
    settle()
    assert "no camera" in status.of(tree).error

    chosen = tree.defocal
    chosen.override_focus = chosen.override_aperture = chosen.override_view = True
    chosen.focus_distance, chosen.f_stop = 2, 0.1
    expected = defocal.defocus(noise, depth, LENS)
    settle()  # a file needs no render before it can be refocused
    assert np.allclose(studio.read(status.of(tree).picture.path), expected, atol=1e-4)
    assert np.allclose(studio.render(), expected[12:36, 16:48], atol=1e-4)


@pytest.mark.parametrize("margin", [-8, 8], ids=["cropped", "overscan"])
def test_the_blur_scales_with_the_display_window(studio, noise, margin):
    def box(*corners):
        return tuple(np.array(corners, np.int32).reshape(2, 2))

    width, height = 64 - 2 * margin, 48 - 2 * margin
    depth = np.full((48, 64), 6, np.float32)
    windows = {
        "dataWindow": box(-margin, -margin, 63 - margin, 47 - margin),
        "displayWindow": box(0, 0, width - 1, height - 1),
    }
    write_layers(studio.folder / "windows.exr", noise, depth, **windows)
    studio.scene.render.resolution_x, studio.scene.render.resolution_y = width, height
    open_source(studio, studio.folder / "windows.exr")
    picture, expected = studio.render(), defocal.defocus(noise, depth, LENS, frame_width=width)
    if margin > 0:
        assert np.allclose(picture, expected[8:-8, 8:-8], atol=1e-4)
    else:
        assert np.allclose(picture[8:-8, 8:-8], expected, atol=1e-4)


def write_foreign(path, rgba, channels, **header):
    planes = {name: rgba[..., i].copy() for i, name in enumerate("RGBA")}
    OpenEXR.File(header, planes | channels).write(str(path))


def slanted_edge():
    """Planar Z with a near surface on the left, and the same through a pixel filter."""
    rows, columns = np.indices((48, 64))
    cover = (30 + 0.3 * rows - columns).clip(0, 1)
    return np.where(cover > 0.5, 2, 6).astype("f"), (6 - 4 * cover).astype("f")


UNREAL = "FinalImageMovieRenderQueue_WorldDepth"


def test_other_programs_files_are_read_as_the_command_reads_them(studio, noise, settle, shown):
    depth, filtered = slanted_edge()
    files = {
        "bare": ({"Z": depth}, None, ""),
        "mantra": ({"Pz.Z": filtered}, "Pz", "mended"),
        "unreal": ({f"{UNREAL}.{name}": depth * 100 for name in "RGBA"}, UNREAL, "0.01 m"),
        "alpha": ({"A": depth}, "Alpha", ""),
        "mitsuba": ({"dd.T": depth}, None, "along each ray"),
    }
    source = None
    for name, (channels, socket, remark) in files.items():
        write_foreign(path := studio.folder / f"{name}.exr", noise, channels)
        source = source or open_source(studio, path)
        source.image, node = bpy.data.images.load(str(path)), studio.tree.nodes["Defocal"]
        for link in node.inputs["Depth"].links:
            studio.tree.links.remove(link)
        studio.tree.links.new(source.outputs[0], node.inputs["Image"])
        if socket:
            studio.tree.links.new(source.outputs[socket], node.inputs["Depth"])
        settle()
        frame = defocal.read_frame(path, depth_channel="A" if socket == "Alpha" else None)
        expected = defocal.defocus_frame(frame, LENS)
        assert np.allclose(shown(node), expected, atol=1e-4), name
        assert remark in " ".join(status.of(node.node_tree).picture.remarks)

    OpenEXR.File({}, {name: filtered for name in "RGB"}).write(str(studio.folder / "apart.exr"))
    apart = studio.tree.nodes.new("CompositorNodeImage")
    apart.image = bpy.data.images.load(str(studio.folder / "apart.exr"))
    studio.tree.links.new(apart.outputs[0], node.inputs["Depth"])
    settle()
    assert "mended" in status.of(node.node_tree).picture.remarks[0]

    studio.tree.links.new(source.outputs["dd"], node.inputs["Depth"])
    studio.insert("ShaderNodeMath", node.inputs["Depth"]).inputs[1].default_value = 0
    assert np.allclose(studio.render(), defocal.defocus(noise, depth, LENS), atol=1e-4)


def test_a_depth_that_cannot_be_distances_is_refused(studio, noise, refused):
    write_foreign(studio.folder / "mist.exr", noise, {"Z": slanted_edge()[0] / 6})
    source = open_source(studio, studio.folder / "mist.exr")
    message = refused()
    assert "mist.exr: the depth lies within 0..1" in message
    assert "--" not in message

    write_foreign(studio.folder / "flat.exr", noise, {})
    source.image = bpy.data.images.load(str(studio.folder / "flat.exr"))
    assert "nothing is linked to Depth, and flat.exr has no depth channel" in refused()


@pytest.mark.parametrize("first_name", ["", "view0"])
def test_a_file_of_views_is_refocused_from_all_of_them(studio, settle, shown, first_name):
    studio.light()
    studio.card(2, (0.13, 3), (0, 0, 0))  # from the lens's middle, it hides the light
    chosen = studio.add_node().node_tree.defocal
    chosen.views, chosen.views_path = 4, str(studio.folder / "views")
    rendered = studio.render()
    assert rendered[..., 1].sum() > 10
    bpy.ops.defocal.remove_node()
    frame = defocal.read_frame(path := studio.folder / "views0001.exr")
    windows = frame.data_window, frame.display_window
    write_parts(path, view_parts(frame.aperture_views, frame.lens, *windows, first_name=first_name))
    open_source(studio, path)
    assert np.allclose(studio.render(), rendered, atol=1e-4)

    node = studio.tree.nodes["Defocal"]
    studio.insert("CompositorNodeExposure", node.inputs["Image"]).inputs[1].default_value = 1
    studio.camera.dof.focus_distance = 3
    settle()
    expected = defocal.defocus_frame(defocal.read_frame(path), defocal.Lens(50, 0.1, 3))
    assert np.allclose(shown(node)[..., :3], 2 * expected[..., :3], atol=0.05)


def test_another_programs_lens_is_taken_frame_by_frame(studio, noise):
    depth, _ = slanted_edge()
    for frame, focus in (1, 2.0), (2, 6.0):
        header = {"nominalFocalLength": 80.0, "aperture": 0.5, "focus": focus}
        write_foreign(studio.folder / f"shot{frame}.exr", noise, {"Z": depth}, **header)
    open_source(studio, studio.folder / "shot1.exr", frames=2)
    chosen = studio.tree.nodes["Defocal"].node_tree.defocal
    assert (chosen.focal_length, chosen.focus_distance, len(bpy.data.textures)) == (80, 2, 0)
    for picture, focus in zip(studio.animation(2), (2, 6), strict=True):
        expected = defocal.defocus(noise, depth, defocal.Lens(80, 0.5, focus))
        assert np.allclose(picture, expected, atol=1e-4)


def test_our_own_record_is_taken_only_when_asked(studio, noise):
    depth, lens = slanted_edge()[0], defocal.Lens(70, 0.4, 6, blades=5, rotation=20)
    defocal.write_image(studio.folder / "own.exr", noise, depth=depth, record=LensRecord(lens))
    source = open_source(studio, studio.folder / "own.exr")
    assert np.allclose(studio.render(), defocal.defocus(noise, depth, LENS), atol=1e-3)
    bpy.ops.defocal.lens_from_file()
    assert np.allclose(studio.render(), defocal.defocus(noise, depth, lens), atol=1e-3)

    write_foreign(studio.folder / "bare.exr", noise, {"Z": depth})
    source.image = bpy.data.images.load(str(studio.folder / "bare.exr"))
    with pytest.raises(RuntimeError, match="records no lens"):
        bpy.ops.defocal.lens_from_file()


def test_a_deep_file_is_blurred_sample_by_sample(studio, noise, settle, shown):
    planes = {name: np.empty((48, 64), object) for name in "RGBAZ"}
    for pixel in np.ndindex(48, 64):  # a veil in focus, before a wall
        veil, wall = (0.3, 0.1, 0, 0.4, 2), (*noise[pixel], 6)
        for cells, values in zip(planes.values(), zip(veil, wall, strict=True), strict=True):
            cells[pixel] = np.float32(values[pixel[1] % 2 :])
    header = {"type": OpenEXR.deepscanline, "compression": OpenEXR.ZIPS_COMPRESSION}
    OpenEXR.File(header, planes).write(str(path := studio.folder / "deep.exr"))
    open_source(studio, path)
    expected = defocal.defocus_frame(defocal.read_frame(path), LENS)
    assert np.allclose(studio.render(), expected, atol=1e-4)

    node = studio.tree.nodes["Defocal"]
    studio.insert("CompositorNodeExposure", node.inputs["Image"])
    settle()
    assert not np.allclose(shown(node), expected, atol=0.05)
    assert "flattened" in status.of(node.node_tree).picture.remarks[-1]


def test_the_user_can_say_what_a_files_depth_holds(studio, noise, settle, shown):
    depth, _ = slanted_edge()
    write_foreign(path := studio.folder / "shot.exr", noise, {"Z": depth})
    open_source(studio, path)
    node, frame = studio.tree.nodes["Defocal"], defocal.read_frame(path)
    chosen = node.node_tree.defocal
    for kind, scale, lens in ("inverse", 9, LENS), ("distance", 1, LENS), ("radius", 0.5, None):
        chosen.depth_kind, chosen.depth_scale = kind.upper(), scale
        settle()
        expected = defocal.defocus_frame(frame, lens, depth_kind=kind, depth_scale=scale)
        assert np.allclose(shown(node), expected, atol=1e-4), kind

    studio.tree.links.new(studio.tree.nodes.new("ShaderNodeMath").outputs[0], node.inputs["Depth"])
    settle()
    assert "linked straight from a file" in status.of(node.node_tree).error


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_photograph_with_a_smaller_map(studio, noise, refused, orientation):
    photo, exif = studio.folder / "photo.tif", Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(np.uint8(255 * noise[..., :3])).save(photo, exif=exif)
    nearness = np.uint16(60_000 / slanted_edge()[0][::2, ::2])
    Image.fromarray(nearness).save(studio.folder / "map.png")
    tree = versions.ensure_compositor(studio.scene)
    tree.nodes.remove(studio.render_layers)
    picture, depth = (tree.nodes.new("CompositorNodeImage") for _ in range(2))
    picture.image, depth.image = map(bpy.data.images.load, (str(photo), f"{photo.parent}/map.png"))
    node = wiring.add(studio.scene, "ViewLayer", picture)
    tree.links.new(depth.outputs[0], node.inputs["Depth"])
    assert "Set Depth Holds" in refused()

    chosen = node.node_tree.defocal
    chosen.depth_kind, chosen.map_blur, studio.camera.dof.focus_distance = "NEAR", 5, 0.5
    frame = defocal.read_frame(photo, depth_file=studio.folder / "map.png")
    nearest = (0, 0) if orientation == 1 else (47, 0)
    expected = defocal.defocus_frame(frame, blur=5, focus_at=nearest, white="near")
    assert studio.psnr(studio.render(), np.rot90(expected, orientation != 1)) > 40


def test_a_sensors_holes_can_be_filled(studio, noise):
    depth = np.full((48, 64), 2, np.float32)
    depth[10:20, 10:20] = 0
    write_foreign(studio.folder / "shot.exr", noise, {"Z": depth})
    open_source(studio, studio.folder / "shot.exr")
    assert not np.allclose(studio.render(), noise, atol=0.05)
    studio.tree.nodes["Defocal"].node_tree.defocal.fill_holes = True
    assert np.allclose(studio.render(), noise, atol=1e-4)
