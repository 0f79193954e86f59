"""The phone sets that we know by name, TIMIT's and CMU's, and the maps between them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from dsn_speech.records import Segment


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


CMU_TO_IPA = _pairs(
    "aa=ɑ ae=æ ah=ʌ ao=ɔ aw=aʊ ay=aɪ b=b ch=tʃ d=d dh=ð eh=ɛ er=ɝ ey=eɪ f=f g=ɡ hh=h ih=ɪ iy=i "
    "jh=dʒ k=k l=l m=m n=n ng=ŋ ow=oʊ oy=ɔɪ p=p r=ɹ s=s sh=ʃ t=t th=θ uh=ʊ uw=u v=v w=w y=j z=z "
    "zh=ʒ sil=sil"
)
CMU = frozenset(CMU_TO_IPA)
_IPA_TO_CMU = {ipa: phone for phone, ipa in CMU_TO_IPA.items()} | _pairs(
    "ə=ah ɐ=ah ɚ=er ɜ=er ɒ=aa əʊ=ow ʧ=ch ʤ=jh ɫ=l ɾ=t"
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


def english_phone(label: str) -> str:
    """Like `cmu_phone`, but IPA is understood too, without its length, stress and tie marks."""
    return _IPA_TO_CMU.get(label.translate(dict.fromkeys(map(ord, "ː:ˈˌ\u0361")))) or cmu_phone(
        label
    )


def english_spelling(labels: Collection[str]) -> Callable[[str], str] | None:
    """How to respell `labels` for `to_cmu`, if nearly all are English phones in ARPAbet or IPA."""
    spell = str if all(map(str.isascii, labels)) else english_phone
    english = sum(cmu_phone(spell(label)) in CMU for label in labels)
    return spell if english >= 0.9 * len(labels) else None


def to_cmu(segments: Sequence[Segment]) -> tuple[Segment, ...]:
    """Aligner or TIMIT labels as CMU phones.

    A closure joins its own burst, a glottal stop the phone before it, and silences merge.
    """
    merged: list[Segment] = []
    before = ""
    for segment in segments:
        name, phone = segment.label.lower(), cmu_phone(segment.label)
        touching = bool(merged) and merged[-1].end >= segment.start
        if touching and before in _CLOSURES and name in _BURSTS.get(before, (_CLOSURES[before],)):
            merged[-1] = replace(merged[-1], end=segment.end, label=phone)
        elif touching and (name == "q" or phone == merged[-1].label == "sil"):
            merged[-1] = replace(merged[-1], end=segment.end)
        else:
            merged.append(replace(segment, label="sil" if name == "q" else phone))
        before = name
    return tuple(merged)
