"""Which names belong to one person, judged by who talks to whom. This holds in any language."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

#: Only this many names are looked into closely, so a huge cast costs no more than a large one.
PRINCIPALS = 60


class Line(NamedTuple):
    """A paragraph with speech in it."""

    #: The words of its tag that name the speaker, if it has one.
    who: str
    #: The names by which it addresses someone, and all the names in it.
    addressed: list[str]
    named: list[str]
    #: Whether it follows the last speech with no narration between.
    is_reply: bool = False


@dataclass(eq=False)
class Figure:
    """The names that are taken to be one person's."""

    names: list[str] = field(default_factory=list)
    gender: str = ""
    titles: set[str] = field(default_factory=set)
    given: str = ""

    def may_be(self, gender: str) -> bool:
        return not gender or self.gender in ("", gender)


class Roster:
    """The figures of a book. People answer to their own names, seldom say them, and never answer themselves."""

    def __init__(self, lines: Sequence[Line], side_by_side: Mapping[tuple[str, str], int]) -> None:
        """`side_by_side` counts the pairs of names that stand in one sentence."""
        self.owners: dict[str, Figure] = {}
        self.tags = Counter(line.who for line in lines if line.who)
        self.addressed = Counter(name for line in lines for name in line.addressed)
        #: For each name of address, the tags of those who speak next to it.
        self.answered: defaultdict[str, Counter[str]] = defaultdict(Counter)
        #: For each tag, those that take its place in a conversation, two or four lines away.
        self.replaced: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._apart: dict[tuple[str, str], float] = defaultdict(float, side_by_side)
        tags = ["", *(line.who for line in lines), "", "", "", ""]
        for at, line in enumerate(lines, 1):
            for name in line.addressed:
                self.answered[name].update(who for who in dict.fromkeys(tags[at - 1 : at + 2 : 2]) if who != line.who)
            if line.who:
                for other in line.named:
                    self._apart[line.who, other] += 1
                self._apart[line.who, tags[at - 1]] += 4 if line.is_reply else 0.5
                if later := tags[at + 2] or tags[at + 4]:
                    self.replaced[line.who][later] += 1
                    self.replaced[later][line.who] += 1

    @property
    def figures(self) -> list[Figure]:
        return list(dict.fromkeys(self.owners.values()))

    def add(self, figure: Figure, names: Iterable[str], gender: str = "") -> Figure:
        """Give names to a figure. They may be all of another's."""
        for name in list(names):
            figure.names.append(name)
            self.owners[name] = figure
        figure.gender = figure.gender or gender
        return figure

    def together(self, names: Sequence[str], others: Sequence[str]) -> int:
        """How many times the book suggests that these names and the others are one person's."""
        return sum(
            self.answered[one][other] + self.answered[other][one] + self.replaced[one][other]
            for one in names
            for other in others
        )

    def apart(self, names: Sequence[str], others: Sequence[str]) -> float:
        """How many times it suggests that they are two people's."""
        return sum(
            self._apart.get(pair, 0) for one in names for other in others for pair in ((one, other), (other, one))
        )

    def votes(self, figure: Figure, links: defaultdict[str, Counter[str]]) -> Counter[Figure]:
        """The other figures that `answered` or `replaced` links this one to."""
        votes: Counter[Figure] = Counter()
        for name in figure.names:
            for who, count in links[name].items():
                if self.owners.get(who, figure) is not figure:
                    votes[self.owners[who]] += count
        return votes

    def join_spoken_names(self, narration: str) -> None:
        """A name that only the characters use is a pet name, or the narrator's. It goes to whoever answers to it."""
        addressed = Counter({figure: sum(self.addressed[name] for name in figure.names) for figure in self.figures})
        for figure, times in addressed.most_common(PRINCIPALS):
            if sum(self.tags[name] for name in figure.names) * 10 > times:
                continue
            votes = self.votes(figure, self.answered)
            for owner, count in votes.most_common(1):
                if (
                    count >= max(3, 0.55 * votes.total(), sum(self.tags[name] for name in owner.names) / 40)
                    and count > 1.5 * self.apart(figure.names, owner.names)
                    and owner.may_be(figure.gender)
                    and sum(map(narration.count, figure.names)) <= times
                ):
                    self.add(owner, figure.names, figure.gender)
