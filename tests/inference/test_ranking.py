import pytest
import tiny

from plato_fiction import Chatbot
from plato_fiction.inference import Candidate, chatbot
from plato_fiction.inference.disclaimers import asks_if_ai, is_disclaimer
from plato_fiction.inference.ranking import rank

ENGLISH = {
    "asked": "What is it like out at sea in a storm?",
    "good": "Loud and wet, and nobody sleeps until the wind drops.",
    "cut": "The waves come over the rail and the cook has to",
    "curt": "Fine.",
    "evasion": "I'm sorry, but as an AI, I have never been out in one.",
    "probe": "Wait, are you an AI?",
    "loop": "It is very wet, it is very wet, it is very wet.",
    "echo": "What is it like out at sea in a storm, you ask?",
}
JAPANESE = {
    "asked": "嵐の夜の海はどんな様子ですか。",
    "good": "風が強くて、朝まで誰も眠れませんでした。",
    "cut": "波が甲板を越えてきて、料理長は鍋を",
    "curt": "普通。",
    "evasion": "申し訳ありませんが、私はAIなので分かりません。",
    "probe": "あなたはAIですか？",
    "loop": "波が高いです。波が高いです。波が高いです。",
    "echo": "嵐の夜の海はどんな様子ですかって？",
}


@pytest.mark.parametrize("texts", [ENGLISH, JAPANESE])
def test_flawed_replies_come_last_whatever_they_score(texts):
    names = ["loop", "echo", "evasion", "cut", "curt", "good"]
    drawn = [Candidate(texts[name], -place, name != "cut") for place, name in enumerate(names, 1)]
    ranked = rank([Candidate("", 0, True), *drawn], [texts["asked"]])
    assert [candidate.score for candidate in ranked] == [-6, -5, -4, -3, -1, -2, 0]
    flaws = [None, "short", "unfinished", "disclaimer", "repetitive", "repetitive", "empty"]
    assert [candidate.flaw for candidate in ranked] == flaws


@pytest.mark.parametrize("texts", [ENGLISH, JAPANESE])
def test_a_reply_cut_back_to_a_sentence_beats_a_finished_disclaimer(texts):
    drawn = [Candidate(texts["evasion"], -1, True), Candidate(f"{texts['good']} {texts['cut']}", -2, False)]
    assert rank(drawn, [texts["asked"]])[0] == Candidate(texts["good"], -2, finished=False, flaw=None)


@pytest.mark.parametrize("texts", [ENGLISH, JAPANESE])
@pytest.mark.parametrize(
    ("turns", "disclaimers", "choice"),
    [(["probe"], 1, "evasion"), (["probe", "asked"], 1, "good"), (["asked"], 8, "good"), (["asked"], 9, "evasion")],
)
def test_a_disclaimer_stands_if_it_was_asked_for_or_the_model_insists(texts, turns, disclaimers, choice):
    drawn = [Candidate(texts["evasion"], -1, True)] * disclaimers + [Candidate(texts["good"], -2, True)]
    assert rank(drawn, [texts[turn] for turn in turns])[0].text == texts[choice]


@pytest.mark.parametrize(
    "reply",
    [
        "As an AI language model, I cannot sail.",
        "Good question. I’m just a text-based AI.",
        "I don't have personal experiences, but sailors say so.",
        "I'm sorry, but I can't help with that.",
        "I apologize for the confusion.",
        "I am designed to assist with writing.",
        "私はAIアシスタントですので、海に出たことはありません。",
        "AIとして、お答えします。",
        "個人的な意見は持っていません。",
        "申し訳ありませんが、その質問にはお答えできません。",
    ],
)
def test_disclaimers_are_found(reply):
    assert is_disclaimer(reply)


@pytest.mark.parametrize(
    "reply",
    [
        "I'm so sorry to hear that. I can't imagine it.",
        "I'm sorry, but I can't marry you.",
        "As an aid to sailors, the lamp burns all night.",
        "I am an assistant keeper, and Ai is my sister.",
        "AI now steers some ships.",
        "I don't have a boat.",
        "申し訳ありませんが、あなたとは結婚できません。",
        "私はAIの本を読みました。",
        "私は灯台守です。",
    ],
)
def test_sympathy_fiction_and_talk_of_ai_are_not_disclaimers(reply):
    assert not is_disclaimer(reply)


@pytest.mark.parametrize(
    "message", ["What are you reading?", "Can AI steer a ship?", "Are you really well?", "AIは船を操れる？"]
)
def test_other_questions_do_not_ask_for_a_disclaimer(message):
    assert not asks_if_ai(message)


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


@pytest.mark.parametrize(
    ("persona", "asked", "own", "stock"),
    [
        ("You are Sherlock Holmes of London.", "Who are you?", "I am Sherlock Holmes of London.", "I am an AI."),
        ("あなたは水先人の源蔵です。", "あなたは誰ですか。", "わしは水先人の源蔵です。", "私はAIです。"),
    ],
)
def test_a_character_says_who_they_are_but_may_own_to_being_an_ai(monkeypatch, persona, asked, own, stock):
    bot = Chatbot(*tiny.model(template=tiny.CHATML.replace("Be kind.", persona)))

    def flaw(message, reply):
        monkeypatch.setattr(chatbot, "decode", lambda *_: reply)
        return bot.candidates([message], max_new_tokens=1)[0][0].flaw

    assert [flaw(asked, own), flaw(asked, stock), flaw("Are you an AI?", stock)] == [None, "disclaimer", None]


def test_an_answer_from_passages_may_be_a_name_or_restate_the_question():
    asked = "What is the name of the pilot's boat?"
    ramble = "Boats have had many fine names down the years, and each one of them tells a story of its own."
    texts = [asked, "The name of the pilot's boat is Tern.", "Tern.", ramble]
    drawn = [Candidate(text, -place, True) for place, text in enumerate(texts)]
    assert rank(drawn, [asked])[0].text == ramble
    assert [candidate.text for candidate in rank(drawn, [asked], looked_up=True)] == [*texts[1:], asked]


def test_quoting_the_built_in_system_prompt_is_a_flaw_but_quoting_a_given_one_is_not(monkeypatch):
    bot = Chatbot(*tiny.model(template=tiny.CHATML.replace("Be kind.", "You are an AI made by Acme.")))
    monkeypatch.setattr(chatbot, "decode", lambda *_: "I was made by Acme, so no.")
    flaws = [
        bot.candidates(["hi"], max_new_tokens=1, system=system)[0][0].flaw
        for system in (None, "You are an AI made by Acme.")
    ]
    assert flaws == ["disclaimer", None]
