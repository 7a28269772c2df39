import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from defocal import DefocalError, DepthModel, Lens, Model
from defocal.depth import network
from defocal.model import devices, inference
from defocal.model.devices import ranking, record_paths
from defocal.model.runtime import MODELS, Session, hardware, real_gpus
from defocal.model.trial import Timing, timed, trial_frame

THESIS = Path(__file__).parents[1] / "stored/model-1.onnx"
PICTURE = np.random.default_rng(0).random((100, 100), np.float32)
# Trials that behave as drivers do. A child process imports them, so they need a file of their own.
DRIVERS = """
import os, signal, time, numpy

def slow_to_warm_up(path, device):
    waits = iter([0.5, 0, 0, 0])
    return lambda: time.sleep(next(waits)) or numpy.ones(3)

def fails(path, device):
    raise RuntimeError

def crashes(path, device):
    os.kill(os.getpid(), signal.SIGTERM)

def hangs(path, device):
    path.write_text(str(os.getpid()))
    time.sleep(60)
"""


class Machine:
    """Devices with given timings, which notes the ones that are tried."""

    def __init__(self, **timings):
        self.timings, self.tried = {"cpu": Timing(1, PICTURE)} | timings, []

    def ranking(self, *records):
        def measure(device):
            self.tried.append(device)
            return self.timings[device]

        return ranking([device for device in self.timings if device != "cpu"], measure, records)


@pytest.fixture
def drivers(tmp_path, monkeypatch):
    (tmp_path / "drivers.py").write_text(DRIVERS)
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("drivers")
    del sys.modules["drivers"]


@pytest.fixture
def webgpu():
    if reason := refusal("webgpu"):
        pytest.skip(reason)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


def small_model(folder, *nodes, defaults=()):
    """From `x` to `y`. `defaults` name optional inputs, which are 0 unless they are given."""
    onnx = pytest.importorskip("onnx")
    helper = onnx.helper
    x, y, *optional = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [f"length of {name}"])
        for name in ("x", "y", *defaults)
    )
    zeros = [onnx.numpy_helper.from_array(np.zeros(1, np.float32), name) for name in defaults]
    made = [helper.make_node(kind, reads.split(), [writes]) for kind, reads, writes in nodes]
    graph = helper.make_graph(made, "small", [x, *optional], [y], zeros)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    helper.set_model_props(model, {"defocal": json.dumps({"format": 1, "task": "defocus"})})
    onnx.save(model, folder / "small.onnx")
    return folder / "small.onnx"


def refusal(device):
    try:
        Model(device=device)
    except DefocalError as error:
        return str(error)
    return None


def test_an_unknown_device_is_named():
    with pytest.raises(DefocalError, match="'tpu'"):
        Model(device="tpu")


@pytest.mark.parametrize("device", ["cuda", "webgpu"])
def test_a_device_matches_the_cpu(device):
    if reason := refusal(device):
        pytest.skip(reason)
    model = Model(device=device)
    random = np.random.default_rng(0)
    rgba = random.random((64, 96, 4), np.float32)
    depth = random.uniform(0.5, 8, (4, 6)).repeat(16, 0).repeat(16, 1).astype(np.float32)
    expected = Model(device="cpu").defocus(rgba, depth, Lens(100, 0.7, 2))
    assert model.device == device
    assert model.defocus(rgba, depth, Lens(100, 0.7, 2)) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("device", ["cuda", "webgpu"])
def test_an_unusable_device_is_refused_by_name(device):
    if not (reason := refusal(device)):
        pytest.skip(f"the device {device} is usable here")
    assert reason.startswith(f"the device {device} ")


@pytest.mark.parametrize("device", ["auto", "cuda", "webgpu"])
def test_a_bad_file_is_not_blamed_on_the_device(tmp_path, device):
    (tmp_path / "junk.onnx").write_bytes(b"not a model")
    with pytest.raises(DefocalError, match="not a readable ONNX model"):
        Model(tmp_path / "junk.onnx", device)


def test_an_optional_input_may_be_left_out(tmp_path):
    path = small_model(tmp_path, ("Add", "x more", "y"), defaults=["more"])
    session, x = Session(path, "defocus"), np.ones(2, np.float32)
    assert session.run({"x": x})[0].tolist() == [1, 1]
    assert session.run({"x": x, "more": x, "unknown": x})[0].tolist() == [2, 2]


def test_gpus_that_beat_the_cpu_are_ranked_by_speed():
    machine = Machine(a=Timing(0.5, PICTURE), b=Timing(0.1, PICTURE + 1e-4), c=Timing(2, PICTURE))
    assert machine.ranking() == ["b", "a"]


@pytest.mark.parametrize(
    "wrong",
    [
        PICTURE * 1.02,
        np.where(PICTURE > 0.99, 0, PICTURE),
        np.where(PICTURE.max() == PICTURE, np.nan, PICTURE),
        PICTURE[:1],
    ],
    ids=["everywhere a little", "one pixel in 100", "one NaN", "shape"],
)
def test_a_fast_gpu_with_a_wrong_result_is_passed_over(wrong):
    assert Machine(a=Timing(0.1, wrong), b=Timing(0.5, PICTURE)).ranking() == ["b"]


def test_the_ranking_is_remembered(tmp_path):
    machine = Machine(a=Timing(0.1, PICTURE), b=None)
    assert machine.ranking(tmp_path / "r.json") == machine.ranking(tmp_path / "r.json") == ["a"]
    assert machine.tried == ["a", "b", "cpu"]


@pytest.mark.parametrize(("timing", "trials"), [(None, 2), (Timing(2, PICTURE), 1)])
def test_only_a_gpu_that_failed_is_tried_again_later(tmp_path, monkeypatch, timing, trials):
    machine = Machine(a=timing)
    machine.ranking(tmp_path / "r.json")
    monkeypatch.setattr(devices, "RETRY_AFTER", 0)
    assert machine.ranking(tmp_path / "r.json") == []
    assert machine.tried.count("a") == trials


@pytest.mark.parametrize(
    "damage",
    [b"", b"\xff\0", b"[]", b"{}", b'{"failed": [1], "time": "x"}']
    + [b'{"failed": [], "ranking": %b}' % each for each in (b'["tpu"]', b"[[]]", b"3")],
)
def test_a_damaged_record_is_replaced(tmp_path, damage):
    (tmp_path / "r.json").write_bytes(damage)
    machine = Machine(a=Timing(0.1, PICTURE))
    assert machine.ranking(tmp_path / "r.json") == machine.ranking(tmp_path / "r.json") == ["a"]
    assert machine.tried == ["a", "cpu"]


def test_a_cache_that_cannot_be_written_gives_way_to_the_next(tmp_path):
    (tmp_path / "file").touch()  # which, unlike a folder's permissions, stops root too
    records = tmp_path / "file/r.json", tmp_path / "r.json"
    assert Machine(a=Timing(0.1, PICTURE)).ranking(records[0]) == ["a"]
    machine = Machine(a=Timing(0.1, PICTURE))
    assert machine.ranking(*records) == machine.ranking(*records) == ["a"]
    assert machine.tried == ["a", "cpu"]


def test_a_record_is_for_one_model_and_one_set_of_gpus(tmp_path, cache):
    copy = Path(shutil.copy(THESIS, tmp_path))
    record = record_paths(THESIS, {"cuda": "1"})[0]
    assert record.is_relative_to(cache)
    assert record == record_paths(copy, {"cuda": "1"})[0]
    assert record != record_paths(THESIS, {"cuda": "2"})[0]
    assert record != record_paths(MODELS / "depth.onnx", {"cuda": "1"})[0]


def test_software_adapters_are_not_hardware():
    found = [("GPU", 0x10DE), ("GPU", 0x1414), ("GPU", 0x1AE0), ("GPU", 0x10005), ("CPU", 0x1022)]
    assert hardware(
        SimpleNamespace(type=SimpleNamespace(name=kind), vendor_id=vendor, device_id=7)
        for kind, vendor in found
    ) == ["10de:0007"]


def test_without_a_gpu_auto_tries_nothing(cache):
    if real_gpus():
        pytest.skip("there is a GPU here")
    assert Model().device == DepthModel().device == "cpu"
    assert not cache.exists()


def test_a_gpu_without_a_driver_does_not_get_a_software_adapter(cache, monkeypatch):
    """Where there is a software adapter, it is the one that WebGPU would open."""
    if real_gpus():
        pytest.skip("there is a GPU here")
    monkeypatch.setattr(devices, "real_gpus", lambda: {"webgpu": "a card with no driver"})
    assert DepthModel().device == "cpu"
    (record,) = cache.rglob("*.json")
    assert json.loads(record.read_bytes())["failed"] == ["webgpu"]


def test_auto_opens_the_first_remembered_gpu_that_still_works(cache, monkeypatch):
    gpus = {"webgpu:99": "unplugged", "webgpu": ""}
    monkeypatch.setattr(devices, "real_gpus", lambda: gpus)
    machine = Machine(**{"webgpu:99": Timing(0.1, PICTURE), "webgpu": Timing(0.2, PICTURE)})
    machine.ranking(*record_paths(network.DEFAULT_MODEL, gpus))
    expected = "cpu" if refusal("webgpu") else "webgpu"
    assert DepthModel().device == expected


@pytest.mark.parametrize(
    ("trial", "path"),
    [
        (inference._trial, inference.DEFAULT_MODEL),
        (inference._trial, THESIS),
        (network._trial, network.DEFAULT_MODEL),
        (network._trial, network.PHOTO_MODEL),
    ],
    ids=["layered", "thesis", "depth", "photo-depth"],
)
def test_the_trial_suits_each_kind_of_model(trial, path):
    """If it did not, a sound GPU would be passed over."""
    timing = timed(trial, path, "cpu")
    assert timing.seconds > 0
    assert timing.result.std() > 0.01


def test_a_trial_is_timed_after_its_warm_up(drivers, tmp_path):
    timing = timed(drivers.slow_to_warm_up, tmp_path, "cuda")
    assert timing.seconds < 0.2
    assert timing.result.tolist() == [1, 1, 1]


@pytest.mark.parametrize("fault", ["fails", "crashes", "hangs"])
def test_a_faulty_driver_costs_only_its_trial(drivers, tmp_path, fault):
    children = psutil.Process().children()
    assert timed(getattr(drivers, fault), tmp_path / "pid", "cuda", limit=2) is None
    assert set(psutil.Process().children()) <= set(children)


def test_a_trial_ends_with_its_parent(drivers, tmp_path):
    code = "import drivers; from defocal.model.trial import *; timed(drivers.hangs, 'pid', 'cuda')"
    pid, environment = tmp_path / "pid", os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, env=environment) as parent:
        while not (pid.exists() and pid.read_text()):
            assert parent.poll() is None
            time.sleep(0.02)
        child = psutil.Process(int(pid.read_text()))
        parent.kill()
    deadline = time.monotonic() + 10
    with suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)


def test_two_webgpu_models_run_from_two_threads(webgpu):
    frame, models = trial_frame(64, 64), [Model(device="webgpu") for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda model: model.defocus(*frame), models))
    expected = Model(device="cpu").defocus(*frame)
    assert all(devices.agrees(result, expected) for result in results)


def test_nodes_and_readbacks_are_counted(webgpu, tmp_path):
    counting = pytest.importorskip("defocal_training.evaluation.placement", reason="it needs onnx")
    # The plugin has no kernel for Shrink.
    on_pictures = ("Exp", "x", "a"), ("Shrink", "a", "b"), ("Tanh", "b", "c"), ("Add", "c d", "y")
    on_shapes = ("Shape", "x", "shape"), ("ConstantOfShape", "shape", "d")
    placed = counting.placement(small_model(tmp_path, *on_shapes, *on_pictures), "webgpu")
    assert (placed.computing_share, placed.readbacks) == (0.75, 1)
    assert placed.left_on_cpu == {"Shrink": 1}
    assert placed.share < placed.computing_share


def test_the_shipped_model_stays_on_the_gpu(webgpu):
    counting = pytest.importorskip("defocal_training.evaluation.placement", reason="it needs onnx")
    placed = counting.placement(inference.DEFAULT_MODEL, "webgpu")
    assert placed.computing_share >= 0.95, placed.left_on_cpu
    assert placed.readbacks <= 10
