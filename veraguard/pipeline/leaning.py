"""Tells whether a sentence needs the one before it in order to mean what its writer meant."""

import re
from collections.abc import Iterator

from veraguard.pipeline import words as english
from veraguard.pipeline.wording import normalise
from veraguard.pipeline.words import ends_in_s, is_content, is_plural, pattern, stem

SINGULAR = frozenset({"it", "its"})
PLURAL = frozenset({"they", "them", "their", "theirs"})
MALE = frozenset({"he", "him", "his"})
FEMALE = frozenset({"she", "her", "hers"})
_PERSONAL = SINGULAR | PLURAL | MALE | FEMALE
_POSSESSIVE = frozenset({"its", "their", "his", "her"})
_DEMONSTRATIVE = frozenset({"this", "that", "these", "those", "such"})
_VERB_STEMS = frozenset(map(stem, english.REPORTING_VERBS | english.LINKING_VERBS))
_SUMMING_UP = frozenset(map(stem, english.SUMMING_UP_NOUNS | english.KIND_NOUNS))
_PAST = frozenset({"made", "led", "gave", "took", "kept", "meant", "said", "went", "left", "ate"})

_BEFORE_A_PREDICATE = frozenset({"do", "never", "always", "please", "just", "stay", "feel"})

_TIME = re.compile(
    r"(?:every|each|once|twice|next|last|all|most)(?: \w+)? "
    r"(?:morning|evening|night|day|week|time)s?"
)
_TOKEN = re.compile(r"\w+(?:-\w+)*|'\w+|[,;:—–(]")
_BE = r"""(?: (?:\w+ly|also|often|always|never|still|just|not|can|could|may|might|will
    |would|'ll|has))*
    [ ](?:'s|is|was|be|been|gets?|got|getting|becomes?|seems?|feels?)
    (?: (?:\w+ly|also|often|always|never|still|just|not|very|too|so|quite|much|more|most|less
        |getting|almost|now|even|well|far))*"""
_DUMMY_IT = pattern(
    rf"""it(?:
        {_BE} (?:
            (?:rain|snow|hail|drizzl|pour|thunder)ing|sunny|cloudy|windy|rainy|foggy|stormy|overcast
            |\d+(?: : \d+)? ?(?:[ap] ?m|degrees outside)
            |time|late|early|noon|midnight|\w+ o 'clock|\w+day|night|morning|winter|summer|autumn
            |(?:cold|hot|warm|cool|dark|light|chilly|humid|freezing)(?:er|r
                |ter)? (?:outside|out|today
                |tonight|here|at night|after sunset|in (?:the )?(?:winter|summer|desert|arctic
                    |january|february|june|july|august|december))
            |an? (?:\w+ )?(?:day|night|morning|evening)
            |worth (?:not|remember|mention|know|check|ask|consider)ing
            |(?:important|essential|necessary|vital|crucial|best|better|wise|unwise|advisable|normal
                |common|possible|impossible|recommended|advised|polite|rude|illegal|wrong|customary
                |natural|tempting|an? \w+ (?:idea|habit|practice)|a mistake)
                [ ](?:for (?:\w+ ){{1,3}})?(?:not |never )?to
            |(?:eas(?:y|ier)|hard(?:er)?|difficult|safer?|unsafe|dangerous|good|bad
                |nice|fun|fine|ok|okay
                |healthy|unhealthy|helpful|useful|cheaper|faster|smart|risky)
                [ ](?:for (?:\w+ ){{1,3}})?(?:not )?to
                [ ](?:rest|sleep|exercise|walk|swim|run|relax|breathe|cry|ask|wait|be|stay|go
                    |\w+ (?!(?:and|or|in|on|at|with|for|from|when|if|because|raw|\w+ly
                        |every|daily)\b)\w+)
            |(?:\w+|no \w+|an? (?:\w+ )?(?:fact|myth|misconception|shame|pity)|common knowledge)
                [ ](?:that|whether|why|how)
        )
        |(?: (?:\w+ly|often|never|also|can|may|might|will|would|does|did|not))* (?:
            rain(?:s|ed)?|snow(?:s|ed)?|(?:seems|appears|turns out|follows) (?:that|as
                |like)|turns out
            |(?:helps?|pays?|hurts?|makes? sense) to|matters?|depends on (?:how|what|whether|your?)
            |(?:takes?|took|costs?) (?:\w+ ){{1,7}}(?:to|for)
        )
    )\b"""
)
_IDIOMS = pattern(
    r"""\b(?:when it comes to|take it easy|believe it or not|as it (?:happens|were)
    |(?:makes?|made|making|finds?|found) it (?:more |less |much )?\w+ (?:for \w+ )?to(?= \w+ \w)
    |^(?:as )?they say|(?:this|these|those) (?:day|morning|evening|afternoon|week|month|year)s?
    |those (?:who|with|of us)|such as|(?:hope|if) (?:this|that|it) helps
    |(?:no|number|step|day|at|plus|minus|times|is|equals|by|from|chapter|part) one|one by one
    |one (?:should|must|can|cannot|may|might)(?! be)
    |one (?:another|or|and|to|plus|minus|times)(?: one)?|(?:loved|little) ones
    |also (?:known|called|referred)|not only .*? also|here and there|out there)\b"""
)
# "Milk is also a drink." says something of whatever stands before it. One more tip does not.
_FURTHER_POINT = re.compile(r"(?:^|\b(?:you|we|i|_)(?: '?\w+)? )also\b")
_OPENS_BY_LEANING = pattern(
    rf"""(?:\w+ : )?(?:(?:and|but|yet|however|then) (?:, )?)?(?:
        so(?! (?:far|many|much|long|few|little)\b|-)|which (?:is|means|makes|explains)
        |for (?:example|instance)|in other words|in (?:contrast|turn)(?! to)|by contrast
        |on the other hand|conversely|likewise|similarly|if (?:so|not)|as such
        |because(?!.*,)|here (?:'s|is) why|others|another (?:is|one|reason|example)|nor
        |(?:both|each|some|many|most|all|neither|either|none|several) (?:is|are|was
            |were|has|have|can|do|will|make|contain|grow|taste|eat|need|weigh)
        |the (?:{"|".join(sorted(english.KIND_NOUNS))})s? (?:is|are|was|were|has|have|can)
        |(?:\w+ ){{1,3}}(?:is|are) (?:similar|the same|no different)$
        |(?:yes|true|correct|right|really|exactly|indeed|seriously|honest)(?: , (?:really|indeed))?$
        |answer : true
    )\b"""
)
_LINKS_BACK = pattern(
    r"""\b(?:therefore|thus(?! far)|hence|consequently|accordingly|as a (?:result
        |consequence)(?! of)
    |also|instead(?! of)|otherwise|(?:too|as well|either)(?=$| ,)|(?:do|does|doing
        |did) (?:so|the same)
    |the (?:latter|former(?=$| (?:,|is|are|has|have|can|\w+s)\b))|the same (?:is|goes|applies|holds)
    |(?:drink|eat|take|swallow|give \w+) (?:(?!of )\w+ ){1,4}
        (?:glass|cup|spoonful|(?:tea|table)spoon|lit(?:re|er)|dose|serving|handful)(?:e?s)?
        (?=$| (?:a|per|each|every|daily|before|after|with|twice)\b)
    |(?<!is )(?<!are )there(?=$| (?:,|in|on|at|for|every|all|and)\b))\b"""
)


def leans_back(sentence: str, earlier: str, settled: frozenset[str] = frozenset()) -> bool:
    """Whether `sentence` refers to `earlier` or is drawn from it.

    `settled` are pronouns that are known to mean something else.
    """
    text = " ".join(_tokens(sentence))
    if _OPENS_BY_LEANING.match(text):
        return True
    text = _IDIOMS.sub("_", _DUMMY_IT.sub(lambda found: "_" + found[0][2:], text))
    text = _FURTHER_POINT.sub(lambda found: found[0].removesuffix("also") + "_", text)
    for link in _LINKS_BACK.finditer(text):
        if not _has_full_clause(text[: link.start()].split()):
            return True
    tokens, mentioned = text.split(), {stem(word) for word in _tokens(earlier) if is_content(word)}
    for index, word in enumerate(tokens):
        if word not in _PERSONAL | _DEMONSTRATIVE | {"one", "ones"} or word in settled:
            continue
        before, after = tokens[:index], tokens[index + 1 :]
        if word in _PERSONAL:
            leans = not _has_antecedent(word, before, after)
        elif word in _DEMONSTRATIVE:
            leans = _points_back(word, before, after, mentioned)
        else:
            leans = (word == "ones" or _stands_alone(word, after)) and not _has_full_clause(before)
        if leans:
            return True
    return False


def subject_pronouns(sentence: str) -> frozenset[str]:
    """The forms of the pronoun that a sentence opens with, if it does."""
    tokens = _tokens(sentence)
    if not tokens or _DUMMY_IT.match(" ".join(tokens)):
        return frozenset()
    return next(
        (each for each in (SINGULAR, PLURAL, MALE, FEMALE) if tokens[0] in each), frozenset()
    )


def names_nothing(sentence: str) -> bool:
    """Whether a later pronoun would reach past this sentence: "Wow!", "It is raining."."""
    text = _DUMMY_IT.sub("", " ".join(_tokens(sentence)))
    content = [word for word in text.split() if is_content(word)]
    return not content or (len(content) == 1 and sentence.endswith(("!", "?")))


def has_plural(sentence: str) -> bool:
    """Whether a sentence has a noun that a later "ones" could stand for."""
    return any(map(_may_be_plural, _nouns(_tokens(sentence))))


def _tokens(sentence: str) -> list[str]:
    text = normalise(re.sub(r"\bIT\b", "computing", sentence)).replace("can't", "can not")
    tokens = _TOKEN.findall(text.replace("won't", "will not").replace("n't", " not"))
    if tokens[1:2] == ["it"] and tokens[0] in english.AUXILIARIES:  # "Is it raining?"
        tokens[:2] = "it", tokens[0]
    return tokens


def _clauses(tokens: list[str]) -> list[list[str]]:
    """Cut at commas and conjunctions. The last clause, which may be empty, is still open."""
    clauses: list[list[str]] = [[]]
    for index, word in enumerate(tokens):
        # As in "Peel an apple to eat it", but not "Add salt to it".
        opens_purpose = word in ("to", "by", "without") and index + 1 < len(tokens)
        if (
            word == "to"
            and index
            and tokens[index - 1].removesuffix("s") in english.VERBS_BEFORE_TO
        ):
            opens_purpose = False
        if word in english.CLAUSE_OPENERS or (opens_purpose and is_content(tokens[index + 1])):
            clauses.append([])
        else:
            clauses[-1].append(word)
    return clauses


def _is_remark(clause: list[str]) -> bool:
    """Whether a clause has no topic to offer: "In summer", "Tip", "Doctors say"."""
    return (
        len(clause) < 2
        or clause[-2:] in (["tell", "you"], ["tells", "you"], ["advise", "you"], ["urge", "you"])
        or (clause[0] in english.PREPOSITIONS and not english.AUXILIARIES.intersection(clause))
        or _reports(clause)
        or bool(_TIME.fullmatch(" ".join(clause)))
    )


def _reports(clause: list[str]) -> bool:
    return clause[-1].removesuffix("s") in english.REPORTING_VERBS


def _has_full_clause(before: list[str]) -> bool:
    return any(not _is_remark(each) and any(_nouns(each)) for each in _clauses(before)[:-1])


def _nouns(clause: list[str]) -> Iterator[str]:
    """The words of a clause that may be nouns: its content words, less the likely verb."""
    clause, verb_is_due = [word for word in clause if not word[0].isdigit()], False
    for index, word in enumerate(clause):
        previous, following = clause[index - 1] if index else "", "".join(clause[index + 1 :][:1])
        if word in english.PERSONS or word == "_" or (not index and word in _BEFORE_A_PREDICATE):
            verb_is_due = True
        elif not is_content(word) or (verb_is_due and word in english.LINKING_VERBS):
            continue
        elif verb_is_due and previous not in english.DETERMINERS | english.PREPOSITIONS:
            verb_is_due = False
        elif previous in ("is", "are", "was", "were") or stem(word) in _VERB_STEMS:
            continue
        elif index or _may_be_plural(word) or not following or _is_finite_verb(following):
            yield word
            verb_is_due = (
                is_plural(word) and index <= 1 and bool(following) and is_content(following)
            )


def _may_be_plural(word: str) -> bool:
    return is_plural(word) or word in english.SAME_IN_PLURAL


def _is_finite_verb(word: str) -> bool:
    return word in english.AUXILIARIES or ends_in_s(word) or word.endswith("ed") or word in _PAST


def _has_antecedent(pronoun: str, before: list[str], after: list[str]) -> bool:
    *earlier, own = _clauses(before)
    clauses = [each for each in earlier if not _is_remark(each)]
    # Only these can mean the subject of their own clause: "Bread has holes in it."
    is_reflexive = own[-1:] in (["around"], ["behind"], ["towards"], ["toward"]) or (
        own[-1:] in (["in"], ["on"], ["inside"]) and ("has" in own or "have" in own)
    )
    opens_relative = pronoun == "they" and len(own) > 2 and is_plural(own[-1])
    if pronoun in _POSSESSIVE or is_reflexive or (opens_relative and not _is_remark(own)):
        clauses += [own, *(each for each in earlier if len(each) == 1 and ":" not in before)]
    if pronoun in MALE | FEMALE:  # A speaker can be the topic: "Mary said she was tired."
        speakers = [each for each in [*earlier, own] if len(each) > 1 and _reports(each)]
        clauses += [each[-2:-1] for each in speakers]
    openers = english.SUBORDINATORS | (english.PREPOSITIONS if pronoun in _POSSESSIVE else set())
    if len(before) == 1 and before[0] in openers and "," in after:
        # The noun may follow: "When it freezes, water expands."
        main = after[after.index(",") + 1 :]
        describes_subject = before[0] not in (
            "when",
            "whenever",
            "if",
            "once",
            "as",
            "until",
            "unless",
        )
        subject = (
            main[1:3] if describes_subject and main[:1] in (["the"], ["a"], ["an"]) else main[:2]
        )
        if len(subject) == 2 and (is_plural(subject[0]) or _is_finite_verb(subject[1])):
            clauses.append(subject[:1])
    nouns = [noun for clause in clauses for noun in _nouns(clause)]
    if pronoun in PLURAL:
        is_pair = "and" in before and len(earlier) > 1 and len(earlier[0]) < 3 and len(nouns) > 0
        return is_pair or any(_may_be_plural(noun) for noun in nouns)
    if pronoun == "it":
        nouns = [noun for noun in nouns if noun not in english.HUMAN_NOUNS]
        if own[-1:] in (["drink"], ["eat"], ["swallow"]):  # "Fill a glass and drink it."
            nouns = [noun for noun in nouns if noun not in english.VESSELS]
    return any(not is_plural(noun) for noun in nouns)


def _stands_alone(word: str, after: list[str]) -> bool:
    """Whether "this", "these" or "one" is a pronoun, with no noun of its own."""
    if not after:
        return True
    following, then = after[0], "".join(after[1:2])
    if not is_content(following):
        return not following[0].isdigit() and not (word == "one" and following == "of")
    if then in english.AUXILIARIES:
        return False
    if word in ("these", "those"):
        return following in english.COMMON_VERBS or not any(map(is_plural, _noun_phrase(after)))
    is_past = following.endswith("ed") and not (then and is_content(then))
    return ends_in_s(following) or is_past or following in _PAST


def _noun_phrase(after: list[str]) -> list[str]:
    """The words after a determiner, up to its noun."""
    phrase: list[str] = []
    for word in after[:4]:
        if word in ("a", "an", "of") or word[0].isdigit():
            continue
        if not is_content(word):
            break
        phrase.append(word)
        if is_plural(word):
            break
    return phrase


def _points_back(word: str, before: list[str], after: list[str], mentioned: set[str]) -> bool:
    if after[-1:] == [":"] and len(after) == 1:  # "Try this:"
        return False
    if word == "that" and before and after and after[0] != ",":
        # After any other word it opens a clause: "animals that swim", "know that ice melts".
        follows_preposition = before[-1] in english.PREPOSITIONS - {"out", "up"}
        if not follows_preposition and before[-1] not in (",", ":", "and", "but", "yet"):
            return False
    if _has_full_clause(before):
        return False
    if word != "such" and _stands_alone(word, after):
        return True
    own = {stem(each) for each in before}
    return any(stem(each) in (mentioned | _SUMMING_UP) - own for each in _noun_phrase(after))
