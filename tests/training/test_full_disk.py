"""Training's files on a full disk."""

import shutil
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from defocal_training.evaluation.report import write_report
from defocal_training.loop.checkpoint import read_checkpoint, write_checkpoint
from defocal_training.loop.event_log import EventLog
from defocal_training.loop.export import export, onnx_model, restored

STORED = Path(__file__).parents[1] / "stored/checkpoint-1.pt"
SMALL = "train --recipe m2.2-radius --set model.widths=[8,8] --device cpu --out run"


def test_a_checkpoint_that_does_not_fit(tmp_path, fails_whole):
    checkpoint = read_checkpoint(STORED)
    fails_whole(tmp_path / "checkpoint.pt", lambda: write_checkpoint(tmp_path, checkpoint))


def test_a_model_that_does_not_fit(tmp_path, fails_whole, monkeypatch):
    checkpoint, path = read_checkpoint(STORED), tmp_path / "model.onnx"
    graph = onnx_model(restored(checkpoint), checkpoint.contract["multiple"])  # slow, so only once
    monkeypatch.setattr("defocal_training.loop.export.onnx_model", lambda *_: graph)
    fails_whole(path, lambda: export(checkpoint, path))


def test_a_report_that_does_not_fit(tmp_path, fails_whole):
    about = {"data": "cases", "count": 0, "split": "test", "border": 0, "mirror_depth": False}
    fails_whole(tmp_path / "report.json", lambda: write_report(tmp_path, about, []))


@pytest.mark.parametrize(
    ("limit", "name"), [(100, "recipe.json"), (2000, "events.out"), (30000, "checkpoint.pt")]
)
def test_a_run_stops_with_the_cause_and_goes_on_later(
    defocal, many_lenses, size_limit, limit, name
):
    often = "--set training.validate_every=2 --set training.validation_count=1"
    line = f"{SMALL} {often} --data {many_lenses} --steps"
    defocal(line, 1)
    shutil.copytree("run", "before")
    with size_limit(limit) as cause:
        error = defocal(line, 3, status=1)
    assert f"cannot write run/{name}" in error
    assert error.endswith(f": {cause}\n")
    assert not list(Path("run").glob(".*"))
    assert Path("run/checkpoint.pt").read_bytes() == Path("before/checkpoint.pt").read_bytes()
    defocal(line, 3)
    scores = EventAccumulator("run").Reload().Scalars("validation/ssim")
    assert [score.step for score in scores] == [1, 2, 3]


def test_a_resumed_log_replaces_the_steps_that_are_repeated(tmp_path):
    for first, last, value in ((1, 4, 1.0), (3, 3, 2.0)):
        log = EventLog(tmp_path, first)
        for step in range(first, last + 1):
            log.add_scalar("loss", value, step)
    events = EventAccumulator(str(tmp_path)).Reload().Scalars("loss")
    assert [(event.step, event.value) for event in events] == [(1, 1), (2, 1), (3, 2)]
