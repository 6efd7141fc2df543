"""Learning a chat model's turn format by rendering short chats with its own template."""

import re
from datetime import datetime
from itertools import takewhile

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from .turn_format import DATE, SPEAKER_MARKERS, TurnFormat, dated, reserved_texts

_LEAVE_DATES_OPEN = "{% macro strftime_now(format) %}<|now:{{ format }}|>{% endmacro %}"
_OPEN_THOUGHT = re.compile(r"<(\w*(?:think|thought|reason)\w*)>(\n?)$")
_TURN, _SYSTEM = "\ue000", "\ue001"


def learn_format(tokenizer: PreTrainedTokenizerBase) -> TurnFormat | None:
    """None if the template has no fixed headers."""
    gaps = _render(tokenizer, "user", "assistant", "user").split(_TURN)
    if len(gaps) != 4:
        return None
    opening, to_reply, to_user, to_generation = gaps
    added = [token for token in tokenizer.get_added_vocab() if token.strip()]
    if stop := max(filter(to_user.lstrip().startswith, added), key=len, default=""):
        after_stop = to_user.lstrip().removeprefix(stop)
    else:  # Its replies just run into the next header, but ours have to end.
        stop, after_stop = tokenizer.eos_token, to_user
    user = after_stop.lstrip("\n")
    while not opening.endswith(user) and (token := next(filter(user.startswith, added), None)):
        user = user.removeprefix(token)  # More than one token closes a reply.
    reply_footer = stop + after_stop.removesuffix(user)
    if not user:  # GLM ends a reply with the user's header.
        user, reply_footer = to_user, ""
    footer = reply_footer if to_reply.startswith(reply_footer) else ""
    assistant = to_reply.removeprefix(footer)
    if not (user.strip() and assistant.strip() and opening.endswith(user)):
        return None
    opening = opening.removesuffix(user)
    prefix = _closed(to_generation.removeprefix(to_reply)) if to_generation.startswith(to_reply) else ""

    before_system, _, after_system = _render(tokenizer, "system", "user").partition(_TURN)[0].partition(_SYSTEM)
    system_in = joiner = ""
    if after_system.endswith(user):
        after_system = after_system.removesuffix(user)
    else:
        if not (after_system and before_system.startswith(opening + user)):  # It refuses or drops a system prompt.
            before_system, after_system = opening + user, "\n\n"
        is_late = _TURN in _render(tokenizer, "system", "user", "assistant", "user").rpartition(_SYSTEM)[0]
        if user not in opening and not DATE.search(opening):  # The encoder could not find its place in those.
            system_in, joiner = "last" if is_late else "first", after_system
        after_system = footer

    bare = user.rstrip(" ")
    headers = [_closed(assistant), user, *(bare + marker + user.removeprefix(bare) for marker in SPEAKER_MARKERS[2:])]
    if user.endswith(" ") and not assistant.endswith(" "):  # A turn is tokenised once, whoever then speaks it.
        headers[0] += " "
    reserved = reserved_texts(tokenizer, *headers[:2], stop, prefix)
    return TurnFormat(
        *(opening, before_system, after_system, headers, stop, reply_footer, footer, reserved),
        reply_prefix=prefix,
        system_in=system_in,
        system_joiner=joiner,
    )


def steady_ends(
    tokenizer: PreTrainedTokenizerBase, turn_format: TurnFormat, headers: list[list[int]]
) -> list[list[int]]:
    """The last tokens of each header that are the same whatever comes before. Turns are found by these."""
    before = ["", turn_format.reply_footer, *(end + turn_format.footer for end in "a?。")]
    ends = []
    for text, ids in zip(turn_format.headers, headers, strict=True):
        ways = tokenizer([each + text.rstrip(" ") for each in before], add_special_tokens=False)["input_ids"]
        columns = zip(*map(reversed, [ids, *ways]), strict=False)
        ends.append([column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)][::-1])
    return ends


def _closed(text: str) -> str:
    """Close a thought that a template leaves open, as a reply is trained to follow at once.

    >>> _closed("<think>\\n"), _closed("<think></think>")
    ('<think>\\n\\n</think>\\n\\n', '<think></think>')
    """
    return _OPEN_THOUGHT.sub(r"<\1>\2\2</\1>\2\2", text)


def _render(tokenizer: PreTrainedTokenizerBase, *roles: str) -> str:
    """The prompt for messages with these roles, or "" if the template refuses them."""
    messages = [{"role": role, "content": _SYSTEM if role == "system" else _TURN} for role in roles]
    options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
    try:
        undated, today = (
            tokenizer.apply_chat_template(messages, chat_template=start + tokenizer.get_chat_template(), **options)
            for start in (_LEAVE_DATES_OPEN, "")
        )
    except TemplateError, TypeError, ValueError:
        return ""
    # A line that is worked out from the date, such as yesterday's, cannot be kept current and is left out.
    lines = set(today.split("\n"))
    return "\n".join(line for line in undated.split("\n") if dated(line, datetime.now()) in lines)
