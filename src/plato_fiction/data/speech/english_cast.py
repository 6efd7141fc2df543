"""The people of an English book: which of its names and descriptions are one person's."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from .aliases import PRINCIPALS, Figure, Line, Roster
from .english_names import Name, Names, parse
from .english_words import ELDERS, STAND_INS, TITLES, gender_of, stands_in
from .people import HE, SHE, Mention, Person

#: A name is compared with this many of its namesakes.
_NAMESAKES = 12
#: Titles that anyone may have beside their own.
_FAMILIAR = frozenset(["", "cousin", "aunt", "uncle", "brother", "sister"])
_PET_ENDING = re.compile(r"(?<=(.))\1?(?:y|ie)$")


class Cast:
    """Maps each way of naming someone to their `Mention`: "Holmes", "Sherlock Holmes" and "Mr. Holmes" are one."""

    def __init__(self, lines: Sequence[Line], names: Names) -> None:
        self._names, self._roster = names, Roster(lines, names.side_by_side)
        self._roster.add(Figure(), ["I"])
        self._gather()
        self._join_short_names()
        self._roster.join_spoken_names(names.narration)
        self._join_epithets()

        self.mentions = {"he": HE, "she": SHE}
        self.people: dict[str, Person] = {}
        self._holders: defaultdict[str, list[Mention]] = defaultdict(list)
        for figure in self._roster.figures:
            self._enrol(figure)
        for who in self._roster.tags:
            self.describe(who)

    def describe(self, who: str) -> Mention:
        """A description is someone else, unless it stands in for a name or is the title of only one speaker."""
        if who not in self.mentions:
            noun = who.rpartition(" ")[2]
            holders = self._holders[TITLES.get(noun, noun)] if who == f"the {noun}" and not stands_in(who) else []
            is_elder = noun in ELDERS and noun != "lady"
            stranger = Mention(
                who[0].upper() + who[1:], gender_of(noun), is_fixed=not stands_in(who), is_elder=is_elder
            )
            self.mentions[who] = holders[0] if len(holders) == 1 else stranger
        return self.mentions[who]

    def _people_named(self) -> dict[str, Name]:
        """The names that share a word with someone who speaks, has a title or is addressed, commonest first."""
        counts, roster = self._names.counts, self._roster
        tagged = [who for who in roster.tags if who != "I" and not who.rpartition(" ")[2].islower()]
        names = {name: parse(name) for name in [*(name for name, _ in counts.most_common()), *tagged]}
        sure = {*tagged, *(name for name, parts in names.items() if parts.title or roster.addressed[name] > 1)}
        known = {word for name in sure for word in names[name].words}
        uses = Counter(word for parts in names.values() for word in parts.words)
        return {
            name: parts
            for name, parts in names.items()
            # "Meanwhile Hamidullah" is no name, though the book may never have "meanwhile".
            if known & {parts.words[0], parts.words[-1]}
            and (name in sure or counts[name] > 1 or uses[parts.words[0]] > 1 or self._names.gender(name))
            and not (parts.words[0].endswith("ing") and len(parts.words) > 1 and name not in sure)
        }

    def _gather(self) -> None:
        """Full names come first, then first names, then titles, and last the bare surnames, which say the least."""
        names = self._people_named()
        as_given: defaultdict[str, float] = defaultdict(float)
        for name, (title, words) in names.items():
            if len(words) > 1:
                as_given[words[0]] += self._names.counts[name] + 1
            if len(words) > 1 or title in ("mr", "mrs"):
                as_given[words[-1]] -= self._names.counts[name] / (1 if len(words) > 1 else 3)

        def order(name: str) -> int:
            title, words = names[name]
            return bool(title) if len(words) > 1 else 3 if title else 2 if as_given[words[0]] >= 0 else 4

        bearers: defaultdict[str, list[Figure]] = defaultdict(list)
        for name in sorted(names, key=order):
            title, words = names[name]
            key = words[0] if len(words) == 1 else f"{words[0]} {words[-1]}"
            namesakes = [*bearers[key][:_NAMESAKES], *self._answering(name, names[name])]
            scores = {each: self._fit(name, each, is_given=as_given[words[0]] > 0) for each in namesakes}
            figure = max(scores, key=scores.__getitem__, default=None)
            if figure is None or scores[figure] == -math.inf:
                figure = Figure(given=words[0] if len(words) > 1 and title != "mrs" else "")
            if figure not in bearers[key][:_NAMESAKES]:
                for word in dict.fromkeys([key, words[-1], figure.given]):
                    bearers[word].append(figure)
            self._roster.add(figure, [name], self._names.gender(name))
            figure.titles.add(title)

    def _answering(self, name: str, parts: Name) -> list[Figure]:
        """Those known only by a first name who answer to "Miss Dashwood". A book may never put the two together."""
        if parts.title not in ("mr", "miss") or len(parts.words) > 1:
            return []
        often = [who for who, count in self._roster.answered[name].most_common(3) if count > 3 and " " not in who]
        figures = [self._roster.owners[who] for who in often if who in self._roster.owners]
        return [figure for figure in figures if len(figure.names) == 1 and figure.gender]

    def _fit(self, name: str, figure: Figure, *, is_given: bool) -> float:
        """How likely a namesake is to bear this name too. Families share surnames, so those need evidence."""
        counts, roster = self._names.counts, self._roster
        (title, words), gender = parse(name), self._names.gender(name)
        together, apart = roster.together([name], figure.names), roster.apart([name], figure.names)
        uses = sum(counts[each] for each in figure.names)
        # A narrator mostly keeps to one name for a speaker, so two that each tag many speeches need more evidence.
        rivalry = min(roster.tags[name], roster.tags[figure.given]) / 4
        by_given, is_shown = figure.given == words[0], together >= max(2, 2 * apart, rivalry)
        if gender == figure.gender == "female" and not apart and f"Miss {words[-1]}" not in counts:
            is_shown = is_shown or min(counts[name], uses) > 20  # Two women of one family would have met by now.
        titles = figure.titles - _FAMILIAR
        has_other_title = title not in _FAMILIAR and bool(titles) and title not in titles
        if not figure.may_be(gender) or (has_other_title and (not is_shown or {title, *titles} >= {"miss", "mrs"})):
            return -math.inf
        if title == "mrs" and title not in titles and (figure.gender != "female" or not (is_shown or by_given)):
            return -math.inf  # Mrs. John Hall is not John, and Mrs. Hall may be the mother of Ann Hall.
        if len(words) == 1 and not by_given:
            # A name in constant use meets every other now and then, and one with the same title is likely anyway.
            allowance = min(counts[name], uses) / 40 + 4 * (title in titles and together > 1) + (title != "mrs") / 2
            is_family = figure.given or {f"Mr. {name}", f"Mrs. {name}"} & counts.keys()
            both_speak = figure.given and min(roster.tags[name], roster.tags[figure.given]) > 2
            is_husband = counts[name.replace("Mr", "Mrs")] * 4 > counts[name] > 20 and title not in titles
            if (
                apart > together / 2 + allowance
                or (not title and is_family and figure.gender == "female" and gender != "female")  # A man's, when bare.
                or (title not in ("", "mr", "mrs", "miss", *figure.titles) and figure.given and not is_shown)
                or (title == "mr" and figure.given and (both_speak or is_husband) and not is_shown)  # Father and son.
            ):
                return -math.inf
        is_younger = not by_given and f"{name.partition(' ')[0]} {figure.given}" in counts  # Miss Marianne
        return (
            math.log1p(uses)
            + 2 * math.log((1 + together) / (1 + max(0, apart - counts[name] / 40)))
            + 3 * (by_given == is_given)
            + 2 * (title in titles)
            - 3 * (not title and by_given and "sir" in titles)
            - 1.5 * is_younger
        )

    def _join_short_names(self) -> None:
        """Phil is Philippa and Lizzy is Elizabeth, unless the book sets them side by side."""
        roster = self._roster
        single = [name for name in roster.owners if " " not in name and name != "I"]
        principals = sorted(single, key=lambda name: -roster.tags[name] - roster.addressed[name])[:PRINCIPALS]
        for short in principals:
            stem = _PET_ENDING.sub("", short.lower())
            for name in principals:
                figure, owner = roster.owners[short], roster.owners[name]
                if 2 < len(stem) < len(name) - 1 and stem in name.lower()[: len(stem) + 1] and figure is not owner:
                    together, apart = (
                        roster.together(figure.names, owner.names),
                        roster.apart(figure.names, owner.names),
                    )
                    if owner.may_be(figure.gender) and together >= max(2, 3 * apart):
                        roster.add(owner, figure.names, figure.gender)

    def _join_epithets(self) -> None:
        """A description is a name's if it takes that name's place in conversations more often than they meet."""
        roster = self._roster
        for who, tags in reversed(roster.tags.most_common(PRINCIPALS)):
            if max(roster.replaced[who].values(), default=0) < 2:
                continue
            if who in roster.owners and self._is_epithet(who):
                figure = roster.owners[who]
            elif who.startswith("the ") and not stands_in(who):
                figure = Figure([who], gender_of(who.rpartition(" ")[2]))
            else:
                continue
            for owner, count in roster.votes(figure, roster.replaced).most_common(2):
                is_other = "I" in owner.names or not owner.may_be(figure.gender)
                if count >= max(3, roster.apart(figure.names, owner.names) + 1, tags / 6) and not is_other:
                    roster.add(owner, figure.names, figure.gender)
                    break

    def _is_epithet(self, name: str) -> bool:
        """Whether a name goes with "the", as the Coroner does."""
        if name.islower():
            return True
        is_tag = name != "I" and self._roster.tags[name] > 2 and not parse(name).title
        return is_tag and self._names.narration.count(f"he {name}") * 2 > self._names.counts[name]

    def _enrol(self, figure: Figure) -> None:
        counts, tags = self._names.counts, self._roster.tags
        names = sorted((name for name in figure.names if name != "I"), key=lambda name: -counts[name])
        usual = [name for name in names if counts[name] * 10 >= counts[names[0]]]
        proper = [name for name in usual if len(usual) == 1 or not self._is_epithet(name)] or usual
        label = max(proper, key=lambda name: (tags[name], counts[name], -len(name)), default="Narrator")

        def fullness(name: str) -> tuple[bool, bool, bool]:
            title, words = parse(name)
            is_sure = counts[name] * 50 > min(counts[label], 99) or all(uses[word] > 1 for word in words)
            is_full = len(words) > 1 and len(words[0]) > 1 and is_sure
            return is_full, not title if is_full else name in usual and label.endswith(words[-1]), bool(title)

        uses = Counter(word for name in names for word in parse(name).words)
        fullest = max((name for name in names if not name.islower()), key=fullness, default=label)
        is_narrator, is_elder = "I" in figure.names, bool(figure.titles & ELDERS)
        mention = Mention(label, figure.gender, is_name=True, is_fixed=True, is_narrator=is_narrator, is_elder=is_elder)
        self.mentions |= dict.fromkeys(figure.names, mention)
        self.people[label] = Person(
            fullest, tuple(name for name in names + ["Narrator"] * is_narrator if name != fullest)
        )
        if any(tags[name] or counts[name] > 20 for name in names):
            for title in figure.titles - STAND_INS:
                self._holders[title].append(mention)
