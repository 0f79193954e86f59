"""Finding an encoder's files: in a folder, in Hugging Face's cache, or by downloading them."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dsn_speech.core.errors import DsnError
from dsn_speech.core.progress import QUIET, Progress
from dsn_speech.frontends.encoder.pretrained import CONFIG, WEIGHTS, read_family

DEFAULT_ENCODER = "openai/whisper-base"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_WHISPER_SIZE = re.compile(r"whisper-[\w.-]+", re.IGNORECASE)
_SECONDS_TO_ANSWER = 5
_STEPS = 100
_ONLY_SAFETENSORS = (
    "No other format is loaded, since others can run code. If you trust the model, save it to a "
    "folder with transformers' save_pretrained, and give that."
)


class UnavailableError(DsnError):
    """An encoder is not on this machine, and cannot be downloaded."""


def full_name(encoder: str) -> str:
    """A folder's absolute path, or else a name on the hub. Whisper's owner may be left out."""
    if not encoder:
        return DEFAULT_ENCODER
    folder = Path(os.path.expanduser(encoder))  # noqa: PTH111 (Path's raises for an unknown user)
    if folder.is_dir():
        return str(folder.absolute())
    return f"openai/{encoder.lower()}" if _WHISPER_SIZE.fullmatch(encoder) else encoder


def encoder_folder(name: str, progress: Progress) -> Path:
    """Where the config and the weights are. If they are cached, the network is not used."""
    if Path(name).is_dir():
        if not (Path(name) / CONFIG).is_file():
            raise DsnError(f"has no {CONFIG}. Give the folder that a model was saved to.", name)
        if not (Path(name) / WEIGHTS).is_file():
            raise DsnError(f"has no {WEIGHTS}. {_ONLY_SAFETENSORS}", name)
        return Path(name)
    if Path(name).exists() or not _HUB_NAME.fullmatch(name) or "--" in name or ".." in name:
        raise DsnError(
            f"encoder {name!r} is neither a folder nor a name on Hugging Face. Give a folder "
            f"with {CONFIG} and {WEIGHTS}, or a name such as {DEFAULT_ENCODER}."
        )
    from huggingface_hub import try_to_load_from_cache

    config, weights = (try_to_load_from_cache(name, file) for file in (CONFIG, WEIGHTS))
    if isinstance(config, str) and isinstance(weights, str):
        return Path(weights).parent
    with _without_telemetry():
        return _download(name, progress)


def layers_at(encoder: str, heights: Sequence[float]) -> tuple[int, ...]:
    """Those of an encoder's layers that lie nearest to these shares of the way up."""
    return read_family(encoder_folder(full_name(encoder), QUIET)).layers_at(heights)


def _download(name: str, progress: Progress) -> Path:
    import huggingface_hub as hub
    from huggingface_hub import errors

    options: dict[str, Any] = {"token": False, "tqdm_class": _bar_for(progress)}
    try:
        # Downloading itself would try again and again, for minutes, if there were no network.
        url = hub.hf_hub_url(name, WEIGHTS)
        size = hub.get_hf_file_metadata(url, token=False, timeout=_SECONDS_TO_ANSWER).size or 0
        progress.say(
            f"downloading the encoder {name} ({size / 1e6:.0f} MB) from Hugging Face, once, into "
            f"{hub.constants.HF_HUB_CACHE}. Nothing of yours is sent"
        )
        read_family(Path(hub.hf_hub_download(name, CONFIG, **options)).parent)
        return Path(hub.hf_hub_download(name, WEIGHTS, **options)).parent
    except DsnError:
        raise
    except errors.RemoteEntryNotFoundError:
        cause = f"is not on Hugging Face as {CONFIG} and {WEIGHTS}. {_ONLY_SAFETENSORS}"
    except errors.RepositoryNotFoundError:
        cause = "is not a public model on Hugging Face. Check the name, or give a folder."
    except Exception as error:  # Which library's errors these are depends on the hub's release.
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        cause = (
            f"is not cached, and could not be downloaded ({reason}). Try again with a network, "
            f"or give as the encoder a folder with its {CONFIG} and {WEIGHTS}."
        )
    raise UnavailableError(f"the encoder {name} {cause}")


@contextmanager
def _without_telemetry() -> Iterator[None]:
    """The hub's client would describe this machine, and takes no argument to stop that."""
    from huggingface_hub import constants

    before = constants.HF_HUB_DISABLE_TELEMETRY
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = before


def _bar_for(progress: Progress) -> type:
    """A tqdm that draws nothing itself, and moves our bar."""
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any):
            super().__init__(*arguments, **options | {"disable": True})
            self._shown = 0
            progress.begin("downloading", _STEPS)

        def update(self, n: float = 1) -> None:
            self.n += n
            while self.total and self._shown < min(_STEPS * self.n // self.total, _STEPS):
                self._shown += 1
                progress.step()

    return Bar
