"""Includes and imports point one way. docs/architecture.md explains both orders."""

import ast
import graphlib
import importlib.util
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
API = "include/stoker"

# The modules and packages of python/stoker. Each imports only from those before it.
PYTHON_ORDER = [
    *("_core", "_errors", "_values", "_versions", "_progress"),
    *(
        "_io",
        "_recording",
        "_run",
        "_pipeline",
        "ops",
        "_loader",
        "_tools",
        "_api",
        "_sources",
        "_old_pickles",
    ),
    *("__init__", "doctor", "keras", "similarity", "torch", "_models", "_cli", "__main__"),
]


def cpp_order():
    section = (ROOT / "docs" / "architecture.md").read_text("utf-8").partition("| Folder |")[2]
    first_cells = re.findall(r"^\| (`.*?) \|", section.partition("\n\n")[0], re.MULTILINE)
    return [API, *re.findall(r"`(.*?)`", " ".join(first_cells))]


def cpp_files(root):
    files = (
        file
        for top in (API, "src", "cuda", "ffmpeg", "bindings")
        for file in (root / top).rglob("*")
    )
    return sorted(file.relative_to(root) for file in files if file.suffix in (".h", ".cpp", ".cu"))


def folder_of(file, order):
    """The longest listed folder that holds the file, or None."""
    return max(filter(file.is_relative_to, order), key=len, default=None)


def upward_includes(root, order):
    found = []
    for file in cpp_files(root):
        for name in re.findall(r'^#include "(.+)"', (root / file).read_text("utf-8"), re.MULTILINE):
            places = (file.parent / name, Path("src", name), Path("include", name))
            for header in [place for place in places if (root / place).is_file()][:1]:
                if order.index(folder_of(header, order)) > order.index(folder_of(file, order)):
                    found.append(f"{file} includes {header}")
    return found


def python_imports(package):
    """For each module, those of the package that it imports, also in functions and for typing."""
    files = {
        ".".join(file.relative_to(package.parent).with_suffix("").parts): file
        for file in package.rglob("*.py")
    }
    known = {name.removesuffix(".__init__"): name for name in [*files, "stoker._core"]}
    imports = {}
    for module, file in files.items():
        names = []
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                written = "." * node.level + (node.module or "")
                base = importlib.util.resolve_name(written, module.rpartition(".")[0])
                members = (f"{base}.{alias.name}" for alias in node.names)
                names += [member if member in known else base for member in members]
        imports[module] = {known[name] for name in names if name in known}
    return imports


def upward_imports(imports):
    def place(module):
        return PYTHON_ORDER.index(module.split(".")[1])

    pairs = ((module, other) for module, others in imports.items() for other in others)
    return sorted(f"{a} imports {b}" for a, b in pairs if place(b) > place(a))


def import_cycle(imports):
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_every_cpp_folder_has_its_place():
    order = cpp_order()
    assert {folder_of(file, order) for file in cpp_files(ROOT)} == set(order)


def test_no_cpp_folder_includes_from_a_later_one():
    assert upward_includes(ROOT, cpp_order()) == []


def test_an_upward_include_between_nested_folders_is_found(tmp_path):
    write_files(tmp_path, {"src/a/low.h": '#include "a/b/high.h"', "src/a/b/high.h": ""})
    assert upward_includes(tmp_path, ["src/a/b", "src/a"]) == []
    assert upward_includes(tmp_path, ["src/a", "src/a/b"]) == [
        "src/a/low.h includes src/a/b/high.h"
    ]


def test_every_python_module_has_its_place():
    present = {module.split(".")[1] for module in python_imports(ROOT / "python" / "stoker")}
    assert present | {"_core"} == set(PYTHON_ORDER)


def test_python_imports_point_one_way():
    imports = python_imports(ROOT / "python" / "stoker")
    assert upward_imports(imports) == []
    assert import_cycle(imports) == []


@pytest.mark.parametrize(
    "code",
    [
        "import stoker._tools.bench",
        "from stoker._tools import bench",
        "from .._tools.bench import Speed",
        "def measure():\n    from stoker._tools.bench import bench",
        "if TYPE_CHECKING:\n    from stoker._tools.bench import Speed",
    ],
)
def test_an_upward_import_and_its_cycle_are_found_in_any_form(tmp_path, code):
    files = {"_pipeline/steps.py": code, "_tools/bench.py": "import stoker._pipeline.steps"}
    write_files(tmp_path / "stoker", files)
    imports = python_imports(tmp_path / "stoker")
    assert upward_imports(imports) == ["stoker._pipeline.steps imports stoker._tools.bench"]
    assert set(import_cycle(imports)) == {"stoker._pipeline.steps", "stoker._tools.bench"}
