"""Whether `train` uses a pretrained encoder, and which."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from dsn_speech.core.errors import DsnError
from dsn_speech.core.progress import Progress
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.frontends.encoder.hub import (
    DEFAULT_ENCODER,
    UnavailableError,
    encoder_folder,
    full_name,
)
from dsn_speech.frontends.kinds import is_pretrained
from dsn_speech.tasks.registry import load_model
from dsn_speech.workflows.options import Place, as_path


class FrontEndRequest(NamedTuple):
    """What the user said of the front end.

    Attributes:
        encoder: "auto", "none", or else a name or a folder.
        base: A model to stack on, "" for none, or None if that was not said.
        keys: Those of [features] that overrides set.
        features: The settings that they give.
    """

    encoder: str
    base: str | None
    keys: Collection[str]
    features: FeatureSettings

    @property
    def is_named(self) -> bool:
        return self.encoder not in ("auto", "none")

    def check(self) -> None:
        encoder_keys = [key for key in self.keys if key.startswith("encoder")]
        if self.base and (self.is_named or encoder_keys):
            other = "`encoder`" if self.is_named else f"features.{encoder_keys[0]}"
            raise DsnError(f"`base` brings its own front end, so {other} cannot. Drop one.")
        if encoder_keys and not is_pretrained(self.features):
            raise DsnError(f"features.kind has no use for features.{encoder_keys[0]}. Drop one.")
        if self.encoder == "none" and is_pretrained(self.features):
            raise DsnError("`encoder='none'` and `overrides` disagree on the encoder. Drop one.")
        fixed = [key for key in self.keys if not key.startswith("encoder_")]
        if self.is_named and fixed:
            raise DsnError(
                f"features.{fixed[0]} fixes the front end, so `encoder` cannot. Drop `encoder`, "
                "and name the encoder with features.encoder."
            )

    def settle(self, progress: Progress) -> tuple[FeatureSettings, list[str]]:
        """The settings that the rest of the recipe must suit, and notes for the results."""
        if self.base:
            front_end = load_model(self.base).front_end
            if self.encoder == "none" and front_end.is_pretrained:
                raise DsnError(
                    "is on an encoder, which `encoder='none'` rules out. Drop one.", self.base
                )
            return front_end.settings, []
        features = self.features
        if self.is_named:
            features = replace(features, kind="encoder", encoder=self.encoder)
        if is_pretrained(features):
            encoder_folder(full_name(features.encoder), progress)
            return features, []
        if self.encoder == "none" or self.base is not None or "kind" in self.keys:
            return features, []
        if self.keys:
            cause = f"It uses MFCCs, since features.{min(self.keys)} is set."
            return features, [f'{cause} For an encoder too, set features.kind to "encoder".']
        try:
            encoder_folder(DEFAULT_ENCODER, progress)
        except UnavailableError as error:
            return features, [f"It uses MFCCs, which make more errors, since {error}"]
        return replace(features, kind="encoder"), []


def encoder_named(encoder: Place | None) -> str:
    if encoder is None or (isinstance(encoder, str) and not encoder.strip()):
        raise DsnError("`encoder` is empty. Give auto, none, a name or a folder.")
    if not isinstance(encoder, str):
        return str(as_path(encoder, "encoder").absolute())
    word = encoder.strip().lower()
    return word if word in ("auto", "none") else encoder.strip()
