"""What each node has read, computed and shown, for renders, refocusing and the panel alike."""

from dataclasses import dataclass

from bpy.types import NodeTree

from ..errors import DefocalError
from . import group, kept, scratch, upstream
from .graph import Feed
from .kept import DirectSource
from .shot import Passes, Picture, Shot
from .upstream import UpstreamSource

Source = DirectSource | UpstreamSource


@dataclass(frozen=True)
class Order:
    """One picture to make. Equal orders give equal pictures."""

    source: Source
    shot: Shot


@dataclass
class Status:
    order: Order | None = None  # the one that `picture` fills
    picture: Picture | None = None
    is_preview: bool = False
    passes: Passes | None = None  # read from `order.source`
    error: str = ""
    hint: str = ""  # why there is nothing to do


_by_group: dict[int, Status] = {}
_seen: list[object] = []


def take_news() -> bool:
    """Whether the panel has anything new to say since the last call."""
    news = [(now.picture, now.error, now.hint) for now in _by_group.values()]
    changed, _seen[:] = news != _seen, news
    return changed


def of(tree: NodeTree) -> Status:
    return _by_group.setdefault(tree.session_uid, Status())


def present(
    tree: NodeTree, order: Order, passes: Passes, picture: Picture, is_preview: bool = False
) -> None:
    group.show(tree, picture.path, picture.scale)
    _replace(tree.session_uid, Status(order, picture, is_preview, passes))


def withdraw(tree: NodeTree, error: str = "", hint: str = "") -> None:
    """Let the sharp picture through, rather than a result that no longer holds."""
    group.hide(tree)
    _replace(tree.session_uid, Status(error=error, hint=hint))


def forget_all_but(trees: set[int]) -> None:
    """Free the memory and files of deleted nodes."""
    for key in _by_group.keys() - trees:
        _replace(key, Status())
        del _by_group[key]
        upstream.forget(key)


def source_of(feed: Feed, frame: int) -> Source:
    feed.check()
    for layer in feed.picture_layers:
        if layer.name in kept.require(layer).blurred_layers:
            raise DefocalError(
                f'"{layer.name}" was rendered with the camera\'s own depth of field: render again'
            )
    if feed.is_direct:
        return DirectSource(kept.require(feed.layers[0]), feed.layers[0].name)
    return upstream.source(feed, frame)


def _replace(key: int, status: Status) -> None:
    old = _by_group.get(key)
    scratch.discard(old.picture.path if old and old.picture else None)
    _by_group[key] = status
