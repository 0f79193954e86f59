"""The command line: parsing and printing. Commands import heavy libraries only as they run."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from dsn_speech import __version__
from dsn_speech.cli import classifying, exporting, inspecting, listening, training
from dsn_speech.cli.printing import warn
from dsn_speech.core.errors import DsnError

_OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    name="dsn-speech",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "token_normalize_func": str.lower},
)
for command in (
    classifying.classify,
    classifying.align,
    listening.listen,
    training.train,
    training.run,
    training.benchmark,
    training.recipes,
    inspecting.evaluate,
    inspecting.check,
    inspecting.features,
    exporting.export,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"dsn-speech {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """Speech classification with Deep Stacking Networks. Try: dsn-speech run demo"""


def main() -> None:
    # Importing torch makes very many objects that last. Searching them for garbage, again and
    # again and then at exit, would take a fifth of a short command's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="dsn-speech")
    except DsnError as error:
        message = str(error)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        message = f"{place}{error.strerror or error}. Check the path and the free disk space."
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "memory" not in str(error):
            raise
        message = "out of memory. Lower model.width or model.batch_size, or split long recordings."
    warn(f"error: {message}")
    sys.exit(1)
