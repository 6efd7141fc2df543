import pytest

from plato_fiction.data.speech import mine_speech


def talks(*paragraphs, language="en"):
    return [turns for _, turns in mine_speech([paragraphs], language)]


def speakers(*paragraphs):
    return [[speaker for speaker, _ in turns] for turns in talks(*paragraphs)]


def first_line(*paragraphs):
    return talks(*paragraphs, '"I see," said Zed.')[0][0]


@pytest.mark.parametrize(
    ("paragraph", "speaker"),
    [
        ('"Come in," said Ann.', "Ann"),
        ('"Come in!" Mrs. Hall quickly replied.', "Mrs. Hall"),
        ('"Come in," grumbled old Mr. van der Berg, rising.', "Mr. van der Berg"),
        ('"Come in," I said.', "Narrator"),
        ('"Come in," said a deep voice.', "A deep voice"),
        ('"Come in," said the doctor again.', "The doctor"),
        ('"Come in," said the gallant Mr. Elton.', "Mr. Elton"),
        ('"Come in," said Ann\'s cook.', "Speaker 1"),
        ('"Come in," she said.', "Speaker 1"),
        ('"Come in," was Ann\'s reply.', "Ann"),
        ('"Come in," my voice said.', "Narrator"),
        ('"Come in," his eyes pleaded.', "Speaker 1"),
        ('"Come in!" The door opened.', "Speaker 1"),
        ('"Come in!" Ann said nothing.', "Speaker 1"),
        ('"Come in." Ann looked away.', "Speaker 1"),
    ],
)
def test_a_tag_names_the_speaker(paragraph, speaker):
    assert first_line(paragraph)[0] == speaker


@pytest.mark.parametrize(
    ("paragraph", "text"),
    [
        ('"Come in," said Ann.', "Come in."),
        ('"Well," said Ann, "come in."', "Well, come in."),
        ('"Come in," said Ann. "It is cold."', "Come in. It is cold."),
        ('"This," said Ann, "is my son."', "This is my son."),
        ('"I think," said Ann, "that you know him."', "I think that you know him."),
        ('"Yes," said Ann, "that will do."', "Yes, that will do."),
        ('"Who?" asked Ann. "Not he!"', "Who? Not he!"),
        ('"Come in", said Ann. "Sit down".', "Come in. Sit down."),
        ("\"He only said 'go,'\" said Ann.", "He only said 'go.'"),
        ('"Who?\xa0," said Ann.', "Who?"),
        ('"But I—" said Ann.', "But I—"),
        ('"Read it," said Ann, holding out the "Times" to him, "and weep."', "Read it, and weep."),
    ],
)
def test_speech_reads_naturally_without_its_tag(paragraph, text):
    assert first_line(paragraph) == ("Ann", text)


@pytest.mark.parametrize(
    "paragraphs",
    [
        ['Ann said, "Come in."'],
        ['The door opened, and Ann quietly added: "Come in."'],
        ["Turning round, Ann said:", '"Come in."'],
        ['Ann smiled. "Come in."'],
        ['Ann\'s face fell. "Come in."'],
        ["Ann smiled.", '"Come in," she said.'],
    ],
)
def test_the_narration_before_a_line_can_name_its_speaker(paragraphs):
    assert first_line('"Wait," said Ann.', "* * *", *paragraphs) == ("Ann", "Come in.")


def test_untagged_lines_alternate_and_take_the_names_that_come_later():
    assert speakers('"Tea?"', '"Please."', '"Milk?" asked Ann.', '"No."') == [["Ann", "Speaker 1", "Ann", "Speaker 1"]]


def test_a_third_speaker_joins_and_a_line_that_could_be_anyone_s_is_left_out():
    crowd = '"Tea?" said Ann.', '"Please," said Bob.', '"And me," said Cy.'
    assert speakers(*crowd, '"Here," said Ann.') == [["Ann", "Bob", "Cy", "Ann"]]
    assert speakers(*crowd, '"Here, Bob."') == [["Ann", "Bob", "Cy"]]


def test_no_one_is_given_a_line_addressed_to_them():
    pair = '"Tea?" said Ann.', '"Please," said Bob.'
    assert speakers(*pair, '"Here you are, Bob."') == [["Ann", "Bob", "Ann"]]
    assert speakers(*pair, '"Pour me one too, Ann."') == [["Ann", "Bob"]]


def test_a_tag_that_contradicts_turn_taking_ends_the_conversation():
    lines = '"Tea?" said Ann.', '"Please," said Bob.', '"Milk?"', '"Or lemon?" said Ann.', '"Milk."'
    assert speakers(*lines) == [["Ann", "Bob"], ["Ann", "Bob"]]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('"It is late."', [("Ann", "Tea."), ("Bob", "Must you go?")]),
        ('"Yes, I must."', [("Ann", "Tea."), ("Bob", "Must you go?"), ("Ann", "Yes, I must.")]),
        ('"Sit down, Bob."', [("Ann", "Tea."), ("Bob", "Must you go?"), ("Ann", "Sit down, Bob.")]),
        ('"It is late," said Ann.', [("Ann", "Tea."), ("Bob", "Must you go?"), ("Ann", "It is late.")]),
        ('"Stay," said Bob.', [("Ann", "Tea."), ("Bob", "Must you go? Stay.")]),
        ('"Stay," he went on.', [("Ann", "Tea."), ("Bob", "Must you go? Stay.")]),
    ],
)
def test_after_narration_a_line_needs_evidence(line, expected):
    assert talks('"Tea," said Ann.', '"Must you go?" said Bob.', "The clock struck.", line) == [expected]


@pytest.mark.parametrize("between", ["* * *", "The rain fell on the roofs. " * 40])
def test_a_scene_break_or_a_digression_ends_the_conversation(between):
    pair = '"Tea?" said Ann.', '"Please," said Bob.'
    assert speakers(*pair, between, *pair) == [["Ann", "Bob"], ["Ann", "Bob"]]


def test_conversations_keep_to_their_chapter_and_a_lone_line_is_none():
    found = mine_speech([['"Alone."'], [], ['"Tea?"', '"Please."'], ['"Alone again."']], "en")
    assert list(found) == [(2, [("Speaker 1", "Tea?"), ("Speaker 2", "Please.")])]


def test_a_speech_runs_on_while_its_quotation_is_open():
    assert first_line('"First," said Ann, "we sailed.', '"Then we sank.', '"Then we swam."') == (
        "Ann",
        "First, we sailed. Then we sank. Then we swam.",
    )


def test_a_forgotten_closing_mark_does_not_merge_two_named_speakers():
    assert speakers('"Well," said Ann, "we sailed.', '"Where?" said Bob.') == [["Ann", "Bob"]]


@pytest.mark.parametrize(
    "paragraph",
    [
        '"Tea?" said Ann. "Please," said the doctor.',
        '"Tea?" said Ann, and the doctor said, "Please."',
        '"Tea?" said Ann. The doctor nodded. "Please."',
    ],
)
def test_two_speakers_in_one_paragraph_are_kept_apart(paragraph):
    known = '"Good day," said the doctor.'
    assert talks(known, paragraph) == [[("The doctor", "Good day."), ("Ann", "Tea?"), ("The doctor", "Please.")]]


@pytest.mark.parametrize("between", [" said Ann to Bob, who replied: ", " said Ann."])
def test_a_reply_in_the_same_paragraph_is_not_joined_to_the_question(between):
    assert talks('"Good day," said Bob.', f'"Tea?"{between}"Please."')[0][1] == ("Ann", "Tea?")


def test_a_letter_is_not_speech():
    assert talks('"Read it," said Ann.', "The note ran as follows:", '"Come at once."') == []


def test_titles_scare_quotes_and_thoughts_are_not_speech():
    assert talks('They dined at the "Coach and Horses" that night.', 'It was a "treat," no doubt.') == []
    assert talks('"What a bore," thought Ann.', '"What a day," said Bob.') == []


def test_forms_of_one_name_are_one_person_but_a_wife_is_not_her_husband():
    lines = (
        '"A," said Hall.',
        '"B," said Mrs. Hall.',
        '"C," said Mr. Hall.',
        '"D," said Mrs. Hall.',
        '"E," said Tom Hall.',
    )
    assert speakers(*lines) == [["Hall", "Mrs. Hall", "Hall", "Mrs. Hall", "Hall"]]


def test_a_maiden_name_is_joined_to_the_first_name_that_the_book_gives_it():
    lines = '"A," said Eleanor.', '"B," said Bob.', '"C," said Miss Tilney.'
    assert speakers("Eleanor Tilney came in.", *lines) == [["Eleanor", "Bob", "Eleanor"]]
    assert speakers(*lines) == [["Eleanor", "Bob", "Miss Tilney"]]


def test_gender_is_learned_from_the_narration():
    lines = '"Tea?" said Kim.', "The clock struck.", '"Please," he said.'
    assert speakers(*lines) == []
    assert speakers("Kim took off her hat.", "Kim said that she was cold.", *lines) == [["Kim", "Speaker 1"]]


def test_other_languages_take_turns():
    assert talks("„Tee?“ fragte sie.", "„Gern.“", language="de") == [[("Speaker 1", "Tee?"), ("Speaker 2", "Gern.")]]
    assert talks("« Du thé ? »", "« Oui. »", language="fr") == [[("Speaker 1", "Du thé ?"), ("Speaker 2", "Oui.")]]
