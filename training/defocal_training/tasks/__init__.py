"""The kinds of model that a recipe's `task` can name, each with its network, data and loss."""

from defocal.errors import DefocalError

from ..recipes.recipe import Recipe, require_known
from .depth import DepthTask
from .dfd_net import DfdNetTask
from .layered import LayeredTask
from .matting import MattingTask
from .photo_depth import PhotoDepthTask
from .task import Task
from .thesis import ThesisTask

TASKS: dict[str, type[Task]] = {
    "depth": DepthTask,
    "dfd_net": DfdNetTask,
    "layered": LayeredTask,
    "matting": MattingTask,
    "photo_depth": PhotoDepthTask,
    "thesis": ThesisTask,
}


def make_task(recipe: Recipe) -> Task:
    if not recipe.task:
        raise DefocalError(f"the recipe names no task: it can be {', '.join(TASKS)}")
    require_known([recipe.task], TASKS, "task ")
    return TASKS[recipe.task](recipe)
