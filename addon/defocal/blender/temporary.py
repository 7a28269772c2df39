"""Temporary changes that a render makes to the user's settings, on the main thread only.

The old value is noted beside the setting, so a file saved or an undo step taken in mid-render can
be put right later.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import bpy
from bpy.types import ID

from . import preferences, scratch
from .state import STATE

_KEY = "defocal_loans"


def borrow(owner: ID, values: Mapping[str, Any]) -> None:
    """Set `owner`'s properties, by paths such as "render.use_render_cache"."""
    owner[_KEY] = json.dumps(
        {path: owner.path_resolve(path) for path in values} | _originals(owner)
    )
    for path, value in values.items():
        assign(owner, path, value)


def users_value(owner: ID, path: str) -> Any:
    return _originals(owner).get(path, owner.path_resolve(path))


def give_back(owner: ID, *paths: str) -> None:
    """Restore the properties at `paths`, or else all of them, in the order of their borrowing."""
    originals = _originals(owner)
    for path in [path for path in originals if path in paths or not paths]:
        assign(owner, path, originals.pop(path))
    if originals:
        owner[_KEY] = json.dumps(originals)
    elif _KEY in owner:
        del owner[_KEY]


def give_all_back() -> None:
    embedded = filter(None, (getattr(scene, "node_tree", None) for scene in bpy.data.scenes))
    for owner in (*bpy.data.scenes, *bpy.data.cameras, *bpy.data.node_groups, *embedded):
        give_back(owner)
    give_cache_directory_back()


def borrow_cache_directory(folder: Path) -> None:
    """Point Blender's render cache at `folder`, which must lie in the scratch folder."""
    give_cache_directory_back()
    STATE.users_cache_directory = bpy.context.preferences.filepaths.render_cache_directory
    _set_cache_directory(str(folder), STATE.users_cache_directory)


def give_cache_directory_back() -> None:
    """Also that of an earlier Blender, whose preferences were saved in mid-render."""
    users, STATE.users_cache_directory = STATE.users_cache_directory, None
    if scratch.PREFIX in bpy.context.preferences.filepaths.render_cache_directory:
        noted = getattr(preferences.chosen(), "render_cache_directory", "")
        _set_cache_directory(noted if users is None else users, "")


def _set_cache_directory(path: str, note: str) -> None:
    blenders = bpy.context.preferences
    was_dirty = blenders.is_dirty
    blenders.filepaths.render_cache_directory = path
    if ours := preferences.chosen():
        ours.render_cache_directory = note
    blenders.is_dirty = was_dirty


def _originals(owner: ID) -> dict[str, Any]:
    return json.loads(owner.get(_KEY, "{}"))


def assign(owner: ID, path: str, value: Any) -> None:
    """Set a property for good, as on a copy that is to be thrown away."""
    parent, _, name = path.rpartition(".")
    try:
        holder = owner.path_resolve(parent)
    except ValueError:  # a view layer or a node that has been renamed or removed since
        return
    if getattr(holder, name) != value:
        setattr(holder, name, value)
