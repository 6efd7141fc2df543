"""A script: has llama.cpp's converter write a stock model, and sets what it would otherwise guess of the tokenizer.

It runs in a process of its own, so that the converter's `gguf` and `conversion` packages shadow no others.
"""

import json
import sys
from pathlib import Path
from typing import Any

_OTHER_FORMAT = "--format transformers works for any model."
_NO_PIECES = f"It needs the base's tokenizer.model. If there is one, copy it into the model's folder. {_OTHER_FORMAT}"


def main(folder: Path, weights: str, name: str, out: Path) -> None:
    import conversion
    import gguf
    import torch
    from transformers import AutoTokenizer

    # The file has the last word, as transformers turns the older names that the converter expects into its own.
    settings = conversion.ModelBase.load_hparams(folder, False) | json.loads((folder / "config.json").read_bytes())
    architecture = conversion.get_model_architecture(settings, conversion.ModelType.TEXT)
    try:
        stock: Any = conversion.get_model_class(architecture)
    except NotImplementedError:
        sys.exit(f"llama.cpp cannot run {architecture}. {_OTHER_FORMAT}")
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)

    class Model(stock):
        model_arch = stock.model_arch
        no_mtp = True  # transformers does not keep the layers that predict several tokens at once.

        def get_vocab_base_pre(self, tokenizer: Any) -> str:
            try:
                return super().get_vocab_base_pre(tokenizer)
            except NotImplementedError:  # It knows a tokenizer by its vocabulary, though only the splitting matters.
                if _splits_like_gpt2(tokenizer):
                    return "gpt-2"
                is_pieces = getattr(tokenizer.backend_tokenizer.model, "byte_fallback", False)
                sys.exit(_NO_PIECES if is_pieces else f"llama.cpp does not have this tokenizer. {_OTHER_FORMAT}")

        def set_vocab(self) -> None:
            super().set_vocab()
            if self.gguf_writer.kv_data[0][gguf.Keys.Tokenizer.MODEL].value == "llama":
                _finish_pieces(self.gguf_writer, folder, tokenizer)
            _mark_ends(self.gguf_writer, folder, tokenizer)
            # New markers pad the embeddings, and llama.cpp wants a token for each row.
            fields, keys = self.gguf_writer.kv_data[0], gguf.Keys.Tokenizer
            for row in range(len(fields[keys.LIST].value), settings["vocab_size"]):
                filler = {keys.LIST: f"[PAD{row}]".encode(), keys.TOKEN_TYPE: gguf.TokenType.UNUSED, keys.SCORES: -1e4}
                for key in filler.keys() & fields.keys():
                    fields[key].value.append(filler[key])

    types = {"f32": "ALL_F32", "vocabulary": "ALL_F32"}
    file_type = gguf.LlamaFileType[types.get(weights, f"MOSTLY_{weights.upper()}")]
    with torch.inference_mode():
        model = Model(folder, file_type, out, model_name=name, hparams=settings)
        model.write_vocab() if weights == "vocabulary" else model.write()


def _splits_like_gpt2(tokenizer: Any) -> bool:
    parts = json.loads(tokenizer.backend_tokenizer.to_str())
    wanted = {"type": "ByteLevel", "use_regex": True, "add_prefix_space": False}
    is_plain_bpe = parts["model"]["type"] == "BPE" and not parts["model"].get("ignore_merges")
    return is_plain_bpe and not parts["normalizer"] and wanted.items() <= (parts["pre_tokenizer"] or {}).items()


def _finish_pieces(writer: Any, folder: Path, tokenizer: Any) -> None:
    if not (folder / "tokenizer.model").is_file():  # The converter would give every piece the same score.
        sys.exit(_NO_PIECES)
    # llama.cpp puts a space after every special token, or after none.
    after_special = tokenizer.tokenize(f"{tokenizer.eos_token}a")[1]
    writer.add_add_space_prefix(after_special.startswith("▁"))


def _mark_ends(writer: Any, folder: Path, tokenizer: Any) -> None:
    """Have the runtime begin a prompt with the tokens that training did, and end a reply at the same ones."""
    generation = json.loads((folder / "generation_config.json").read_bytes())
    prompt = tokenizer.apply_chat_template([{"role": "user", "content": "a"}], return_dict=False)
    writer.add_add_bos_token(tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id == prompt[0])
    writer.add_add_eos_token(False)
    stops = generation["eos_token_id"] if isinstance(generation["eos_token_id"], list) else [generation["eos_token_id"]]
    for mark, stop in zip((writer.add_eos_token_id, writer.add_eot_token_id, writer.add_eom_token_id), stops):  # noqa: B905
        mark(stop)
    writer.add_suppress_tokens(generation.get("suppress_tokens") or [])


if __name__ == "__main__":
    code, folder, weights, name, out = sys.argv[1:]
    sys.path.insert(0, code)
    main(Path(folder), weights, name, Path(out))
