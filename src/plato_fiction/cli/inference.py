"""`chat` and `serve`."""

from typing import Annotated, Any

from typer import Argument, Option

from ..errors import InputError, check_extra
from .app import app

Host = Annotated[str, Option(help="The address to listen on. The default is open to this machine only.")]
Books = Annotated[
    list[str] | None, Option(metavar="PATH", help="Books to look things up in, or a saved index. May be repeated.")
]


@app.command()
def chat(
    models: Annotated[list[str], Argument(help="A model folder or Hub name. With --web, a second is set beside it.")],
    books: Books = None,
    web: Annotated[bool, Option("--web", help="Chat on a web page, which also shows the ranked candidates.")] = False,
    candidates: Annotated[int, Option(help="Each reply is the best of this many. With 1, it is streamed.")] = 20,
    max_new_tokens: Annotated[
        int | None, Option(help="The longest reply.", show_default="256, or 1024 if streamed")
    ] = None,
    system: Annotated[str | None, Option(help="A system prompt.")] = None,
    temperature: Annotated[float, Option(help="Lower is more predictable; 0 takes the likeliest token.")] = 1.0,
    top_k: Annotated[int, Option(help="Each token is drawn from this many.")] = 10,
    seed: Annotated[int | None, Option(help="The same seed gives the same replies.")] = None,
    host: Host = "127.0.0.1",
    port: Annotated[
        int | None, Option(min=1, max=65535, help="The port for --web.", show_default="the first free from 7860")
    ] = None,
) -> None:
    """Chat with a model, in the terminal or on a web page."""
    if len(models) > 1 + web:
        raise InputError("Give one model, or two with --web." + " Each book needs its own --books." * bool(books))
    if web:
        check_extra("web", "gradio")
    from ..apps import terminal_chat
    from ..inference import Chatbot, Library
    from ..inference.sampling import Sampling

    if max_new_tokens is None:  # Nobody waits for the end of a streamed reply, so it can have more room.
        max_new_tokens = 1024 if candidates == 1 else 256
    options: dict[str, Any] = {"candidates": candidates, "max_new_tokens": max_new_tokens, "seed": seed}
    options = vars(Sampling(top_k=top_k, temperature=temperature, **options)) | {"system": system}
    library = Library.from_books(books) if books else None
    bots = {name: Chatbot.from_pretrained(name, books=library) for name in models}
    if web:
        from ..apps.chat_page import chat_page, launch

        launch(chat_page(bots, **options), host=host, port=port)
    else:
        terminal_chat.chat(bots[models[0]], **options)


@app.command()
def serve(
    model: Annotated[str, Argument(help="A model folder or Hub name. Requests give the same as their model.")],
    books: Books = None,
    host: Host = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="The port to listen on.")] = 8000,
) -> None:
    """Serve a model behind an OpenAI-compatible API."""
    check_extra("serve", "fastapi", "uvicorn")
    import uvicorn

    from ..apps.server import chat_server
    from ..inference import Chatbot

    uvicorn.run(chat_server(Chatbot.from_pretrained(model, books=books or None), model), host=host, port=port)
