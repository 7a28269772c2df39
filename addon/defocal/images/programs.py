"""What other programs call their depth and their camera's settings: a row for each program."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Program:
    """`camera` names the attributes that hold each quantity, the best first.

    The quantities are the fields of `Lens`, and those that `camera.py` derives fields from.
    """

    name: str
    depth_names: tuple[str, ...] = ()  # of a channel or a layer, in lower-case letters alone
    unit: float = 1.0  # metres, of those depths and of the focus distance
    camera: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    software: str = ""  # how the attribute `Software` starts, if the names do not tell the program
    mark: str = ""  # an attribute that the program writes into all its files
    depth_leaf: str = ""  # how the name of its depth channel ends, in a layer that the user names
    depth_kind: str | None = None  # as for --depth-kind, if that channel is not planar Z
    may_invert: bool = False  # its depth is 1/Z if it rendered that itself, which no file tells


def _unreal(name: str) -> tuple[str, ...]:
    return f"unreal/camera/FinalImage/{name}", f"unreal/layerData/rgba/{name}"


# Where a header fits several rows, the earlier one's values win.
PROGRAMS = (
    # From ImfStandardAttributes.h.
    Program(
        "OpenEXR",
        depth_names=("z",),
        camera={
            "focal_length": ("pinholeFocalLength", "effectiveFocalLength", "nominalFocalLength"),
            "f_stop": ("aperture",),
            "focus_distance": ("focus",),
        },
    ),
    # From the manual's page on Movie Render Queue's render passes. The values are strings.
    # Movie Render Graph renames them, in its source's UpdateMetadataLayerNamesToMatchExrLayerNames.
    Program(
        "Unreal",
        depth_names=("finalimagemovierenderqueueworlddepth",),
        unit=0.01,
        camera={
            "focal_length": _unreal("focalLength"),
            "sensor_width": _unreal("sensorWidth"),
            "f_stop": _unreal("fstop"),
            "focus_distance": _unreal("focalDistance"),
        },
    ),
    # From Cryptomatte's sample renders. `cameraTargetDistance` is left out: it has no stated unit,
    # and a camera that is not focused has one too.
    Program(
        "V-Ray",
        camera={
            "focal_length": ("cameraFocalLength",),
            "sensor_width": ("cameraAperture",),
            "f_stop": ("cameraFNumber",),
        },
    ),
    # From the renders in arnold-usd's test suite, where the ratio agrees with `CameraFov`.
    Program(
        "Arnold",
        depth_names=("z",),
        camera={
            "relative_focal_length": ("CameraFocalLength",),
            "relative_sensor_width": ("CameraFilmApertureHorizontal",),
        },
    ),
    # From a render by Karma 21. Its NDC runs from -1 to 1, where OpenEXR's runs from 0 to 1.
    Program(
        "Karma",
        depth_names=("depth",),
        camera={"world_to_camera": ("worldToCamera",), "world_to_ndc": ("worldToNDC",)},
        software="Karma",
    ),
    # From Houdini's manual.
    Program("Mantra", depth_names=("pz",)),
    # From the manual's page "EXR Metadata", and from scripts that make a camera of Redshift's
    # files, which alone give the name `FStop` and say that the angle is the horizontal one.
    # `DOFFocusDistance` is left out: its unit is the scene's, and could be centimetres.
    Program(
        "Redshift",
        camera={"horizontal_degrees": ("rs/camera/fov",), "f_stop": ("rs/camera/FStop",)},
    ),
    # From Mitsuba 3's src/integrators/aov.cpp. Not all of its versions name themselves in a file.
    Program("Mitsuba", depth_leaf="T", depth_kind="distance"),
    # From the manual's page on DepthGenerator's output, and from DDImage's names for metadata.
    Program("Nuke", mark="nuke/version", may_invert=True),
    # As OpenImageIO names the tags of a JPEG or a TIFF.
    Program(
        "EXIF",
        camera={
            "real_focal_length": ("Exif:FocalLength",),
            "equivalent_focal_length": ("Exif:FocalLengthIn35mmFilm",),
            "sensor_columns": ("Exif:PixelXDimension",),
            "sensor_rows": ("Exif:PixelYDimension",),
            "sensor_density": ("Exif:FocalPlaneXResolution",),
            "sensor_unit": ("Exif:FocalPlaneResolutionUnit",),
            "f_stop": ("FNumber",),
            "focus_distance": ("Exif:SubjectDistance",),
        },
    ),
)


def writer_of(header: Mapping[str, object]) -> Program | None:
    return next((program for program in PROGRAMS if program.mark and program.mark in header), None)
