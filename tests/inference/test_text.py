import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from plato_fiction.inference.text import decode, whole_sentences
from plato_fiction.model.presets import train_tokenizer


@pytest.fixture(scope="module", params=["byte-level", "sentencepiece"])
def tokenizer(request):
    return tiny.tokenizer() if request.param == "byte-level" else train_tokenizer(tiny.WORDS * 3, 300)


@given(text=st.text("海が見鯨檣𩸽。a", min_size=1, max_size=8))
def test_a_reply_cut_anywhere_holds_its_whole_characters(tokenizer, text):
    tokens = tokenizer.encode(text, add_special_tokens=False)
    starts = [decode(tokenizer, tokens[:end]) for end in range(len(tokens) + 1)]
    assert all(text.startswith(start) for start in starts)
    assert starts == sorted(starts, key=len) and starts[-1] == text


@pytest.mark.parametrize(
    "text",
    [
        "|The waves come over the",
        "It sank in 1912.|",
        "So do I.| Then Mr. Lee and J. Smith of the U.S. Navy",
        "Pack light.| Take fruit, e.g. Limes, pears etc. and",
        "It is deep.| It is 3.",
        "Two tips:\n\n1. Stay calm.|\n2.",
        "Two tips: 1. Stay calm.| 2. Reef the",
        "Stay calm.| Here are some tips:\n\n1. **Reef:**",
        "Take these:\n1. Rope\n2. Tar|\n3. A sp",
        "That is all.|\n\n## Storms\nThe",
        "**Stay calm.**| Then",
        'He rose.| "Go!" she said, and',
        "She said, “Go now.”| He",
        "|波が甲板を",
        "海は広い。|けれど",
        "本当ですか？|私は",
        "彼は立った。|「行け！」と彼女は",
        "「行こう。」|彼は",
        "海は広い。|とても",
        "準備します。|\n2. 水を3.",
        "海は広い!|そして",
    ],
)
def test_a_reply_is_cut_at_the_bar(text):
    assert whole_sentences(text.replace("|", "")) == text.partition("|")[0]


SENTENCES = [
    "Mr. Lee is here.",
    "Is it 3.5 m deep?",
    "Go!",
    "It is St. Elmo's fire.",
    "海は広い。",
    "水深は3.5mですか？",
]


@given(st.lists(st.tuples(st.sampled_from([" ", "\n\n", "\n12. "]), st.sampled_from(SENTENCES)), max_size=4))
def test_a_reply_stopped_anywhere_keeps_exactly_its_whole_sentences(parts):
    whole = ""
    for gap, sentence in parts:
        added = gap + sentence
        assert {whole_sentences(whole + added[:end]) for end in range(len(added))} == {whole}
        whole += added
        assert whole_sentences(whole) == whole
