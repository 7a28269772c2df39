"""Settings of the user's that a render borrows.

The old value is noted on the datablock itself, so a file saved or an undo step taken in mid-render
can be put right later.
"""

import json
from typing import Any

import bpy
from bpy.types import ID

_KEY = "defocal_loans"


def borrow(owner: ID, path: str, value: Any) -> None:
    """Set `owner`'s property at `path`, such as "render.use_render_cache"."""
    owner[_KEY] = json.dumps({path: owner.path_resolve(path), **_loans(owner)})
    _set(owner, path, value)


def users_value(owner: ID, path: str) -> Any:
    return _loans(owner).get(path, owner.path_resolve(path))


def give_back(owner: ID, *paths: str) -> None:
    """Restore the properties at `paths`, or else all of them."""
    loans = _loans(owner)
    for path in loans.keys() & (paths or loans):
        _set(owner, path, loans.pop(path))
    if loans:
        owner[_KEY] = json.dumps(loans)
    elif _KEY in owner:
        del owner[_KEY]


def give_all_back() -> None:
    for owner in (*bpy.data.scenes, *bpy.data.cameras):
        give_back(owner)


def _loans(owner: ID) -> dict[str, Any]:
    return json.loads(owner.get(_KEY, "{}"))


def _set(owner: ID, path: str, value: Any) -> None:
    parent, _, name = path.rpartition(".")
    setattr(owner.path_resolve(parent), name, value)
