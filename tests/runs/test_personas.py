import json

import pytest

from plato_fiction import InputError, Recipe

CARD = {"name": "Tilda", "description": "{{char}} pilots {{User}} home.", "personality": "", "first_mes": "Ahoy."}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("card", [CARD, {"spec": "chara_card_v2", "data": CARD}])
def test_a_character_card_becomes_the_persona(tmp_path, card, encoding):
    (path := tmp_path / "my card.JSON").write_text(json.dumps(card), encoding=encoding)
    assert Recipe.load(persona=str(path)).persona == "You are Tilda.\nTilda pilots the user home."


def test_a_japanese_card_gets_a_japanese_first_line(tmp_path):
    (path := tmp_path / "a.json").write_text(json.dumps({"name": "三郎", "scenario": "<BOT>は港にいる。"}))
    assert Recipe.load(persona=str(path)).persona == "あなたは三郎です。\n三郎は港にいる。"


@pytest.mark.parametrize("text", ["Answer in .json", "*", "~nobody", "x" * 5000])
def test_any_other_persona_stays_text(text):
    assert Recipe.load(persona=text).persona == text


def test_a_missing_or_nameless_card_and_an_empty_recipe_are_errors(tmp_path):
    with pytest.raises(InputError, match="no character card"):
        Recipe.load(persona="tilda.json")
    (tmp_path / "a.json").write_text("{}")
    with pytest.raises(InputError, match="no name"):
        Recipe.load(persona=str(tmp_path / "a.json"))
    (tmp_path / "a.yaml").write_text("# to do\n")
    with pytest.raises(InputError, match="is empty"):
        Recipe.load(tmp_path / "a.yaml")
