"""Run a depth model: one of Defocal's two networks, or DfD-Net."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np

from ..errors import DefocalError
from ..images.encoding import linear_to_srgb
from ..model.devices import open_session
from ..model.runtime import MODELS
from ..model.trial import trial_frame
from ..optics.depth import Pixels
from .costs import Costs
from .features import FEATURES_FORMAT, Setting, features
from .gaussian import LABELS, defocus_by_label
from .ladder import Blur, GaussianLadder, Ladder
from .resample import padded

DEFAULT_MODEL = MODELS / "depth.onnx"
PHOTO_MODEL = MODELS / "photo-depth.onnx"
DFD_NET = MODELS / "dfd-net.onnx"
CLUES_FORMAT = 1  # of `clues.py`: a model is only good for the clues that it was trained on


class DepthModel:
    """A depth model on a device. `path` None is the two that ship with Defocal."""

    def __init__(self, path: Path | str | None = None, device: str = "auto") -> None:
        self._is_shipped = path is None
        path = DEFAULT_MODEL if path is None else Path(path)
        self._session = open_session(path, "depth", device, _trial)
        self.device, self.name = self._session.device, path.name
        contract = self._session.contract
        try:
            self._multiple = int(contract["multiple"])
            if not 0 < self._multiple <= 1024:
                raise ValueError("multiple is out of range")
            # DfD-Net sees the pictures alone, so its labels stand for the sigmas that it learnt.
            self._sigma_range = None
            if "pictures" in self._session.inputs:
                least, most = map(float, contract["sigma_range"])
                self._sigma_range = least, most
            else:
                kind, known = (
                    ("clues", CLUES_FORMAT) if self._takes_clues else ("features", FEATURES_FORMAT)
                )
                if (version := int(contract[kind])) != known:
                    raise DefocalError(
                        f"{self._session.path} has {kind[:-1]} format {version}, "
                        f"and this Defocal reads {known}"
                    )
        except (KeyError, TypeError, ValueError) as error:
            raise DefocalError(f"{self._session.path} has damaged metadata: {error}") from error

    @cached_property
    def for_photographs(self) -> "DepthModel | None":
        """The model that has `measure_cells`. The shipped one is too small to gain from a GPU."""
        if self._is_shipped:
            return DepthModel(PHOTO_MODEL, "cpu")
        return self if self._takes_clues else None

    @property
    def _takes_clues(self) -> bool:
        return "clues" in self._session.inputs

    def measure_cells(self, clues: Pixels) -> Pixels:
        """Like `measure`, for the cells of photographs."""
        return self._run("clues", clues)

    def measure(self, sharp: Pixels, blurred: Pixels, ladder: Ladder, setting: Setting) -> Pixels:
        """3xHxW: the position on the ladder, its expected error, and the far side's log odds."""
        if self._takes_clues:
            raise DefocalError(f"{self.name} is for photographs through a lens, not for --sigma")
        if self._sigma_range is None:
            return self._run("features", features(Costs(sharp, blurred, ladder), setting))
        if not isinstance(ladder, GaussianLadder) or not np.allclose(
            ladder.sigma_range, self._sigma_range
        ):
            raise DefocalError(
                "{} knows only the labels of --sigma {:g} {:g}".format(
                    self.name, *self._sigma_range
                )
            )
        pictures = np.moveaxis(np.dstack([sharp, blurred]), 2, 0)
        labels = self._run("pictures", linear_to_srgb(pictures) if ladder.encoded else pictures)
        return np.concatenate([1 - labels / (LABELS - 1), *[np.zeros_like(labels)] * 2])

    def _run(self, name: str, planes: Pixels) -> Pixels:
        _, height, width = planes.shape
        return self._session.run({name: padded(planes, self._multiple)})[0][:, :height, :width]


def _trial(path: Path, device: str) -> Callable[[], Pixels]:
    """What "auto" times each device on: the network alone, since the CPU makes its features."""
    model, (rgba, depth, _) = DepthModel(path, device), trial_frame(512, 512)
    sharp = rgba[..., :3].clip(0, 1)
    labels = ((LABELS - 1) / depth).astype(np.uint8)
    blurred = defocus_by_label(np.rint(255 * sharp).astype(np.uint8), labels) / np.float32(255)
    if model._takes_clues:
        from .clues import clues  # needs OpenCV, which a bare Blender lacks

        name, planes = "clues", clues([sharp, blurred], [Blur(0), Blur()], sky=8).planes
    elif model._sigma_range is None:
        name, planes = "features", features(Costs(sharp, blurred, GaussianLadder()), Setting())
    else:
        name, planes = "pictures", np.moveaxis(np.dstack([sharp, blurred]), 2, 0)
    return lambda: model._run(name, planes)
