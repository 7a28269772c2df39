"""The `defocal` command: finds the sub-command's module and reports its errors in one line."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from types import ModuleType

from .errors import DefocalError

# Listed here so that `--help` imports none of them: torch and bpy take seconds.
SUMMARIES = {
    "demo": "render a small scene and compare Defocal with Cycles' lens",
    "apply": "add depth of field to an image or a sequence",
    "depth": "estimate depth from a sharp and a defocused image",
    "generate": "render a dataset of pinhole, depth and thin-lens images",
    "inspect": "verify a dataset and draw its contact sheet",
    "train": "fit a model to a dataset",
    "evaluate": "score models against a dataset's truth",
    "export": "write a training run as an ONNX file",
}
EXTRAS = {
    "bpy": "blender",
    "PIL": "blender",
    "submitit": "slurm",
    "torch": "train",
    "onnx": "train",
    "onnx_ir": "train",
    "onnxscript": "train",
}


def run_command(module: ModuleType, prog: str, argv: Sequence[str]) -> int:
    """Parse and run a sub-command: a module with `add_arguments(parser)` and `run(args)`."""
    parser = argparse.ArgumentParser(prog=prog, description=module.__doc__)
    module.add_arguments(parser)
    try:
        return module.run(parser.parse_args(argv)) or 0
    except (DefocalError, OSError, ModuleNotFoundError, MemoryError) as error:
        return _report(prog, error)
    except KeyboardInterrupt:
        print(f"{prog}: interrupted", file=sys.stderr)
        return 130


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="defocal", description="Neural depth of field.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in SUMMARIES.items():
        commands.add_parser(name, help=summary)
    name = parser.parse_args(argv[:1]).command
    try:
        module = importlib.import_module(_module_of(name), __package__)
    except ModuleNotFoundError as error:
        return _report(f"defocal {name}", error)
    return run_command(module, f"defocal {name}", argv[1:])


def _module_of(name: str) -> str:
    own = f".commands.{name}"
    if find_spec(own, __package__):
        return own
    from importlib.metadata import entry_points  # slow to import, so only for others' commands

    return next(
        (plugin.module for plugin in entry_points(group="defocal.commands", name=name)), own
    )


def _report(prog: str, error: Exception) -> int:
    message = " ".join(str(error).split())
    if isinstance(error, ModuleNotFoundError) and error.name in EXTRAS:
        message = f'this needs {error.name}: run pip install ".[{EXTRAS[error.name]}]" in a clone'
        message += ", with Python 3.13 or 3.11" * (error.name == "bpy")
    elif isinstance(error, MemoryError):
        message = "out of memory"
    print(f"{prog}: error: {message}", file=sys.stderr)
    return 1
