"""A rough first timing of any language's phones, as the English sounds that their letters suggest.

An even spread is too far off in a long recording for a flat start to recover from it.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np

from dsn_speech.core.phone_sets import is_silence
from dsn_speech.decoding.forced import TimedPhone, align_words
from dsn_speech.decoding.graph import Pronunciations

# Groups of CMU's phones, and the Latin, IPA, Cyrillic and Greek letters that sound like each.
_GROUPS = {
    "sil": "",
    "aa ae ah aw ay": "aɑɐæʌə@аяα",
    "eh ey er": "eɛɜøœеэε",
    "ih iy y": "iyjɪɨʏиыіјιηυ",
    "ao ow oy": "oɔɒоοω",
    "uh uw w": "uwʊɯую",
    "p b": "pbɓпбπ",
    "t d dh": "tdɗʈɖðтдτδ",
    "k g": "kgqɡкгκγ",
    "s z sh zh ch jh": "szʃʒɕʑʂʐʦʧʤсзшжщчцσςζ",
    "f v th": "fvθβɸфвφ",
    "hh": "hxχɦхħ",
    "m n ng": "mnŋɲɳмнμν",
    "l": "lɫʎɭлλ",
    "r": "rɾɹɻʁʀрρ",
}
_GROUP_OF_LETTER = {letter: n for n, letters in enumerate(_GROUPS.values()) for letter in letters}
_PAUSE = 0
_ANY_SPEECH = len(_GROUPS)
# The English model is surer of itself than it should be of another language.
_LEAST_POSTERIOR = 0.003


def group_of(label: str) -> int:
    if is_silence(label):
        return _PAUSE
    return _GROUP_OF_LETTER.get(unicodedata.normalize("NFD", label.lower())[0], _ANY_SPEECH)


def rough_timing(
    posteriors: np.ndarray,
    english_labels: Sequence[str],
    words: Sequence[Pronunciations],
    labels: Sequence[str],
    states: int,
) -> list[TimedPhone]:
    """From the English model's (frames, labels) `posteriors`. Each word is said its first way."""
    members = np.array([[p in group.split() for group in _GROUPS] for p in english_labels])
    scores = np.log(posteriors @ members.astype(np.float32) + _LEAST_POSTERIOR)
    groups = [*map(group_of, labels), _ANY_SPEECH]
    alike = [[[groups[phone] for phone in word[0]]] for word in words]
    timed = align_words(scores.repeat(states, axis=1), alike, states, _PAUSE)
    said = (phone for word in words for phone in word[0])
    pause = groups.index(_PAUSE)
    return [own._replace(phone=next(said) if own.word >= 0 else pause) for own in timed]
