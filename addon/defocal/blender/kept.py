"""The passes of each scene's last render, taken from Blender's render cache."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from bpy.types import Scene

from ..errors import DefocalError
from ..lens import Pixels
from ..picture import Part, Window
from . import scratch
from .camera import frame_size
from .graph import Layer
from .shot import Passes


@dataclass(frozen=True)
class Framing:
    """Where a render's pixels lie in the frame."""

    size: tuple[int, int]
    border: Window
    cropped: bool

    @classmethod
    def of(cls, scene: Scene) -> "Framing":
        render, (width, height) = scene.render, frame_size(scene)
        box = (render.border_min_x, render.border_max_x, render.border_min_y, render.border_max_y)
        # Blender multiplies in single precision, and truncates.
        edges = np.array(box if render.use_border else (0, 1, 0, 1), np.float32)
        left, right, bottom, top = map(
            int, edges * np.array([width, width, height, height], np.float32)
        )
        border = Window(left, height - top, right - left, top - bottom)
        return cls((width, height), border, render.use_crop_to_border)

    @property
    def output(self) -> Window:
        """What the compositor gets."""
        return Window(0, 0, *(self.border[2:] if self.cropped else self.size))

    @property
    def window(self) -> Window:
        """The part of `output` that was rendered."""
        return self.output if self.cropped else self.border


@dataclass(frozen=True)
class Kept:
    path: Path
    frame: int
    framing: Framing
    blurred_layers: frozenset[str]  # rendered through the camera's own lens


_by_scene: dict[int, Kept] = {}


def keep(scene: Scene, kept: Kept) -> None:
    drop(scene)
    _by_scene[scene.session_uid] = kept


def find(scene: Scene) -> Kept | None:
    return _by_scene.get(scene.session_uid)


def drop(scene: Scene) -> None:
    kept = _by_scene.pop(scene.session_uid, None)
    scratch.discard(kept.path if kept else None)


def drop_all() -> None:
    while _by_scene:
        scratch.discard(_by_scene.popitem()[1].path)


@dataclass(frozen=True)
class DirectSource:
    """A view layer's picture and depth, linked straight into the node."""

    kept: Kept
    layer: str

    def read(self) -> Passes:
        from .. import exr

        planes = all_planes(exr.read(self.kept.path))
        if f"{self.layer}.Depth.Z" not in planes:
            raise missing_layer(self.layer)
        framing = self.kept.framing
        return Passes(
            stack_rgba(planes, f"{self.layer}.Combined"),
            planes[f"{self.layer}.Depth.Z"],
            None,
            framing.size[0],
            framing.window,
            framing.output,
            framing.output,
            rendered=True,
        )


def require(layer: Layer) -> Kept:
    kept = find(layer.scene)
    if kept is None:
        raise missing_layer(layer.name)
    return kept


def missing_layer(name: str) -> DefocalError:
    return DefocalError(f'the last render has no passes for the view layer "{name}"')


def all_planes(parts: list[Part]) -> dict[str, Pixels]:
    return {name: plane for part in parts for name, plane in part.channels.items()}


def stack_rgba(planes: dict[str, Pixels], layer: str) -> Pixels:
    return np.stack([planes[f"{layer}.{channel}"] for channel in "RGBA"], axis=-1)
