import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from shelf import convert, jsonl, said, write

from plato_fiction import InputError
from plato_fiction.data.dialogue import untokenize

HI, REPLY = "Hi, is the café open?", "Not yet."
NAMED, CHAT, UNNAMED = ([(a, HI), (b, REPLY)] for a, b in [("Ann", "Bob"), ("user", "assistant"), ("A", "B")])


def turns(speaker, text, pairs=NAMED):
    return [{speaker: who, text: what} for who, what in pairs]


def read(name, content, **options):
    return [said(session) for session in convert(write(name, content), style="dialogue", **options)[0]]


MESSAGES = jsonl([{"messages": turns("role", "content", CHAT)}])
CSV = f'conversation_id,speaker,text\n1,Ann,"{HI}"\n1,Bob,{REPLY}\n'


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.jsonl", MESSAGES, CHAT),
        ("a.jsonl", b"\xef\xbb\xbf" + MESSAGES.encode() + b"\r\n\r\n", CHAT),
        ("a.JSONL", MESSAGES.encode("utf-16"), CHAT),
        ("a.jsonl.gz", gzip.compress(MESSAGES.encode()), CHAT),
        ("a.json", json.dumps([{"conversations": turns("from", "value", [("human", HI), ("gpt", REPLY)])}]), CHAT),
        ("a.json", json.dumps({"x1": {"content": turns("agent", "message")}}, indent=1), NAMED),
        ("a.json", json.dumps({"utterances": turns("interlocutor_id", "text")}, indent=1), NAMED),
        ("a.json", json.dumps(turns("role", "content", CHAT)), CHAT),
        ("a.jsonl", jsonl([turns("role", "content", CHAT)]), CHAT),
        ("a.jsonl", jsonl([{"Dialog": [HI, REPLY]}]), UNNAMED),
        ("a.jsonl", jsonl([{"dialogue": [HI, REPLY], "speakers": ["Ann", "Bob"]}]), NAMED),
        ("a.jsonl", jsonl([{"turns": {"speaker": ["Ann", "Bob"], "utterance": [HI, REPLY]}}]), NAMED),
        ("a.jsonl", jsonl([{"prompt": HI, "response": REPLY}]), CHAT),
        ("a.csv", CSV, NAMED),
        ("a.csv", CSV.encode("cp1252"), NAMED),
        ("a.csv", f"Our chats\n\nConversation ID;Speaker;Text\n1;Ann;{HI}\n;;\n;Bob;{REPLY}\n", NAMED),
        ("a.tsv", f"dialogue_id\tturn\tspeaker\tutterance\n1\t10\tBob\t{REPLY}\n1\t9\tAnn\t{HI}\n", NAMED),
        ("a.txt", "Hi , is the café open ? __eou__ Not yet . __eou__\n", UNNAMED),
        ("a.txt", f"Ann: {HI}\nBob: {REPLY}\n", NAMED),
    ],
)
def test_shapes(name, content, expected):
    assert read(name, content) == [expected]


def test_parquet():
    pq.write_table(pa.Table.from_pylist([{"turns": turns("speaker", "text")}]), "a.parquet")
    assert said(convert("a.parquet", style="dialogue")[0][0]) == NAMED


def test_unusual_columns_are_asked_for_and_accepted():
    table = CSV.replace("conversation_id,speaker,text", "room,who,words")
    with pytest.raises(InputError, match=r"room, who, words.*--speaker-column"):
        read("a.csv", table)
    assert read("a.csv", table, conversation_column="room", speaker_column="who", text_column="words") == [NAMED]


def test_a_misspelt_column_is_not_ignored():
    with pytest.raises(InputError, match="whom"):
        read("a.csv", CSV, speaker_column="whom")


def test_interleaved_rows_are_gathered():
    table = "conv_id,speaker,text\nb,Ann,One\na,Cy,Two\nb,Bob,Three\na,Di,Four\n"
    assert read("a.csv", table) == [[("Ann", "One"), ("Bob", "Three")], [("Cy", "Two"), ("Di", "Four")]]


def test_quotes_in_a_tsv_are_text():
    table = 'conv_id\tspeaker\ttext\n1\tAnn\t"Go," he said.\n1\tBob\t"Why\n1\tAnn\tNo idea.\n'
    assert read("a.tsv", table) == [[("Ann", '"Go," he said.'), ("Bob", '"Why'), ("Ann", "No idea.")]]


def test_knover_prefixes_make_one_session():
    persona = "your persona: I sail."
    table = f"src\ttgt\n{persona} [SEP] Hi\tHello\n{persona} [SEP] Hi [SEP] Hello [SEP] Tea?\tYes\nBye\tSo long\n"
    assert read("a.tsv", table) == [
        [("system", persona), ("A", "Hi"), ("B", "Hello"), ("A", "Tea?"), ("B", "Yes")],
        [("A", "Bye"), ("B", "So long")],
    ]


def test_any_order_of_speakers_gets_roles_from_names():
    messages = [
        {"role": "system", "content": "Be kind."},
        {"role": "user", "name": "Ann", "content": "Hi"},
        {"role": "user", "name": "Ann", "content": [{"type": "text", "text": "Anyone?"}, {"type": "image"}]},
        {"role": "user", "name": "Bob", "content": "Me"},
        {"role": "assistant", "content": "And me"},
    ]
    [session], _ = convert(write("a.jsonl", jsonl([{"messages": messages}])), style="dialogue")
    assert [(turn["speaker"], turn["role"]) for turn in session["turns"]] == [
        ("system", 0),
        ("Ann", 1),
        ("Ann", 1),
        ("Bob", 2),
        ("assistant", 3),
    ]


def layouts(speakers):
    pairs = [(speaker, f"Line {n}.") for n, speaker in enumerate(speakers)]
    yield "a.txt", "".join(f"{speaker}: {text}\n" for speaker, text in pairs)
    yield "a.jsonl", jsonl([{"turns": pairs}])
    for column in ("speaker", "role", "from"):
        yield "a.jsonl", jsonl([{"messages": turns(column, "text", pairs)}])
        yield "a.csv", f"{column},text\n" + "".join(f"{speaker},{text}\n" for speaker, text in pairs)


@pytest.mark.parametrize(
    ("labels", "speakers"),
    [
        *((f"Ken {name}",) * 2 for name in "Ai ai Bard Bing Model Bot Assistant System User Tool Human".split()),
        ("Ai Bing",) * 2,
        ("System User Tool Ai Ken",) * 2,
        ("USER SYSTEM USER SYSTEM",) * 2,
        ("user assistant Bard",) * 2,
        ("user model", "user assistant"),
        ("System Human AI", "system user assistant"),
        ("User Ann Assistant", "user Ann assistant"),
        ("human function_call observation gpt", "user system system assistant"),
        ("システム ユーザー AI", "system user assistant"),
        ("アイ システム",) * 2,
    ],
)
def test_a_label_is_a_chat_role_only_in_a_chat(labels, speakers):
    for name, content in layouts(labels.split()):
        assert [speaker for speaker, _ in read(name, content)[0]] == speakers.split(), content


def test_the_layout_can_show_a_chat_role():
    pairs = [("Ann", HI), ("bot", REPLY)]
    assert read("a.jsonl", jsonl([turns("from", "value", pairs)])) == [[("Ann", HI), ("assistant", REPLY)]]
    assert read("a.jsonl", jsonl([turns("author", "text", pairs)])) == [pairs]


@pytest.mark.parametrize(
    "row",
    [
        {"system_message": "Be kind.", "messages": turns("role", "content", CHAT)},
        {"System Message": "Be kind.", "prompt": HI, "response": REPLY},
        {"システムプロンプト": "Be kind.", "system": "", "prompt": HI, "response": REPLY},
        {"systemInstruction": {"parts": [{"text": "Be kind."}]}, "messages": turns("role", "content", CHAT)},
        {"system_prompt": "Be kind.", "messages": turns("role", "content", [("system", "Be kind."), *CHAT])},
        [{"system_message": "Be kind.", **turn} for turn in turns("role", "content", CHAT)],
    ],
)
def test_a_system_prompt_is_kept_once(row):
    assert read("a.json", json.dumps(row)) == [[("system", "Be kind."), *CHAT]]


def test_a_persona_does_not_give_way_to_a_prompt():
    row = {"system": "Be kind.", "persona": ["I sail.", "I cook."], "prompt": HI, "response": REPLY}
    assert read("a.jsonl", jsonl([row])) == [[("system", "Be kind."), ("system", "I sail.\nI cook."), *CHAT]]


@pytest.mark.parametrize(
    "row",
    [
        {"context": turns("role", "content", CHAT[:1]), "response": REPLY},
        {"history": turns("role", "content", CHAT[:1]), "response": REPLY},
        {"history": [], "prompt": HI, "response": REPLY},
        {"messages": turns("role", "content", CHAT), "prompt": HI, "response": REPLY},
    ],
)
def test_a_response_beside_its_history_is_the_assistants(row):
    assert read("a.jsonl", jsonl([row])) == [CHAT]


def test_conversations_stay_whole_unless_cut_and_keep_their_prompt():
    row = jsonl([{"system": "Be kind.", "dialog": [f"Turn {n}" for n in range(20)]}])
    assert [len(talk) for talk in read("a.jsonl", row)] == [21]
    assert [(talk[0], len(talk)) for talk in read("a.jsonl", row, max_turns=10)] == [(("system", "Be kind."), 11)] * 2


def test_bad_rows_are_named_and_the_rest_is_read():
    content = "{oops\n" + MESSAGES + jsonl([{"messages": [{"role": "user"}]}, {"messages": None}, 7])
    sessions, reports = convert(write("a.jsonl", content), style="dialogue")
    assert [session["id"] for session in sessions] == ["a.jsonl#2.0"]
    warning = reports["a.jsonl"].warning()
    assert all(part in warning for part in ["a.jsonl", "row 1: not valid JSON", "row 3: a turn has no", "rows 4, 5"])


def test_an_odd_first_row_costs_only_itself():
    assert read("a.jsonl", '{"messages": null}\n' + MESSAGES) == [CHAT]


def test_the_wrong_style_is_explained():
    with pytest.raises(InputError, match="read it as dialogue"):
        convert(write("a.jsonl", MESSAGES))


def test_token_spacing_is_undone():
    tokenized = ["I ’ m sure it 's $ 5 ( or so ) .", "Do n't say `` no '' , Jim.Why not ?"]
    assert untokenize(tokenized) == ["I'm sure it's $5 (or so).", 'Don\'t say "no", Jim. Why not?']


@pytest.mark.parametrize(
    "texts",
    [
        ["Run ls . and then cd .. please.", "Fine, thanks."],
        ["Really ?", "Yes. See Node.Js, or not."],
        ["はい 。", "え ？"],
    ],
)
def test_natural_text_is_left_alone(texts):
    assert untokenize(texts) == texts
