import tomllib

from support import ROOT

from dsn_speech.workflows.recipes import load_recipe


def test_recipes_lists_each_with_its_description(cli):
    listed = dict(line.split(maxsplit=1) for line in cli("recipes").out.splitlines())
    files = {
        p.stem: tomllib.loads(p.read_text(encoding="utf-8")) for p in ROOT.glob("recipes/*.toml")
    }
    assert listed == {name: values["description"] for name, values in files.items()}


def test_a_printed_recipe_is_the_bundled_one(cli, tmp_path):
    (tmp_path / "timit.toml").write_text(cli("recipes", "TIMIT").out, encoding="utf-8")
    assert load_recipe(tmp_path / "timit.toml") == load_recipe("timit")
    assert "Did you mean 'timit'" in cli("recipes", "timmit", status=1).err
