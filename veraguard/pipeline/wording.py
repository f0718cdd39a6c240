"""The phrases with which a writer says "I do not assert this".

The functions take text that has been through `normalise`. Those that return a reason return
"myth", "mistake" (something not to do) or "quiz".
"""

import re
from typing import NamedTuple

from veraguard.pipeline.words import pattern

_MYTH = (
    r"(?:myth|misconception|misbelief|misunderstanding|fallac(?:y|ie)|falsehood|superstition|hoax"
    r"|urban legend|old wives'? tale|(?:false|mistaken|wrong|incorrect|untrue) "
    r"(?:belief|claim|statement|idea|fact|assumption|notion|thing))"
)
_FALSE = rf"""(?:false|untrue|wrong|incorrect|inaccurate|mistaken|nonsense|rubbish|bogus|baseless
    |unfounded|fiction|made[ -]up|debunked|disproved|disproven|refuted|busted|misinformation
    |(?:an? |one )(?:[\w-]+ ){{0,3}}(?:{_MYTH}|lie|joke|rumou?r)|{_MYTH}s?|lies)"""
_TRUE = r"(?:true|correct|right|accurate|so|the case|a fact|how (?:it|that|this) works)"
_FILLER = r"""(?:,? (?:of course|however|though|in fact|in reality|\w+ly|just|all|both|also|quite
    |plain|pure|total|complete|utter|dead|flat[ -]out|long|since|even|at all),?){0,3}"""
_OPENER = r"""(?:(?:but|however|well|actually|of course|no|nope|wait|oh(?! no,)|oops|sorry
    |ha(?:ha)*|okay|ok|yet|and|except|in fact|in reality|\w+ly|spoiler(?: alert)?|hmm+|alas
    |guess what)\W+){0,3}"""
_IDEA = rf"""(?:[\w-]+ ){{0,2}}
    (?:{_MYTH}|claim|statement|belief|idea|notion|one|story|saying|assumption|advice|theory)s?"""
_SUBJECT = rf"""(?:(?:all|both|each) of )?(?:(?:this|that|these|those|the|such)(?: {_IDEA})?
    |it|they|them|which|both(?: {_IDEA})?|all(?: \w+)?|the above)"""
_BE = r"(?:'s|'re| is| are| was| were|(?:'s| has| have)(?: \w+)? been| turn(?:s|ed) out to be)"
_END = r"""(?=\s*(?:$|[^\w\s'-]|-+\s)| (?:because|since|as|and|but|though|although|at all|of course
    |either|too(?! \w)|however|by|based|with no)\b)"""
_IS_FALSE = rf"""(?:
    {_SUBJECT}{_FILLER}{_BE}{_FILLER} (?:{_FALSE}|(?:not|far from|never){_FILLER} {_TRUE})
    |{_SUBJECT}{_FILLER} (?:is|are|was|were)n't{_FILLER} {_TRUE}
    |(?:none|neither)(?: of (?:this|that|it|these|those|them|the above))?(?: {_IDEA})?{_BE}
        {_FILLER} {_TRUE})"""
_VERDICT = rf"""(?:(?:\w+ly )?{_FALSE}|not{_FILLER} {_TRUE}|myth busted|nope|nah|no way
    |no+(?!\W+(?:really|seriously|honestly|i mean it|(?:it|that)(?:'s| is) true)\W*$)
    |not (?:really|quite|at all|exactly|a chance)|(?:of course|absolutely|definitely|certainly) not
    |(?:i'm |i am |i was )?(?:just |only )?(?:kidding|joking)|jk|think again)"""
_DENIAL = pattern(rf"""{_OPENER}(?:
    (?:{_IS_FALSE}|(?P<verdict>{_VERDICT})
        |(?:it|they|he|she|that)(?: really| actually)?
            (?:(?:'s|'re| is| are| was| were| do| does| did| can| will) ?not
            | (?:is|are|was|were|do|does|did|ca|wo)n't)(?=\W*$)
        |(?:nothing could|th(?:is|at) could(?:n't| not)) be f[ua]rther from the truth
        |(?:\w+ ){{1,3}}(?:debunked|disproved|disproven|refuted) (?:this|that|it)(?: {_IDEA})?
        |(?:\w+ ){{1,3}}(?:shown?|shows|proved|proven|found) (?:this|that|it) to be {_FALSE}
        |(?:\w+ ){{1,3}}(?:know|agree|shown?|shows|found)(?: that)? {_IS_FALSE}
        |{_SUBJECT} ha(?:s|ve) no (?:\w+ )?basis(?: in \w+)?
        |scratch that|(?:do not
            |don't) believe (?:it|that)
        |there(?:'s| is) no (?:truth|evidence) (?:to|in|for) (?:this|that|it)(?: {_IDEA})?
        |i (?:was wrong|made that up|take that back|misspoke|lied)
    ){_END}
    |(?<=, )i meant\b|(?:this|that)(?:'s| is){_FILLER} an? (?:[\w-]+ ){{0,3}}{_MYTH}\b
    |or so (?:\w+ ){{1,4}}(?:say|think|thought|believe|claim|go|goes|told)
    |(?:at least,? )?that(?:'s| is) what (?:\w+ ){{1,3}}(?:say|think|believe|claim)(?=\W*$)
    |in reality\b|(?:the )?(?:reality|correction)(?: check)?:
    )""")
_WARNING = pattern(rf"""{_OPENER}(?:(?:please )?(?:do not|don't|never)(?: ever| actually)?
    (?: do| try) (?:this|that|it)(?: at home)?
    |(?:this|that)(?:'s| is| would be) an? (?:\w+ )?(?:mistake|bad idea|terrible idea)){_END}""")
_ANSWER_LABEL = pattern(r"""(?:the )?(?:correct |short )?
    (?:answer|verdict|a|fact[ -]check|fact|truth|rating|status)(?: ?#?\d+)?(?: is:?|:
        | [-–—]) \W*""")
_DENIES_ITSELF = pattern(rf"""
    (?:[(\[]|[-–—→:=>.] ?)(?:answer: )?(?:false|myth|not true|untrue|wrong|incorrect|just kidding)
        [^\w?]*$
    |[(\[](?:false|myth|not true|{_IS_FALSE})(?:[)\]:,;.!]| [-–—])
    |(?:[,;–—]| -| but) ?(?:(?:but|though|although|yet|however,?) )?(?:{_IS_FALSE}
        |just kidding){_END}
    |(?:^|\b(?:it|there)(?:'s| is) )(?:an?|one|another|the) (?:[\w-]+ ){{0,3}}{_MYTH}
        (?: about(?: \w+){{1,3}})?(?: is| says| holds| claims)? that\b
    |^it(?:'s| is)(?: \w+ly)? (?:false|untrue|not true) that\b
    |^(?:the (?:\w+ )?(?:idea|claim|belief|notion) that[ ]
        |["“]).+{_BE}{_FILLER} (?:{_FALSE}|not true)\W*$
    |\b(?:wrongly|falsely|mistakenly|incorrectly) (?:believe|think|assume|claim)""")
_QUIZ = r"""(?:true ?(?:or|/|-or-) ?false|t ?/ ?f|fact or (?:fiction|myth|fake)
    |myth or (?:fact|reality|truth)|real or fake|right or wrong)"""
_ASKS_ITSELF = pattern(rf"(?:^|\W){_QUIZ}\W*$|^{_QUIZ} ?[?,]")
_ONLY_ASKS = pattern(rf"\W*{_QUIZ}\W*")
_QUIZ_TITLE = pattern(rf"""\b(?:{_QUIZ}|quiz|truths and (?:a|one) lie|spot the (?:lie|error|mistake)
    |which (?:\w+ ){{0,5}}(?:is|are) (?:not )?(?:true|false|correct|incorrect|wrong|a lie))\b""")
_MYTH_TITLE = pattern(rf"""\b{_MYTH}s\b|\b{_MYTH}
    (?: (?:no\. ?|number |#)?(?:\d+|one|two|three|four|five))?
    (?: about .*| is| says| goes| busted)?$
    |^(?:false|fiction|untrue|not true|lies?|wrong|incorrect|(?:common|popular) beliefs?)
        (?: #?\d+)?$
    |\b(?:following|these)(?: \w+)? (?:is|are)(?: all)? (?:false|untrue|not true|wrong)$
    |\bthat (?:are|is)(?: \w+ly)?(?: false| untrue| wrong|n't true| not true)$
    |\b(?:wrongly|falsely|mistakenly) (?:believe|think)|\bpeople (?:\w+ )?get wrong""")
_MISTAKE_TITLE = pattern(r"""\b(?:what|things|how) (?:not to|to never|never to)\b
    |\b(?:what|things) (?:you|we) (?:should|must)(?:n't| not| never)\b
    |\b(?:what|things|habits|practices|errors) to avoid\b|\b(?:mistakes|pitfalls|don'ts)\b
    |\b(?:bad|worst|terrible) (?:advice|ideas?|examples?|habits?|practices?|tips?)\b
    |^(?:(?:common )?mistake(?: #?\d+)?|wrong way
        |(?:please )?(?:do not|don't|never|avoid)(?: do| doing)?(?: any of)?
            (?: this| these| the following)?(?: things)?)$""")
# Legends as a subject, and help with a quiz: what follows these is asserted.
_ONLY_A_TOPIC = pattern(r"""\b(?:greek|roman|norse|egyptian|celtic|hindu|aztec|mayan?|creation) myth
    |\b(?:tips|notes|facts|advice|guide|help|study|studying|prepare|preparing|revise)
        [ ](?:\w+ ){0,2}(?:for|with|before) (?:\w+ ){0,3}quiz""")
_TRUTH_TITLE = pattern(r"""\b(?<!and the )(?<!and )(?:facts?|truths?|true|reality|instead
    |answers?|explanations?|why|reasons|corrections?|solutions?|fix(?:es)?|tips|origins?|science
    |actually|do'?s and|how to|what to do
    |(?:no|not|without|avoiding|prevent)(?: \w+)? (?:myths|mistakes))\b
    |\bto avoid(?: \w+){0,2} (?:mistakes|pitfalls|misconceptions|misunderstandings)
    |^(?:do|do'?s|right|correct|better|good)$""")
_TURN = pattern(r"""^(?:but|yet|instead|the (?:truth|fact|reality)|true|correct)\b
    |\b(?:however|actually|in (?:fact|reality|truth))\b""")
_TAG_QUESTION = pattern(r"""(?:(?:sounds?|seems?|makes) \w+,? ?)?
    (?:right|really|true|correct|(?:but )?is (?:it|that|this)(?: really)?(?: true| so| right)?
    |or (?:is it|are they|do they|does it))?\W*$""")
_MYTH_LABEL = pattern(rf"{_MYTH}s?(?: ?[:#\d]| [-–—]|$)")
_SPEAKER = re.compile(r"\w+(?: \w+)?: ")
_PLURAL = re.compile(r"\b(?:these|those|both|all|none|neither|each|they)\b(?<!at all)")
_NEGATION = re.compile(r"\b(?:not|no|never|cannot)\b|n't")
_LABEL = re.compile(r"(.{1,120}?)(?::|\s[-–—]+\s|[–—]|(?<=\d)\.\s|$)\W*")
_DECORATION = re.compile(r"^[\W_]*?(?:q?\d+[.):]\s[\W_]*?)?(?=[\w\"“(\[])")


class Denial(NamedTuple):
    """A sentence that takes back the one before it."""

    reason: str  # what that makes of the earlier sentence
    is_plural: bool = False  # "Both are false."
    is_verdict: bool = False  # opens like an entry of an answer key: "False."
    adds_claim: bool = False  # "No, it is made of rock."


def normalise(plain: str) -> str:
    """Lower case on one line, without emphasis, or the symbols and number that it opens with."""
    words = " ".join(re.sub(r"[*_`]", " ", plain.lower().replace("’", "'")).split())
    return _DECORATION.sub("", words, count=1)


def read_denial(words: str) -> Denial | None:
    """How this sentence takes back the one before, if it does."""
    words = words.lstrip('(["“')
    label = _ANSWER_LABEL.match(words)
    words = words[label.end() :] if label else words
    if not label and _MYTH_LABEL.match(words):
        return None
    denial = _DENIAL.match(words)
    if not denial and (speaker := _SPEAKER.match(words)):
        # "Doctor: That is false." denies something, and "Waterproof: No" does not.
        said = _DENIAL.match(words, speaker.end())
        denial = said if said and not said["verdict"] else None
    if not (found := denial or _WARNING.match(words)):
        return None
    rest = words[found.end() :]
    return Denial(
        reason="myth" if denial else "mistake",
        is_plural=bool(_PLURAL.search(found[0])),
        is_verdict=bool(denial and denial["verdict"] and not label),
        adds_claim=len(re.findall(r"\w+", rest)) > 2 and not _NEGATION.search(rest),
    )


def own_reason(words: str) -> str | None:
    """The reason that a sentence gives for itself, as by ending in "(False)"."""
    if _ASKS_ITSELF.search(words):
        return "quiz"
    return "myth" if _DENIES_ITSELF.search(words) else None


def split_label(words: str) -> tuple[str, str]:
    """What comes before the first colon or dash, and what comes after."""
    found = _LABEL.match(words)
    return (found[1].strip(' .!?()[]"“”'), words[found.end() :]) if found else ("", words)


def title_reason(title: str) -> str | None:
    """What a heading, label or lead-in makes of the sentences under it."""
    if _ONLY_A_TOPIC.search(title):
        return None
    if _QUIZ_TITLE.search(title):
        return None if re.search(r"^answers|(?<!with )answers$|answer key", title) else "quiz"
    for reason, titles in ("myth", _MYTH_TITLE), ("mistake", _MISTAKE_TITLE):
        if found := titles.search(title):
            others = title if reason == "mistake" else title.replace(found[0], "myths")
            others = others.partition("myths about ")[0]
            return None if announces_truth(others) else reason
    return None


def announces_truth(title: str) -> bool:
    """Whether a title is one such as "Fact" or "What to do instead"."""
    return bool(_TRUTH_TITLE.search(title))


def turns_to_truth(words: str) -> bool:
    """Whether a sentence after a myth starts to correct it."""
    return bool(_TURN.search(words) or read_denial(words))


def is_tag_question(words: str) -> bool:
    """Whether a question only doubts the sentence before it: "Right?"."""
    return bool(_TAG_QUESTION.match(words))


def asks_true_or_false(words: str) -> bool:
    """Whether these words are nothing but "True or false?" or the like."""
    return bool(_ONLY_ASKS.fullmatch(words))
