import csv
import io
import os
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import raydaf
from raydaf.commands.predict import Answers
from raydaf.data.readers import read_domain
from raydaf.errors import InputError
from raydaf.results.rows import as_csv
from raydaf.training.model import confidence
from tests.cluster.harness import Bench


@pytest.fixture
def flat(pictures, tmp_path):
    """beta's images in one folder, named after their classes."""
    (folder := tmp_path / "flat").mkdir()
    for path in pictures.glob("beta/*/*"):
        shutil.copy(path, folder / f"{path.parent.name} é {path.name}")
    return folder


def labels(text):
    return {row["path"]: row["label"] for row in csv.DictReader(io.StringIO(text))}


def test_the_model_gives_its_labels_again_in_a_new_process_with_an_empty_cache(pictures, tiny_backbone, flat, tmp_path):
    shutil.copytree(tiny_backbone, backbone := tmp_path / "backbone")
    sources = ("--source", pictures / "alpha", "--source", pictures / "gamma")
    with Bench(tmp_path, pictures, backbone) as bench:
        options = ("--backbone", backbone, "--image-size", 32, "--trials", 2, "--gpus-per-trial", 0, "--no-dashboard")
        summary = bench.raydaf("adapt", *sources, "--target", flat, "--out", "out", *options).finish().output
        shutil.rmtree(backbone)
        again = bench.raydaf("predict", "out", flat, RAYDAF_CACHE=tmp_path / "empty", HF_HUB_OFFLINE=1).finish()
    written = (tmp_path / "out/predictions.csv").read_text()
    assert written.startswith("path,label,confidence\n")
    assert labels(again.output) == labels(written)
    assert np.mean([f"/{label} é" in path for path, label in labels(written).items()]) > 0.9
    assert all(part in summary for part in ("Accuracy is unknown", "Least sure images", "gamma"))

    model = raydaf.load(tmp_path / "out")
    images = torch.stack([torch.tensor(np.asarray(Image.open(path))).movedim(2, 0) for path in labels(written)])
    assert model.label(images) == list(labels(written).values())
    torch.testing.assert_close(model(images).sum(1), torch.ones(len(images)))


def test_check_measures_and_changes_nothing(trained, pictures, small, flat, tmp_path):
    options = small | {"source": pictures / "alpha", "target": flat, "trials": 2, "method": "self-training"}
    plain = raydaf.adapt(**options, out=tmp_path / "plain")
    checked = raydaf.adapt(**options, out=tmp_path / "checked", check=pictures / "beta")
    assert (checked.method, checked.params, checked.answers.rows()) == (
        plain.method,
        plain.params,
        plain.answers.rows(),
    )
    right = np.mean([f"/{row['label']} é" in row["path"] for row in plain.answers.rows()])
    assert f"| chosen | {right:.1%} |" in " ".join((tmp_path / "checked/summary.md").read_text().split())


def test_a_file_name_that_is_not_utf8_is_shown_escaped_and_stored_as_it_is(trained, cli, pictures, small, tmp_path):
    (target := tmp_path / "target").mkdir()
    for number, path in enumerate(sorted(pictures.glob("beta/*/[01].png"))):
        shutil.copy(path, target / os.fsdecode(b"caf\xe9 %d.png" % number))
    options = ("--backbone", small["backbone"], "--image-size", 32, "--trials", 1, "--method", "source-only")
    code, output, _ = cli("adapt", "--source", pictures / "alpha", "--target", target, "--out", "out", *options)
    assert code == 0
    assert "xe9" in output
    assert "xe9 0.png" in (tmp_path / "out/summary.md").read_text()
    assert b"caf\xe9 0.png" in (tmp_path / "out/predictions.csv").read_bytes()


def test_predictions_replace_only_earlier_predictions_that_are_no_input(pictures, small, flat, tmp_path):
    raydaf.trial(pictures, **small, task="alpha:beta", method="tca", save=tmp_path)
    for _ in range(2):
        raydaf.predict(tmp_path, flat, out=(earlier := tmp_path / "predictions.csv"))
    (own := tmp_path / "labels.csv").write_text(f"image,class\n{next(flat.iterdir())},sky\n")
    before = earlier.read_bytes(), own.read_bytes()
    refusals = {(own, own): "is an input", (earlier, earlier): "is an input", (flat, own): "something else"}
    for (path, out), cause in (refusals | {(own, flat): "into a file"}).items():
        with pytest.raises(InputError, match=cause):
            raydaf.predict(tmp_path, path, out=out)
    with pytest.raises(InputError, match="is an input"):
        raydaf.adapt(**small, source=pictures / "alpha", target=flat, labelled=earlier, out=tmp_path)
    assert (earlier.read_bytes(), own.read_bytes()) == before


def test_very_sure_answers_keep_their_order(pictures):
    domain, leads = read_domain(pictures / "beta"), torch.linspace(0, 30, 36)
    labels, probabilities = torch.zeros(36, dtype=torch.int64), torch.stack([leads, 0 * leads], 1).softmax(1)
    rows = Answers(domain, "ab", labels, confidence(labels, probabilities, known=2)).rows()
    sure = {row["path"]: row["confidence"] for row in rows}
    found = np.array([sure[str(path)] for path in domain.paths])
    assert (np.diff(found) > 0).all()
    np.testing.assert_allclose(1 - found, (-leads).double().sigmoid(), rtol=0.06)


def test_the_module_names_the_shape_that_it_takes(pictures, small, tmp_path):
    raydaf.trial(pictures, **small, task="alpha:beta", method="tca", save=tmp_path)
    model, image = raydaf.load(tmp_path), torch.zeros(3, 40, 50, dtype=torch.uint8)
    for wrong in (image, image.movedim(0, 2)[None], [image], "photo.jpg"):
        with pytest.raises(TypeError, match=r"\(n, 3, height, width\)"):
            model.label(wrong)


def test_images_that_are_trained_on_cannot_check(pictures, small, flat, tmp_path):
    with pytest.raises(InputError, match="no labelled image that is not also trained on"):
        raydaf.adapt(
            **small,
            source=pictures / "alpha",
            target=flat,
            labelled=pictures / "beta",
            check=pictures / "beta",
            out=tmp_path,
        )


def test_an_open_set_answers_unknown_and_its_model_too(trained, pictures, small, flat, tmp_path):
    shutil.copytree(pictures / "alpha", source := tmp_path / "source", ignore=shutil.ignore_patterns("sky"))
    summary = raydaf.adapt(**small, source=source, target=flat, open_set=True, trials=2, out=tmp_path / "out")
    rows = summary.answers.rows()
    assert np.mean([row["label"] == "unknown" for row in rows if "/sky é" in row["path"]]) > 0.5
    assert [row["label"] for row in raydaf.predict(tmp_path / "out", flat)] == [row["label"] for row in rows]


def test_tiny_and_uneven_folders_work(trained, pictures, small, tmp_path):
    kept = {"one/brick": 1, "one/leaf": 3, "one/sky": 3, "two/Brick": 3, "two/leaf": 3, "few/sky": 2, "some/leaf": 1}
    for (name, count), domain in zip(kept.items(), 3 * ["alpha"] + 2 * ["gamma"] + ["beta", "beta"], strict=True):
        (tmp_path / name).mkdir(parents=True)
        for index in range(count):
            shutil.copy(pictures / domain / name.split("/")[1].lower() / f"{index}.png", tmp_path / name)
    folders = {
        "source": [tmp_path / "one", tmp_path / "two"],
        "target": tmp_path / "few",
        "labelled": tmp_path / "some",
    }
    summary = raydaf.adapt(**small, **folders, trials=2, out=tmp_path / "out")
    assert (summary.method, len(summary.answers.rows())) == ("source-only", 2)
    assert sorted(summary.sources) == ["one", "two"]
    raydaf.report(tmp_path / "out", out=tmp_path / "report.HTML")
    page = (tmp_path / "report.HTML").read_text()
    assert "<html" in page
    assert "raydaf trial" not in page


def test_a_folder_of_the_users_is_never_replaced_by_a_model(pictures, small, flat, tmp_path):
    (tmp_path / "model").mkdir()
    with pytest.raises(InputError, match="in the way"):
        raydaf.adapt(**small, source=pictures / "alpha", target=flat, out=tmp_path)


@pytest.mark.parametrize("mode", ["frozen", "finetune"])
def test_a_saved_trial_labels_as_it_did(pictures, small, tmp_path, mode):
    settings = {"steps": 20, "batch_size": 8} | ({"finetune_steps": 4} if mode == "finetune" else {})
    result = raydaf.trial(
        pictures, **small, task="alpha:beta", method="attention-align", mode=mode, set=settings, save=tmp_path
    )
    rows = raydaf.predict(tmp_path, pictures / "beta")
    assert np.mean([f"/{row['label']}/" in row["path"] for row in rows]) == pytest.approx(result.metrics["accuracy"])


@pytest.mark.parametrize("damaged", ["model.json", "head.safetensors", "backbone/model.safetensors"])
def test_a_damaged_model_is_named(cli, pictures, small, tmp_path, damaged):
    raydaf.trial(pictures, **small, task="alpha:beta", method="tca", save=tmp_path)
    (tmp_path / "model" / damaged).write_text("[1")
    code, _, errors = cli("predict", tmp_path, pictures / "beta")
    assert (code, str(tmp_path / "model") in errors) == (2, True)


def test_a_bucket_is_not_taken_for_a_local_folder(cli, pictures, flat):
    code, _, errors = cli("adapt", "--source", pictures / "alpha", "--target", flat, "--out", "s3://bucket/model")
    assert (code, "local path" in errors) == (2, True)


def test_fine_tuning_follows_a_frozen_search_that_it_must_beat(trained, pictures, small, flat, tmp_path):
    settings = {"steps": 20, "batch_size": 8, "finetune_steps": 3}
    options = {"mode": "finetune", "method": "dann", "trials": 1, "set": settings}
    summary = raydaf.adapt(**small, **options, source=pictures / "alpha", target=flat, out=tmp_path / "out")
    methods = ["source-only", "dann", "source-only (fine-tuned)", "dann (fine-tuned)"]
    assert [finalist.method for finalist in summary.finalists] == methods


def test_numeric_labels_stay_numbers_and_formulas_stay_text():
    rows = [{"label": label} for label in ("-1", "+1", "=1+1", "-1+1")]
    assert as_csv(rows, ["label"]).split() == ["label", "-1", "+1", "'=1+1", "'-1+1"]
