"""Open a Defocal ONNX file on a device, and read what it says about itself."""

import ctypes
import functools
import io
import json
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

from ..errors import DefocalError
from ..optics.depth import Pixels

# Defocal sends nothing anywhere. Unless ONNX Runtime finds this when it is first imported, it keeps
# a device id and events in the home folder, and uploads them. Child processes inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

MODELS = Path(__file__).parent
PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "webgpu": "WebGpuExecutionProvider",
}
DEVICES = ("auto", *PROVIDERS)
METADATA_KEY = "defocal"
MODEL_FORMAT = 2
MAX_MODEL_BYTES = 2**30
# The PCI vendors of adapters that compute on the CPU: Microsoft's Basic Render Driver (WARP),
# Google's SwiftShader and Mesa's llvmpipe.
SOFTWARE_VENDORS = {0x1414, 0x1AE0, 0x10005}
CUDA_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
# Each has the whole graph checked again, a tenth of the time to open it, and none speeds it up.
IDLE_OPTIMISERS = [
    "GatherSliceToSplitFusion",
    "GemmActivationFusion",
    "MatmulTransposeFusion",
    "ReshapeFusion",
]
# All of a process's WebGPU sessions share one context, which is not safe for two threads.
_WEBGPU_TURN = threading.Lock()


class Session:
    """A model that is ready to run, from any thread.

    `contract` is the model's metadata; its "task" is "defocus" or "depth". `threads` share
    the work of one run; 0 is one for each core. `device` is a key of `PROVIDERS`, or "webgpu:1" for
    a second adapter. For "auto", see `devices.open_session`. `graph` is run in place of the file.
    """

    def __init__(
        self,
        path: Path,
        task: str,
        device: str = "cpu",
        threads: int = 0,
        graph: bytes | None = None,
    ) -> None:
        if device not in PROVIDERS and not re.fullmatch(r"webgpu:\d+", str(device)):
            raise DefocalError(f"device must be one of {', '.join(DEVICES)}, not {device!r}")
        onnxruntime = _import_onnxruntime()
        check_model_file(path)
        self.path, self.device = path, device.partition(":")[0]
        self._opened_with = path, task, device, threads
        self._new_run_options = onnxruntime.RunOptions
        self._run_options = self._new_run_options()
        self._turn: AbstractContextManager[object] = (
            _WEBGPU_TURN if self.device == "webgpu" else nullcontext()
        )
        with self._turn:
            self._session = inference_session(path, device, session_options(threads), graph)
        self.contract = _contract(path, self._session.get_modelmeta().custom_metadata_map, task)
        # An input that has a default in the file is listed apart.
        taken = *self._session.get_inputs(), *self._session.get_overridable_initializers()
        self.inputs = tuple(value.name for value in taken)

    def running(self, graph: bytes) -> "Session":
        """Another on the same device, for a model that was made from this one's file."""
        return Session(*self._opened_with, graph)

    def run(self, inputs: Mapping[str, Pixels]) -> list[Pixels]:
        """All outputs. Inputs that this model does not take are left out."""
        options = self._run_options  # now, so that a run that waits its turn is interrupted too
        try:
            with self._turn:
                return self._session.run(None, self._feed(inputs), options)
        except Exception as error:  # ONNX Runtime's errors share no other base class
            raise DefocalError(f"{self.path} failed on {self.device}: {error}") from error

    def bound(self, inputs: Mapping[str, Pixels]) -> Callable[[], None]:
        """A run whose inputs are already on the device, to time the graph without those copies.

        CUDA keeps the outputs too. On WebGPU, reading them back is what waits for the work.
        """
        binding = self._session.io_binding()
        with self._turn:
            for name, value in self._feed(inputs).items():
                binding.bind_cpu_input(name, value)

        def run() -> None:
            with self._turn:
                for output in self._session.get_outputs():
                    binding.bind_output(output.name, "cuda" if self.device == "cuda" else "cpu")
                self._session.run_with_iobinding(binding)
                binding.synchronize_outputs()

        return run

    def interrupt(self) -> None:
        """Make the runs that are under way fail at their next node."""
        running, self._run_options = self._run_options, self._new_run_options()
        running.terminate = True

    def _feed(self, inputs: Mapping[str, Pixels]) -> dict[str, Pixels]:
        return {name: inputs[name] for name in self.inputs if name in inputs}


def check_model_file(path: Path) -> None:
    if not path.is_file():
        raise DefocalError(f"the model {path} does not exist")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise DefocalError(f"{path} is larger than the limit for a model, 1 GiB")


def real_gpus() -> dict[str, str]:
    """The devices that are worth a trial, each with a text that changes when its speed may.

    It starts no GPU, since that is slow and may crash.
    """
    onnxruntime = _import_onnxruntime()
    try:
        adapters = hardware(each.device for each in _webgpu_devices(onnxruntime))
    except _DeviceError:
        adapters = []
    gpus = {}
    if not _missing_for_cuda(onnxruntime):
        driver = ctypes.c_int()
        ctypes.CDLL(CUDA_DRIVER, winmode=0).cuDriverGetVersion(ctypes.byref(driver))
        cards = sorted(set(hardware(each.device for each in onnxruntime.get_ep_devices())))
        gpus["cuda"] = f"{cards} {driver.value} {os.environ.get('CUDA_VISIBLE_DEVICES')}"
    for index in range(len(adapters)):
        plugin = _webgpu_devices(onnxruntime)[0].ep_metadata.get("version")
        gpus[f"webgpu:{index}" if index else "webgpu"] = f"{adapters} {plugin}"
    return {device: f"{text} {onnxruntime.__version__}" for device, text in gpus.items()}


def hardware(devices: Iterable[Any]) -> list[str]:
    """The PCI ids of the real GPUs among the devices that ONNX Runtime has found."""
    return sorted(
        f"{each.vendor_id:04x}:{each.device_id:04x}"
        for each in devices
        if each.type.name == "GPU" and each.vendor_id not in SOFTWARE_VENDORS
    )


class _DeviceError(Exception):
    """Why a device other than the CPU did not take a model."""


def _import_onnxruntime() -> Any:
    try:
        import onnxruntime
    except (ImportError, OSError) as error:
        raise DefocalError(f"ONNX Runtime does not load: {error}") from error
    onnxruntime.disable_telemetry_events()  # Windows' own tracing ignores the variable
    return onnxruntime


def session_options(threads: int = 0) -> Any:
    options = _import_onnxruntime().SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures arrive as exceptions
    options.enable_mem_pattern = False  # tensor sizes depend on the picture
    options.enable_mem_reuse = False  # or dead buffers are kept for a later tensor of their size
    # Spinning would take the cores from Cycles, and from the threads that read and write files.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def inference_session(path: Path, device: str, options: Any, graph: bytes | None = None) -> Any:
    """ONNX Runtime's own session."""
    onnxruntime = _import_onnxruntime()
    try:
        return _open(onnxruntime, path, device, options, graph)
    except _DeviceError as error:
        _open(onnxruntime, path, "cpu", session_options())  # tells a bad file from a bad device
        raise DefocalError(f"the device {device} is not usable here: {error}") from error


def _open(
    onnxruntime: Any, path: Path, device: str, options: Any, graph: bytes | None = None
) -> Any:
    device, _, adapter = device.partition(":")
    providers: list[Any] | None = [PROVIDERS["cpu"]]
    if device == "webgpu":
        settings = {"adapterIndex": adapter} if adapter else {}
        options.add_provider_for_devices(_webgpu_devices(onnxruntime)[:1], settings)
        providers = None
    elif device == "cuda":
        if missing := _missing_for_cuda(onnxruntime):
            raise _DeviceError(f"it needs {missing}")
        cuda = (PROVIDERS["cuda"], {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"})
        providers = [cuda, PROVIDERS["cpu"]]
    try:
        session = onnxruntime.InferenceSession(
            graph or str(path),
            options,
            providers,
            enable_fallback=0,
            disabled_optimizers=IDLE_OPTIMISERS,
        )
    except Exception as error:
        if device == "cpu":
            raise DefocalError(f"{path} is not a readable ONNX model: {error}") from error
        raise _DeviceError(error) from error
    if session.get_providers()[0] != PROVIDERS[device]:
        needs = "an NVIDIA driver and the cuda extra" if device == "cuda" else "a supported GPU"
        raise _DeviceError(f"it needs {needs}")
    return session


@functools.cache
def _missing_for_cuda(onnxruntime: Any) -> str | None:
    """Asking for CUDA without its libraries is slow and prints a page of errors."""
    if PROVIDERS["cuda"] not in onnxruntime.get_available_providers():
        return "the package onnxruntime-gpu, or the extension's CUDA zip"
    major = onnxruntime.cuda_version.partition(".")[0]
    if sys.platform == "win32":
        libraries = [f"cudart64_{major}.dll", f"cublas64_{major}.dll", "cudnn64_9.dll"]
    else:
        libraries = [f"libcudart.so.{major}", f"libcublas.so.{major}"]
        libraries += ["libcurand.so.10", "libcudnn.so.9"]
    if not _loads(CUDA_DRIVER):
        return f"an NVIDIA driver ({CUDA_DRIVER})"
    with redirect_stdout(io.StringIO()):  # it prints some failures, and passes over cuDNN's
        onnxruntime.preload_dlls()
    missing = ", ".join(name for name in libraries if not _loads(name))
    return f"{missing}: install the cuda extra, or CUDA {major} and cuDNN 9" if missing else None


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library, winmode=0)  # Windows' usual search, with PATH, where CUDA installs
    except OSError:
        return False
    return True


def _webgpu_devices(onnxruntime: Any) -> list[Any]:
    if missing := _register_webgpu(onnxruntime):
        raise _DeviceError(missing)
    devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == PROVIDERS["webgpu"]]
    if not devices:
        raise _DeviceError("no GPU was found")
    return devices


@functools.cache
def _register_webgpu(onnxruntime: Any) -> str | None:
    """Returns why it could not. A second registration would be an error."""
    try:
        import onnxruntime_ep_webgpu as plugin

        onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    except ImportError:
        return "it needs the package onnxruntime-ep-webgpu"
    except Exception as error:  # such as a runtime that is too old for the plugin
        return str(error)
    return None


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
