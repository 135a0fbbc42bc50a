"""The frozen protocol, on a tiny backbone with made-up weights."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import interpolate

import cilbench
from cilbench import Backbone, CilbenchError, registry
from cilbench.datasets import demo
from cilbench.models.saved import SavedModel
from cilbench.nn.counting import count_parameters
from cilbench.nn.frozen import FrozenBackbone
from cilbench.nn.parts import bytes_in
from cilbench.nn.precision import has_bf16
from cilbench.running import cache, feature_cache
from cilbench.running.execution import Execution
from cilbench.running.runner import train_base_model
from cilbench.running.setups import Setup
from support.pretrained import build_stripes, striped_images, timm_model, weight_file
from support.simulated_gpu import simulated_gpu

pytestmark = pytest.mark.usefixtures("no_figures")

CPU = torch.device("cpu")


@pytest.fixture
def frozen():
    """The options of a short run."""
    settings = {"backbone": weight_file(), "base.epochs": 2, "ridgemal.width": 100}
    return {"protocol": "frozen", "settings": settings, "device": "cpu"}


@pytest.fixture
def stripes():
    return build_stripes()


@pytest.fixture
def read(monkeypatch):
    """The number of images in each block that a frozen backbone reads."""
    counts, original = [], FrozenBackbone.read
    monkeypatch.setattr(
        FrozenBackbone,
        "read",
        lambda self, images: counts.append(len(images)) or original(self, images),
    )
    return counts


def changed(options, **settings):
    return options | {"settings": options["settings"] | settings}


def features_of(dataset, options):
    setup = Setup.of(dataset, "frozen", options["settings"])
    return setup.jobs(["simplecil"], Execution("cpu"))[0].features


def cached_features():
    return [item for item in cache.items() if item.about.startswith("features: ")]


def test_all_methods_and_seeds_share_one_reading_of_each_sample(stripes, frozen, read):
    options = changed(frozen, epochs=1, compression_epochs=1, width=50, trees=3)
    plan = cilbench.compare(datasets=stripes, dry_run=True, **options)
    assert (set(plan["features"]), read, cache.items()) == ({"to extract"}, [], [])
    results = cilbench.compare(datasets=stripes, **options)
    assert set(results["method"]) == set(registry.names("method"))
    cilbench.run("ridgemal", stripes, **changed(frozen, seed=1, evaluate="validation"))
    assert (sum(read), len(cached_features())) == (48, 1)
    assert set(cilbench.run("replay", stripes, dry_run=True, **frozen)["features"]) == {"cached"}
    assert results.query("method == 'ridgemal'")["top1"].min() == 100


def test_features_are_bands_of_each_depth_and_then_the_output(stripes, frozen):
    features = features_of(stripes, changed(frozen, precision="fp32"))
    features.ensure_complete(CPU)
    grey = torch.tensor(features.dataset.inputs()[:3]).unsqueeze(1) / 255
    model = timm_model()
    inputs = (interpolate(grey, 128, mode="bilinear").expand(-1, 3, -1, -1) - 0.5) / 0.5
    with torch.no_grad():
        last, maps = model.forward_intermediates(inputs)
    pool = torch.nn.functional.adaptive_avg_pool2d
    bands = [min(round(1024 / each.shape[1]), each.shape[2]) for each in maps[:-1]]
    expected = [pool(each, (rows, 1)).flatten(1) for each, rows in zip(maps, bands, strict=False)]
    expected = torch.cat([*expected, last.mean(dim=(2, 3))], dim=1)
    torch.testing.assert_close(torch.tensor(features.array()[:3]), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
def test_a_samples_features_do_not_depend_on_those_read_with_it(name, precision):
    backbone = FrozenBackbone(Backbone(weight_file(name), (128, 128), precision), "bands")
    images = torch.from_numpy(striped_images([20, 20])[0])
    together, order = backbone.read(images), torch.randperm(40)
    assert backbone.read(images[order]).equal(together[order])
    assert backbone.read(images[37:38]).equal(together[37:38])


@pytest.mark.parametrize("damage", [b"", b"half a row", "lost"])
def test_a_stopped_reading_resumes_to_the_same_bytes(stripes, frozen, read, monkeypatch, damage):
    monkeypatch.setattr("cilbench.nn.frozen.PIXELS_ON_A_CPU", 8 * 128**2)
    monkeypatch.setattr(feature_cache, "BATCHES_PER_BLOCK", 1)
    monkeypatch.setattr(feature_cache, "SECONDS_BETWEEN_SAVES", 0)
    features = features_of(stripes, frozen)
    features.ensure_complete(CPU)
    whole = (features.folder / "features.npy").read_bytes()
    cache.prune(0)
    assert not features.is_complete

    def stop_at_the_third(images, side):
        if len(read) == 2:
            raise KeyboardInterrupt
        return images

    read.clear()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(feature_cache, "resize", stop_at_the_third)
        features.ensure_complete(CPU)
    unfinished = features.folder / "unfinished.npy"
    saved = unfinished.read_bytes()
    unfinished.write_bytes(saved[:1000] if damage == "lost" else saved + damage)
    read.clear()
    features.ensure_complete(CPU)
    assert sum(read) == (48 if damage == "lost" else 32)
    assert (features.folder / "features.npy").read_bytes() == whole


def test_features_are_keyed_by_all_that_they_depend_on_and_no_more(stripes, frozen):
    def key(**settings):
        return features_of(stripes, changed(frozen, **settings)).key

    usual = key()
    copy = Path("test_resnet.r160_in1k.safetensors")
    copy.write_bytes(Path(frozen["settings"]["backbone"]).read_bytes())
    assert key(seed=3, plan="3+1", scaling="zscore", backbone=str(copy), image_size=64) == usual
    others = [key(image_size=16), key(frozen_pooling="squares")]
    if has_bf16(CPU):
        others.append(key(precision="fp32"))
    weight_file(seed=1)
    others.append(key())
    assert len({usual, *others}) == 1 + len(others)


def test_features_outlive_a_prune_during_a_run_and_are_read_again_after_one(
    stripes, frozen, monkeypatch
):
    pruned = []
    with monkeypatch.context() as patch:
        start = lambda self, base: pruned.extend(cache.prune(0))  # noqa: E731
        patch.setattr("cilbench.methods.finetune.Finetune.start", start)
        first = cilbench.run("finetune", stripes, out="first", **frozen)
    assert pruned == []
    [item] = cached_features()
    mine = item.entry.folder / "notes.txt"
    mine.write_text("mine")
    assert item.entry.empty()
    assert (cached_features(), mine.read_text()) == ([], "mine")
    second = cilbench.run("finetune", stripes, out="second", **frozen)
    pd.testing.assert_series_equal(first["top1"], second["top1"])


def test_a_task_reads_the_samples_itself_where_no_command_has(stripes, frozen):
    """As on a cluster, where the command that submits the tasks computes nothing."""
    [job] = Setup.of(stripes, "frozen", frozen["settings"]).jobs(["simplecil"], Execution("cpu"))
    train_base_model(job, None, CPU, None)
    assert job.features.is_complete
    assert job.base_model.load().backbone.shape == job.features.array().shape[1:]


def test_workers_give_the_results_of_one_process(stripes, frozen):
    def predictions(out, jobs):
        cache.prune(0)
        cilbench.compare(["simplecil", "replay"], stripes, jobs=jobs, out=out, **frozen)
        return pd.concat(run.predictions() for run in cilbench.load_runs([out]))

    pd.testing.assert_frame_equal(predictions("one", 1), predictions("two", 2), atol=1e-2)


def test_a_saved_model_predicts_and_learns_from_apks_without_the_weights(frozen, tmp_path):
    corpus = demo.generate(tmp_path / "corpus", families=4, largest=40)
    cilbench.build("apks", corpus, settings={"image_size": 64})
    options = changed(frozen, plan="2+1", image_size=48)
    cilbench.run("icarl", "apks", out="out", **options)
    cached = {row.tobytes() for row in features_of("apks", options).array()}
    Path(frozen["settings"]["backbone"]).unlink()
    cache.prune(0)
    [run] = cilbench.load_runs(["out"])
    saved = run.predictions().query("session == 1")
    apks = [corpus / name for name in saved["id"]]
    found = cilbench.predict("out", apks, top=1)
    assert found["family"].tolist() == [run.record.families[rank] for rank in saved["rank1"]]
    np.testing.assert_allclose(found["confidence"], saved["confidence"], atol=1e-2)
    pd.testing.assert_frame_equal(
        cilbench.predict(cilbench.slim("out", "slim"), apks, top=1), found
    )
    [new] = {path.name for path in corpus.iterdir() if path.is_dir()} - set(run.record.families)
    grown = cilbench.learn("out", new, corpus / new)
    assert new in set(cilbench.predict(grown, corpus / new, top=1)["family"])
    memory = SavedModel.open(grown).load("memory")
    assert memory.labels.max() == 3
    assert {row.tobytes() for row in memory.inputs.numpy()} <= cached


def test_a_run_is_charged_for_the_frozen_backbone(stripes, frozen):
    cilbench.run("replay", stripes, out="out", **frozen)
    [run] = cilbench.load_runs(["out"])
    saved, last = SavedModel.open(run.folder), run.record.sessions[-1]
    backbone, model = saved.frozen_backbone(), saved.network()
    assert last.retained_bytes == bytes_in({"a": backbone, "b": model, "c": saved.load("memory")})
    assert last.parameters == count_parameters(backbone) + count_parameters(model)
    assert run.record.inference_ms > 1000 * features_of(stripes, frozen).seconds_per_sample

    def under(memory):
        options = changed(frozen, memory=f"{memory}B")
        cilbench.compare(["replay", "ridgemal"], stripes, out=f"out{memory}", **options)
        return [each.record for each in cilbench.load_runs([f"out{memory}"])]

    budget = last.retained_bytes - 100_000
    for record in under(budget):
        assert bytes_in({"a": backbone}) < record.sessions[-1].retained_bytes <= budget
    for record in under(1000):
        assert record.needed_bytes > bytes_in({"a": backbone, "b": model.backbone})


def test_twins_and_distances_are_those_of_the_images(stripes, frozen):
    cilbench.run("simplecil", stripes, out="frozen", **frozen)
    cilbench.run("simplecil", stripes, protocol="quick", settings={"backbone": "mlp"}, out="plain")
    ours, plain = (cilbench.load_runs([out])[0].predictions() for out in ("frozen", "plain"))
    assert ours["distance"].max() > 0
    pd.testing.assert_frame_equal(*(each[["id", "twin", "distance"]] for each in (ours, plain)))


def test_scaling_is_by_depth_and_knows_the_base_rows_alone(stripes, frozen):
    stream = cilbench.benchmark(stripes, **frozen).stream
    for depth in stream.sessions[0].train.inputs().split(stream.features.widths, dim=1):
        assert depth.mean(dim=0).abs().max() < 1e-3
        assert depth.square().mean() == pytest.approx(1, rel=1e-3)


def test_a_plugins_backbone_may_be_frozen(stripes, frozen):
    Path("own.py").write_text(
        "from torch import nn\n"
        "def backbone(shape):\n"
        "    return nn.Sequential(nn.Conv2d(1, 4, 3), nn.AdaptiveAvgPool2d(4), nn.Flatten())\n"
    )
    cilbench.run("simplecil", stripes, out="out", **changed(frozen, backbone="own.py"))
    assert len(cilbench.predict("out", "stripes.npz", top=1, settings={"backbone": "own.py"})) == 48


def test_tuning_and_studies_read_each_sample_once(stripes, frozen, read):
    trials = cilbench.tune("ridgemal", stripes, trials=2, out="tuning", **frozen)
    Path("study.yaml").write_text("methods: [ridgemal]\ngrid:\n  scaling: [auto, zscore]\n")
    cilbench.ablate("study.yaml", datasets=stripes, out="study", **frozen)
    assert (len(trials), len(cilbench.load_runs(["study"])), sum(read)) == (2, 2, 48)


def test_features_are_read_on_a_gpu_and_kept_apart_from_the_cpus(stripes, frozen):
    cilbench.run("simplecil", stripes, out="cpu", **changed(frozen, precision="fp32"))
    with nullcontext() if torch.cuda.is_available() else simulated_gpu():
        options = changed(frozen, plan="2+1", precision="fp32") | {"device": "cuda"}
        cilbench.run("simplecil", stripes, out="gpu", **options)
        grown = cilbench.learn("gpu", "fam3", "stripes.npz", device="cuda")
    assert len(cached_features()) == 2
    assert cilbench.predict(grown, "stripes.npz", top=4)["family"].nunique() == 4


def test_what_cannot_be_frozen_is_refused(toy, stripes, frozen):
    with pytest.raises(CilbenchError, match="'table' of toy is a table"):
        cilbench.run("replay", toy, **frozen)
    with pytest.raises(CilbenchError, match="resnet18 begins with random weights"):
        cilbench.run("replay", stripes, **changed(frozen, backbone="resnet18"))
    with pytest.raises(CilbenchError, match="frozen_pooling would have no effect"):
        cilbench.run("replay", stripes, settings={"frozen_pooling": "squares"})
    broken = timm_model().state_dict() | {"bn1.bias": torch.full([32], torch.nan)}
    torch.save(broken, "test_resnet.pt")
    with pytest.raises(CilbenchError, match="NaN or infinite"):
        cilbench.run("replay", stripes, **changed(frozen, backbone="test_resnet.pt"))
