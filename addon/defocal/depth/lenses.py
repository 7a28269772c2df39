"""The lens of each photograph, from what the user gives and what the files tell."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from ..errors import DefocalError
from ..frames import Frame
from ..images.files import naming
from ..lens import Lens


def exif_fields(frame: Frame) -> dict[str, float]:
    """The fields of `Lens` that a camera wrote into the file."""
    readings = frame.camera.items()
    return {name: reading.value for name, reading in readings if reading.source.startswith("EXIF")}


def lenses_of(
    frames: Sequence[Frame],
    given: Mapping[str, Any],
    sharp_f_stop: float | None = None,
    focus_distances: Sequence[float] | None = None,
) -> tuple[Lens | None, list[Lens]]:
    """The first frame's lens, or None for a pinhole, and the lenses of the others.

    The `given` fields of `Lens` overrule the files, but the f-stop is not the first frame's.
    """
    if focus_distances is not None and len(focus_distances) != len(frames):
        raise DefocalError(
            f"{len(frames)} pictures need {len(frames)} focus distances, not {len(focus_distances)}"
        )
    first, *others = frames
    lenses = []
    for number, frame in enumerate(others, 1):
        focus = {} if focus_distances is None else {"focus_distance": focus_distances[number]}
        with naming(frame.path):
            # A render's note holds the lens whether or not it was used.
            source = first if first.record and not frame.record else frame
            lenses.append(source.lens_with(**given, **focus))

    main = lenses[0]
    # What Defocal or a renderer blurred was made from the first picture as it is.
    told = {} if others[0].record else exif_fields(first)
    if first.record and first.defocused and others[0].record:
        lens = first.record.lens
        if lens != others[0].record.lens:
            told = {"f_stop": lens.f_stop, "focus_distance": lens.focus_distance}
    focus_distance = given.get("focus_distance", told.get("focus_distance", main.focus_distance))
    if focus_distances is not None:
        focus_distance = focus_distances[0]
    f_stop = told.get("f_stop") if sharp_f_stop is None else sharp_f_stop
    if f_stop is None and focus_distance == main.focus_distance:
        return None, lenses
    f_stop = main.f_stop if f_stop is None else f_stop
    return replace(main, f_stop=f_stop, focus_distance=focus_distance), lenses


def panel_lenses(
    frames: Sequence[Frame], lens: Lens, use_exif: bool, sharp_focus: float | None
) -> tuple[Lens | None, list[Lens]]:
    """`lenses_of` for a panel, whose fields always hold a whole `lens`. So there EXIF overrules
    them, but for the focus distance, which few cameras know well."""
    if not use_exif:
        frames = [replace(frame, camera={}) for frame in frames]
    given = asdict(lens) | exif_fields(frames[1]) | {"focus_distance": lens.focus_distance}
    if sharp_focus is None:
        return lenses_of(frames, given)
    return lenses_of(frames, given, focus_distances=[sharp_focus, given.pop("focus_distance")])


def described(first: Lens | None, lenses: Sequence[Lens]) -> str:
    """For the user, who should see what was taken from the files."""
    shots = (
        f"f/{lens.f_stop:.3g} focused at {lens.focus_distance:.3g}" if lens else "a pinhole"
        for lens in (first, *lenses)
    )
    main = lenses[0]
    return f"{main.focal_length:.3g} mm on a {main.sensor_width:.3g} mm sensor: {', '.join(shots)}"
