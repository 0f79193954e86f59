import pytest

from dsn_speech.cli.printing import in_options


@pytest.mark.parametrize(
    ("library", "command"),
    [
        ("Choose one with `tier`.", "Choose one with --tier."),
        ("Give `out`, or pass `overwrite=True`.", "Give --out, or pass --overwrite."),
        ("Use `device='cpu'`, or `pattern='*'`.", "Use --device cpu, or --pattern '*'."),
        ("`overrides`: `check()` lists more", "--set: `dsn-speech check` lists more"),
        ("has no label '`a`'", "has no label '`a`'"),
    ],
)
def test_a_librarys_message_gets_the_command_lines_terms(library, command):
    assert in_options(library) == command
