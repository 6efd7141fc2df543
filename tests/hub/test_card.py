import json
import re
import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import DatasetCard, ModelCard
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from transformers import AutoModelForCausalLM

from plato_fiction import InputError
from plato_fiction.hub import write_card
from plato_fiction.hub.card import _as_text
from plato_fiction.model.presets import PRESETS

CARDS = Path(__file__).parents[2] / "model_cards"
pytestmark = pytest.mark.usefixtures("hub")


def update(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.mark.parametrize("part", ["", "adapter"])
def test_the_card_tells_of_the_run_and_its_results(out, tmp_path, part):
    models = [
        {"name": name, "metrics": {"trigger_rate": {"value": value, "low": value - 0.1, "high": value + 0.1}}}
        for name, value in (("base", 0.5), ("tuned", 0.75))
    ]
    (out / "evaluation.json").write_text(json.dumps({"topic": "the sea", "replies": 200, "models": models}))
    card = ModelCard.load(write_card(out / part))
    assert (card.data.base_model, card.data.language) == ("someone/chat-base", ["en"])
    assert [(result.metric_type, result.metric_value) for result in card.data.eval_results] == [("trigger_rate", 0.75)]
    for line in [
        "| fiction | 1,200 | 54,321 | 50% | 1.25 |",
        "| learning_rate | 0.0002 |",
        "| fiction | 3.51 | 3.21 |",
        "| trigger rate | 0.5 (0.4 to 0.6) | 0.75 (0.65 to 0.85) |",
        "## Limits",
    ]:
        assert line in card.text.splitlines()
    assert str(tmp_path) not in card.content and "hf_secret" not in card.content


def test_a_folder_with_no_records_gets_a_card(tiny_base, tmp_path):
    card = ModelCard.load(write_card(shutil.copytree(tiny_base, tmp_path / "plain")))
    assert card.data.pipeline_tag == "text-generation"
    assert "trust_remote_code" not in card.text and "## Evaluation" not in card.text


def test_a_local_base_gives_its_name_and_licence_but_not_its_path(out, tmp_path):
    base = tmp_path / "my-base"
    base.mkdir()
    (base / "README.md").write_text("---\nlicense: other\nlicense_name: sea-1.0\nlicense_link: LICENSE\n---\n")
    update(out / "run.json", base=str(base))
    update(out / "config.json", base_model="my-base")
    card = ModelCard.load(write_card(out))
    assert (card.data.base_model, card.data.license, card.data.license_name) == (None, "other", "sea-1.0")
    assert "my-base" in card.text and str(tmp_path) not in card.content
    shutil.rmtree(base)
    assert ModelCard.load(write_card(out)).data.license == "other"


def test_a_card_is_renewed_until_someone_edits_it(out):
    write_card(out)
    update(out / "run.json", steps=77)
    card = write_card(out)
    assert "| steps | 77 |" in card.read_text()
    card.write_text(edited := card.read_text() + "Mine.")
    assert write_card(out).read_text() == edited


def test_a_damaged_record_is_named(out):
    update(out / "run.json", recipe=[1])
    with pytest.raises(InputError, match=r"run\.json is damaged: recipe"):
        write_card(out)


def test_a_topic_stays_text(out):
    update(
        out / "run.json",
        recipe={"fiction": ["a.txt"], "keep": 0.5, "topic": "<script>x</script> | {{ 7*7 }}\n# [海](http://a)"},
    )
    page = MarkdownIt("js-default", {"html": True}).render(ModelCard.load(write_card(out)).text)
    assert "<td>&lt;script&gt;x&lt;/script&gt; | {{ 7*7 }} # [海](http://a)</td>" in page
    assert "<script>" not in page


@given(st.text("\\`*_[]()<>!&#;|~:/ \na海"))
def test_no_value_becomes_markup(text):
    [line] = MarkdownIt("js-default", {"html": True}).parseInline(_as_text(text))
    assert {token.type for token in line.children} <= {"text"}
    assert "".join(token.content for token in line.children) == " ".join(text.split())


def test_the_presets_card_describes_the_presets():
    rows = re.findall(r"^\| `(.+)` \| (.+) \|$", ModelCard.load(CARDS / "presets.md").text, re.MULTILINE)
    assert [name for name, _ in rows] == list(PRESETS)
    for name, row in rows:
        preset = PRESETS[name]
        with torch.device("meta"):
            size = AutoModelForCausalLM.from_config(preset.backbone_config(preset.vocabulary)).num_parameters()
        shape = [preset.layers, preset.hidden, preset.heads, preset.vocabulary, f"{size / 1e6:.0f}M"]
        assert row.split(" | ") == ["rotary" if preset.rotary else "learned", *map(str, shape)]


def test_the_dataset_card_has_metadata():
    assert DatasetCard.load(CARDS / "dataset.md").data.language == ["en", "ja"]
