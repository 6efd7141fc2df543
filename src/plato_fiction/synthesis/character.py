"""What a character needs beyond a topic: to know who they are, to stay themselves, and to answer from the books."""

import re
from collections.abc import Sequence
from itertools import chain, islice

from ..inference import Library, with_passages
from ..runs.personas import name_only
from ..sessions import Session
from .conversations import SMALL_TALK
from .desk import VOICE_LINES, Desk
from .prompts import Request, plain_prompts
from .questions import holds, write_facts

#: Questions on the plot for each reply on the topic.
PLOT = 0.25
#: One question in this many is shown only passages that do not answer it.
UNANSWERED = 6
#: Exchanges in a session of small talk. A character who is only taught first replies drifts after a few.
EXCHANGES = 4
_PORTRAITS, _PORTRAIT_PASSAGES, _PORTRAIT_TOKENS = 4, 4, {"en": 72, "ja": 112}


def draft_persona(desk: Desk, library: Library, name: str) -> str:
    """A system prompt that begins with the character's name."""
    passages = [passage.text for passage in library.search(name, _PORTRAIT_PASSAGES)]
    request = desk.prompts.portrait(name, passages, desk.lines[:VOICE_LINES])
    drafts = [draft.whole.partition("\n")[0].strip() for draft in desk.ask([request] * _PORTRAITS, _PORTRAIT_TOKENS)]
    fallback = name_only(name, desk.shelf.language == "ja")
    return next((draft for draft in drafts if draft.startswith(request.opening) and draft != request.opening), fallback)


def write_character(desk: Desk, library: Library, name: str, count: int) -> list[Session]:
    """The sessions to go with `count` on the topic."""
    words, manner = desk.prompts.words, desk.manner()
    openings = desk.in_turn([opening.format(name=name) for opening in words["introduction_openings"]])
    asked = [(message, next(openings)) for message in words["introductions"] * 2]
    everyday = desk.in_turn(plain_prompts(desk.shelf.language, "everyday"))
    asked += [(message, "") for message in islice(everyday, round(SMALL_TALK * count))]
    desk.rng.shuffle(asked)
    replies = _answers(desk, [desk.prompts.in_character(message, manner, opening) for message, opening in asked])
    exchanges = [(message, reply) for (message, _), reply in zip(asked, replies, strict=True) if reply]
    chats = [list(chain(*exchanges[at : at + EXCHANGES])) for at in range(0, len(exchanges), EXCHANGES)]
    chats += _on_the_plot(desk, library, round(PLOT * count))
    return [desk.session("character", number, turns, []) for number, turns in enumerate(chats)]


def _on_the_plot(desk: Desk, library: Library, count: int) -> list[list[str]]:
    """Questions laid out as a Chatbot with books lays them out: with what it finds, distractors and all."""
    facts = write_facts(desk.teacher, library, desk.shelf, count, held_out=False, seed=desk.seed)
    answered = [fact for number, fact in enumerate(facts, 1) if number % UNANSWERED]
    shown = [
        desk.prompts.words["fact_request"].format(**fact._asdict() | {"passage": fact.passage.text})
        for fact in answered
    ]
    manner = desk.manner()
    replies = _answers(desk, [desk.prompts.in_character(text, manner) for text in shown], [f.answer for f in answered])
    replies = [re.sub(desk.prompts.words["agreeing"], "", reply) for reply in replies]
    replies = [reply[:1].upper() + reply[1:] for reply in replies]
    taught, not_said = dict(zip(answered, replies, strict=True)), desk.in_turn(desk.prompts.words["not_said"])
    chats = []
    for fact in facts:
        found = library.search(fact.question)
        if fact not in taught:
            found = [each for each in library.search(fact.question, 10) if not holds(each.text, fact.answer)][
                -len(found) :
            ]
        elif not any(holds(passage.text, fact.answer) for passage in found):
            found = [fact.passage, *found[:-1]]
        if reply := taught[fact] if fact in taught else next(not_said):
            chats.append([with_passages(fact.question, found), reply])
    return chats


def _answers(desk: Desk, requests: list[Request], wanted: Sequence[str] = ()) -> list[str]:
    """A reply to each request that holds the words wanted of it, or else ""."""
    pairs = zip(desk.ask(requests), wanted or [""] * len(requests), strict=True)
    return [desk.filters.aside(written, answers=holds(written.whole, words)) for written, words in pairs]
