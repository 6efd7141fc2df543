"""Each layout of dialogue. The people and their words are made up."""

import json
import random
from contextlib import suppress

import pytest
from shelf import convert, jsonl, said, story, write

from plato_fiction import InputError
from plato_fiction.data.dialogue.layouts import LAYOUTS
from plato_fiction.data.documents.from_files import read_input
from plato_fiction.data.files import archives
from plato_fiction.data.files.finding import find_inputs
from plato_fiction.data.options import Options
from plato_fiction.data.output.summary import FileReport, privacy_note

LINES = ["Is the café open?", "Not until 9:30.", "Then I’ll wait.", "Bring a coat."]
TALK = list(zip(["Zoë", "Ben Ito"] * 2, LINES, strict=True))
CHAT = list(zip(["user", "assistant"] * 2, LINES, strict=True))
UNNAMED = list(zip("ABAB", LINES, strict=True))


def read(name, content, **options):
    content = content if isinstance(content, str) else json.dumps(content, indent=1)
    return [said(session) for session in convert(write(name, content), style="dialogue", **options)[0]]


def lines(layout, talk=TALK):
    return "".join(layout.format(name=name, text=text, n=n) + "\n" for n, (name, text) in enumerate(talk, 1))


def node(parent, role, text, **fields):
    return {"parent": parent, "message": {"author": {"role": role}, "content": {"parts": [text]}, **fields}}


def garbled(text):
    return text.encode().decode("latin-1")


CHATGPT = {
    "title": "Waiting",
    "current_node": "4",
    "mapping": {
        "4": node("t", "assistant", LINES[3] + " \ue200cite\ue202turn0search1\ue201"),
        "0": {"parent": None, "message": None},
        "1": node("0", "user", LINES[0]),
        "2": node("1", "assistant", LINES[1]),
        "edited": node("2", "user", "Oh."),
        "3": node("2", "user", LINES[2]),
        "c": node("3", "assistant", "search('weather')", recipient="web"),
        "t": node("c", "tool", "Rain."),
    },
}
META = {
    "participants": [],
    "messages": [
        {"sender_name": "Ben Ito", "timestamp_ms": 9, "content": "Ben sent an attachment.", "share": {}},
        {"sender_name": "Ben Ito", "timestamp_ms": 8, "content": "The call ended.", "call_duration": 4},
        {"sender_name": "Ben Ito", "timestamp_ms": 7, "sticker": {"uri": "a.png"}},
        *({"sender_name": garbled(name), "timestamp_ms": 5, "content": garbled(text)} for name, text in TALK[::-1]),
    ],
}
TELEGRAM = {
    "name": "Ben",
    "messages": [
        {"type": "service", "date": "", "actor": "Zoë", "action": "pin_message", "text": ""},
        *(
            {"type": "message", "date": "", "from": name, "from_id": name, "text": [text[:5], {"text": text[5:]}]}
            for name, text in TALK
        ),
    ],
}
DISCORD = {
    "guild": {},
    "channel": {},
    "messages": [
        {"type": "Call", "content": "Rang.", "author": {"id": "7", "name": "ben"}},
        *(
            {"type": "Default", "content": text, "author": {"id": str(len(name)), "name": "x", "nickname": name}}
            for name, text in TALK
        ),
    ],
}
TREE = [{"id": n, "parent_id": n - 1 or None, "author": name, "body": text} for n, (name, text) in enumerate(TALK, 1)]
SAMPLES = {
    "a ChatGPT export": ("a.json", json.dumps([CHATGPT]), CHAT),
    "a Messenger or Instagram export": ("a.json", json.dumps(META), TALK),
    "a Telegram export": ("a.json", json.dumps(TELEGRAM), TALK),
    "a Discord export": ("a.json", json.dumps(DISCORD), TALK),
    "a SillyTavern chat": (
        "a.jsonl",
        jsonl(
            [{"chat_metadata": {}}, {"name": "System", "is_user": False, "is_system": True, "mes": "Welcome!"}]
            + [{"name": name, "is_user": name == "Zoë", "mes": text, "swipes": ["No.", text]} for name, text in TALK]
        ),
        TALK,
    ),
    "PersonaChat": (
        "a.json",
        json.dumps(
            {
                "train": [
                    {
                        "personality": ["I bake."],
                        "utterances": [{"history": LINES[:n], "candidates": ["No.", LINES[n]]} for n in (1, 3)],
                    }
                ]
            }
        ),
        [("system", "I bake."), *CHAT],
    ),
    "reply trees": ("a.jsonl", jsonl(TREE[::-1]), TALK),
    "transcripts in cells": ("a.jsonl", jsonl([{"dialogue": lines("#{name}#: {text}\r"), "topic": "x"}]), TALK),
    "DailyDialog": ("a.txt", " __eou__ ".join(LINES), UNNAMED),
    "subtitles": ("a.srt", lines("{n}\n00:00:0{n},000 --> 00:00:0{n},900\n<b>{text}</b>\n"), UNNAMED),
    "a WhatsApp export": ("a.txt", lines("[3/1/25, 9:0{n}:00\u202fPM] {name}: {text}"), TALK),
    "a LINE export": ("a.txt", "[LINE] Chat\n\nSat, 03/01/2025\n" + lines("9:0{n}PM\t{name}\t{text}"), TALK),
    "a transcript": ("a.txt", lines("{name}: {text}"), TALK),
}


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.name)
def test_each_layout_is_read_and_is_no_book(layout):
    name, content, expected = SAMPLES[layout.name]
    assert read(name, content) == [expected]
    [document] = read_input(find_inputs(name)[0], Options(style="dialogue"))
    assert document.private == layout.private
    with pytest.raises(InputError, match=rf"\({layout.name}\).*read it as dialogue"):
        convert(name)


@pytest.mark.parametrize("layout", SAMPLES)
def test_damage_gives_sessions_or_a_clear_error(layout):
    (name, content, _), dice = SAMPLES[layout], random.Random(0)

    def damaged(value):
        if dice.random() < 0.04:
            return dice.choice([None, 7, "", "x", [], [None], {}, [[]]])
        if isinstance(value, dict):
            return {key: damaged(inner) for key, inner in value.items() if dice.random() > 0.03}
        return [damaged(inner) for inner in value] if isinstance(value, list) else value

    for _ in range(30):
        if ".json" in name:
            text = jsonl(damaged(json.loads(line)) for line in content.splitlines())
        else:
            text = "".join(dice.choice('\n\t:"[ ') if dice.random() < 0.02 else letter for letter in content)
        with suppress(InputError):
            assert all(read(name, text))


@pytest.mark.parametrize("layout", [layout.name for layout in LAYOUTS if layout.whole] + ["a SillyTavern chat"])
def test_one_long_conversation_has_a_limit(layout, monkeypatch):
    monkeypatch.setattr(archives, "MAX_SIZE", 40)
    with pytest.raises(InputError, match="larger than the limit"):
        read(*SAMPLES[layout][:2])


def test_the_privacy_note_counts_personal_chats_and_names_none():
    reports = [FileReport("Chat with Zoë.txt", sessions=1, private=True), FileReport("corpus.txt", sessions=1)]
    assert privacy_note(reports).startswith("1 file is a personal chat")
    assert "Zoë" not in privacy_note(reports)
    assert privacy_note(reports[1:]) is None


def test_a_telegram_account_has_a_conversation_for_each_chat():
    notes = {"messages": TELEGRAM["messages"][1::2]}
    other = {"messages": TELEGRAM["messages"][:1:-1]}
    export = {"about": "", "chats": {"list": [notes, TELEGRAM]}, "left_chats": {"list": [other]}}
    assert read("a.json", export) == [TALK, TALK[:0:-1]]


def test_a_message_that_reads_like_a_notice_stays():
    message = {"sender_name": "Zoë", "timestamp_ms": 10, "content": "My aunt sent a photo."}
    assert read("a.json", {"messages": [message, *META["messages"]]}) == [[*TALK, ("Zoë", message["content"])]]
    talk = [*TALK, ("Zoë", "I changed the group plan: tea first.")]
    assert read("a.txt", lines("1/3/25, 21:04 - {name}: {text}", talk)) == [talk]


def test_discords_api_gives_the_newest_message_first():
    rows = [
        {"channel_id": "1", "type": 0, "timestamp": str(n), "author": {"id": name, "username": name}, "content": text}
        for n, (name, text) in enumerate(TALK)
    ]
    assert read("a.json", rows[::-1]) == [TALK]


def test_only_the_two_chat_roles_start_a_turn_in_their_transcript():
    row = {"chosen": "\n\nHuman: Tea?\n\nAssistant: Yes.\n\nWater: one cup."}
    assert read("a.json", row) == [[("user", "Tea?"), ("assistant", "Yes.\n\nWater: one cup.")]]


def test_discord_codes_are_spelt_out():
    rows = (
        "AuthorID,Author,Date,Content,Attachments\n1,Zoë,,Joined the server.,\n1,Zoë,,Hi <a:wave:12>,\n2,Ben,,Hello,\n"
    )
    assert read("a.csv", rows) == [[("Zoë", "Hi :wave:"), ("Ben", "Hello")]]
    mention = {"type": "Reply", "content": "<@!7> thanks <#5>", "author": {"id": "3", "name": "Zoë"}}
    assert read("a.json", {**DISCORD, "messages": [*DISCORD["messages"], mention]})[0][-1] == ("Zoë", "@Ben Ito thanks")


@pytest.mark.parametrize(
    "stamp",
    ["1/3/25, 21:04 - ", "01.03.2025, 21:04 - ", "2025/03/01 21:04 - ", "1/3/2025 9:04 p. m. - ",
     "[01-03-25 21.04.05] ", "2025/03/01 午後9:04 - ", "\u200e[2025/03/01 21:04:05] "],
)  # fmt: skip
def test_whatsapp(stamp):
    messages = [
        'Zoë changed the subject from "Trip" to "Trip: May"',
        "+1 555 0100: Pack these:\n\nRope: two lengths <This message was edited>",
        "Zoë: \u200eBild weggelassen",
        "Zoë: <メディアなし>",
        "Zoë: You deleted this message",
        "Zoë: IMG-1.jpg (file attached)\nLike this?",
    ]
    assert read("a.txt", "".join(f"{stamp}{message}\n" for message in messages)) == [
        [("+1 555 0100", "Pack these:\n\nRope: two lengths"), ("Zoë", "Like this?")]
    ]


def test_line_on_a_phone_and_on_a_desktop():
    phone = (
        '2025/03/01(土)\n9:01\t海\t"傘は？\n\n""青い""の"\n9:02\t\t空が参加しました。\n9:02\t空\t☎ 通話時間 0:15\n\n'
        "2025/03/02(日)\n9:03\t空が送信を取り消しました\n9:04\t空\t[動画]\n9:05\t空\tあるよ\n"
    )
    assert read("a.txt", phone) == [[("海", '傘は？\n\n"青い"の'), ("空", "あるよ")]]
    assert read("a.txt", "2025.03.01 Saturday\n" + lines("09:0{n} {name} {text}") + "09:09 Zoë Stickers\n") == [TALK]


@pytest.mark.parametrize(
    "layout",
    ["[00:0{n}] {name}: {text}", "00:00:0{n} {name}: {text}", "{name} (00:0{n}): {text}", "{name} [00:0{n}]:\n{text}\n",
     "{name}: (0:0{n}) {text} [00:00:09]", "{name}  0:0{n}\n{text}\n", "00:0{n}\n{name}: {text}", "**{name}:** {text}",
     "{name} (guest): {text}", "\x1b[1;3{n}m{name}:\x1b[0m {text}"],
)  # fmt: skip
def test_transcripts_lose_their_times_and_marks(layout):
    assert read("a.txt", "Title: The café\nDate: 1 March\n\n" + lines(layout)) == [TALK]


@pytest.mark.parametrize(
    "name",
    ["D’Arcy", "Dr. Anne-Marie van der Berg, PhD", "Prof. Maximiliana Featherstonehaugh-Smythe", "ジョン・スミス",
     "山田　太郎", "Zoe\u0308", 'Robert "Bob" Lee', "Q&A Host", "Audience member", "はるか"],
)  # fmt: skip
def test_a_real_name_starts_a_turn(name):
    talk = [*TALK, (name, "Me too.")]
    assert read("a.txt", lines("{name}: {text}", talk)) == [talk]


def test_a_colon_in_a_turn_starts_none():
    more = "Bring a coat.\nWe need two things: tea and time.\nNote: it rains.\nhttps://example.org\n\nThat is all."
    talk = [*TALK[:3], ("Ben Ito", more)]
    assert read("a.txt", lines("{name}: {text}", talk)) == [talk]


def test_one_name_in_two_cases_is_one_speaker():
    assert read("a.txt", lines("{name}: {text}", [("ZOË", LINES[0]), *TALK[1:]])) == [TALK]


def test_a_story_that_quotes_a_chat_is_a_book_and_so_is_a_play():
    for layout in ("{name}: {text}", "1/3/25, 21:04 - {name}: {text}"):
        assert convert(write("a.txt", lines(layout, TALK * 15) + story(1, 400)))[0]
    assert convert(write("a.txt", "ACT I\n" + lines("{name}: {text}")))[0]
    assert said(convert(write("a.txt", lines("{name}: {text}")), style="speech")[0][0]) == TALK


def test_subtitles():
    cues = [
        ("01", "Subtitles by nobody"),
        ("02", "♪ La la ♪"),
        ("03", "{\\an8}When we get there,"),
        ("04", "[sighs] we shall\nsee &amp; hear."),
        ("05", "-Shall we? -Listen: yes."),
        ("55", "<v Zoë>Later.</v>\n\nNOTE not spoken\n\nname-of-a-cue"),
        ("56", "BEN: (softly) Much later."),
    ]
    assert read(
        "a.vtt", "WEBVTT\n\n" + "".join(f"00:{at}.000 --> 00:{at}.900 line:0\n{text}\n\n" for at, text in cues)
    ) == [
        [("A", "When we get there, we shall see & hear."), ("B", "Shall we?"), ("A", "Listen: yes.")],
        [("Zoë", "Later."), ("BEN", "Much later.")],
    ]
    events = lines("Dialogue: 0,0:00:0{n}.00,0:00:0{n}.90,Default,{name},0,0,0,,{{\\i1}}{text}")
    assert read("a.ass", f"[Script Info]\n[Events]\n{events}") == [TALK]
    japanese = [("", "（海）明日は→"), ("", "晴れるかな"), ("", "（雷の音）"), ("", "（空）どうかな")]
    assert read("a.srt", lines("{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{text}\n", japanese)) == [
        [("海", "明日は晴れるかな"), ("空", "どうかな")]
    ]


def test_each_branch_of_a_tree_is_a_conversation_and_deleted_ones_are_none():
    def message(text, role, *replies, **fields):
        return {"text": text, "role": role, "replies": replies, **fields}

    answers = [message("Later.", "assistant", rank=1), message("Soon.", "assistant", rank=0)]
    spam = message("Buy!", "assistant", message("No.", "prompter"), deleted=True)
    assert read("a.jsonl", jsonl([{"prompt": message("When?", "prompter", spam, *answers)}])) == [
        [("user", "When?"), ("assistant", "Soon.")],
        [("user", "When?"), ("assistant", "Later.")],
    ]


def test_trees_lose_no_message_silently_and_grow_linearly():
    dice = random.Random(0)
    parents = [None, *(max(0, n - dice.randint(1, 3)) for n in range(1, 600)), 601, 600]
    rows = [{"id": n, "parent_id": parent, "text": f"Line {n}."} for n, parent in enumerate(parents)]
    dice.shuffle(rows)
    sessions, reports = convert(write("a.jsonl", jsonl(rows)), style="dialogue")
    talks = [[int(text[5:-1]) for _, text in said(session)] for session in sessions]
    assert all(parents[reply] == before for talk in talks for before, reply in zip(talk, talk[1:]))  # noqa: B905, RUF007
    assert {n for talk in talks for n in talk} == set(range(600))
    assert sum(map(len, talks)) < 600 * 13
    assert "to itself" in reports["a.jsonl"].warning()


def test_a_chat_in_which_a_few_messages_quote_another_is_no_tree():
    rows = [
        {"id": n, "reply_to": 0 if n == 3 else None, "from": name, "text": text} for n, (name, text) in enumerate(TALK)
    ]
    assert read("a.jsonl", jsonl(rows)) == [TALK]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", jsonl([{"query": LINES[2], "response": LINES[3], "history": [LINES[:2]]}])),
        ("a.csv", f'instruction,output,history\n{LINES[2]},{LINES[3]},"{[tuple(LINES[:2])]}"\n'),
        ("a.jsonl", jsonl([{"prompt": LINES[2], "response": LINES[3], "history": CHAT[:2]}])),
        ("a.jsonl", jsonl([{"text": "".join(f"### {'Human' if n == 'user' else 'Assistant'}: {t}" for n, t in CHAT)}])),
        (
            "a.jsonl",
            jsonl([[*({"role": name, "content": text} for name, text in CHAT), {"role": "user", "photo": "a"}]]),
        ),
        (
            "a.jsonl",
            jsonl(
                [
                    {"role": name, "content": [{"type": "reasoning", "value": "Hm."}, {"type": "text", "value": text}]}
                    for name, text in CHAT
                ]
            ),
        ),
    ],
)
def test_histories_parts_and_photos(name, content):
    assert read(name, content) == [CHAT]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"messages": [{"who": name, "text": text} for name, text in TALK]}], r"who, text.*--speaker-column"),
        ([{"room": n // 2, "speaker": name, "text": text} for n, (name, text) in enumerate(TALK)], "'room' may tell"),
        ([{"history": LINES[:3], "target": LINES[3]}], "no reply in its columns .history, target"),
        ([{"chat": [LINES[:2], LINES[2:]]}], "two sentences"),
    ],
)
def test_an_unknown_layout_is_not_guessed_at(rows, message):
    with pytest.raises(InputError, match=message):
        read("a.jsonl", jsonl(rows))


def test_columns_that_only_describe_a_turn_are_no_reason_to_refuse():
    turns = [{"text": text, "emotion": str(n)} for n, text in enumerate(LINES)]
    assert read("a.jsonl", jsonl([{"dialog": turns}])) == [UNNAMED]
    assert read("a.jsonl", jsonl([{"turns": [("???", "Who?"), *TALK]}])) == [[("???", "Who?"), *TALK]]
    assert read("a.csv", "id,date,speaker,text\n" + lines("{n},May,{name},{text}")) == [TALK]
