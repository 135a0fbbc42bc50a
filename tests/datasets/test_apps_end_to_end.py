from pathlib import Path

import numpy as np
import pytest

import cilbench
from cilbench import CilbenchError
from cilbench.data.dataset import Dataset
from cilbench.datasets.apk.writing import dex_file
from support.apps import app
from support.corpora import samples_of, write_files

pytestmark = pytest.mark.usefixtures("no_figures")

QUICKLY = {"base.epochs": 8, "batch_size": 4}
LENGTH_VIEW = """
import cilbench

view = cilbench.View("values", lambda app, size: [sum(map(len, app.members(".dex").values()))])
"""


def apps(families):
    """A family's apps are alike in their calls, their brightness and their length."""
    files = {}
    for family in families:
        place = "abcde".index(family)
        for n in range(10):
            calls = [f"L{family};->m{call}" for call in range(30)] + [f"Lown;->{family}{n}"]
            filler = np.random.default_rng([place, n]).integers(0, 9, 4096 * (place + 1), np.uint8)
            files[f"{family}/{n}.apk"] = app(dex_file([], calls, (), bytes(filler + 60 * place)))
    return files


@pytest.fixture
def corpus(tmp_path):
    return write_files(tmp_path / "corpus", apps("abc"))


def build(name, source, labels=(), **settings):
    cilbench.build(name, source, labels=labels, settings={"image_size": 16} | settings)
    return Dataset.open(name).card.fingerprint


def train(dataset, **settings):
    cilbench.run("simplecil", dataset, settings=QUICKLY | settings, out="out")
    return "out"


def predicted(model, files, **settings):
    answers = cilbench.predict(model, files, top=1, settings=settings)
    return answers["family"].tolist()


def test_the_split_follows_no_size_or_view_and_a_manifest_restores_it(corpus):
    fingerprint = build("small", corpus, image_size=64)
    assert build("large", corpus, image_size=128) == fingerprint
    assert build("other", corpus, views="tokens,pairs") == fingerprint
    assert samples_of("other")["split"].equals(samples_of("small")["split"])

    reseeded = build("reseeded", corpus, split_seed=1)
    cilbench.export("reseeded", "manifest.csv")
    assert build("restored", corpus, ["manifest.csv"]) == reseeded != fingerprint


@pytest.mark.parametrize("view", ["dex", "tokens", "length.py"])
def test_a_model_encodes_new_apks_in_its_own_view(corpus, view):
    Path("length.py").write_text(LENGTH_VIEW)
    build("mine", corpus, views=["bytes", view])
    model = train("mine", view=Path(view).stem)
    settings = {"view": view} if view.endswith(".py") else {}
    assert predicted(model, corpus, **settings) == sorted("abc" * 10)


def test_a_model_of_ready_made_images_takes_apks_only_when_told_how(tmp_path, corpus):
    for path in corpus.rglob("*.apk"):
        out = tmp_path / "images" / path.parent.name / f"{path.stem}.png"
        out.parent.mkdir(parents=True, exist_ok=True)
        cilbench.image(path).save(out)
    build("mine", tmp_path / "images")
    # Its features are nearly parallel, and bf16 would decide between them.
    model = train("mine", precision="fp32")
    with pytest.raises(CilbenchError, match="--set view=bytes"):
        predicted(model, corpus)
    assert predicted(model, corpus, view="bytes") == sorted("abc" * 10)


def test_learning_from_a_folder_of_mixed_families(tmp_path, corpus):
    build("mine", corpus, views="tokens")
    mixed = write_files(tmp_path / "mixed", apps("ade"))
    grown = cilbench.learn(train("mine"), ["d", "e"], mixed)
    assert predicted(grown, mixed) == sorted("ade" * 10)
