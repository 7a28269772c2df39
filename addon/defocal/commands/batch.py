"""Files through the model, each read and written while its neighbours are being blurred."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..api import defocus_window, is_cut_out, require_sharp
from ..errors import DefocalError
from ..frames import read_views
from ..frames.depth_pass import stored_depth
from ..frames.views import View, prepare
from ..frames.writing import Result, check_format, write_results
from ..images.files import is_exr, naming, read_parts
from ..lens import Lens
from ..model.inference import Model
from .settings import Settings

# The attribute that tells what an output was made from: a rerun keeps only what still matches.
FINGERPRINT = "defocalFingerprint"

_FAILURES = (DefocalError, OSError, MemoryError)


@dataclass(frozen=True)
class Job:
    source: Path
    depth_file: Path | None
    mask_file: Path | None
    target: Path
    settings: Settings


@dataclass(frozen=True)
class Outcome:
    job: Job
    lens: Lens | None = None  # None if nothing was written: the output was up to date, or `error`
    error: Exception | None = None
    clipped: bool = False  # the blur of a cut-out ends at its data window
    notes: Sequence[str] = ()  # what was taken from the file, and what looks wrong in it


@dataclass(frozen=True)
class _Loaded:
    views: list[View]
    lens: Lens
    fingerprint: str
    notes: Sequence[str]


def run_jobs(
    jobs: Sequence[Job], open_model: Callable[[], Model], engine: str | None
) -> Iterator[Outcome]:
    """The outcome of each job, in order; a failure stops no other job.

    Given `engine`, a text that changes with the model and with Defocal's version, outputs that are
    up to date are kept. At most three frames are in memory. The model is asked for only once a
    frame is read, so that a bad file is refused without the wait for it.
    """
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        loading = reader.submit(_load, jobs[0], engine)
        saving: Future[Outcome] | None = None
        for index, job in enumerate(jobs):
            loaded = loading
            if index + 1 < len(jobs):
                loading = reader.submit(_load, jobs[index + 1], engine)
            save = _blur(job, loaded, open_model)
            if saving is not None:
                yield saving.result()
            saving = writer.submit(save)
        if saving is not None:
            yield saving.result()


def is_stale(job: Job, engine: str) -> bool:
    """Whether Defocal made the job's output from other files or settings than the job's."""
    made_from = _recorded_fingerprint(job.target)
    try:
        return made_from not in (None, _fingerprint(job, engine))
    except _FAILURES:
        return made_from is not None  # its input is gone, so nothing vouches for it


def digest(path: Path) -> str:
    """Of the content, since copies and farms keep neither sizes nor times honest."""
    if not path.is_file():
        raise DefocalError(f"{path}: {'is a folder' if path.is_dir() else 'no such file'}")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fingerprint(job: Job, engine: str) -> str:
    files = [path and digest(path) for path in (job.source, job.depth_file, job.mask_file)]
    return hashlib.sha256(repr((files, job.settings, engine)).encode()).hexdigest()


def _recorded_fingerprint(target: Path) -> str | None:
    try:
        return read_parts(target)[0].header.get(FINGERPRINT)  # whole, to catch a truncated copy
    except _FAILURES:
        return None


def _load(job: Job, engine: str | None) -> _Loaded | None:
    """None if the output is up to date."""
    # Taken before the pixels: if the input changes in between, the next run does the frame again.
    fingerprint = _fingerprint(job, engine) if engine else ""
    if engine and _recorded_fingerprint(job.target) == fingerprint:
        return None
    settings = job.settings
    frames = list(
        read_views(
            job.source,
            settings.layer,
            job.depth_file,
            settings.depth_channel,
            settings.transfer,
            settings.depth_orientation,
            settings.fill_holes,
        )
    )
    check_format(job.target, frames)
    with naming(job.source):
        for frame in frames:
            stored_depth(frame)  # a missing depth says more than a missing lens
            if not settings.blur_again:
                require_sharp(frame)
    views, lens, notes = prepare(frames, job.mask_file, settings)
    return _Loaded(views, lens, fingerprint, notes)


def _blur(
    job: Job, loading: Future[_Loaded | None], open_model: Callable[[], Model]
) -> Callable[[], Outcome]:
    """Run the model now, and return what is left to do."""
    try:
        loaded = loading.result()
        if loaded is None:
            return partial(Outcome, job)
        model, results = open_model(), []
        for view in loaded.views:
            frame, window = view.frame, view.frame.data_window
            if job.settings.grow_window or (is_cut_out(frame) and not is_exr(job.target)):
                window = window.joined(frame.display_window)
            with naming(job.source):
                rgba = defocus_window(view, loaded.lens, job.settings.look, window, model)
            results.append(Result(frame, rgba, window))
    except _FAILURES as error:
        return partial(Outcome, job, error=_bare(error))
    return partial(_save, job, results, loaded.lens, loaded.fingerprint, loaded.notes)


def _save(
    job: Job, results: Sequence[Result], lens: Lens, fingerprint: str, notes: Sequence[str]
) -> Outcome:
    attributes = {FINGERPRINT: fingerprint}
    try:
        write_results(job.target, results, lens, attributes, job.settings.compression)
    except _FAILURES as error:
        return Outcome(job, error=_bare(error))
    clipped = any(r.window == r.frame.data_window and is_cut_out(r.frame) for r in results)
    return Outcome(job, lens, clipped=clipped, notes=notes)


def _bare(error: Exception) -> Exception:
    """The error without its tracebacks, whose locals would keep a frame's pixels in memory."""
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)
