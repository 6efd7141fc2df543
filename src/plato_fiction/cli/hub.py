"""`export` and `push`."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from .app import app


@app.command()
def export(
    folder: Annotated[Path, Argument(help="A model folder, or the adapter folder inside one.")],
    out: Annotated[Path, Option(help="A .gguf file or, with --format transformers, a new folder.")],
    format: Annotated[
        Literal["gguf", "transformers"], Option(help="gguf is for llama.cpp and Ollama, transformers for vLLM.")
    ] = "gguf",
    quantize: Annotated[
        str | None, Option(metavar="TYPE", help="f16 (the default), q8_0, or with llama.cpp installed q4_k_m and more.")
    ] = None,
    distill: Annotated[bool, Option(help="Make up for role embeddings and a prefix mask, if they matter.")] = True,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the .gguf file.")] = False,
) -> None:
    """Write a model for llama.cpp, Ollama or vLLM, with its template and persona. No books or sessions go with it."""
    from .. import hub

    made = hub.export(
        folder, out, format=format, quantize=quantize, distill=distill, overwrite=overwrite, progress=print
    )
    if made.gap:
        print(f"Against the checkpoint, {made.gap}.")
    path, modelfile = shlex.quote(str(made.path)), shlex.quote(str(made.modelfile))
    runners = (
        f"llama-server -m {path}, or ollama create NAME -f {modelfile}" if format == "gguf" else f"vllm serve {path}"
    )
    print(f"Saved {made.path}. Next: {runners}")


@app.command()
def push(
    folder: Annotated[Path, Argument(help="A model folder, or the adapter folder inside one.")],
    repo_id: Annotated[str, Argument(help="Its name on the Hub, such as you/sea-chat.")],
    public: Annotated[bool, Option("--public", help="Let anyone see it.")] = False,
) -> None:
    """Upload a model and its card to the Hugging Face Hub, privately. No books or sessions are uploaded."""
    from .. import hub

    print(hub.push(folder, repo_id, private=not public))
