"""What import-linter cannot see: where a branch, or an option's name, may stand."""

import ast
import re

import pytest
from support import ROOT

PACKAGE = ROOT / "dsn_speech"


def nodes_outside(folder):
    for path in sorted(PACKAGE.rglob("*.py")):
        if not path.is_relative_to(PACKAGE / folder):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                yield f"{path.relative_to(PACKAGE)}:{getattr(node, 'lineno', 0)}", node


def is_question(node):
    is_type_test = isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance"
    return is_type_test or isinstance(node, ast.Compare | ast.Match)


@pytest.mark.parametrize(
    ("folder", "names"),
    [
        (
            "frontends",
            r"'(mfcc|fbank|encoder|npy)'|\b(Mel|Encoder|Precomputed|NoFrontEnd|NO_FRONT_END)\b"
            r"|\b(FeatureFiles|AUDIO)\b|(settings|features)\.kind|front_end is",
        ),
        (
            "tasks",
            r"\.task\b|\.decoder\b|'vectors'|(Phone|Clip|Vector)(Task|Decoder|Training)|(Timed|Clip)Corpus",
        ),
    ],
)
def test_only_its_own_folder_asks_which_kind_it_has(folder, names):
    questions = {
        place: ast.unparse(node) for place, node in nodes_outside(folder) if is_question(node)
    }
    assert len(questions) > 100
    assert {place: text for place, text in questions.items() if re.search(names, text)} == {}


def test_only_the_command_line_speaks_of_its_options():
    texts = [
        (place, node.value)
        for place, node in nodes_outside("cli")
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    option = re.compile(r"(?<!torchrun )(?<![\w-])--[a-z]")
    assert [(place, text) for place, text in texts if option.search(text)] == []
