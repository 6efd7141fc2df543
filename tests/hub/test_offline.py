"""With no network, and nobody having set HF_HUB_OFFLINE."""

import pytest
import torch
from hub_stand_in import HubStandIn
from huggingface_hub import snapshot_download

from plato_fiction import InputError, load_model
from plato_fiction.hub import push


def test_cached_models_load_with_no_retries_and_others_name_the_cause(out, tmp_path, monkeypatch):
    with HubStandIn(tmp_path / "hf-home") as hub:
        hub.patch(monkeypatch)
        push(out, "me/sea")
        push(out / "adapter", "me/lora")
        for name in hub.repos:
            snapshot_download(name)
    monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail("It waited to retry."))

    ids = torch.arange(3, 20)[None]
    for name in ("me/lora", "me/sea"):
        model, _ = load_model(name)
        torch.testing.assert_close(model(ids).logits, load_model(out)[0](ids).logits)
    assert model.name_or_path == "me/sea"
    with pytest.raises(InputError, match=r"me/other is not .* in the cache, and the Hub cannot be reached"):
        load_model("me/other")
