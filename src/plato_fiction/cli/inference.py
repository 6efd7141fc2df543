"""`chat` and `serve`."""

from typing import Annotated, Any

from typer import Argument, Option

from ..apps.listening import KEY_VARIABLE, check_address, required_key
from ..errors import InputError, check_extra
from .app import app

CANDIDATES = 20

Host = Annotated[str, Option(help="The address to listen on. The default is open to this machine only.")]
Books = Annotated[
    list[str] | None, Option(metavar="PATH", help="Books to look things up in, or a saved index. May be repeated.")
]
NoBooks = Annotated[bool, Option("--no-books", help="Look nothing up, even if the run has kept an index of its books.")]
System = Annotated[str | None, Option(help="A system prompt, in place of the model's persona.")]
PagePort = Annotated[
    int | None, Option(min=1, max=65535, help="The page's port.", show_default="the first free from 7860")
]


@app.command()
def chat(
    models: Annotated[list[str], Argument(help="A model folder or Hub name. With --web, a second is set beside it.")],
    books: Books = None,
    no_books: NoBooks = False,
    web: Annotated[bool, Option("--web", help="Chat on a web page, which also shows the ranked candidates.")] = False,
    candidates: Annotated[
        int | None,
        Option(
            help="Each reply is the best of this many. With 1, it is streamed.",
            show_default=f"{CANDIDATES}; a terminal on a CPU streams the one that begins best",
        ),
    ] = None,
    max_new_tokens: Annotated[
        int | None, Option(help="The longest reply.", show_default="256, or 1024 if streamed")
    ] = None,
    system: System = None,
    temperature: Annotated[float, Option(help="Lower is more predictable; 0 takes the likeliest token.")] = 1.0,
    top_k: Annotated[int, Option(help="Each token is drawn from this many.")] = 10,
    seed: Annotated[int | None, Option(help="The same seed gives the same replies.")] = None,
    host: Host = "127.0.0.1",
    port: PagePort = None,
) -> None:
    """Chat with a model, in the terminal or on a web page."""
    if len(models) > 1 + web:
        raise InputError("Give one model, or two with --web." + " Each book needs its own --books." * bool(books))
    if web:
        check_extra("web", "gradio")
        check_address(host, port)
    chosen = _chosen_books(books, no_books)
    from ..apps import terminal_chat
    from ..inference import Chatbot, Library
    from ..inference.sampling import Sampling, default_length

    drawn = CANDIDATES if candidates is None else candidates
    longest = default_length(ranked=drawn > 1) if max_new_tokens is None else max_new_tokens
    sampling = Sampling(candidates=drawn, max_new_tokens=longest, top_k=top_k, temperature=temperature, seed=seed)
    options: dict[str, Any] = vars(sampling) | {"system": system}
    library = Library.from_books(chosen) if chosen else chosen
    bots = {name: Chatbot.from_pretrained(name, books=library) for name in dict.fromkeys(models)}
    if web:
        from ..apps.chat_page import chat_page
        from ..apps.pages import launch

        launch(chat_page([(name, bots[name]) for name in models], **options), host=host, port=port)
    else:
        bot = bots[models[0]]
        would_wait = candidates is None and bot.model.device.type == "cpu"
        terminal_chat.chat(bot, streams=drawn == 1 or would_wait, **options)


@app.command(epilog=f"If {KEY_VARIABLE} is set, requests must bear that key. Any other --host needs one.")
def serve(
    model: Annotated[str, Argument(help="A model folder or Hub name. Requests give the same as their model.")],
    books: Books = None,
    no_books: NoBooks = False,
    candidates: Annotated[int, Option(min=1, help="Each reply is the best of this many, unless a request says.")] = 1,
    system: System = None,
    host: Host = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="The port to listen on.")] = 8000,
) -> None:
    """Serve a model behind an OpenAI-compatible API."""
    check_extra("serve", "fastapi", "uvicorn")
    key, chosen = required_key(host), _chosen_books(books, no_books)
    check_address(host, port)
    import uvicorn

    from ..apps.server import chat_server
    from ..inference import Chatbot

    bot = Chatbot.from_pretrained(model, books=chosen)
    uvicorn.run(chat_server(bot, model, candidates=candidates, system=system, key=key), host=host, port=port)


def _chosen_books(books: list[str] | None, no_books: bool) -> list[str] | None:
    """As `Chatbot.from_pretrained` takes them: None leaves the choice to the run."""
    if books and no_books:
        raise InputError("Give --books or --no-books, not both.")
    return [] if no_books else books or None
