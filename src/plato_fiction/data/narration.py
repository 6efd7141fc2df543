"""The paper's conversion: a chapter's sentences as the utterances of one speaker."""

from collections.abc import Iterable, Iterator

from ..text.sentences import split_long, split_sentences
from ..text.words import count_words, join_text
from .books import SCENE_BREAK

NARRATOR = "narrator"


def narrate(paragraphs: Iterable[str], language: str, *, min_words: int, max_words: int) -> Iterator[str]:
    """Merge sentences until each utterance has `min_words`. A short remainder joins the utterance before it."""
    groups: list[list[str]] = []
    sizes: list[int] = []
    for paragraph in paragraphs:
        for sentence in split_sentences(paragraph, language) if paragraph != SCENE_BREAK else ():
            if sizes and sizes[-1] < min_words:
                groups[-1].append(sentence)
                sizes[-1] += count_words(sentence)
            else:
                groups.append([sentence])
                sizes.append(count_words(sentence))
    if len(sizes) > 1 and sizes[-1] < min_words:
        groups[-2:], sizes[-2:] = [groups[-2] + groups[-1]], [sizes[-2] + sizes[-1]]
    for group, size in zip(groups, sizes, strict=True):
        text = join_text(group) if len(group) > 1 else group[0]
        if size > max_words:
            yield from split_long(text, max_words, min_words)
        elif size:
            yield text
