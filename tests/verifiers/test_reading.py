from veraguard.verifiers.claims import Reading
from veraguard.verifiers.reading import RecentReadings


def test_only_sentences_that_were_not_met_lately_are_read():
    asked = []

    def reader(sentences):
        asked.append("".join(sentences))
        return [Reading({each: 1}, {}, []) for each in sentences]

    recent = RecentReadings(3)
    for sentences in ["aba", "bc", "ad", "ab", "uvwxy\ud800", "ya"]:
        found = recent.read(list(sentences), reader)
        assert "".join(key for each in found for key in each.kinds) == sentences
    assert asked == ["ab", "c", "d", "b", "uvwxy\ud800", "a"]
