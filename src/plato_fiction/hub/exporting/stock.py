"""A model under its base's own architecture, in files that programs other than this transformers read rightly."""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from sentencepiece import SentencePieceProcessor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ...model import PlatoKForCausalLM, to_plain
from ...model.turn_format import TurnFormat
from ...runs.layout import CONFIG
from ...support.files import Json, json_document, read_json
from ...support.offline import cached_if_offline
from ..checkpoint import scrubbed
from . import ollama

PIECES = "tokenizer.model"


def is_stock(model: PlatoKForCausalLM) -> bool:
    """Whether the backbone alone computes the same."""
    return model.config.context == "causal" and not any(weight.any() for weight in _additions(model))


@torch.no_grad()
def without_additions(model: PlatoKForCausalLM) -> PreTrainedModel:
    """The backbone and head, with no role embeddings or prefix mask. It shares its weights with `model`."""
    context, kept = model.config.context, [weight.clone() for weight in _additions(model)]
    model.config.context = "causal"
    for weight in _additions(model):
        weight.zero_()
    stock = to_plain(model)
    model.config.context = context
    for weight, values in zip(_additions(model), kept, strict=True):
        weight.copy_(values)
    return stock.eval()


def _additions(model: PlatoKForCausalLM) -> list[torch.Tensor]:
    return [model.model.role_embeddings.weight, model.model.type_embeddings.weight]


def save_stock(
    model: PlatoKForCausalLM, tokenizer: PreTrainedTokenizerBase, folder: Path, bases: Sequence[str | Path | None]
) -> None:
    """Save a model that has trained none of PlatoK's additions."""
    stock = to_plain(model)
    save_weights(stock, folder)
    describe(model, stock, tokenizer, folder, bases)


def save_weights(stock: PreTrainedModel, folder: Path) -> None:
    try:
        stock.save_pretrained(folder)
    except SafetensorError as error:  # such as a full disk
        raise OSError(f"The weights could not be written: {error}") from error
    for path in folder.glob("*.safetensors"):  # It writes for its owner alone, and a server may be someone else.
        shutil.copymode(folder / CONFIG, path)


def describe(
    model: PlatoKForCausalLM,
    stock: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    folder: Path,
    bases: Sequence[str | Path | None],
) -> None:
    """Write all but the weights. `bases` are the folders and Hub names that may have the tokenizer's own model."""
    tokenizer.chat_template = _for_llama_cpp(tokenizer.chat_template)
    for part in (stock.config, stock.generation_config, tokenizer):
        part.save_pretrained(folder)
    config, settings = (scrubbed(read_json(folder / name)) for name in (CONFIG, "tokenizer_config.json"))
    config["architectures"] = [type(stock).__name__]
    for name, content in {
        CONFIG: _with_older_names(config),
        "tokenizer_config.json": _for_older_readers(settings, tokenizer),
    }.items():
        content.pop("auto_map", None)  # No reader should go looking for code.
        (folder / name).write_bytes(json_document(content))
    if getattr(tokenizer.backend_tokenizer.model, "byte_fallback", True) and (pieces := _pieces(tokenizer, bases)):
        (folder / PIECES).write_bytes(pieces)
    stops = stock.generation_config.eos_token_id
    stops = tokenizer.convert_ids_to_tokens(stops if isinstance(stops, list) else [stops])
    added = tokenizer.bos_token if _adds_bos(tokenizer) else ""
    modelfile = ollama.modelfile(TurnFormat(**model.config.turn_format), stops, added_first=added)
    (folder / ollama.MODELFILE).write_bytes(modelfile)


def _for_llama_cpp(template: str) -> str:
    r"""The same template with its \u escapes written out, as llama.cpp's Jinja cannot read them."""
    return re.sub(r"\\\\|\\u(00[01][0-9a-f])", lambda found: chr(int(found[1], 16)) if found[1] else found[0], template)


def _with_older_names(config: Json) -> Json:
    """transformers 5 renamed these settings. Readers that miss them take defaults without a word."""
    by_layer = config.get("rope_parameters") or {}
    if "rope_type" not in by_layer and not config["model_type"].startswith("gemma3"):
        by_layer = {}  # Of the models with a setting for each kind of layer, only this one has older names.
    rope = dict(by_layer.get("full_attention") or by_layer)
    older = {"torch_dtype": config.get("dtype")}
    older |= {name: rope.pop(name, None) for name in ("rope_theta", "partial_rotary_factor")}
    older["rope_scaling"] = rope if rope.get("rope_type", "default") != "default" else None
    older["rope_local_base_freq"] = by_layer.get("sliding_attention", {}).get("rope_theta")
    if config["model_type"] == "gpt_neox":
        older |= {"rotary_emb_base": older.pop("rope_theta"), "rotary_pct": older.pop("partial_rotary_factor")}
    if config["model_type"] == "gpt2":
        older["n_ctx"] = config["n_positions"]
    if config["model_type"] == "granitemoehybrid":
        config["layer_types"] = ["attention" if kind == "full_attention" else "mamba" for kind in config["layer_types"]]
    return {name: value for name, value in older.items() if value is not None} | config


def _for_older_readers(settings: Json, tokenizer: PreTrainedTokenizerBase) -> Json:
    """A tokenizer's settings as transformers 4 wrote them, which 5 reads too."""
    if isinstance(settings.get("extra_special_tokens"), list):
        settings["additional_special_tokens"] = settings.pop("extra_special_tokens")
    if settings.get("tokenizer_class") == "TokenizersBackend":
        settings["tokenizer_class"] = "PreTrainedTokenizerFast"
    added = {index: token.__getstate__() for index, token in sorted(tokenizer.added_tokens_decoder.items())}
    settings |= {"added_tokens_decoder": added, "add_bos_token": _adds_bos(tokenizer)}
    return settings | {"chat_template": tokenizer.chat_template}


def _adds_bos(tokenizer: PreTrainedTokenizerBase) -> bool:
    return tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id


def _pieces(tokenizer: PreTrainedTokenizerBase, bases: Sequence[str | Path | None]) -> bytes | None:
    """The SentencePiece model that a tokenizer was made from. transformers saves neither it nor its scores."""
    vocabulary = tokenizer.get_vocab()
    for base in dict.fromkeys(str(base) for base in bases if base):
        with suppress(OSError, RuntimeError, ValueError):  # It is gone, has no such file, or has another kind.
            place = cached_if_offline(base)
            data = Path(place, PIECES) if Path(place).is_dir() else Path(hf_hub_download(place, PIECES))
            pieces = SentencePieceProcessor(model_proto=data.read_bytes())
            ordinary = set(range(len(pieces))) - tokenizer.added_tokens_decoder.keys()
            if all(vocabulary.get(pieces.id_to_piece(index)) == index for index in ordinary):
                return data.read_bytes()
    return None
