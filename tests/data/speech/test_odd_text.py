import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plato_fiction.data.speech import mine_speech

FRAGMENTS = {
    "en": [
        *'"""\'\'“”‘’,.?;—_ [(:',
        *['"Tea,"', '"Yes."', '"Go, Ann."', '"Why?"', " said Ann.", " said Bob,", " he went on.", " she said. "],
        *[" said the man.", " added the man, ", "Ann smiled. ", "Bob said, ", "user", "ANN: ", "Bob. ", "* * *"],
    ],
    "ja": [
        *"「「」」『』、。と（）　",
        *["「はい」", "「行くか」", "と太郎が言った。", "と女は続けて、", "と聞くと、", "彼は", "太郎", "花子", "user"],
    ],
}


def letters(text):
    return re.sub(r"[\W_]", "", text)


@pytest.mark.parametrize("language", FRAGMENTS)
@settings(max_examples=150)
@given(data=st.data())
def test_any_text_gives_well_formed_conversations_in_its_own_words(language, data):
    paragraph = st.lists(st.sampled_from(FRAGMENTS[language]), max_size=5).map("".join)
    chapter = data.draw(st.lists(paragraph, min_size=4, max_size=14))
    unread = iter(letters("".join(chapter)))
    for _, turns in mine_speech([chapter], language):
        names = [speaker for speaker, _ in turns]
        assert len(names) > 1
        assert all(map(str.__ne__, names, names[1:], strict=False))
        assert not {"", "system", "user", "assistant"} & set(names)
        for _, text in turns:
            assert text and text == text.strip() and text[-1] not in ",、"
            assert all(letter in unread for letter in letters(text))


@pytest.mark.parametrize(
    ("language", "start", "unit"),
    [
        ("en", "", '"'),
        ("en", "", " 'a"),
        ("en", "'", "goin' "),
        ("en", "'", " 'Aa.'"),
        ("en", "", '"A," he said, '),
        ("en", '"A," ', "a"),
        ("en", '"A," ', "- "),
        ("en", '"A', ", Ann"),
        ("en", "Ann. ", "["),
        ("en", "Ann. ", "("),
        ("ja", "", "「"),
        ("ja", "", "「あ」と"),
        ("ja", "「あ」と", "太"),
        ("ja", "太郎「", "」（"),
    ],
)
def test_odd_text_does_not_hang(language, start, unit):
    context = ["Ann. Go.", "Bob. No."] * 3 if start == "Ann. " else ["'A.'", "'B.'"] * ("'" in unit)
    started = time.process_time()
    list(mine_speech([[*context, start + unit * (100_000 // len(unit))]], language))
    # Linear work takes a second at most here and quadratic work takes minutes.
    assert time.process_time() - started < 5
