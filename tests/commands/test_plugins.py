import re
import subprocess
import sys
from pathlib import Path

import pytest

import raydaf
from raydaf.errors import InputError
from raydaf.methods.registry import find_methods

PAGE = Path(__file__).parents[2] / "docs" / "adding-a-method.md"


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """The files that the manual shows."""
    for name, text in re.findall(r"^`(\w+\.\w+)`.*?```\w+\n(.*?)```", PAGE.read_text(), re.DOTALL | re.MULTILINE):
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path / "sharpen.py"
    sys.modules.pop("sharpen", None)


def test_the_manuals_method_passes_the_manuals_test(plugin):
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=plugin.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_an_edit_reruns_only_the_plugins_studies_with_the_new_code(trained, plugin, pictures, small, tmp_path):
    options = small | {"task": "alpha:beta", "plugin": plugin, "method": ["sharpen", "tca"], "out": tmp_path / "out"}
    raydaf.sweep(pictures, **options, trials=1)
    plugin.write_text(plugin.read_text().replace("Field(0.3,", "Field(0.25,"))
    raydaf.sweep(pictures, **options, trials=1)
    assert [(job.title.split()[0], job.params.get("strength")) for job in trained] == [
        ("sharpen", 0.3),
        ("tca", None),
        ("sharpen", 0.25),
    ]


def test_a_plugin_that_lost_its_space_is_not_searched(plugin, pictures, small):
    plugin.with_suffix(".yaml").unlink()
    options = small | {"task": "alpha:beta", "plugin": plugin, "method": "sharpen", "set": {"steps": 2}}
    with pytest.raises(InputError, match=r"nothing to search.*sharpen\.yaml"):
        raydaf.sweep(pictures, **options)
    assert raydaf.trial(pictures, **options).params["strength"] == 0.3


def test_an_entry_point_adds_a_method(plugin):
    (installed := plugin.parent / "mine-1.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text("[raydaf.methods]\nkeen = sharpen\n")
    sys.path.append(str(plugin.parent))
    assert find_methods()["keen"].load().__name__ == "Sharpen"
    assert raydaf.list("methods")["keen"] == "Entropy minimisation on the target"
