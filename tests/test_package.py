import ast
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import plato_fiction

SOURCE = Path(plato_fiction.__file__).parent
ORDER = "errors sessions support text data model runs hub inference training evaluation apps cli".split()


def run(program):
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def imports(path):
    return [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)]


def test_imports_run_one_way():
    for path in SOURCE.glob("*/**/*.py"):
        package, *rest = path.relative_to(SOURCE).parts
        for node in imports(path):
            if node.level == len(rest) + 1:
                names = [node.module.split(".")[0]] if node.module else [alias.name for alias in node.names]
                assert set(names) <= {*ORDER[: ORDER.index(package)], "__version__"}, path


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


def test_the_manuals_dotted_names_need_only_the_top_import():
    run("import plato_fiction; plato_fiction.hub.push, plato_fiction.evaluation.evaluate_models")


def test_every_export_exists():
    assert all(callable(getattr(plato_fiction, name)) for name in plato_fiction.__all__)
    assert plato_fiction.__version__ == version("plato-fiction")
