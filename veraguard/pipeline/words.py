"""Classes of English words, enough to guess at a sentence's nouns without a parser."""

import re


def pattern(source: str) -> re.Pattern[str]:
    """Compile a long pattern, less its line breaks and indentation. Other spaces count."""
    return re.compile(re.sub(r"\n *", "", source))


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


AUXILIARIES = _words(
    """is are was were am be been being has have had does do did can cannot could will would shall
    should may might must 's 're 'll 'd 've 'm"""
)
DETERMINERS = _words(
    "a an the my your our his her its their some any no every each much many most more few all both"
)
PREPOSITIONS = _words(
    """about above across after against along among around at before behind below beneath beside
    between by despite down during for from in inside into like near of off on onto out outside
    over per through to toward towards under unlike up upon with within without"""
)
SUBORDINATORS = _words(
    "although though because since while whereas when whenever if once as unless until"
)
CLAUSE_OPENERS = SUBORDINATORS | _words(
    ", ; : — – ( and but or so yet then than that which who where before after"
)
ADVERBS = _words(
    """not never always often also just even still too very quite again now today daily well alone
    sometimes however therefore thus instead here there first next please too else soon ahead"""
)
PERSONS = _words("i you we")
PRONOUNS = PERSONS | _words(
    """me us it they them he she him this these those one ones what how why everyone anyone someone
    nobody something anything nothing everything"""
)
FUNCTION_WORDS = AUXILIARIES | DETERMINERS | PREPOSITIONS | CLAUSE_OPENERS | ADVERBS | PRONOUNS

LINKING_VERBS = _words("feel get become look seem stay want need try")
REPORTING_VERBS = _words(
    """say said show showed shown suggest think thought believe find found know agree recommend warn
    claim confirm prove note remember report argue advise sure"""
)
# Words that are far more often verbs than nouns after "these", "this" or "one".
COMMON_VERBS = (
    LINKING_VERBS
    | REPORTING_VERBS
    | _words(
        """make made led gave took kept meant let help include contain come go give take keep grow
        provide allow cause mean tend taste melt live eat prevent protect require produce form
        create reduce improve offer work weigh cost last happen occur vary range"""
    )
)
IRREGULAR_PLURALS = _words("people children men women mice geese teeth feet cattle police bacteria")
SAME_IN_PLURAL = _words("fish sheep deer species series")
# Nouns that stand for what was just said, whatever its words were.
SUMMING_UP_NOUNS = _words(
    """fact reason way case process property effect phenomenon idea method trick technique approach
    quality ability trait feature behavior behaviour result discovery claim mean respect"""
)
# Nouns that name again, by its kind, something just mentioned: "the liquid", "these animals".
KIND_NOUNS = _words(
    """animal creature mammal bird insect reptile pet plant fruit vegetable food drink beverage
    liquid fluid substance material chemical metal mineral mixture drug medicine medication
    product device tool object item stuff"""
)
HUMAN_NOUNS = _words(
    "child kid person man woman friend guest patient doctor parent mother father teacher student"
)
VESSELS = _words("glass cup mug bottle bowl plate spoon")
# Verbs after which "to" opens no new clause: in "Kids love to pet them", "them" is not the kids.
VERBS_BEFORE_TO = _words("love like want need tend try prefer hate learn have used seem able")
_NOUNS_IN_LY = _words("family jelly belly lily supply assembly italy")


def is_content(word: str) -> bool:
    """Whether a word may be a noun, a verb or an adjective."""
    is_adverb = word.endswith("ly") and word not in _NOUNS_IN_LY and not word.endswith("fly")
    return word[0].isalpha() and word not in FUNCTION_WORDS and not is_adverb


def ends_in_s(word: str) -> bool:
    """Whether a word has the ending of a plural noun or of a singular verb."""
    return len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is"))


def is_plural(word: str) -> bool:
    return ends_in_s(word) or word in IRREGULAR_PLURALS


def stem(word: str) -> str:
    """The same for a regular noun's singular and plural."""
    word = word[:-1] if ends_in_s(word) else word
    return word.removesuffix("e").removesuffix("y").removesuffix("i")
