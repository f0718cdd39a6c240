"""What a word can be: closed classes listed here, open ones from LemmInflect's dictionary."""

from functools import lru_cache

from lemminflect import getAllInflections, getAllLemmas


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


BE = word_set("am is are was were isn't aren't wasn't weren't")
DO = word_set("do does did don't doesn't didn't")
HAVE = word_set("have has had haven't hasn't hadn't")
MODALS = word_set(
    "can could may might must shall should will would cannot can't couldn't shouldn't won't "
    "wouldn't"
)
AUXILIARIES = BE | DO | HAVE | MODALS
ARTICLES = word_set("a an the")
DETERMINERS = ARTICLES | word_set(
    "my your his her its our their this these those some any no every each all both many much "
    "most more less few several another other such one's one two three four five six seven eight "
    "nine ten"
)
SUBJECT_PRONOUNS = word_set(
    "i you he she it we they there someone somebody something anyone everyone everything nobody "
    "nothing"
)
PRONOUNS = SUBJECT_PRONOUNS | word_set(
    "me him us them anything myself yourself himself herself itself themselves oneself others"
)
PREPOSITIONS = word_set(
    "about above across after against along among around as at before behind below beneath beside "
    "between beyond by during for from in inside into like near of off on onto outside over "
    "through throughout to toward towards under underneath upon via with within without"
)
SUBORDINATORS = word_set(
    "if when whenever because while after before since although though unless until once so"
)
CONJUNCTIONS = word_set("and or but")
RELATIVES = word_set("that who which whose where")
QUESTION_WORDS = word_set("what which who whom where when why how")
ADVERBS = word_set(
    "not never always often also still just sometimes likely most only ever then now first best "
    "very too really even already"
)
# Verbs that the dictionary also lists as nouns, but which are verbs in most sentences.
USUAL_VERBS = word_set(
    "be do have go get make take give find keep put see say use need want like look feel try buy "
    "eat drink come leave let help cause hold run walk play move turn show start stop call talk "
    "tell ask pay meet sit stand wait stay live work sleep read cut win lose carry catch throw "
    "pull push drive ride fall break build grow produce mean lead pass wear visit watch hope "
    "return kill cry laugh smile fly swim hit wash cook clean open close hang hide fight lay lie "
    "reach save travel increase decrease change release happen result affect check pick spend "
    "share hurt fix burn jump study thank hug kiss yell relax serve set stick sell attempt"
)
MASS_NOUNS = word_set(
    "water air food energy heat light sunlight sound oxygen hydrogen nitrogen carbon dioxide gas "
    "gasoline oil fuel coal iron steel metal gold silver copper wood paper plastic glass rubber "
    "cotton wool leather sand soil dirt dust mud grass ice snow rain wind fire smoke steam vapor "
    "salt sugar flour rice bread meat cheese butter milk coffee tea juice wine beer alcohol blood "
    "hair skin fur money work time space life death love hate anger fear joy pain sleep rest fun "
    "peace war health wealth power force pressure speed weight mass matter motion friction stress "
    "weather nature damage harm help trouble noise growth waste trash garbage soap paint glue ink "
    "tape clay concrete stone protein fat fruit corn wheat pollen nectar tissue warmth pleasure "
    "comfort success failure guilt grief sorrow pride shame relief hunger thirst fatigue sweat "
    "exercise practice art science history chemistry biology education pollution erosion land "
    "radiation evaporation condensation precipitation communication transportation protection "
    "reproduction respiration digestion frustration satisfaction relaxation confusion tension "
    "depression attention inspiration transport temperature cancer sex silence respect trust "
    "excitement entertainment enjoyment boredom freedom chocolate candy soup cream powder foil "
    "breakfast lunch dinner home moisture acid shelter prey color support cash hope luck evolution "
    "mercury industry turf hurt taste stuff rain lightning thunder salad pasta fish honey jam wax "
    "yogurt bacon beef pork lettuce garlic pepper vinegar syrup cereal toast lumber hay straw fog "
    "lava magma silk leather luggage mail music news traffic homework furniture clothing soda"
)
_MASS_ENDINGS = ("ness", "ism", "sis", "ics", "ogy", "ization", "ledge")
_ABSTRACT_ENDINGS = tuple(word_set("ity ing nce ure ion ment age cy try thy th ship ine ide"))
_COUNTED_DESPITE_ENDING = word_set(
    "station question region nation lion onion location apartment instrument department basement "
    "monument cage page village garage cottage package message city community university picture "
    "creature structure machine line engine magazine country mouth month bath path building ring "
    "ceiling painting spring string fence dance ship organism business meeting wedding"
)
_PLURALS = word_set("people police cattle bacteria data we they you i these those both many others")


@lru_cache(maxsize=100_000)
def bare(word: str) -> str:
    return word.strip('.,;:?!"()“”').lower().replace("’", "'")


@lru_cache(maxsize=100_000)
def _lemmas(word: str) -> dict[str, tuple[str, ...]]:
    if not word or (found := getAllLemmas(word)):
        return dict(found) if word else {}
    # The dictionary lacks many compounds, such as "bookcase".
    for cut in range(3, len(word) - 2):
        first, second = word[:cut], word[cut:]
        nouns = getAllLemmas(second).get("NOUN") if getAllLemmas(first) else None
        if nouns and second not in ("land", "ton", "ford", "son", "ley", "den", "bury"):
            return {"NOUN": (first + nouns[0],)}
    return {}


@lru_cache(maxsize=100_000)
def _forms(lemma: str, part: str) -> dict[str, tuple[str, ...]]:
    return dict(getAllInflections(lemma, part))


_CLOSED = DETERMINERS | PRONOUNS | PREPOSITIONS | SUBORDINATORS | CONJUNCTIONS | RELATIVES


def is_known(word: str) -> bool:
    word = bare(word).removesuffix("'s")
    return word in _CLOSED or word in AUXILIARIES or word in QUESTION_WORDS or bool(_lemmas(word))


def is_closed(word: str) -> bool:
    return bare(word) in _CLOSED


def can_be(word: str, part: str) -> bool:
    """Whether the word can be a "NOUN", "VERB", "ADJ" or "ADV". Unknown words are nouns."""
    word = bare(word)
    if word in _CLOSED:
        return False
    return part in _lemmas(word) or (part == "NOUN" and not is_known(word))


def is_adverb(word: str) -> bool:
    word = bare(word)
    return word in ADVERBS or (word.endswith("ly") and can_be(word, "ADV"))


def verb_lemma(word: str) -> str:
    return _lemmas(bare(word)).get("VERB", (bare(word),))[0]


@lru_cache(maxsize=100_000)
def verb_tags(word: str) -> frozenset[str]:
    """The Penn tags that the word has as a verb: VB, VBZ, VBD, VBN or VBG."""
    word = bare(word)
    if word in MODALS or (word in _CLOSED and word != "like"):
        return frozenset()
    tags = set()
    for lemma in _lemmas(word).get("VERB", ())[:1] if word == "found" else _verb_lemmas(word):
        forms = _forms(lemma, "VERB")
        tags |= {tag for tag, spellings in forms.items() if word in spellings}
        if "VBN" not in forms and word in forms.get("VBD", ()):
            tags.add("VBN")
    return frozenset(tags)


def _verb_lemmas(word: str) -> tuple[str, ...]:
    return _lemmas(word).get("VERB", ())


def is_surely_verb(word: str) -> bool:
    if not verb_tags(word):
        return False
    return verb_lemma(word) in USUAL_VERBS or not (can_be(word, "NOUN") or can_be(word, "ADJ"))


def inflect(verb: str, tag: str) -> str:
    lemma = bare(verb) if "VB" in verb_tags(verb) else verb_lemma(verb)
    forms = _forms(lemma, "VERB")
    return (forms.get(tag) or (forms.get("VBD") if tag == "VBN" else None) or (verb,))[0]


def is_plural(noun: str) -> bool:
    noun = bare(noun)
    if noun in _PLURALS:
        return True
    if lemmas := _lemmas(noun).get("NOUN"):
        return lemmas[0] != noun
    return noun not in _CLOSED and noun.endswith("s") and not noun.endswith(("ss", "us", "is"))


def is_countable(noun: str) -> bool:
    """Whether the noun is a singular that needs an article."""
    noun = bare(noun)
    if noun in MASS_NOUNS or noun in _CLOSED or is_plural(noun) or "NOUN" not in _lemmas(noun):
        return False
    if noun in _COUNTED_DESPITE_ENDING or noun.endswith(_MASS_ENDINGS):
        return noun in _COUNTED_DESPITE_ENDING
    # A noun that is listed as its own plural has a mass reading.
    plurals = _forms(noun, "NOUN").get("NNS", ())
    return noun not in plurals or (plurals[0] != noun and not noun.endswith(_ABSTRACT_ENDINGS))


def is_gradable(word: str) -> bool:
    """True of "cold", which is mostly an adjective, and not of "animal"."""
    return "JJR" in _forms(bare(word), "ADJ")


def indefinite_article(word: str) -> str:
    word = bare(word)
    if word.startswith(("uni", "use", "usu", "ute", "uri", "eu", "one", "once")):
        return "an" if word.startswith(("unin", "unim", "unid")) else "a"
    return "an" if word.startswith((*"aeiou8", "hour", "honest", "honor", "heir")) else "a"
