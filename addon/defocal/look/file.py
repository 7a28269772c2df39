"""A look as a JSON file: its format, each setting that is not at rest, and any aperture image."""

import json
from pathlib import Path
from typing import Any

from ..errors import DefocalError
from ..images.atomic import write_bytes
from ..images.files import StrPath, naming
from ..optics.aperture import APERTURE_SIZE
from .presets import PRESETS
from .settings import SETTINGS, Look, reduced

FORMAT_KEY, FORMAT = "defocal_look", 1
MOST_BYTES = 2**21  # several times what an aperture image takes


def read_look(source: StrPath) -> Look:
    """The preset of that name, or else the look in that file."""
    if isinstance(source, str) and source in PRESETS:
        return PRESETS[source]
    path = Path(source)
    with naming(path):
        if not path.is_file():
            raise DefocalError(f"no such look file, and the presets are {', '.join(PRESETS)}")
        if path.stat().st_size > MOST_BYTES:
            raise DefocalError("is larger than the limit for a look, 2 MiB")
        try:
            stored = json.loads(path.read_bytes(), parse_int=float)
        except (ValueError, RecursionError) as error:
            raise DefocalError(f"is not a look, as it is not JSON: {error}") from error
        except OSError as error:
            raise DefocalError(f"cannot be read: {error.strerror}") from error
        return _look_of(stored)


def write_look(path: StrPath, look: Look) -> None:
    """An aperture image is reduced to the 128x128 pixels that a blur uses."""
    stored: dict[str, Any] = {FORMAT_KEY: FORMAT, **look.changes}
    if (image := look.aperture_image) is not None:
        image = reduced(image, APERTURE_SIZE)
        stored["aperture_image"] = (image.astype(float) / image.max()).round(4).tolist()
    lines = (f'  "{k}": {json.dumps(v, separators=(",", ":"))}' for k, v in stored.items())
    write_bytes(Path(path), "\n".join(["{", ",\n".join(lines), "}\n"]).encode())


def _look_of(stored: object) -> Look:
    version = stored.pop(FORMAT_KEY, None) if isinstance(stored, dict) else None
    if not (isinstance(stored, dict) and isinstance(version, float) and version >= 1):
        raise DefocalError(f'is not a look: it lacks "{FORMAT_KEY}": {FORMAT}')
    if version > FORMAT:
        raise DefocalError(
            f"has look format {version:g}, and this Defocal reads {FORMAT}: upgrade it"
        )
    if unknown := sorted(stored.keys() - {*SETTINGS, "aperture_image"}):
        raise DefocalError(f"a look has no setting {unknown[0]!r}")
    return Look(**stored)
