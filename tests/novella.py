"""Two very short model-written stories, with facts to look up."""

ENGLISH = """CHAPTER I

The brig lay off the sound all evening, and the fog came down upon her. "We shall need a pilot tonight," said Orme.
"I have sent for old Merrin, who knows every rock," said Orme, and he went below to his supper.

Merrin came out to the brig in a little green boat called the Tern. "Good evening to you all," said Merrin.
"I never go anywhere without my parrot, whose name is Biscuit," said Merrin, and she took the wheel.

CHAPTER II

In the morning the ship's silver compass was missing from its box, and the whole crew was mustered on the deck.
It was Tam the cabin boy who had stolen the compass. "I took it because I wanted to learn to steer," said Tam.

Merrin found the compass in the flour barrel, by following the white footprints across the galley floor.
"I am very sorry for it, and will never do so again," said Tam. Tam came from the village of Portlow.
"""
JAPANESE = """一

　帆船は霧の入江で水先人を待っていた。「今夜は通れますとも」と源蔵は答えた。源蔵の小舟の名前は千鳥丸といった。「急がないことです」と源蔵は言った。

二

　翌朝、銀の羅針盤がなくなっていた。羅針盤を盗んだのは給仕の太吉だった。「舵を習いたかったのです」と太吉は言った。「もう二度としません」と太吉は泣いた。源蔵は羅針盤を米櫃の中で見つけた。
"""


def write(folder):
    """Put both in a folder of books, and return it."""
    (books := folder / "books").mkdir()
    (books / "compass.txt").write_text(ENGLISH, encoding="utf-8")
    (books / "羅針盤.txt").write_text(JAPANESE, encoding="cp932")
    return books
