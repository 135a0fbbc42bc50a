import argparse
import subprocess
import sys
from pathlib import Path

import pytest
import timm
import torch
from torch.nn.functional import interpolate

import cilbench
from cilbench import Backbone, CilbenchError, Depths, LastBlocks, Samples, infer, registry
from cilbench.nn import weight_files
from cilbench.running import initial_weights
from cilbench.running.provenance import backbone_digest
from support.pretrained import build_stripes, timm_model, weight_file

pytestmark = pytest.mark.usefixtures("no_figures")

SHAPE = (32, 32)
KINDS = ["test_resnet", "test_convnext", "test_efficientnet", "test_vit"]
BRIEFLY = {"base.epochs": 1, "epochs": 1, "compression_epochs": 1, "width": 50, "trees": 3}


@pytest.fixture
def no_hub(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))


def as_timm_would(model, grey):
    """The features of images from 0 to 1, by the recipe in timm's documentation."""
    about = timm.data.resolve_model_data_config(model)
    mean, deviation = (torch.tensor(about[key]).view(3, 1, 1) for key in ("mean", "std"))
    with torch.no_grad():
        maps = model.forward_features((grey.expand(-1, 3, -1, -1) - mean) / deviation)
        return model.forward_head(maps, pre_logits=True)


def features_of(reference, grey):
    return infer(Backbone(reference, grey.shape[2:]), Samples.of(2 * grey - 1, torch.zeros(2)))


@pytest.mark.parametrize("name", KINDS)
def test_a_backbone_has_the_models_weights_and_preprocessing(name):
    grey = torch.rand(2, 1, 160, 160)
    expected = as_timm_would(timm_model(name), grey)
    torch.testing.assert_close(features_of(weight_file(name), grey), expected, atol=1e-4, rtol=1e-4)


def test_a_model_of_one_input_size_gets_that_size():
    grey = 0.3 + 0.4 * torch.rand(2, 1, 32, 32)
    enlarged = interpolate(grey, 160, mode="bicubic", antialias=True)
    file = weight_file("test_vit")
    torch.testing.assert_close(features_of(file, grey), features_of(file, enlarged))


def test_a_model_from_the_hub_is_timms_own_and_is_downloaded_once(monkeypatch):
    grey = torch.rand(2, 1, 64, 64)
    try:
        found = features_of("timm/resnet18.a1_in1k", grey)
    except CilbenchError as error:
        if "could not be downloaded" in str(error):
            pytest.skip("the Hugging Face hub cannot be reached")
        raise
    download = weight_files.hf_hub_download

    def offline(*arguments, local_files_only=False, **options):
        assert local_files_only
        return download(*arguments, local_files_only=True, **options)

    monkeypatch.setattr(weight_files, "hf_hub_download", offline)
    assert features_of("timm/resnet18.a1_in1k", grey).equal(found)
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    torch.testing.assert_close(found, as_timm_would(model, grey), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_model_has_depths_and_a_last_block(name):
    backbone = Backbone(weight_file(name), SHAPE)
    samples = Samples.of(torch.rand(3, 1, *SHAPE), torch.zeros(3))
    depths = len(backbone.layers.depths)
    assert 3 <= depths <= 4
    assert depths * 100 < infer(Depths(backbone, "all"), samples).shape[1] < (depths + 2) * 900
    block = LastBlocks.of(backbone, samples).block
    assert block == f"model.{backbone.layers.model.feature_info[-1]['module']}"


def test_every_method_trains_a_pretrained_backbone_and_its_model_needs_no_weights(no_hub):
    file = weight_file()
    results = cilbench.compare(
        datasets=build_stripes(), protocol="quick", settings=BRIEFLY | {"backbone": file}, out="out"
    )
    assert set(results["method"]) == set(registry.names("method"))
    Path(file).unlink()
    for run in cilbench.load_runs(["out"]):
        assert len(cilbench.predict(run.folder, "stripes.npz", top=1)) == 48


def test_a_model_from_the_hub_predicts_and_learns_without_it(monkeypatch, no_hub):
    with monkeypatch.context() as hub:
        file = weight_file()
        hub.setattr(weight_files, "hf_hub_download", lambda *_, **__: file)
        settings = {"backbone": "timm/test_resnet", "base.epochs": 1, "plan": "2+1"}
        cilbench.run("der", build_stripes(), protocol="quick", settings=settings, out="out")
    Path(file).unlink()
    grown = cilbench.learn("out", "fam3", "stripes.npz")
    assert cilbench.predict(grown, "stripes.npz", top=4)["family"].nunique() == 4


def test_equal_weights_have_one_digest_however_they_are_stored():
    weights = timm_model().state_dict()
    Path("test_resnet.r160_in1k").mkdir()
    stored = {
        "test_resnet.pth": weights,
        "Test_ResNet.pt": {"epoch": 3, "state_dict": weights},
        "test_resnet.r160_in1k/pytorch_model.bin": {f"module.{k}": v for k, v in weights.items()},
        "test_resnet.bin": {k: v for k, v in weights.items() if not k.startswith("fc.")},
    }
    for name, content in stored.items():
        torch.save(content, name)
    digests = {backbone_digest(name, SHAPE) for name in (*stored, weight_file())}
    assert len(digests) == 1
    assert backbone_digest(weight_file(seed=1), SHAPE) not in digests


def test_a_sweep_builds_the_backbone_once_for_its_digest(monkeypatch):
    built, build = [], initial_weights.initial_backbone
    monkeypatch.setattr(
        initial_weights, "initial_backbone", lambda *given: built.append(given) or build(*given)
    )
    settings = {"backbone": weight_file()}
    plan = cilbench.compare(datasets=build_stripes(), settings=settings, seeds=2, dry_run=True)
    assert len(plan) > 30
    assert len(built) == 1


def test_what_follows_a_backbone_does_not_depend_on_whether_it_was_built_before():
    file, draws = weight_file(), []
    for _ in range(2):
        torch.manual_seed(0)
        Backbone(file, SHAPE)
        draws.append(torch.rand(3))
    assert draws[0].equal(draws[1])


def test_bad_names_and_files_are_explained(no_hub):
    Path("test_vit.safetensors").write_text("<html>Not found</html>")
    Path("test_vit.pth").write_text("")
    Path(weight_file()).rename("test_convnext.safetensors")
    Path(weight_file()).rename("mine.safetensors")
    weights = timm_model().state_dict()
    torch.save({"state_dict": weights, "args": argparse.Namespace()}, "test_resnet.pth")
    torch.save([1, 2], "test_resnet.pt")
    torch.save(dict(list(weights.items())[1:]), "test_resnet.bin")
    for reference, message in {
        "timm/resnet81": "timm has no model 'resnet81'. Did you mean 'timm/resnet",
        "timm/resnet18.a1_in2k": "Did you mean 'resnet18.a1_in1k'",
        "resnet50": "Choose from: .* timm/NAME",
        "timm/resnet18.a1_in1k": "could not be downloaded .* named resnet18.a1_in1k.safetensors",
        "resnet18.pth": "does not exist",
        "mine.safetensors": "does not say which model",
        "test_vit.safetensors": "is damaged",
        "test_vit.pth": "is damaged",
        "test_convnext.safetensors": "does not hold the weights of timm's test_convnext",
        "test_resnet.bin": "does not hold the weights .* Missing",
        "test_resnet.pth": "holds more than tensors",
        "test_resnet.pt": "holds no model's state_dict",
    }.items():
        with pytest.raises(CilbenchError, match=message):
            backbone_digest(reference, SHAPE)


def test_a_table_is_refused_before_anything_is_downloaded(toy, no_hub):
    with pytest.raises(CilbenchError, match="needs images"):
        cilbench.run("replay", toy, settings={"backbone": "timm/resnet18"})


def test_a_run_without_a_pretrained_backbone_imports_neither_timm_nor_the_hub(toy):
    code = (
        "import sys, cilbench; cilbench.run('replay', 'toy', dry_run=True);"
        "print({'timm', 'huggingface_hub'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"set()\n"
