"""Open a Defocal ONNX file on a device, and read what it says about itself."""

import ctypes
import functools
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import DefocalError
from .lens import Pixels

MODELS = Path(__file__).parent / "models"
DEVICES = ("auto", "cpu", "cuda", "webgpu")
METADATA_KEY = "defocal"
MODEL_FORMAT = 1
MAX_MODEL_BYTES = 2**30
# Each has the whole graph checked again, a tenth of the time to open it, and none speeds it up.
IDLE_OPTIMISERS = [
    "GatherSliceToSplitFusion",
    "GemmActivationFusion",
    "MatmulTransposeFusion",
    "ReshapeFusion",
]


class Session:
    """A model that is ready to run, from any thread.

    `contract` is the model's metadata; its "task" is "defocus" or "depth". `threads` share
    the work of one run; 0 is one for each core.
    """

    def __init__(self, path: Path, task: str, device: str = "auto", threads: int = 0) -> None:
        if device not in DEVICES:
            raise DefocalError(f"device must be one of {', '.join(DEVICES)}, not {device!r}")
        self.path = path
        self._session, self.device = _open(path, device, threads)
        self.contract = _contract(path, self._session.get_modelmeta().custom_metadata_map, task)
        self.inputs = tuple(value.name for value in self._session.get_inputs())

    def run(self, inputs: Mapping[str, Pixels]) -> list[Pixels]:
        """All outputs. Inputs that this model does not take are left out."""
        try:
            return self._session.run(None, {name: inputs[name] for name in self.inputs})
        except Exception as error:  # ONNX Runtime's errors share no other base class
            raise DefocalError(f"{self.path} failed on {self.device}: {error}") from error


def _open(path: Path, device: str, threads: int) -> tuple[Any, str]:
    try:
        import onnxruntime
    except (ImportError, OSError) as error:
        raise DefocalError(f"ONNX Runtime does not load: {error}") from error
    if not path.is_file():
        raise DefocalError(f"the model {path} does not exist")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise DefocalError(f"{path} is larger than the limit for a model, 1 GiB")

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures arrive as exceptions
    options.enable_mem_pattern = False  # tensor sizes depend on the picture
    options.enable_mem_reuse = False  # or dead buffers are kept for a later tensor of their size
    # Spinning would take the cores from Cycles, and from the threads that read and write files.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers: list[Any] | None = ["CPUExecutionProvider"]
    if device == "webgpu":
        options.add_provider_for_devices(_webgpu_devices(onnxruntime)[:1], {})
        providers = None
    elif device != "cpu" and _has_cuda(onnxruntime):
        cuda = ("CUDAExecutionProvider", {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"})
        providers = [cuda, "CPUExecutionProvider"]
    try:
        session = onnxruntime.InferenceSession(
            str(path), options, providers, enable_fallback=0, disabled_optimizers=IDLE_OPTIMISERS
        )
    except Exception as error:
        if providers == ["CPUExecutionProvider"]:
            raise DefocalError(f"{path} is not a readable ONNX model: {error}") from error
        on_cpu = _open(path, "cpu", threads)  # tells a bad file from a bad device
        if device == "auto":
            return on_cpu
        raise DefocalError(f"the device {device} is not usable here: {error}") from error

    names = {"CUDAExecutionProvider": "cuda", "WebGpuExecutionProvider": "webgpu"}
    used = names.get(session.get_providers()[0], "cpu")
    if device not in ("auto", used):
        needs = "an NVIDIA driver and the cuda extra" if device == "cuda" else "a supported GPU"
        raise DefocalError(f"the device {device} is not usable here: it needs {needs}")
    return session, used


@functools.cache
def _has_cuda(onnxruntime: Any) -> bool:
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        return False
    # Asking for CUDA without a driver is slow and prints a page of errors.
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    onnxruntime.preload_dlls()
    return True


@functools.cache
def _webgpu_devices(onnxruntime: Any) -> list[Any]:
    try:
        import onnxruntime_ep_webgpu as plugin
    except ImportError as error:
        raise DefocalError("the device webgpu needs the package onnxruntime-ep-webgpu") from error
    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == plugin.get_ep_name()]
    if not devices:
        raise DefocalError("the device webgpu is not usable here: no GPU was found")
    return devices


def _contract(path: Path, metadata: Mapping[str, str], task: str) -> dict[str, Any]:
    try:
        contract = json.loads(metadata[METADATA_KEY])
        version, found = int(contract["format"]), contract["task"]
    except (KeyError, TypeError, ValueError):
        raise DefocalError(f"{path} is not a Defocal model: `defocal export` writes them") from None
    if version > MODEL_FORMAT:
        raise DefocalError(f"{path} has model format {version}, which needs a newer Defocal")
    if found != task:
        raise DefocalError(f"{path} is a {found} model, and this needs a {task} model")
    return contract
