"""Neural depth of field: render sharp, choose focus and aperture afterwards."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import defocus as defocus
    from .api import defocus_frame as defocus_frame
    from .depth import DepthModel as DepthModel
    from .depth import estimate_depth as estimate_depth
    from .depth import estimate_labels as estimate_labels
    from .errors import DefocalError as DefocalError
    from .frames import Frame as Frame
    from .frames import read_frame as read_frame
    from .frames.writing import write_frame as write_frame
    from .images.files import write_image as write_image
    from .lens import Lens as Lens
    from .look.file import read_look as read_look
    from .look.file import write_look as write_look
    from .look.settings import Look as Look
    from .model.inference import Model as Model

# Loaded on first use: a bare Blender imports this package and has only numpy.
_MODULES = {
    "DefocalError": "errors",
    "DepthModel": "depth",
    "Frame": "frames",
    "Lens": "lens",
    "Look": "look.settings",
    "Model": "model.inference",
    "defocus": "api",
    "defocus_frame": "api",
    "estimate_depth": "depth",
    "estimate_labels": "depth",
    "read_frame": "frames",
    "read_look": "look.file",
    "write_frame": "frames.writing",
    "write_image": "images.files",
    "write_look": "look.file",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
