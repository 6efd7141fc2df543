"""The English words that name, describe and address people."""

NOT_A_NAME = (
    r"(?:I|He|She|It|We|They|You|The|An?|His|Her|My|Our|Their|This|That|These|Those|There|Then|But|And|So|Yet|Now|When"
    r"|As|At|In|On|With|After|For|If|No|One|(?:Some|Every|No)(?:one|body|thing)?|What|Here|All|Both|Presently|Oh?|Ah"
    r"|Meanwhile|However|Yes|Nay|Aye?|God|Heavens?|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day)\b"
)
_REST_OF_WORD = r"(?:(?<=[OD])['’][A-Z])?+[^\W\d_]*+(?:-[^\W\d_]++){0,2}+"
_SHORTENED = r"(?:(?<=\b[MD]r)|(?<=\b(?:Mrs|Mme|Col|Rev))|(?<=\b(?:Ms|St))|(?<=Mlle|Capt|Prof)|(?<=\b[A-HJ-Z]))\."
#: Capitalised words in a row. It starts with a plain set of letters, which lets a search skip ahead.
CAPITALS = (
    rf"[A-ZÀ-Þ]{_REST_OF_WORD}"
    rf"(?:(?:{_SHORTENED})? (?:(?:de|van|von) (?:der? |la )?)?(?!{NOT_A_NAME})[A-ZÀ-Þ]{_REST_OF_WORD}){{0,3}}+"
)


def _table(**groups: str) -> dict[str, str]:
    return {word: group for group, words in groups.items() for word in words.split()}


_RANKS = "captain colonel major general admiral lieutenant sergeant inspector superintendent constable reverend squire"
#: Each title, and the one that it is a form of.
TITLES = {
    **{word: word for word in f"{_RANKS} sir lord lady dame uncle aunt father mother brother sister cousin".split()},
    **{word: word for word in "king queen prince princess duke duchess count countess judge nurse".split()},
    **_table(mr="mr mister monsieur m herr signor señor don master massa", mrs="mrs madame madam mme frau signora ms"),
    **_table(miss="miss mademoiselle mlle", doctor="dr doctor", professor="prof professor"),
    **_table(captain="capt", colonel="col", reverend="rev"),
}
GENDERS = _table(
    male=f"{_RANKS} mr sir lord uncle father brother king prince duke count man boy gentleman fellow lad husband son "
    "nephew papa dad lordship youth chap landlord waiter butler",
    female="mrs miss lady dame aunt mother sister queen princess duchess countess woman girl wife daughter niece mamma "
    "mama mum mom ma'am ladyship maid widow landlady hostess",
)
#: The titles and the relations of someone old enough to be married.
ELDERS = frozenset(
    f"{_RANKS} mr mrs sir lord lady dame doctor uncle aunt father mother husband wife papa mamma mama ladyship".split()
)
#: "Her sister" and "the young man" are most often someone who has a name, and not always the same one.
STAND_INS = frozenset(
    "uncle aunt father mother husband wife papa mamma mama ladyship lordship brother sister son daughter niece nephew "
    "cousin friend companion other latter former girl lady gentleman youth fellow host hostess guest visitor lover "
    "interlocutor interlocutress child".split()
)


#: Common first names, for people of whom the narration says too little to tell.
FIRST_NAMES = _table(
    male="albert alfred andrew anthony arthur ben bill bob charles daniel david dick edmund edward frank fred "
    "frederick george harry henry hugh jack jacob james jim joe john joseph joshua luke mark martin matthew "
    "michael mike ned nicholas oliver patrick paul peter philip ralph richard robert roger samuel simon "
    "stephen thomas tom walter william",
    female="agnes alice amy ann anne annie beatrice betty caroline catherine charlotte claire daisy dorothy edith "
    "eleanor elizabeth ellen emily esther ethel eve fanny florence frances grace hannah harriet helen isabel "
    "jane janet jenny judith kate katherine kitty louise lucy mabel maggie margaret marie marion mary maud "
    "molly nancy polly rachel rose ruth sally sarah sophie susan violet",
)


def stands_in(description: str) -> bool:
    words = description.split()
    return words[0] not in ("a", "an") and (words[-1] in STAND_INS or "young" in words or "little" in words)


def gender_of(word: str) -> str:
    return GENDERS.get(TITLES.get(word, word), "")
