# mypy: disable-error-code="valid-type"
"""The sidebar's sections that make a dataset, train a model on it, and export that model."""

import os
from pathlib import Path
from typing import ClassVar

import bpy
from bpy.props import EnumProperty, IntProperty, IntVectorProperty, StringProperty
from bpy.types import Context, Operator, PropertyGroup

from ..errors import DefocalError
from . import jobs, processes, settings
from .job_controls import JobOperator, draw_job, full_path
from .operators import current_group, current_node
from .panels import Section
from .settings import RELATIVE_PATH

# The zip has the repository's layout.
LAUNCHER = Path(__file__).resolve().parents[3] / "generator" / "render.py"


class ModelTools(PropertyGroup):
    """Kept on the window manager, so that the scene is never touched."""

    dataset: StringProperty(name="Dataset", subtype="DIR_PATH", options=RELATIVE_PATH)
    count: IntProperty(name="Scenes", default=100, min=1)
    seed: IntProperty(name="Seed", min=0)
    size: IntVectorProperty(name="Size", size=2, default=(640, 360), min=16, subtype="XYZ")
    samples: IntProperty(name="Samples", description="0 is the generator's default", min=0)
    shading: EnumProperty(
        name="Shading",
        items=[("lit", "Lit", "As people render"), ("emission", "Emission", "Far cheaper")],
    )
    recipe: StringProperty(
        name="Recipe",
        description="The name of one that ships, such as default or m2.2, or a TOML file",
        default="default",
        subtype="FILE_PATH",
        options=RELATIVE_PATH,
    )
    steps: IntProperty(name="Steps", description="0 is the recipe's own number", min=0)
    run: StringProperty(
        name="Run",
        description="The folder for checkpoints. Training again goes on from them",
        subtype="DIR_PATH",
        options=RELATIVE_PATH,
    )


class Generate(JobOperator, Operator):
    """Render a dataset in a background Blender. Starting again resumes it"""

    bl_idname = "defocal.generate"
    bl_label = "Generate Dataset"

    def start(self, context: Context) -> None:
        tools = context.window_manager.defocal_models
        out = full_path(tools.dataset, "dataset folder")
        arguments = [f"--out={out}", f"--count={tools.count}", f"--seed={tools.seed}"]
        arguments += ["--size={}x{}".format(*tools.size), f"--shading={tools.shading}"]
        arguments += [f"--samples={tools.samples}"] if tools.samples else []
        command = processes.blender_command(LAUNCHER, *arguments)
        jobs.start(
            "defocal.generate", command, processes.blender_environment(), lambda: f"Wrote {out}"
        )


class Train(JobOperator, Operator):
    """Train a model on the dataset, in the Python named in the preferences"""

    bl_idname = "defocal.train"
    bl_label = "Train"

    def start(self, context: Context) -> None:
        tools = context.window_manager.defocal_models
        data, run = full_path(tools.dataset, "dataset folder"), full_path(tools.run, "run folder")
        is_file = tools.recipe.lower().endswith(".toml")
        recipe = full_path(tools.recipe, "recipe") if is_file else tools.recipe
        arguments = [f"--recipe={recipe}", f"--data={data}", f"--out={run}"]
        arguments += [f"--steps={tools.steps}"] if tools.steps else []
        jobs.start("defocal.train", _defocal("train", *arguments), {}, lambda: "Trained")


class Export(JobOperator, Operator):
    """Write the run as an ONNX file, in the run's folder"""

    bl_idname = "defocal.export"
    bl_label = "Export"

    def start(self, context: Context) -> None:
        model = _exported(context)
        command = _defocal("export", str(model.parent), "-o", str(model))
        jobs.start("defocal.export", command, {}, lambda: f"Wrote {model}")


class UseModel(Operator):
    """Have the Defocal node run the exported model"""

    bl_idname = "defocal.use_model"
    bl_label = "Use in Node"
    bl_options: ClassVar = {"UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Needs a Defocal node and an exported model")
        try:
            return current_node(context) is not None and _exported(context).is_file()
        except DefocalError:
            return False

    def execute(self, context: Context) -> set[str]:
        current_group(context).defocal.model = str(_exported(context))
        return {"FINISHED"}


class DatasetSection(Section):
    bl_label = "Generate Dataset"
    bl_options: ClassVar = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout = self.columns(animated=False)
        for name in ("dataset", "count", "seed", "size", "samples", "shading"):
            layout.prop(context.window_manager.defocal_models, name)
        draw_job(layout, context, "defocal.generate")


class TrainSection(Section):
    bl_label = "Train and Export"
    bl_options: ClassVar = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, preferences = self.columns(animated=False), settings.preferences()
        if preferences is not None:
            layout.prop(preferences, "python", text="Python")
        for name in ("dataset", "recipe", "steps", "run"):
            layout.prop(context.window_manager.defocal_models, name)
        draw_job(layout, context, "defocal.train")
        draw_job(layout, context, "defocal.export")
        layout.operator("defocal.use_model")


def _exported(context: Context) -> Path:
    return full_path(context.window_manager.defocal_models.run, "run folder") / "model.onnx"


def _defocal(*arguments: str) -> list[str]:
    preferences = settings.preferences()
    if not (preferences and preferences.python):
        raise DefocalError("name the Training Python in the extension's preferences first")
    # Not resolved: a virtual environment's python is a link that must not be followed.
    python = Path(bpy.path.abspath(preferences.python)).expanduser()
    if not (python.is_file() and os.access(python, os.X_OK)):
        raise DefocalError(f"the Training Python {python} is not a program")
    return [str(python), "-m", "defocal", *arguments]
