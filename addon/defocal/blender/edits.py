"""Notices edits: that something changed, and how often each picture-like datablock has."""

import threading
from collections import Counter

from bpy.types import ID, Depsgraph, Image, Mask, MovieClip, Texture

_pending = threading.Event()
_counts: Counter[int] = Counter()


def note(depsgraph: Depsgraph | None = None) -> None:
    _pending.set()
    for update in depsgraph.updates if depsgraph else ():
        if isinstance(update.id, Image | Mask | MovieClip | Texture):
            _counts[update.id.original.session_uid] += 1


def take() -> bool:
    """Whether anything was edited since the last call."""
    pending = _pending.is_set()
    _pending.clear()
    return pending


def revision(block: ID) -> tuple[int, int]:
    """Differs once the contents of `block` may have changed."""
    return block.session_uid, _counts[block.session_uid]
