"""The phone sets that we know by name, TIMIT's and CMU's, and the maps between them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from dsn_speech.core.records import Segment


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


CMU_TO_IPA = _pairs(
    "aa=ɑ ae=æ ah=ʌ ao=ɔ aw=aʊ ay=aɪ b=b ch=tʃ d=d dh=ð eh=ɛ er=ɝ ey=eɪ f=f g=ɡ hh=h ih=ɪ iy=i "
    "jh=dʒ k=k l=l m=m n=n ng=ŋ ow=oʊ oy=ɔɪ p=p r=ɹ s=s sh=ʃ t=t th=θ uh=ʊ uw=u v=v w=w y=j z=z "
    "zh=ʒ sil=sil"
)
CMU = frozenset(CMU_TO_IPA)
_IPA_TO_CMU = {ipa: phone for phone, ipa in CMU_TO_IPA.items()} | _pairs(
    "ə=ah ɐ=ah ɚ=er ɜ=er ɒ=aa əʊ=ow ʧ=ch ʤ=jh ɫ=l ɾ=t ɨ=ih ᵻ=ih ɦ=hh ʍ=w ɻ=r "
    # The Montreal Forced Aligner's diphthongs, vowels and allophones.
    "aj=ay aw=aw ej=ey ow=ow ɔj=oy əw=ow ʉ=uw a=ae e=ey o=ow c=k ɟ=g ç=hh ɲ=n ʎ=l ɱ=m ʈ=t ɖ=d ʋ=v "
    "ʔ=t ɾ̃=n"
)
# Praat's ASCII spellings of IPA, each after a backslash.
_TRIGRAPHS = _pairs(
    "as=ɑ ae=æ ab=ɒ at=ɐ ef=ɛ er=ɜ ct=ɔ sw=ə sr=ɚ ic=ɪ hs=ʊ vt=ʌ o/=ø oe=œ Oe=ɶ yc=ʏ i-=ɨ u-=ʉ "
    "o-=ɵ e-=ɘ kb=ɞ rh=ɤ mt=ɯ sh=ʃ zh=ʒ ng=ŋ te=θ dh=ð gs=ɡ fh=ɾ rt=ɹ l~=ɫ nj=ɲ n.=ɳ mj=ɱ ?g=ʔ "
    "9e=ʕ c,=ç cf=χ gf=ɣ j-=ɟ jc=ʝ h^=ɦ h-=ħ l-=ɬ lz=ɮ l.=ɭ yt=ʎ wt=ʍ ht=ɥ vs=ʋ ri=ʁ rc=ʀ r.=ɻ "
    "s.=ʂ z.=ʐ t.=ʈ d.=ɖ cc=ɕ zc=ʑ bf=β ff=ɸ ml=ɰ :f=ː .f=ˑ '1=ˈ '2=ˌ ^h=ʰ ^j=ʲ ^w=ʷ ts=ʦ tS=ʧ "
    "hr=˞ ~^=\u0303 |v=\u0329 0v=\u0325 Nv=\u032a nv=\u032f li=\u0361"
)

_CLOSURES = _pairs("bcl=b dcl=d gcl=g pcl=p tcl=t kcl=k")
_BURSTS = {"dcl": ("d", "jh"), "tcl": ("t", "ch")}
_VARIANTS = _pairs(
    "ax=ah ax-h=ah axr=er ix=ih ux=uw hv=hh el=l em=m en=n nx=n eng=ng h#=sil pau=sil epi=sil"
)
TIMIT = (CMU - {"sil"}) | {"dx", "q", *_CLOSURES, *_VARIANTS}
# Kaldi's fold from 61 phones to 39 classes. The glottal stop folds to "", which deletes it.
TIMIT_FOLD = _VARIANTS | dict.fromkeys(_CLOSURES, "sil") | {"ao": "aa", "zh": "sh", "q": ""}

_SILENCES = ("sil", "pau", "h#", "sp", "<sil>", "silence", "<p:>", "epi")
_TO_CMU = _VARIANTS | _CLOSURES | dict.fromkeys([*_SILENCES, "spn"], "sil") | {"dx": "t"}


def is_silence(label: str) -> bool:
    return label.casefold() in _SILENCES


def silence_of(labels: Iterable[str]) -> str | None:
    """The label that stands for a pause, if there is one."""
    return min(
        filter(is_silence, labels), key=lambda s: (_SILENCES.index(s.casefold()), s), default=None
    )


def cmu_phone(label: str) -> str:
    """`label` as one of CMU's phones, without case or stress. Other labels are unchanged."""
    plain = label.lower().rstrip("012")
    plain = _TO_CMU.get(plain, plain)
    return plain if plain in CMU else label


def is_arpabet(labels: Collection[str]) -> bool:
    """Whether they are CMU's phones or silences, in any case and with any stress, but for slips."""
    counts = Counter(labels)
    others = sum(count for label, count in counts.items() if cmu_phone(label) not in CMU)
    has_stress = any(re.fullmatch("[A-Z]{2}[012]", label) for label in counts)
    return others <= (0.4 if has_stress else 0.1) * len(labels) and not is_sampa(counts)


def without_trigraphs(label: str) -> str:
    """`label` as Praat shows it."""
    return re.sub(r"\\(..)", lambda match: _TRIGRAPHS.get(match[1], match[0]), label)


def is_sampa(labels: Collection[str]) -> bool:
    """SAMPA's S and s are two phones. Read as ARPAbet, in which case means nothing, they merge."""
    letters = {label for label in labels if len(label) == 1}
    mixes_cases = any(map(str.isupper, letters)) and any(map(str.islower, letters))
    arpabet = {phone for phone in map(cmu_phone, labels) if len(phone) == 2 and phone in CMU}
    return mixes_cases and len(arpabet) < 3 and all(map(str.isascii, labels))


def english_phones(labels: Collection[str]) -> dict[str, str]:
    """Each label as a CMU phone, from ARPAbet or IPA. One that is neither stays as it is."""
    spelled = {label: _ipa_letters(label) for label in labels}
    table = _IPA_TO_CMU
    # In British IPA ɒ is the vowel of "lot". The aligner's American has it for that of "thought".
    if {"ɚ", "ɝ"} & set(spelled.values()) and "ɔ" not in spelled.values():
        table = table | {"ɒ": "ao"}
    return {
        label: table.get(letters) or (letters if letters in CMU else cmu_phone(label))
        for label, letters in spelled.items()
    }


def _ipa_letters(label: str) -> str:
    """Without marks of length and stress, and diacritics, unless they make it another phone."""
    ipa = without_trigraphs(label).replace("ə˞", "ɚ").replace("ɜ˞", "ɝ")
    if ipa in _IPA_TO_CMU:
        return ipa
    parts = unicodedata.normalize("NFD", ipa.replace(":", ""))
    return "".join(c for c in parts if unicodedata.category(c) not in ("Lm", "Mn", "Sk"))


def to_cmu(segments: Sequence[Segment]) -> tuple[Segment, ...]:
    """Aligner or TIMIT labels as CMU phones.

    A closure joins its own burst, a glottal stop the phone before it, and silences merge.
    """
    merged: list[Segment] = []
    before = ""
    for segment in segments:
        name = segment.label.lower()
        phone = cmu_phone(segment.label)
        touching = bool(merged) and merged[-1].end >= segment.start
        if touching and before in _CLOSURES and name in _BURSTS.get(before, (_CLOSURES[before],)):
            merged[-1] = replace(merged[-1], end=segment.end, label=phone)
        elif touching and (name == "q" or phone == merged[-1].label == "sil"):
            merged[-1] = replace(merged[-1], end=segment.end)
        else:
            merged.append(replace(segment, label="sil" if name == "q" else phone))
        before = name
    return tuple(merged)
