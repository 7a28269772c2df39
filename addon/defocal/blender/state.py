"""All that the extension remembers while Blender runs. No other module holds state."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..worker.client import Call, Worker
from ..worker.specs import ModelChoice
from .edits import Edits
from .main_thread import MainThread
from .results.cache import FrameCache

if TYPE_CHECKING:
    from .jobs.job import Job
    from .render.local_camera import Origin
    from .render.replay import Replay
    from .render.session import Session
    from .results.refocus import Task
    from .results.status import Status
    from .ui.overlay import Overlay
    from .ui.pick_focus import Picking


@dataclass
class FileState:
    """What belongs to the open .blend file. Datablocks are known by their `session_uid`."""

    # The sequencer renders its scene strips within its own render, hence a stack.
    sessions: list["Session"] = field(default_factory=list)
    replay: "Replay | None" = None  # set while a render takes its passes from the cache
    origin: "Origin | None" = None  # the editor that the next render is started from

    statuses: dict[int, "Status"] = field(default_factory=dict)  # by node group
    upstream_copies: dict[int, tuple[int, Path]] = field(default_factory=dict)  # with signatures
    aperture_files: dict[object, Path] = field(default_factory=dict)  # by the image's revision
    model_checks: dict[ModelChoice, Call] = field(default_factory=dict)
    task: "Task | None" = None  # what the worker is refocusing

    # By scene: the passes that Blender's Render Result holds, and whether its Note has a lens.
    loaded: dict[int, str] = field(default_factory=dict)
    noted: set[int] = field(default_factory=set)

    overlay: "Overlay | None" = None
    picking: "Picking | None" = None


@dataclass
class State:
    file: FileState = field(default_factory=FileState)
    main_thread: MainThread = field(default_factory=MainThread)
    edits: Edits = field(default_factory=Edits)
    cache: FrameCache = field(default_factory=FrameCache)
    worker: Worker = field(default_factory=lambda: Worker("the process that runs the model"))
    jobs: dict[str, "Job"] = field(default_factory=dict)  # by the operator that starts each

    users_cache_directory: str | None = None  # while a render has changed that preference
    failed_frames: set[tuple[str, str, int]] = field(default_factory=set)  # file, scene, frame
    after_render: Callable[[], None] | None = None  # the rest of a disabling in mid-render

    checked_at: float = 0.0  # monotonic seconds: when the nodes were last looked at
    worked_at: float = 0.0  # and when the worker last had something to do
    is_busy: bool = False
    panel_news: object = None  # what the panels were last drawn for
    swatches: Any = None  # the panel's pictures of the bokeh, as a collection of previews
    swatches_show: object = None  # the settings that they were drawn for
    draw_handlers: list[tuple[Any, Any]] = field(default_factory=list)
    keymap_items: list[tuple[Any, Any]] = field(default_factory=list)


STATE = State()
