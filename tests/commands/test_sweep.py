import json
import os
import shlex
import shutil

import pyarrow.dataset
import pytest

import raydaf
from raydaf.errors import RaydafError
from raydaf.results.repeating import repeat_command
from raydaf.results.studies import Trial


def stored(out, *columns):
    table = pyarrow.dataset.dataset(out / "trials").to_table()
    return table.sort_by([(name, "ascending") for name in ("method", "task", "number")]).select(columns).to_pylist()


def test_wrong_target_folders_change_the_metrics_and_nothing_else(trained, pictures, small, tmp_path):
    shutil.copytree(pictures, moved := tmp_path / "moved")
    for index, path in enumerate(sorted(moved.glob("beta/*/*"))):
        path.rename(moved / "beta" / ("brick", "leaf", "sky")[index % 3] / f"renamed-{99 - index}.png")
    options = small | {"task": "alpha:beta", "trials": 7, "set": {"steps": 10}}
    for benchmark, out in ((pictures, "true"), (moved, "wrong")):
        raydaf.sweep(benchmark, **options, out=tmp_path / out)
    true, wrong = (stored(tmp_path / out, "study", "params", "score", "predicted") for out in ("true", "wrong"))
    assert len(true) == 5 * 7
    assert true == wrong
    assert stored(tmp_path / "true", "accuracy") != stored(tmp_path / "wrong", "accuracy")

    trained.clear()
    raydaf.sweep(moved, **options, out=tmp_path / "true")
    assert trained == []
    assert stored(tmp_path / "true", "accuracy") == stored(tmp_path / "wrong", "accuracy")


def test_a_benchmark_folder_whose_name_is_not_utf8_is_stored_escaped(trained, pictures, small, tmp_path):
    shutil.copytree(pictures, moved := tmp_path / os.fsdecode(b"caf\xe9"))
    raydaf.sweep(moved, **small, task="alpha:beta", method="tca", trials=1, out=tmp_path / "out")
    assert stored(tmp_path / "out", "benchmark") == [{"benchmark": "caf\\xe9"}]


def test_a_stored_trial_is_repeated_at_its_own_image_size(trained, pictures, small, tmp_path, capsys):
    options = small | {"task": "alpha:beta", "method": "source-only", "out": tmp_path}
    raydaf.sweep(pictures, **options, trials=1, set={"steps": 5})
    repeated = raydaf.trial(pictures, **options | {"image_size": None}, selected=True).fitted.outcome
    assert stored(tmp_path, "score_entropy") == [{"score_entropy": repeated.scores["entropy"]}]
    assert "Changed since then: space." in capsys.readouterr().err


def test_a_sweep_is_extended_and_a_changed_one_says_why_it_starts_anew(trained, pictures, small, tmp_path, capsys):
    options = small | {"task": "alpha:beta", "method": "tca", "out": tmp_path}
    raydaf.sweep(pictures, **options, trials=2)
    raydaf.sweep(pictures, **options, trials=3)
    assert [job.number for job in trained] == [0, 1, 2]
    raydaf.sweep(pictures, **options, trials=1, set={"mu": 2})
    assert "Changed: space" in capsys.readouterr().err
    assert len(stored(tmp_path, "number")) == 4


def test_equal_parameters_are_trained_once(trained, pictures, small, tmp_path):
    raydaf.sweep(pictures, **small, task="alpha:beta", method="nearest-neighbour", out=tmp_path)
    assert len(trained) == 1
    assert [row["repeats"] for row in stored(tmp_path, "repeats")] == [None, *[0] * 15]


def test_a_diverging_trial_is_stored_and_the_sweep_goes_on(trained, pictures, small, tmp_path):
    space = tmp_path / "source-only.yaml"
    space.write_text("parameters:\n  optimiser: sgd\n  learning_rate: [1.0e+30]\n")
    options = small | {"task": "alpha:beta", "method": "source-only", "out": tmp_path / "out"}
    raydaf.sweep(pictures, **options, space=space, trials=2)
    first, second = stored(tmp_path / "out", "status", "error")
    assert (first["status"], second["status"]) == ("ok", "failed")
    assert "Training diverged" in second["error"]
    with pytest.raises(RaydafError, match="1 of 1 studies have no result"):
        raydaf.sweep(pictures, **options, set={"optimiser": "sgd", "learning_rate": 1e30}, trials=1)


def test_a_spent_time_budget_still_gives_a_whole_table(trained, pictures, small, tmp_path):
    report = raydaf.sweep(pictures, **small, suite="pairs", method="tca", time_budget="0s", out=tmp_path)
    assert [job.number for job in trained] == [0] * 6
    assert all(row["complete"] for row in report.rows)


def test_the_reports_command_repeats_a_trial(trained, cli, pictures, small, tmp_path, capsys):
    out = tmp_path / "out"
    report = raydaf.sweep(pictures, **small, task="alpha:beta", method="dann", trials=2, set={"steps": 9}, out=out)
    [study] = report.parts[0].comparison.studies
    words = shlex.split(repeat_command(Trial(study, 1)))[1:]
    paths = {"pictures": pictures, "tiny": small["backbone"]}
    capsys.readouterr()
    code, output, errors = cli(*(paths.get(word, word) for word in words), "--gpus-per-trial", 0)
    row = stored(out, "params", "score")[1]
    assert (code, "differ" in errors) == (0, False)
    assert json.loads(output)["params"] == json.loads(row["params"])
    assert json.loads(output)["scores"]["structure"] == row["score"]


def test_figures_reach_the_page(trained, pictures, small, tmp_path):
    options = {"task": "alpha:beta", "method": "attention-align", "trials": 1, "set": {"steps": 10}}
    page = raydaf.sweep(pictures, **small, **options, figures=True, out=tmp_path).render("html")
    assert page.count("data:image/jpeg") == 8


def test_corrected_labels_reach_the_studies_that_a_sweep_does_not_name(trained, pictures, small, tmp_path):
    shutil.copytree(pictures, data := tmp_path / "data")
    options = small | {"task": "alpha:beta", "trials": 1, "out": tmp_path / "out"}
    raydaf.sweep(data, **options, method=["coral", "tca"])
    before = stored(tmp_path / "out", "accuracy", "truth")
    for path in data.glob("beta/sky/*"):
        path.rename(data / "beta/leaf" / f"sky-{path.name}")
    raydaf.sweep(data, **options, method="coral")
    raydaf.sweep(data, **options | {"out": tmp_path / "fresh"}, method=["coral", "tca"])
    assert stored(tmp_path / "out", "accuracy", "truth") == stored(tmp_path / "fresh", "accuracy", "truth") != before


def test_a_table_names_fixed_parameters_and_selects_without_a_score(trained, pictures, small, tmp_path):
    options = {"method": ["tca", "nearest-neighbour"], "set": {"mu": 2}, "select": "source-validation", "trials": 1}
    report = raydaf.sweep(pictures, **small, **options, task="alpha:beta", out=tmp_path)
    assert "Run with --set mu=2: tca." in report.render("table")
    assert all(row["selected"] is not None for row in report.rows)
