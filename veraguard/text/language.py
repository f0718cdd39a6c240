"""Recognise text that is clearly not English. In doubt it is English, and so gets checked."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that English shares with a neighbour ("a", "in", "is", "was", "no") are in neither set.
_ENGLISH = _words(
    """the and are it its that this these those with from for you your they their them she his
    be been were have not can cannot would should could but or at by which who what when there
    than because into about our my if does did means said"""
)
_FOREIGN = _words(
    # German
    """der die das den dem des ein eine einen einem einer und ist sind nicht ich sie wir ihr es
    mit auf für von zu zum zur im aus bei auch sich wird werden kann können haben sehr gern oder
    aber wie wenn dass nach noch nur kein keine mein meine heute über """
    # French
    """le la les un une du de et est sont pas ne je tu il elle nous vous ils elles dans sur avec
    qui que ce cette ces au aux très mais ou à être fait peut mon ses leur c'est n'est j'ai """
    # Spanish, Portuguese and Italian
    """el los las una unos y en del al por para con se su sus muy pero como más está están este
    esta esto hay lo yo mi tiene son cuando o os um uma é são não em da dos na nas ao com muito
    mais eu ele ela você seu sua tem è e gli di che non sono della nel nella sul molto più anche
    questo questa ha ho si dei delle alla """
    # Dutch and the Scandinavian languages
    """het een van zijn niet ik op voor dat te ook naar heeft erg zeer wordt aan maar deze
    och är att det som på inte jag ett og er ikke jeg av af til har """
    # Polish, Czech, Romanian, Finnish, Turkish, Indonesian and Latin
    """jest nie się że z w jak jsou și cu ja ei ovat että bir ve bu için çok değil yang dan
    adalah ini itu tidak dengan untuk dari saya sunt"""
)
_NAME_PARTICLES = _words(
    "al da de del della den der des di dos du e el la las le les los van von y"
)
_NON_LATIN = re.compile(r"[^\W\d_a-zA-Z\u00aa-\u02ff\u1e00-\u1eff\u2070-\u218f]")
_LATIN = re.compile(r"[a-zA-Z]")
_LOAN_ACCENTS = str.maketrans("", "", "éèêâûîïñç’²³")  # café, piñata, crème brûlée
_ELISION = re.compile(r"(?:[ldjn]|qu)['’][a-zà-ÿ]{2}")


def is_english(text: str, words: list[str]) -> bool:
    """Weigh the common words and accents of other languages against common English words."""
    lowered = [word.lower() for word in words]
    english = sum(word in _ENGLISH for word in lowered)
    if text.isascii():
        if _FOREIGN.isdisjoint(lowered):
            return True
    else:
        non_latin = len(_NON_LATIN.findall(text))
        # One character of Chinese or Japanese says about as much as three Latin letters.
        if non_latin * (1 if english or "is" in lowered else 3) > len(_LATIN.findall(text)):
            return False
    foreign = set()
    for index, (word, lower) in enumerate(zip(words, lowered, strict=True)):
        if index and word != lower:  # a name, or capitals
            continue
        if lower in _FOREIGN or _ELISION.match(lower):
            if not _is_in_name(words, index):
                foreign.add(lower)
        elif word == lower and not word.replace("’", "").isascii():
            foreign.add("é" if word.translate(_LOAN_ACCENTS).isascii() else word)
    return len(foreign) < 2 or len(foreign) <= 2 * english


def _is_in_name(words: list[str], index: int) -> bool:
    """As in "Leonardo da Vinci" and "Los Angeles"."""
    if words[index : index + 2] == ["et", "al"]:
        return True
    if words[index].lower() not in _NAME_PARTICLES or index + 1 == len(words):
        return False
    if index == 0:
        return words[0] not in ("Der", "Den") and words[1][0].isupper()
    return words[index - 1][0].isupper() and (
        words[index + 1][0].isupper() or words[index + 1] in _NAME_PARTICLES
    )
