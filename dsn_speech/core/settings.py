"""A recipe and its tables, with each key's default and range. docs/recipes.md explains them."""

from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any, Literal

from dsn_speech.core.constraints import Between, Settings
from dsn_speech.core.errors import DsnError
from dsn_speech.core.model_settings import ModelSettings
from dsn_speech.core.presets import preset

Share = Annotated[float, Between(0, 1)]
Decibels = Annotated[float, Between(-10, 100)]

# The kinds of transcript that spell out their own phones.
NEED_NO_DICTIONARY = ("phones", "letters")


@dataclass(frozen=True)
class CorpusSettings(Settings):
    layout: Literal["auto", "timed", "timit", "kaldi", "clips", "demo"] = "auto"
    tier: str = ""
    map: str = ""
    empty: Literal["auto", "silence", "ignore"] = "auto"
    pattern: str = ""
    transcripts: Literal["auto", "words", "phones", "letters", "none"] = "auto"
    dictionary: str = ""
    channel: Annotated[int, Between(0, 1024)] = 0
    encoding: str = ""
    classes: Literal["auto", "words", "other"] = "auto"
    background: str = ""
    false_alarms: Annotated[float, Between(0, 1000)] = 0.0
    words: tuple[str, ...] = ()
    test_speakers: tuple[str, ...] = ()
    test_pattern: str = ""
    train_share: Annotated[float, Between(1e-4, 1)] = 1.0
    refit: bool = False

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise DsnError(
                f"encoding {self.encoding!r} is not known. Give one such as cp1252, mac_roman, "
                "cp1251 or shift_jis."
            ) from None

    @property
    def expects_transcripts(self) -> bool:
        """Whether the user has said that there are some."""
        return bool(self.dictionary) or self.transcripts not in ("auto", "none")

    @property
    def channel_index(self) -> int | None:
        """Users count channels from 1, and 0 mixes them. A `Source` counts from 0."""
        return self.channel - 1 if self.channel else None


@dataclass(frozen=True)
class FeatureSettings(Settings):
    kind: Literal["mfcc", "fbank", "encoder", "npy"] = "mfcc"
    sample_rate: Annotated[int, Between(4000, 192000)] = 16000
    window_ms: Annotated[float, Between(2, 200)] = 25.0
    hop_ms: Annotated[float, Between(1, 200)] = 10.0
    mels: Annotated[int, Between(4, 256)] = 24
    cepstra: Annotated[int, Between(1, 256)] = 13
    deltas: Annotated[int, Between(0, 2)] = 2
    normalise: Literal["speech", "peak", "live", "none"] = "speech"
    encoder: str = ""
    encoder_layers: tuple[Annotated[int, Between(1, 128)], ...] = ()
    encoder_seconds: Annotated[float, Between(1, 30)] = 16.0
    encoder_mfcc: bool = True
    encoder_precision: Literal["auto", "int8", "bfloat16", "float32"] = "auto"

    @property
    def is_live(self) -> bool:
        """Whether a frame depends only on the sound just before it, and very little after."""
        return self.normalise == "live"


@dataclass(frozen=True)
class LabelSettings(Settings):
    states: Annotated[int, Between(1, 8)] = 3
    state_labels: Literal["thirds", "realigned"] = "thirds"
    fit_refiner: bool = False


@dataclass(frozen=True)
class AugmentSettings(Settings):
    """From `noise` on, each key but `noise_snr` is the share of copies that get that change."""

    copies: Annotated[int, Between(0, 100)] = 0
    pauses: Annotated[int, Between(0, 100)] = 0
    repeats: Annotated[int, Between(0, 100)] = 0
    speed: Annotated[float, Between(0, 0.5)] = 0.1
    voice: Share = 0.0
    padding: Annotated[float, Between(0, 5)] = 0.0
    noise: Share = 0.0
    noise_snr: tuple[Decibels, Decibels] = (10.0, 40.0)
    echo: Share = 0.0
    talk: Share = 0.0
    narrow_band: Share = 0.0
    gain: Share = 0.0
    excerpt: Share = 0.0


@dataclass(frozen=True)
class Recipe(Settings):
    """`model` is the one that `run` trains. `presets` holds the others that `benchmark` trains."""

    name: str = ""
    description: str = ""
    task: Literal["phones", "clips", "vectors"] = "phones"
    seed: Annotated[int, Between(0, 2**32)] = 0
    base: str = ""
    corpus: CorpusSettings = field(default_factory=CorpusSettings)
    features: FeatureSettings = field(default_factory=FeatureSettings)
    labels: LabelSettings = field(default_factory=LabelSettings)
    augment: AugmentSettings = field(default_factory=AugmentSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    presets: dict[str, ModelSettings] = field(default_factory=dict)

    def using(self, name: str) -> "Recipe":
        """This recipe with the model of another preset. Its features and labels stay the same."""
        if name == self.model.preset:
            return self
        return replace(self, model=self.presets.get(name) or preset(name))

    def as_tables(self) -> dict[str, Any]:
        """Every value, under the keys that a recipe's file has."""
        tables = asdict(self) | {"model": self.model.as_table()}
        del tables["presets"]
        if self.presets:
            tables["presets"] = {name: model.as_table() for name, model in self.presets.items()}
        return tables
