"""Where an array's pixels lie in the frame. The lens's axis meets the frame's middle."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..images.parts import Window
from ..optics.depth import Pixels


class Field(NamedTuple):
    row: float  # of the frame's middle, counted from the array's top left corner
    column: float
    width: float  # of the frame, in pixels
    height: float
    pixel_aspect: float = 1.0

    @classmethod
    def of(cls, window: Window, frame: Window, pixel_aspect: float = 1.0) -> "Field":
        """For an array that covers `window`."""
        row, column = frame.y + frame.height / 2 - window.y, frame.x + frame.width / 2 - window.x
        return cls(row, column, frame.width, frame.height, pixel_aspect)

    @classmethod
    def around(cls, shape: tuple[int, ...], frame_width: float, pixel_aspect: float) -> "Field":
        """For an array in the middle of a frame of its own proportions."""
        height, width = shape[:2]
        return cls(height / 2, width / 2, frame_width, height * frame_width / width, pixel_aspect)

    @property
    def half_diagonal(self) -> float:
        """In pixel heights."""
        return math.hypot(self.width * self.pixel_aspect, self.height) / 2

    def grown(self, margin: float) -> "Field":
        """For the array with `margin` more pixels on each side."""
        return self._replace(row=self.row + margin, column=self.column + margin)

    def offsets(self, rows: Any, columns: Any) -> tuple[Pixels, Pixels]:
        """From the middle, to the right and upwards, in pixel heights. A pixel spans n to n + 1."""
        right = (np.asarray(columns, np.float32) - self.column) * self.pixel_aspect
        return right.astype(np.float32), (self.row - np.asarray(rows)).astype(np.float32)

    def places(self, rows: Any, columns: Any) -> Pixels:
        """(2, ...): those offsets, with a length of 1 in the corners, and no more beyond them."""
        offsets = np.stack(np.broadcast_arrays(*self.offsets(rows, columns)))
        return offsets / np.maximum(np.hypot(*offsets), np.float32(self.half_diagonal))
