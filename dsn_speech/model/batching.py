"""Reading many recordings on every core, and handing them on a batch at a time."""

from collections.abc import Callable, Iterable, Iterator

from dsn_speech.core.errors import DsnError, unreadable
from dsn_speech.core.records import Source
from dsn_speech.core.threads import ahead
from dsn_speech.frontends.front_end import Recording
from dsn_speech.networks.inference import BATCH_FRAMES


def analysed_in_batches(
    sources: Iterable[Source], analyse: Callable[[Source], Recording]
) -> Iterator[list[Recording | DsnError]]:
    """In order. A file that cannot be read has its error in its place."""

    def attempt(source: Source) -> Recording | DsnError:
        try:
            return analyse(source)
        except DsnError as error:
            return error
        except OSError as error:
            return unreadable(error)

    batch: list[Recording | DsnError] = []
    frames = 0
    for result in ahead(attempt, sources, _rough_seconds):
        batch.append(result)
        if isinstance(result, Recording):
            frames += len(result.features)
        del result  # It holds the features, which are large for a long file.
        if frames >= 0.9 * BATCH_FRAMES:
            yield batch
            batch = []
            frames = 0
    if batch:
        yield batch


def _rough_seconds(source: Source) -> float:
    """An upper estimate from the file's size, which is cheaper than opening it twice."""
    bytes_a_second = 8000 if source.path.suffix.lower() in (".wav", ".flac", ".sph") else 2000
    try:
        return source.path.stat().st_size / bytes_a_second
    except OSError:  # Reading it will say what is wrong.
        return 0.0
