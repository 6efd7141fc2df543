"""The manual's snippets and the examples run as written, with a tiny model in place of the default base."""

import json
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from teacher_stand_in import TeacherStandIn
from typer.testing import CliRunner

from plato_fiction import Recipe
from plato_fiction.cli import app
from plato_fiction.support.files import read_rows
from plato_fiction.synthesis import lessons, replay
from plato_fiction.synthesis.teachers import ServerTeacher
from plato_fiction.training import defaults, forecast

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REAL_BASE = forecast.SMALL_BASE


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch, tiny_base, remembered_embeddings):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(ROOT / "examples/stories/en", tmp_path / "books")
    shutil.copy(ROOT / "examples/chats/en.jsonl", tmp_path / "chats.jsonl")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(defaults, "choose_base", lambda *_: str(tiny_base))
    monkeypatch.setattr("huggingface_hub.constants.HF_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(lessons, "COUNT", 8)
    monkeypatch.setattr(replay, "plain_prompts", lambda _, kind: [f"{kind} {number}" for number in range(4)])
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with TeacherStandIn() as server:
        monkeypatch.setattr(lessons, "open_teacher", lambda *_: ServerTeacher(server.url, None, "{}"))
        yield


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_snippets_run(page, tiny_base, tiny_checkpoint):
    for snippet in blocks(page, "python"):
        if "OpenAI(" in snippet:  # It needs a running server, which test_server.py has.
            continue
        if 'out="out"' not in snippet and not Path("out").exists():
            shutil.copytree(tiny_checkpoint, "out")
        exec(snippet.replace(REAL_BASE, str(tiny_base)), {})


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("plato-fiction ")]


@pytest.mark.parametrize("page", ["README.md", "docs/training.md"])
def test_commands_run_in_order(page):
    ran = [words for words in commands(ROOT / page) if words[0] != "push"]  # test_push.py has a Hub to push to.
    for words in ran:
        shorter = {"train": ["--max-steps", "2"], "evaluate": ["--max-new-tokens", "4"]}.get(words[0], [])
        result = CliRunner().invoke(app, [*words, *shorter], input="Hello.\n", catch_exceptions=False)
        assert result.exit_code == 0, (words, result.output)
    assert len(ran) >= 3


def test_recipes_in_the_manual_and_the_examples_load():
    for number, text in enumerate(text for page in PAGES for text in blocks(page, "yaml")):
        Path(f"examples/recipes/{number}.yaml").write_text(text, encoding="utf-8")
    for path in Path("examples/recipes").iterdir():
        assert Recipe.load(path).training == yaml.safe_load(path.read_bytes())["training"]


@pytest.mark.parametrize("name", ["ddp", "fsdp2", "multi-node"])
def test_accelerate_reads_the_launcher_settings(name):
    from accelerate.commands.config.config_args import load_config_from_file

    assert load_config_from_file(f"examples/accelerate/{name}.yaml").num_processes > 1


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "examples/README.md"]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def run_example(name, monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", [name, *map(str, words)])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


@pytest.mark.parametrize("language", ["en", "ja"])
def test_the_demo_prints_replies_from_before_and_after(language, tiny_base, monkeypatch, capsys):
    run_example("demo.py", monkeypatch, "--language", language, "--base", tiny_base, "--steps", 2)
    printed = capsys.readouterr().out
    assert printed.count("prompted:") == printed.count("  taught:") >= 2
    assert json.loads(Path("runs/demo/run.json").read_bytes())["steps"] == 2


def test_the_notebook_runs(monkeypatch, capsys):
    cells = json.loads((ROOT / "examples/notebook.ipynb").read_bytes())["cells"]
    code = "\n".join(
        "".join(cell["source"]) for cell in cells if cell["cell_type"] == "code" and "%pip" not in cell["source"][0]
    )
    monkeypatch.chdir("examples")
    # The converter does not know the tiny model's tokenizer. tests/hub covers GGUF.
    code = code.replace('"runs/model.gguf", quantize="q8_0", overwrite=True', '"runs/model", format="transformers"')
    exec(code.replace("samples=1,", "samples=1, max_new_tokens=2,"), {})
    assert capsys.readouterr().out.count("'trigger_rate'") == 3 and Path("runs/model/Modelfile").is_file()


def test_the_study_makes_its_tables(tiny_base, monkeypatch):
    from plato_fiction import evaluation

    build_probes = evaluation.build_probes
    monkeypatch.setattr(evaluation, "build_probes", lambda contexts: build_probes(contexts)[::40])
    sizes = ["--steps", 1, "--tiny-steps", 1, "--seeds", 1]
    run_example("study.py", monkeypatch, "--base", tiny_base, "--larger-base", tiny_base, *sizes)
    results = json.loads(Path("runs/study/results.json").read_bytes())
    assert [len(results[f"Table {number}"]) for number in (1, 3, 4)] == [8, 2, 2]

    def trained(arm):
        record = json.loads(Path(f"runs/study/models/{arm}/run.json").read_bytes())
        return [share["source"] for share in record["mix"]], record["recipe"]["styles"], record["recipe"]["context"]

    assert trained("default-0") == (["taught", "replay"], None, "causal")
    assert trained("ablation-0")[0] == ["taught", "replay", "narration"]
    assert trained("books-0") == (["fiction", "dialogue"], ["speech"], "causal")
    assert trained("dialogue-0") == (["dialogue"], None, "causal")
    assert trained("paper-0") == (["fiction", "dialogue"], ["narration"], "bidirectional")
    assert trained("narration-0") == (["fiction"], ["narration"], "bidirectional")
    assert [trained(preset)[0] for preset in ("plato-2-tiny", "plato-k-tiny")] == [
        ["dialogue"],
        ["fiction", "dialogue"],
    ]

    # Each row is scored from its own arm's replies.
    rows, lengths = {row["name"]: row for row in results["Table 1"]}, set()
    for name, arm in [("untuned", "untuned"), ("untuned, topic prompt", "prompted"), ("paper: mixed", "paper")]:
        scores = evaluation.Scorer(judge=None).score(read_rows(Path(f"runs/study/replies/{arm}-0.jsonl")))
        assert rows[name]["response_length"] == scores.estimates()["response_length"].value
        lengths.add(rows[name]["response_length"])
    assert len(lengths) == 3
    difference = results["Differences"]["paper: mixed − dialogue only"]["response_length"]["value"]
    assert difference == pytest.approx(
        rows["paper: mixed"]["response_length"] - rows["dialogue only"]["response_length"]
    )
