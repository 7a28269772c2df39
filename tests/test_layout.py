"""Imports point one way, and the names that the manual has given out stay where they are."""

import ast
import graphlib
import pkgutil
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("addon/defocal", "generator/defocal_generator", "training/defocal_training")

# From the top down. A module or package imports from later rows only, and not from its own row.
LAYERS = {
    "defocal": [
        "__init__ __main__",
        "blender",
        "cli",
        "commands",
        "worker",
        "api depth",
        "aperture_views",
        "frames model",
        "look",
        "images dataset lens_choice",
        "lens",
        "optics",
        "errors cores progress",
    ],
    "defocal_training": [
        "__init__",
        "commands",
        "evaluation",
        "loop",
        "tasks",
        "data",
        "migration",
        "model",
        "recipes",
    ],
}
BLENDERS_MODULES = {"bpy", "bpy_extras", "blf", "bmesh", "gpu", "gpu_extras", "mathutils"}
# Blender runs it as a script, outside any package.
SCRIPT = "defocal.blender.results.upstream_worker"

DOCUMENTED = [
    "defocal.DefocalError",
    "defocal.DepthModel",
    "defocal.Frame",
    "defocal.Lens",
    "defocal.Lens.blur_radius",
    "defocal.Look",
    "defocal.Model",
    "defocal.defocus",
    "defocal.defocus_frame",
    "defocal.estimate_depth",
    "defocal.estimate_labels",
    "defocal.read_frame",
    "defocal.read_look",
    "defocal.write_frame",
    "defocal.write_image",
    "defocal.write_look",
    "defocal.dataset.read_pairs",
    "defocal.depth.defocus_by_label",
    "defocal.depth.score_labels",
    "defocal.frames.read_frame",
    "defocal.lens.Lens",
]


class Import(NamedTuple):
    importer: str
    imported: str
    relative: bool


def module_name(path, package):
    return ".".join(path.relative_to(package.parent).with_suffix("").parts)


# A package's own module is named `package.__init__` here.
FILES = {
    module_name(path, ROOT / package): path
    for package in PACKAGES
    for path in sorted((ROOT / package).rglob("*.py"))
}


def statements(nodes):
    """The imports that can run: those in functions too, but not those under TYPE_CHECKING."""
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield node
        elif isinstance(node, ast.If) and ast.unparse(node.test).split(".")[-1] == "TYPE_CHECKING":
            yield from statements(node.orelse)
        else:
            yield from statements(ast.iter_child_nodes(node))


def defining_module(name):
    """`from a import b` names either the module `a.b`, or something in the module `a`."""
    parent = name.rpartition(".")[0]
    candidates = (name, f"{name}.__init__", parent, f"{parent}.__init__")
    return next((candidate for candidate in candidates if candidate in FILES), name)


def imports_in(module, source):
    for node in statements([ast.parse(source)]):
        level, prefix = 0, ""
        if isinstance(node, ast.ImportFrom):
            level = node.level
            prefix = (
                resolve_name("." * level + (node.module or ""), module.rpartition(".")[0]) + "."
            )
        for alias in node.names:
            yield Import(module, defining_module(prefix + alias.name), level > 0)


@pytest.fixture(scope="module")
def imports():
    return {each for name, path in FILES.items() for each in imports_in(name, path.read_bytes())}


def package_of(module):
    return module.split(".")[0]


def member_of(module):
    """The module or package, directly within the top package, that holds `module`."""
    return module.split(".")[1]


def test_every_form_of_import_is_seen():
    source = """
import bpy.types
from .. import Lens, cores
from ..frames import Frame
if TYPE_CHECKING:
    from ..api import defocus
else:
    from defocal.errors import DefocalError
def later():
    from .exr import write
"""
    assert [each[1:] for each in imports_in("defocal.images.files", source)] == [
        ("bpy.types", False),
        ("defocal.__init__", True),
        ("defocal.cores", True),
        ("defocal.frames.__init__", True),
        ("defocal.errors", False),
        ("defocal.images.exr", True),
    ]


@pytest.mark.parametrize("package", LAYERS)
def test_imports_point_to_lower_layers(imports, package):
    row = {name: index for index, names in enumerate(LAYERS[package]) for name in names.split()}
    members = {member_of(module) for module in FILES if package_of(module) == package}
    assert members == row.keys(), "each module and package needs its place in LAYERS"
    assert not [
        f"{importer} imports {imported}"
        for importer, imported, _ in imports
        if package_of(importer) == package_of(imported) == package
        and member_of(importer) != member_of(imported)
        and row[member_of(importer)] >= row[member_of(imported)]
    ]


def test_only_the_extension_imports_blender(imports):
    assert {
        member_of(each.importer)
        for each in imports
        if package_of(each.importer) == "defocal" and package_of(each.imported) in BLENDERS_MODULES
    } == {"blender"}


def test_defocal_imports_itself_by_relative_names(imports):
    """As an extension, the package has another name."""
    assert {
        each.importer
        for each in imports
        if package_of(each.importer) == package_of(each.imported) == "defocal" and not each.relative
    } <= {SCRIPT}


@pytest.mark.parametrize(
    ("package", "other"),
    [
        ("defocal", "defocal_generator"),
        ("defocal", "defocal_training"),
        ("defocal_training", "defocal_generator"),
        ("defocal_generator", "defocal_training"),
    ],
)
def test_a_package_does_without_another(imports, package, other):
    assert not [
        f"{importer} imports {imported}"
        for importer, imported, _ in imports
        if (package_of(importer), package_of(imported)) == (package, other)
    ]


def test_no_modules_import_each_other_in_a_cycle(imports):
    graph = graphlib.TopologicalSorter()
    for importer, imported, _ in imports:
        graph.add(importer, imported)
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_every_package_says_what_it_is_for():
    files = {path.with_name("__init__.py") for path in FILES.values()}
    assert not [
        path
        for path in files
        if not (path.exists() and ast.get_docstring(ast.parse(path.read_bytes())))
    ]


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_documented_name_still_imports(name):
    assert pkgutil.resolve_name(name).__name__ == name.rpartition(".")[2]
