import pytest

from dsn_speech.core.errors import DsnError
from dsn_speech.core.records import Transcript
from dsn_speech.core.settings import CorpusSettings
from dsn_speech.corpora.words.lexicon import is_unknown, lexicon_for, unknown_words


def words(text, **settings):
    return lexicon_for(CorpusSettings(**settings))(Transcript(text))


def said(text, **settings):
    return [
        [" ".join(phones) for phones in word.pronunciations] for word in words(text, **settings)
    ]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("“Don’t,” she SAID—twice...", "don't she said twice"),
        ("‘Bravo!’ Mr. Pickwick (aside) -- yes,no", "bravo mr pickwick aside yes no"),
        ("Twenty-two cafés, 1,000 of 'em at 3:05.", "twenty-two cafés 1,000 of 'em at 3:05"),
        ("one\r\ntwo\u00a0three & four", "one two three & four"),
    ],
)
def test_ordinary_text_is_known_words(text, labels):
    assert " ".join(word.label for word in words(text)) == labels
    assert not unknown_words(words(text))


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("7", "seven"),
        ("1984", "nineteen eighty four"),
        ("2005", "two thousand and five"),
        ("105", "a hundred five"),
        ("007", "oh oh seven"),
        ("21st", "twenty first"),
        ("3.14", "three point one four"),
        ("$5.50", "five dollars and fifty cents"),
        ("50%", "fifty percent"),
        ("10:00", "ten o'clock"),
        ("1990s", "nineteen nineties"),
        ("B2B", "b two b"),
        ("sea-level-rise", "sea level rise"),
    ],
)
def test_digits_and_compounds_are_read_aloud(written, spoken):
    (own,) = said(written)
    assert " ".join(variants[0] for variants in said(spoken)) in own


def test_cmudict_keeps_its_stress_and_its_variants():
    assert said("tomato Pickwick's") == [
        ["T AH0 M EY1 T OW2", "T AH0 M AA1 T OW2"],
        ["P IH1 K W IH2 K S"],
    ]


def test_unknown_words_are_counted_but_remarks_are_not():
    found = words(f"Zzyxq [door slams] the zzyxq <unk> {'9' * 400}")
    assert [is_unknown(word) for word in found] == [True, True, False, True, True, True]
    assert unknown_words(found) == {"zzyxq": 2, "9" * 400: 1}


@pytest.mark.parametrize(
    "text",
    [
        "Öl\t9 l\nÖl\t2: l\nnur\tn u 6\n",
        "öl 1.0 9 l\nöl 0.5 2: l\nnur 1 n u 6\n",
        "öl\t0.99\t0.2\t1.0\t1.1\t9 l\r\nöl\t0,5\t0.2\t1.0\t1.0\t2: l\r\nnur\t1\t0.1\t1\t1\tn u 6",
        ";;; CMU's style\nÖL  9 l\nÖL(1)  2: l # long\n\nNUR  n u 6\n",
        'word,pronunciation\n"öl","9 l"\no\u0308l;2: l\nnur,n u 6,\n',
    ],
)
def test_dictionaries_as_aligners_and_people_write_them(tmp_path, text):
    (path := tmp_path / "d.dict").write_text(text, encoding="utf-8")
    assert said("Öl, nur the", dictionary=str(path)) == [["9 l", "2: l"], ["n u 6"], []]


def test_a_slip_in_one_phone_does_not_turn_cmudict_off(tmp_path):
    (path := tmp_path / "d.txt").write_text("darkk D AA1 R K\nsuut S UU T\n")
    assert said("cat", dictionary=str(path)) == [["K AE1 T"]]


def test_a_dictionary_in_arpabet_adds_to_cmudict_and_outranks_it(tmp_path):
    (path := tmp_path / "d.txt").write_text("zzyxq Z IH1 K S\nthe DH IY1\n<unk> SPN\n")
    assert said("the zzyxq cat", dictionary=str(path)) == [["DH IY1"], ["Z IH1 K S"], ["K AE1 T"]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("cat", "'cat' has no phones"), ("cat\tK AE1 T\tnoun", "has a column after")],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (path := tmp_path / "d.txt").write_text(f"a AH0\n{line}\n")
    with pytest.raises(DsnError, match=f"d.txt:2: {cause}"):
        words("a", dictionary=str(path))


def test_letters_keep_their_marks_and_phones_their_case():
    assert said("Tʰaː, ma:'a ẽ!", transcripts="letters") == [["tʰ aː"], ["m a: ' a"], ["ẽ"]]
    assert said("S s ? a:", transcripts="phones") == [["S"], ["s"], ["?"], ["a:"]]
