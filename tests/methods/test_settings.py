"""A method's or detector's setting that would be ignored or capped is an error."""

import inspect
import shutil

import pytest

from cilbench import CilbenchError, registry
from cilbench.config.merging import validate
from cilbench.methods.bic import BiCConfig
from cilbench.methods.detectors.imdp_hdl import ImdpHdlConfig, WithoutSelection
from cilbench.methods.protomal import ProtoMalConfig


@pytest.mark.parametrize(
    ("config", "settings", "reason"),
    [
        (BiCConfig, {"held_out": 0.9}, "0.5"),
        (ProtoMalConfig, {"alpha": 0.3, "fusion": "none"}, "only fusion=weighted"),
        (ImdpHdlConfig, {"report_epochs": [10, 50]}, "ends after epochs=40"),
        (ImdpHdlConfig, {"trials": 5, "rate": 0.1}, "chooses rate itself"),
        (WithoutSelection.config_class, {"generations": 5}, "generations"),
    ],
)
def test_it_is_refused(config, settings, reason):
    with pytest.raises(CilbenchError, match=reason):
        validate(config, settings)


@pytest.mark.parametrize(
    ("config", "settings"),
    [(ProtoMalConfig, {"fusion": "none"}), (ImdpHdlConfig, {"epochs": 3, "trials": 5})],
)
def test_defaults_that_go_unused_survive_saving(config, settings):
    chosen = validate(config, settings)
    assert validate(config, chosen.model_dump(mode="json")) == chosen


@pytest.mark.parametrize("name", registry.names("method"))
def test_a_copy_of_a_methods_file_is_a_method_with_the_same_settings(name):
    original = registry.load("method", name)
    copy = registry.load("method", shutil.copy(inspect.getfile(original), f"my_{name}.py"))
    assert copy is not original
    assert copy.config_class()().model_dump() == original.config_class()().model_dump()
