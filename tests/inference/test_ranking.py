import pytest
import tiny

from plato_fiction import Chatbot
from plato_fiction.inference import Candidate
from plato_fiction.inference.ranking import rank

ENGLISH = {
    "asked": "What is it like out at sea in a storm?",
    "good": "Loud and wet, and nobody sleeps until the wind drops.",
    "cut": "The waves come over the rail and the cook has to",
    "curt": "Fine.",
    "loop": "It is very wet, it is very wet, it is very wet.",
    "echo": "What is it like out at sea in a storm, you ask?",
}
JAPANESE = {
    "asked": "嵐の夜の海はどんな様子ですか。",
    "good": "風が強くて、朝まで誰も眠れませんでした。",
    "cut": "波が甲板を越えてきて、料理長は鍋を",
    "curt": "普通。",
    "loop": "波が高いです。波が高いです。波が高いです。",
    "echo": "嵐の夜の海はどんな様子ですかって？",
}


@pytest.mark.parametrize("texts", [ENGLISH, JAPANESE])
def test_flawed_replies_come_last_whatever_they_score(texts):
    candidates = [Candidate("", -0.1, True)] + [
        Candidate(texts[name], score, name != "cut")
        for name, score in [("loop", -0.2), ("echo", -0.3), ("curt", -0.4), ("cut", -0.5), ("good", -3.0)]
    ]
    ranked = rank(candidates, [texts["asked"]])
    assert [candidate.score for candidate in ranked] == [-3.0, -0.5, -0.4, -0.2, -0.3, -0.1]
    assert [candidate.flaw for candidate in ranked] == [
        None,
        "unfinished",
        "short",
        "repetitive",
        "repetitive",
        "empty",
    ]


def test_sound_replies_go_by_score_and_brevity_is_no_flaw_among_the_brief():
    ranked = rank([Candidate("Yes.", -2.0, True), Candidate("No.", -1.0, True), Candidate("Why not?", -3.0, True)], [])
    assert [(candidate.text, candidate.flaw) for candidate in ranked] == [
        ("No.", None),
        ("Yes.", None),
        ("Why not?", None),
    ]


def test_a_long_reply_may_repeat_one_phrase_and_pick_up_the_question():
    middle = " ".join(f"word{index}" for index in range(60))
    [candidate] = rank([Candidate(f"Out at sea {middle} out at sea.", -1.0, True)], [ENGLISH["asked"]])
    assert candidate.flaw is None


def test_quoting_the_built_in_system_prompt_is_a_flaw_but_quoting_a_given_one_is_not(monkeypatch):
    bot = Chatbot(*tiny.model(template=tiny.CHATML.replace("Be kind.", "You are a helpful AI assistant.")))
    monkeypatch.setattr(Chatbot, "_candidate", lambda *_: Candidate("As a helpful AI, no.", -1.0, True))
    flaws = [
        bot.candidates(["hi"], max_new_tokens=1, system=system)[0][0].flaw for system in (None, "Be a helpful AI.")
    ]
    assert flaws == ["repetitive", None]
