import os
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from defocal.dataset import read_pairs
from defocal_training.loop.checkpoint import CHECKPOINT_FORMAT, read_checkpoint
from defocal_training.model import precision

SMALL = "train --recipe m2.2-radius --set model.widths=[8,8] --device cpu"
# It waits after its first checkpoint, so that it cannot finish before it is killed.
STALLING = """
import sys
from defocal import cli
from defocal_training.loop import train
write = train.write_checkpoint
train.SAVE_EVERY = 0
train.write_checkpoint = lambda *arguments: (write(*arguments), sys.stdin.read())
cli.main()
"""


def weights(run):
    return torch.cat([w.flatten() for w in read_checkpoint(Path(run)).weights.values()])


@pytest.fixture(params=["float32", "bfloat16"])
def each_precision(request, monkeypatch):
    if request.param == "float32":
        monkeypatch.setattr(precision, "_has_bfloat16", lambda device_type: False)
    elif precision.working_type(torch.device("cpu"), training=True) != torch.bfloat16:
        pytest.skip("this processor has no bfloat16")


def test_training_learns_and_logs_curves_and_images(defocal, many_lenses, each_precision):
    # From a blank picture, SSIM alone is slow to find the colours. This gains about 0.44.
    settings = "--set loss.l1=5 --set training.validate_every=10"
    defocal(f"{SMALL} --out run --steps 600 {settings} --data", many_lenses)
    log = EventAccumulator("run").Reload()
    ssim = [event.value for event in log.Scalars("validation/ssim")]
    assert ssim[-1] > ssim[0] + 0.1
    assert len(log.Scalars("training/loss")) == 30
    assert log.Images("validation/0")


def test_a_killed_run_resumes_to_the_same_weights(defocal, many_lenses):
    line = f"{SMALL} --steps 100 --data {many_lenses} --out"
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    command = [sys.executable, "-c", STALLING, *line.split(), "killed"]
    with subprocess.Popen(command, env=os.environ | threads, stdin=subprocess.PIPE) as child:
        while not Path("killed/checkpoint.pt").exists():
            assert child.poll() is None
            time.sleep(0.005)
        child.kill()
    assert 0 < read_checkpoint(Path("killed")).step < 100
    defocal(line, "killed")
    defocal(line, "whole")
    assert torch.allclose(weights("killed"), weights("whole"), atol=1e-6)


@pytest.mark.slow
def test_two_processes_share_their_gradients(defocal, many_lenses):
    line = f"{SMALL} --steps 5 --data {many_lenses} --out"
    torchrun = "-m torch.distributed.run --nproc-per-node 2 --standalone --local-addr 127.0.0.1"
    done = subprocess.run(
        [sys.executable, *f"{torchrun} -m defocal {line} two".split()], capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    defocal(line, "one")
    assert read_checkpoint(Path("two")).step == 5
    # Each has the same start and the same first process, so the second one made the difference.
    assert 1e-3 < (weights("two") - weights("one")).abs().max() < 0.05


def test_a_time_budget_ends_the_run(defocal, many_lenses):
    defocal(f"{SMALL} --out run --steps 1000000 --minutes 0.005 --data", many_lenses)
    assert 0 < read_checkpoint(Path("run")).step < 1000000


def test_a_non_finite_loss_keeps_the_last_good_checkpoint(defocal, many_lenses):
    line = f"{SMALL} --out run --set training.learning_rate=1e30 --data {many_lenses} --steps"
    defocal(line, 1)
    good = weights("run")
    assert "not finite at step 2" in defocal(line, 50, status=1)
    assert torch.equal(weights("run"), good)


def test_another_recipe_does_not_overwrite_a_run(defocal, many_lenses):
    defocal(f"{SMALL} --out run --steps 1 --data", many_lenses)
    error = defocal("train --out run --steps 2 --data", many_lenses, status=1)
    assert "another recipe" in error
    assert read_checkpoint(Path("run")).recipe.task == "thesis"


def test_a_finished_run_refuses_other_data_until_it_gets_more_steps(defocal, many_lenses, one_lens):
    line = "train --set model.widths=[4] --device cpu --steps"
    for run in ("same", "changed"):
        defocal(line, 1, "--out", run, "--data", many_lenses)
    before = weights("changed")
    for data in ([one_lens], [many_lenses, one_lens]):
        assert "on other data" in defocal(line, 1, "--out", "changed", "--data", *data, status=1)
    assert torch.equal(weights("changed"), before)

    defocal(line, 2, "--out", "same", "--data", many_lenses)
    assert "already finished" not in defocal(line, 2, "--out", "changed", "--data", one_lens)
    assert not torch.equal(weights("changed"), weights("same"))
    assert "on other data" in defocal(line, 2, "--out", "changed", "--data", many_lenses, status=1)


def test_a_finished_run_accepts_its_own_data_until_that_grows(defocal, many_lenses):
    line = f"{SMALL} --out run --steps 1 --data"
    scene = next(pair for pair in read_pairs(many_lenses) if pair.split == "train").pinhole.parent
    shutil.copytree(many_lenses, "data", ignore=shutil.ignore_patterns(scene.name))
    defocal(line, "data")
    assert "already finished" in defocal(line, Path("data").resolve())
    shutil.copytree(scene, f"data/{scene.name}")
    assert "on other data" in defocal(line, "data", status=1)


def test_a_finished_run_with_no_record_of_its_data_says_that_it_trains_nothing(
    defocal, many_lenses
):
    line = f"{SMALL} --out run --steps 1 --data"
    defocal(line, many_lenses)
    Path("run/data.json").unlink()
    assert "already finished" in defocal(line, shutil.copytree(many_lenses, "other"))
    assert not Path("run/data.json").exists()


def test_a_depth_only_model_refuses_data_with_many_lenses(defocal, many_lenses):
    assert "one lens" in defocal("train --recipe m1 --out run --data", many_lenses, status=1)
    assert not Path("run").exists()


def test_a_damaged_image_is_named(defocal, many_lenses):
    shutil.copytree(many_lenses, "data")
    damaged = next(pair for pair in read_pairs("data") if pair.split == "train").truth
    damaged.write_bytes(b"not a picture")
    assert str(damaged) in defocal(f"{SMALL} --out run --steps 30 --data data", status=1)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_loading_a_checkpoint_runs_no_code(defocal):
    Path("run").mkdir()
    Path("run/checkpoint.pt").write_bytes(pickle.dumps(Trap(), protocol=2))
    assert "not a Defocal checkpoint" in defocal("export run -o m.onnx", status=1)
    assert not Path("sprung").exists()


def test_a_newer_checkpoint_is_refused_by_name(defocal):
    torch.save({"format": CHECKPOINT_FORMAT + 1}, "new.pt")
    assert f"format {CHECKPOINT_FORMAT + 1}" in defocal("export new.pt -o m.onnx", status=1)


@pytest.mark.parametrize("setting", ["model.luminance_only=true", "model.widths=[4,4,4,4,4]"])
def test_the_thesis_variants_train(defocal, one_lens, setting):
    defocal(f"train --recipe m1 --out run --steps 2 --set {setting} --data", one_lens)
    assert read_checkpoint(Path("run")).step == 2
