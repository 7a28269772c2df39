"""The passes of rendered frames, kept on disk so that they can be refocused later.

Each scene of each .blend file has a folder. In it, `FRAME.json` lists the passes of that frame as
it was last written to the output, and `still.json` those of the last render that wrote no file.

A scene's key is made of its name and of the file's path, size and time, so a file that was
replaced finds nothing. The folder is named after the first such key. Each save then leaves a
pointer from the new key to it.
"""

import hashlib
import json
import os
import shutil
import threading
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import bpy
from bpy.types import Scene

from ...images.atomic import atomic_path
from ...worker.messages import decode, encode, explain
from ...worker.specs import RenderedFrame
from .. import preferences, scratch

FORMAT = 1
SPARE_BYTES = 2e9  # what the cache leaves free on its disk

Renders = Mapping[Scene, RenderedFrame]  # of one frame: the scene's own, and those it composites

_STILL = "still"
_UNSAVED = "unsaved-"


@dataclass(frozen=True)
class _Record:
    frame: int
    scenes: tuple[str, ...]  # names; empty for the scene that owns the record
    renders: tuple[RenderedFrame, ...]
    format: int = FORMAT


class FrameCache:
    """Scenes are known by their `session_uid`. A render's thread stores, and the main one reads."""

    def __init__(self) -> None:
        self.problem = ""  # why the last frame could not be kept
        self.size: int | None = None  # bytes, as last measured
        self._keys: dict[int, str] | None = None
        self._path = ""  # of the file that the keys are for
        self._unstored: dict[int, _Record] = {}  # a last frame that stayed in the scratch folder
        self._lock = threading.RLock()

    def open_file(self) -> None:
        """Call this when a file has been loaded: it may be replaced on disk at any time after."""
        self._path = bpy.data.filepath
        self._keys = {s.session_uid: _key(self._path, s) for s in bpy.data.scenes}

    def close_file(self) -> None:
        """Frames of scenes that were never saved cannot be found again."""
        for key in (self._keys or {}).values():
            if key.startswith(_UNSAVED):
                scratch.discard(preferences.cache_folder() / key)
        self._keys, self._unstored, self.problem, self.size = None, {}, "", None

    def saved(self, path: str) -> None:
        """Let the file just written at `path` find the frames. Other files keep theirs apart."""
        is_copy, is_same = path != bpy.data.filepath, path == self._path
        with self._lock, suppress(OSError):
            for scene in bpy.data.scenes:
                old, new, folder = self._key(scene), _key(path, scene), self._folder(scene)
                if is_copy:
                    _fork(new, folder)
                    continue
                assert self._keys is not None
                self._keys[scene.session_uid], self._path = new, path
                if folder.is_dir():
                    _point(new, folder)
                    if is_same and new != old:
                        scratch.discard(_pointer(old))
                    elif not (is_same or old.startswith(_UNSAVED)):
                        _fork(old, folder)

    def store(self, scene: Scene, frame: int, renders: Renders, written: bool) -> None:
        """Move the passes in. Without any, this still hides the frame's older ones."""
        names = tuple("" if each == scene else each.name_full for each in renders)
        record = _Record(frame, names, tuple(renders.values()))
        with self._lock:
            folder, slot = self._folder(scene), str(frame) if written else _STILL
            _discard(self._unstored.pop(scene.session_uid, None))
            for old in {slot, _STILL}:
                if (found := _read(folder, old)) and (old == slot or found.frame == frame):
                    scratch.discard(folder / f"{old}.json")
                    _discard(found)
            if not (renders or folder.is_dir()):
                return
            try:
                self._write(folder, slot, record)
                self.problem = ""
            except OSError as error:
                self.problem = f"Only the last frame is kept: {explain(error)}"
                self._unstored[scene.session_uid] = record

    def find(self, scene: Scene, frame: int, as_written: bool = False) -> Renders:
        """The newest passes of a frame. `as_written` prefers those that the output came from."""
        with self._lock:
            folder = self._folder(scene)
            records = [self._unstored.get(scene.session_uid)]
            records += [_read(folder, slot) for slot in (_STILL, str(frame))]
        found = [record for record in records if record and record.frame == frame]
        if not found:
            return {}
        record = found[-1 if as_written else 0]
        scenes = {each.name_full: each for each in bpy.data.scenes} | {"": scene}
        pairs = zip(record.scenes, record.renders, strict=True)
        kept = ((name, it) for name, it in pairs if all(map(Path.is_file, it.paths)))
        return {scenes[name]: it for name, it in kept if name in scenes}

    def measure(self) -> int:
        self.size = sum(size for size, _ in _files())
        return self.size

    def clear(self) -> None:
        with self._lock:
            scratch.discard(preferences.cache_folder())
            while self._unstored:
                _discard(self._unstored.popitem()[1])
            self.problem, self.size = "", None

    def _write(self, folder: Path, slot: str, record: _Record) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        moving = [path for render in record.renders for path in render.paths]
        files, needed = _files(), sum(path.stat().st_size for path in moving)
        used = sum(size for size, _ in files)
        room = used + shutil.disk_usage(folder).free - SPARE_BYTES
        if needed > max(min(room, preferences.cache_limit()), 0):
            raise OSError("the disk is full" if needed > room else "the cache's limit is too low")
        for size, paths in files:
            if needed and used + needed > min(room, preferences.cache_limit()):
                used -= size
                for path in paths:
                    scratch.discard(path)
        self.size = used + needed
        for path in moving:
            shutil.move(path, folder / path.name)
        with atomic_path(folder / f"{slot}.json", sync=False) as partial:
            partial.write_text(encode(record), encoding="utf-8")

    def _key(self, scene: Scene) -> str:
        if self._keys is None:
            self.open_file()
        assert self._keys is not None
        return self._keys.setdefault(scene.session_uid, _key("", scene))

    def _folder(self, scene: Scene) -> Path:
        name = self._key(scene)
        with suppress(OSError):
            name = Path(_pointer(name).read_text(encoding="utf-8")).name or name
        return preferences.cache_folder() / name


def _key(path: str, scene: Scene) -> str:
    try:
        file = Path(path).resolve() if path else None
        stamp = file and (str(file), file.stat().st_size, file.stat().st_mtime_ns, scene.name_full)
    except OSError:
        stamp = None
    if stamp is None:
        return f"{_UNSAVED}{uuid.uuid4().hex}"
    return hashlib.sha256(ascii(stamp).encode()).hexdigest()[:32]


def _pointer(key: str) -> Path:
    return preferences.cache_folder() / f"{key}.txt"


def _point(key: str, folder: Path) -> None:
    with atomic_path(_pointer(key), sync=False) as partial:
        partial.write_text(folder.name, encoding="utf-8")


def _fork(key: str, folder: Path) -> None:
    """Give `key` a folder of its own with the same frames. Hard links take no room."""
    if folder.is_dir():
        copy = folder.with_name(uuid.uuid4().hex)
        _point(key, copy)
        with suppress(OSError):  # a file system without them
            shutil.copytree(folder, copy, copy_function=os.link)


def _read(folder: Path, slot: str) -> _Record | None:
    try:
        record = decode(_Record, json.loads((folder / f"{slot}.json").read_bytes()))
    except (OSError, ValueError, TypeError, KeyError):
        return None
    renders = (replace(each, folder=folder) for each in record.renders)
    return replace(record, renders=tuple(renders)) if record.format == FORMAT else None


def _discard(record: _Record | None) -> None:
    for render in record.renders if record else ():
        for path in render.paths:
            scratch.discard(path)


def _files() -> list[tuple[int, list[Path]]]:
    """The size and the hard links of each file of passes, oldest first."""
    links: dict[tuple[int, str, int], list[Path]] = {}
    for path in preferences.cache_folder().glob("*/*.exr"):
        with suppress(OSError):  # another Blender has just removed it
            stat = path.stat()
            links.setdefault((stat.st_mtime_ns, path.name, stat.st_size), []).append(path)
    return [(size, links[time, name, size]) for time, name, size in sorted(links)]
