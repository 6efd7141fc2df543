import ast
import re
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

import pytest

import plato_fiction

SOURCE = Path(plato_fiction.__file__).parent
ORDER = "errors sessions support text data model runs hub inference synthesis training evaluation apps cli".split()


def run(program):
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stderr


def imports(path):
    return [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)]


def test_imports_run_one_way():
    for path in SOURCE.glob("*/**/*.py"):
        package, *rest = path.relative_to(SOURCE).parts
        for node in imports(path):
            if node.level == len(rest) + 1:
                names = [node.module.split(".")[0]] if node.module else [alias.name for alias in node.names]
                assert set(names) <= set(ORDER[: ORDER.index(package)]), path


def test_the_files_that_travel_with_checkpoints_stand_alone():
    paths = list(SOURCE.glob("model/*_platok.py"))
    local = {(node.level, node.module) for path in paths for node in imports(path) if node.level}
    assert local
    assert local <= {(1, path.stem) for path in paths}


def test_the_command_line_starts_without_the_heavy_libraries():
    run("import sys, plato_fiction.cli; assert not {'torch', 'transformers', 'datasets', 'numpy'} & set(sys.modules)")


@pytest.mark.parametrize(
    "first", ["transformers, plato_fiction", "plato_fiction, peft", "plato_fiction.model.modeling_platok"]
)
def test_the_model_is_registered_in_any_import_order(first):
    run(f"import {first}; from transformers import AutoConfig; AutoConfig.for_model('platok')")


@pytest.mark.parametrize(
    ("library", "module", "name"),
    [("transformers", "configuration_utils", "SubConfigSpec"), ("datasets", "load", "dataset_module_factory")],
)
def test_a_library_still_imports_if_a_name_that_we_use_has_moved(library, module, name):
    errors = run(
        f"""
import wrapt

def move(_):
    from {library} import {module}
    del {module}.{name}

wrapt.register_post_import_hook(move, "{library}")
import plato_fiction, {library}
"""
    )
    assert f"does not work with this {library}" in errors


def test_private_names_of_other_libraries_are_used_in_one_module():
    for path in set(SOURCE.rglob("*.py")) - {SOURCE / "support/internals.py", *SOURCE.glob("model/*_platok.py")}:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
                assert ast.unparse(node.value) in ("self", "cls", "os") or node.attr in own_names(), (path, node.attr)


@cache
def own_names():
    text = "".join(path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py"))
    return {*re.findall(r"def (_\w+)", text), "_fields", "_replace", "_asdict"}


def test_a_checkout_needs_no_symbolic_links():
    assert not [path for path in SOURCE.rglob("*") if path.is_symlink()]


def test_the_manuals_dotted_names_need_only_the_top_import():
    run("import plato_fiction; plato_fiction.hub.push, plato_fiction.evaluation.evaluate_models")


def test_every_export_exists():
    assert all(callable(getattr(plato_fiction, name)) for name in plato_fiction.__all__)
    assert plato_fiction.__version__ == version("plato-fiction")


def test_looking_for_pip_leaves_torch_able_to_compile():
    run("from plato_fiction.errors import check_extra; check_extra('export', 'pip'); import setuptools")
