"""All that feeds one node, read once and kept while the lens changes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..errors import DefocalError
from ..frames.aperture_views import view_parts
from ..frames.depth_pass import stored_depth
from ..frames.reading import Frame
from ..images import exr
from ..lens import STAND_IN
from ..optics.depth import Pixels
from ..optics.viewpoints import ApertureView, Viewpoint
from . import image_files, passes
from .client import Launch, Worker
from .passes import Passes
from .server import Request
from .specs import Optics, Source


class Inputs:
    def __init__(self, source: Source, blender: Callable[[Launch], Worker], scratch: Path) -> None:
        """`blender` gives the one that runs the nodes before ours. `scratch` is a folder."""
        self.source, self._blender, self._scratch = source, blender, scratch
        self._centre = self._read(source)
        self._others: list[ApertureView] = []  # as far as they have been read
        self._file: Frame | None = None
        self._unread = ""  # why the file's depth could not be taken
        if source.files:
            found = image_files.read(source.files, self._centre.images)
            self._file, self._unread = (None, found) if isinstance(found, str) else (found, "")
        if self._file and self._file.rgba.shape != self._centre.rgba.shape:  # resized on the way
            self._file = None
        self._has_files_depth = bool(self._file and source.files and source.files.depth)
        if self._file and self._has_files_depth:
            self._centre = replace(self._centre, depth=stored_depth(self._file))
            if image_files.has_depth_in_alpha(self._file):  # which Blender takes for coverage
                self._centre.rgba[..., 3] = 1
        elif source.files and not source.files.is_depth_linked:
            raise DefocalError("nothing is linked to Depth, and the picture is not its file's size")
        self.deep: Frame | None = None  # if its samples can be blurred
        if self._file and self._file.samples and self._has_files_depth and source.files:
            self.deep = self._file if source.files.is_picture_plain else None
        if self.deep:  # Blender's own flattening knows nothing of volumes
            self._centre = replace(self._centre, rgba=self.deep.rgba)

    def centre(self, optics: Optics) -> tuple[Passes, Optics, list[str]]:
        """The central view with planar Z, the optics that suit it, and remarks for the panel."""
        centre, use = self._centre, optics.depth_use
        is_set = (use.kind, use.scale) != ("AUTO", 1)
        remarks: list[str] = []
        if self._file and self._has_files_depth:
            depth, lens, remarks = image_files.planar_z(self._file, optics.lens, use)
            centre = centre if depth is centre.depth else replace(centre, depth=depth)
            optics = replace(optics, lens=lens)
        elif is_set:
            raise DefocalError(self._unread or image_files.NEEDS_A_FILE)
        if self._at_hand() and is_set:
            raise DefocalError("aperture views hold Z: reset Depth Holds and Depth Scale")
        if len(self._at_hand()) > 1 and not self.source.has_views:
            remarks.append("Only the central view is used, as the others cannot reach the node")
        if self._file and self._file.samples and not self.deep:
            remarks.append("The deep file is flattened, as its colour or depth changes on the way")
        return centre, optics, remarks

    def views(
        self, request: Request, centre: Passes, optics: Optics, centre_only: bool = False
    ) -> list[ApertureView]:
        """The others are read only now, so that a preview does not wait for them."""
        viewpoints = self._at_hand() if self.source.has_views and not centre_only else []
        for index in range(len(self._others) + 1, len(viewpoints)):
            request.progress(0, 1)  # where a cancelled request stops
            self._others.append(ApertureView(*self._pixels(index), viewpoints[index]))
        alone = Viewpoint(focus=optics.lens.focus_distance, magnification=optics.lens.magnification)
        views = [ApertureView(centre.rgba, centre.depth, viewpoints[0] if viewpoints else alone)]
        views += self._others if viewpoints else []
        if not self.source.renders:
            return views
        # EEVEE 4.5 puts the sky at the far clipping plane.
        far, sky = np.float32(0.999 * optics.clip_end), np.float32(np.inf)
        return [view._replace(depth=np.where(view.depth < far, view.depth, sky)) for view in views]

    def _at_hand(self) -> list[Viewpoint]:
        if self._file:
            return [view.viewpoint for view in self._file.aperture_views]
        return [view.viewpoint for render in self.source.renders[:1] for view in render.views]

    def _pixels(self, index: int) -> tuple[Pixels, Pixels]:
        source, file = self.source, self._file
        if file is None:
            read = self._read(source.seen_from(index))
            return read.rgba, read.depth
        view = file.aperture_views[index]
        read = self._read(source.seen_from(index), view)
        return read.rgba, view.depth if self._has_files_depth else read.depth

    def _read(self, source: Source, stand_in: ApertureView | None = None) -> Passes:
        """`stand_in` takes the place of the Image node's own pixels."""
        if source.upstream is None:
            return passes.read_direct(source, self.source.has_views)
        with TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as name:
            folder, images = Path(name), {}
            if stand_in and self._file and source.files:
                path = images[source.files.picture.node] = folder / "view.exr"
                windows = self._file.data_window, self._file.display_window
                # Twice, as Blender gives a file of one part other sockets.
                first = self._file.parts[0].header.get("name", "")
                parts = view_parts([stand_in] * 2, STAND_IN, *windows, first_name=first)
                exr.write(path, parts, "none")
            blender = self._blender(source.upstream.blender)
            return passes.read_upstream(source, blender, folder, images, self.source.has_views)
