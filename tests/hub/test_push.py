import json
import shutil
import socket

import pytest
import torch
from hub_stand_in import TOKEN, Repo
from huggingface_hub import constants
from peft import PeftModel
from transformers import TrainingArguments
from typer.testing import CliRunner

from plato_fiction import InputError, PlatoKTrainer
from plato_fiction.cli import app
from plato_fiction.hub import push, push_model, write_card
from plato_fiction.model import load_model

TOKENIZER = {"chat_template.jinja", "tokenizer.json", "tokenizer_config.json"}
PLAIN = TOKENIZER | {"README.md", "config.json", "generation_config.json", "model.safetensors"}
MERGED = PLAIN | {"configuration_platok.py", "layout_platok.py", "modeling_platok.py"}
ADAPTER = TOKENIZER | {"README.md", "adapter_config.json", "adapter_model.safetensors"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def leaks(hub, tmp_path):
    secrets = [str(tmp_path.parent).encode(), TOKEN.encode(), b"hf_secret"]
    return [name for repo in hub.repos.values() for name, data in repo.files.items() for s in secrets if s in data]


def test_exactly_the_model_goes_up_privately_in_one_commit(hub, out, tmp_path):
    before = contents(out)
    assert push(out, "sea") == f"{hub.url}/me/sea"
    repo = hub.repos["me/sea"]
    assert (set(repo.files), repo.private, repo.commits) == (MERGED, True, 1)
    assert not leaks(hub, tmp_path)
    assert contents(out) == before


def test_paths_that_libraries_record_are_removed(hub, out, tmp_path):
    for name, extra in [
        ("config.json", {"vision": {"_name_or_path": str(out)}}),
        ("tokenizer_config.json", {"vocab_file": str(out)}),
    ]:
        (out / name).write_text(json.dumps(json.loads((out / name).read_text()) | extra))
    push(out, "me/sea")
    assert not leaks(hub, tmp_path)


@pytest.mark.parametrize("moved", [False, True])
def test_an_adapter_goes_up_with_its_base(hub, out, tmp_path, moved):
    folder = out.rename(tmp_path / "elsewhere") if moved else out
    push(folder / "adapter", "me/sea")
    assert {name: set(repo.files) for name, repo in hub.repos.items()} == {"me/sea": ADAPTER, "me/sea-base": MERGED}
    assert all(repo.private for repo in hub.repos.values())
    settings = json.loads(hub.repos["me/sea"].files["adapter_config.json"])
    assert (settings["base_model_name_or_path"], settings["revision"]) == ("me/sea-base", hub.repos["me/sea-base"].sha)
    assert hub.repos["me/sea"].metadata["base_model"] == "me/sea-base"
    assert not leaks(hub, tmp_path)
    push(folder / "adapter", "me/sea")
    assert hub.repos["me/sea"].commits == 2


def test_an_adapter_whose_base_is_on_the_hub_goes_up_alone(hub, out):
    path = out / "adapter" / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"base_model_name_or_path": "me/start"}))
    for name in TOKENIZER:
        shutil.copy(out / name, out / "adapter")
    with pytest.raises(InputError, match="neither a folder here nor a model on the Hub"):
        push(out / "adapter", "me/sea")
    push(out / "base", "me/start")
    push(out / "adapter", "me/sea")
    assert set(hub.repos) == {"me/start", "me/sea"}


def test_an_adapter_in_memory_goes_up_with_its_base(hub, out, tmp_path):
    base, tokenizer = load_model(out / "base")
    push_model(PeftModel.from_pretrained(base, out / "adapter"), "me/sea", tokenizer=tokenizer)
    assert {name: set(repo.files) for name, repo in hub.repos.items()} == {"me/sea": ADAPTER, "me/sea-base": MERGED}
    assert not leaks(hub, tmp_path)


def test_a_base_never_replaces_another_model(hub, out):
    push(out, "me/sea-base")
    with pytest.raises(InputError, match="me/sea-base, which is in use"):
        push(out / "adapter", "me/sea")
    assert hub.repos["me/sea-base"].commits == 1


def test_an_earlier_adapter_does_not_stay_on_top_of_a_merged_model(hub, out):
    push(out / "adapter", "me/sea")
    hub.repos["me/sea"].files["picture.png"] = b"mine"
    push(out, "me/sea")
    assert set(hub.repos["me/sea"].files) == MERGED | {"picture.png"}


def test_only_the_current_shards_go_up(hub, out):
    model, _ = load_model(out)
    model.to(torch.bfloat16)
    (out / "model.safetensors").unlink()
    model.save_pretrained(out, max_shard_size="30KB")
    shards = {path.name for path in out.glob("model-*")}
    (out / "model-00009-of-00099.safetensors").write_text("left over")
    push(out, "me/sea")
    assert len(shards) > 1
    assert set(hub.repos["me/sea"].files) == MERGED - {"model.safetensors"} | shards | {"model.safetensors.index.json"}


def test_the_command_is_private_unless_public_is_asked_for(hub, tiny_base):
    for arguments in (["me/quiet"], ["me/loud", "--public"]):
        result = CliRunner().invoke(app, ["push", str(tiny_base), *arguments], catch_exceptions=False)
        assert result.stdout.strip() == f"{hub.url}/{arguments[0]}"
    assert {name: repo.private for name, repo in hub.repos.items()} == {"me/quiet": True, "me/loud": False}
    assert set(hub.repos["me/loud"].files) == PLAIN


def test_an_existing_repository_keeps_its_visibility(hub, out, caplog):
    hub.repos.update({"me/open": Repo(private=False), "me/shut": Repo(private=True)})
    for private in (True, None):
        with pytest.raises(InputError, match="exists and is public"):
            push(out, "me/open", private=private)
    assert not hub.repos["me/open"].files
    push(out, "me/shut", private=False)
    assert hub.repos["me/shut"].private and "stays private" in caplog.text


@pytest.mark.parametrize(
    ("token", "cause"), [(None, "hf auth login"), ("hf_wrong", "Invalid credentials.*write access")]
)
def test_a_missing_or_wrong_token_is_named(hub, out, monkeypatch, token, cause):
    hub.patch(monkeypatch, token)
    with pytest.raises(InputError, match=cause):
        push(out, "me/sea")
    assert not hub.repos


def test_a_failed_upload_changes_nothing_and_can_be_repeated(hub, out):
    before, hub.failing = contents(out), True
    with pytest.raises(OSError, match=r"upload to me/sea failed.*is unchanged.*Storage is full"):
        push(out / "adapter", "me/sea")
    assert contents(out) == before
    assert not any(repo.files for repo in hub.repos.values())
    hub.failing = False
    push(out / "adapter", "me/sea")
    assert set(hub.repos["me/sea"].files) == ADAPTER


def test_a_hub_that_cannot_be_reached_is_one_clear_error(hub, out, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with pytest.raises(OSError, match=r"upload to me/sea failed.*refused"):
        push(out, "me/sea")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("config.json", None, "config.json is missing"),
        ("config.json", b"{", "config.json is damaged"),
        ("model.safetensors", None, "model.safetensors is missing"),
        ("model.safetensors", b"\x08\0\0\0\0\0\0\0{", "cut short"),
        ("modeling_platok.py", None, "modeling_platok.py is missing"),
        ("tokenizer_config.json", None, "has no tokenizer"),
    ],
)
def test_half_a_model_is_refused_before_any_request(hub, out, name, content, cause):
    (out / name).unlink() if content is None else (out / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        push(out, "me/sea")
    assert not hub.repos


def test_bad_names_are_refused(hub, out):
    with pytest.raises(InputError, match="not a repository name"):
        push(out, "me/sea/chat")
    with pytest.raises(InputError, match="no model folder"):
        push(out / "missing", "me/sea")
    shutil.rmtree(out / "base")
    with pytest.raises(InputError, match="cannot load without its base"):
        push(out / "adapter", "me/sea")
    assert not hub.repos


def test_the_licence_is_fetched_if_it_is_not_known(hub, out):
    hub.repos["someone/chat-base"] = Repo(private=False, files={"README.md": b"---\nlicense: mit\n---\n"})
    assert "license:" not in write_card(out).read_text()
    push(out, "me/sea")
    assert hub.repos["me/sea"].metadata["license"] == "mit"
    assert "**mit**" in write_card(out).read_text()  # It is in the cache now.


def test_an_edited_card_is_published(hub, out):
    card = write_card(out)
    card.write_text(card.read_text().replace("## Limits", "Thanks to my crew.\n\n## Limits"))
    push(out, "me/sea")
    published = hub.repos["me/sea"].files["README.md"].decode()
    assert "Thanks to my crew." in published and 'name = "me/sea"' in published


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_readme_with_no_metadata_keeps_its_text_and_gains_some(hub, out, encoding):
    (out / "README.md").write_text("# 海\n\nThanks to my crew.\n", encoding=encoding, newline="\r\n")
    push(out, "me/sea")
    assert hub.repos["me/sea"].files["README.md"].decode().endswith("---\n\n# 海\n\nThanks to my crew.\n")
    assert hub.repos["me/sea"].metadata["base_model"] == "someone/chat-base"


def test_edits_to_pefts_own_card_are_published_without_its_paths(hub, out, tmp_path):
    push(out / "adapter", "me/sea")
    assert b"## Limits" in hub.repos["me/sea"].files["README.md"]
    with (out / "adapter/README.md").open("a") as card:
        card.write("\nThanks to my crew.\n")
    push(out / "adapter", "me/sea")
    assert b"Thanks to my crew." in hub.repos["me/sea"].files["README.md"]
    assert not leaks(hub, tmp_path)


@pytest.mark.parametrize("by_argument", [True, False])
def test_a_trainer_pushes_to_the_branch_that_it_is_given(hub, tiny_checkpoint, tmp_path, by_argument):
    args = TrainingArguments(tmp_path / "sea", use_cpu=True, hub_revision=None if by_argument else "draft")
    url = PlatoKTrainer(tiny_checkpoint, args).push_to_hub(revision="draft" if by_argument else None)
    assert url == f"{hub.url}/me/sea/tree/draft"
    assert not hub.repos["me/sea"].files and set(hub.repos["me/sea"].branches["draft"].files) == MERGED
