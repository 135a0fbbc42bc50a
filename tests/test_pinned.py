"""A change to what cilbench computes must raise a version, or users' old runs would pass for new.

The data is synthetic. `make pin` records today's values.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import cilbench
from cilbench import registry
from cilbench.datasets.apk.members import Apk
from cilbench.models.saved import SavedModel
from cilbench.running import provenance
from support.detection import QUICKLY, apps

PINNED = Path(__file__).parent / "pinned"

pytestmark = pytest.mark.usefixtures("no_figures")


def agree(values, pinned, tolerance):
    """Another CPU rounds differently. The tolerance is a share of the largest value."""
    if isinstance(pinned, str) or len(values) != len(pinned):
        return values == pinned
    return np.allclose(values, pinned, rtol=0, atol=tolerance * np.abs(pinned).max())


def check(name, constant, values, tolerance=1e-3):
    path, version = PINNED / f"{name}.json", getattr(provenance, constant)
    pins = json.loads(path.read_text()) if path.exists() else {}
    if pins.get(constant) == version:
        known = [key for key in values if key in pins]
        changed = [key for key in known if not agree(values[key], pins[key], tolerance)]
        assert not changed, f"If this is meant, raise {constant} in provenance.py and `make pin`."
    else:
        pins = {}
    current = {constant: version} | values
    if os.environ.get("CILBENCH_PIN"):
        pins = {key: pins.get(key, value) for key, value in current.items()}
        lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in pins.items())
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert pins.keys() == current.keys(), "Run `make pin`."


def rounded(numbers):
    return [float(f"{number:.5g}") for number in numbers]


def final_scores(dataset, settings, methods=()):
    """Per method, its last model's scores for the first and the last test sample."""
    # Not every CPU has bf16.
    settings = settings | {"precision": "fp32"}
    cilbench.compare(methods, dataset, settings=settings, device="cpu", out="out")
    shared = {key: settings[key] for key in settings.keys() & {"backbone", "image_size"}}
    test = cilbench.benchmark(dataset, settings=shared).stream.sessions[-1].test
    models = {
        run.identity.method: SavedModel.open(run.folder) for run in cilbench.load_runs(["out"])
    }
    return {
        name: rounded(cilbench.infer(saved.load("model"), test)[[0, -1]].flatten())
        for name, saved in sorted(models.items())
    }


def test_every_method_on_a_table(toy, quickly):
    check("methods", "RESULTS_VERSION", final_scores(toy, quickly | {"compression_epochs": 2}))


def test_a_resnet_step():
    pixels = np.random.default_rng(0).integers(0, 256, (45, 48, 48), np.uint8)
    np.savez("images.npz", x=pixels, y=np.repeat(range(3), 15))
    cilbench.build("images", "images.npz", settings={"plan": "2+1", "order": "name"})
    # Each step of a ResNet magnifies rounding, so there is only one.
    one_step = {"base.epochs": 0, "epochs": 1, "rate": 0.01}
    settings = one_step | {"backbone": "resnet18", "image_size": 32}
    check("resnet", "RESULTS_VERSION", final_scores("images", settings, "finetune"), 1e-2)


def test_frozen_features():
    pixels = np.random.default_rng(0).integers(0, 256, (45, 48, 48), np.uint8)
    np.savez("images.npz", x=pixels, y=np.repeat(range(3), 15))
    cilbench.build("images", "images.npz", settings={"plan": "2+1", "order": "name"})
    # Its weights come from a fixed seed, so nothing is downloaded.
    Path("drawn.py").write_text(
        "from cilbench.nn import resnet\n\ndef backbone(shape): return resnet.resnet18(shape)"
    )
    settings = {"backbone": "drawn.py", "precision": "fp32"}
    stream = cilbench.benchmark("images", protocol="frozen", settings=settings).stream
    features = stream.sessions[-1].test[:1].inputs().flatten()
    check("frozen", "RESULTS_VERSION", {"features": rounded(features[::64])}, 1e-2)


def test_detectors():
    apps().to_csv("apps.csv", index=False)
    names = ["dnn", "gru", "imdp-hdl"]
    cilbench.detect("apps.csv", names, settings=QUICKLY, device="cpu", out="out")
    scores = {
        run.identity.method: rounded(run.predictions()["score"][:12])
        for run in cilbench.Report.of([Path("out")]).folds
        if run.record.fold == 0
    }
    check("detectors", "RESULTS_VERSION", {name: scores[name] for name in names})


def test_every_view():
    app = Apk((PINNED / "synthetic.apk").read_bytes())
    digests = {
        f"{name} at {size}": str(cilbench.digest(cilbench.load_view(name).view.encode(app, size)))
        for name in registry.names("view")
        for size in (64, None)
    }
    check("views", "VIEWS_VERSION", digests)
