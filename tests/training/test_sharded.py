import json
import subprocess
import sys
from pathlib import Path

import pytest
import tiny
import torch
import yaml

import plato_fiction
from plato_fiction import load_model
from plato_fiction.runs.folder import RunFolder
from plato_fiction.runs.layout import CODE

HERE = Path(__file__).parent


def test_a_sharded_run_that_is_terminated_and_resumed_equals_one_process(settings, tmp_path):
    tokenizer = tiny.tokenizer(tiny.CHATML)
    for part in (tiny.backbone(len(tokenizer), "llama", tie_word_embeddings=True), tokenizer):
        part.save_pretrained(tmp_path / "tied")
    settings = settings | {
        "base": str(tmp_path / "tied"),
        "use_cpu": True,
        "turn_embeddings": True,
        "adam_epsilon": 1e-3,
    }
    runs = {
        str(tmp_path / name): settings
        | {"lora": name == "lora", "learning_rate": 0.01, "per_device_train_batch_size": 2}
        for name in ("full", "lora")
    }
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    command = [*launcher, "--local-addr=127.0.0.1", HERE / "sharded.py", json.dumps(runs)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr

    start = load_model(tmp_path / "tied")[0].model.backbone.layers[0].mlp.up_proj.weight
    for out, given in runs.items():
        alone = plato_fiction.train(out=f"{out} alone", **given | {"per_device_train_batch_size": 4})
        assert sorted(path.name for path in Path(out).glob("*.py")) == CODE
        assert not list(Path(out).rglob("_f*.py"))
        model = load_model(out)[0]
        assert model.config.architectures == ["PlatoKForCausalLM"]
        assert not torch.allclose(model.model.backbone.layers[0].mlp.up_proj.weight, start, atol=1e-4)
        torch.testing.assert_close(model.state_dict(), load_model(alone)[0].state_dict(), atol=1e-5, rtol=1e-4)
        assert model.lm_head.weight is model.get_input_embeddings().weight
        assert RunFolder(out).record().losses["after"] == pytest.approx(RunFolder(alone).record().losses["after"], 1e-4)


def test_the_launchers_files_leave_the_precision_to_the_run():
    files = list((HERE.parents[1] / "examples/accelerate").glob("*.yaml"))
    assert {yaml.safe_load(file.read_text())["mixed_precision"] for file in files} == {"no"}
