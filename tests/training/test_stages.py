"""What a stage trains, what it refuses, and how it resumes."""

import gc
import weakref
from contextlib import nullcontext

import pytest
import torch
from avalanche.core import SupervisedPlugin
from torch import nn, optim

import cilbench
from cilbench import CilbenchError, Network, Recipe, Samples, Settings, Stage, cross_entropy
from cilbench.training.benchmark import lone_experience
from cilbench.training.checkpoints import EpochCheckpoints
from cilbench.training.loop import Loop
from support.simulated_gpu import simulated_gpu

RECIPE = Recipe(epochs=4)


@pytest.mark.parametrize("families", [None, [], [0, 3], [0, 1, 2, 3]])
@pytest.mark.parametrize("weights", [None, torch.tensor([2, 0, 0.5, 1])])
def test_distillation_is_over_the_chosen_families_with_their_weights(families, weights):
    scores, teacher = torch.randn(2, 7, 6, generator=torch.Generator().manual_seed(0))
    chosen = torch.tensor(range(4) if families is None else families, dtype=torch.long)
    targets = (teacher[:, :4] / 3).exp() * (1 if weights is None else weights)
    targets = targets[:, chosen] / targets[:, chosen].sum(dim=1, keepdim=True)
    expected = -(targets * (scores[:, chosen] / 3).log_softmax(dim=1)).sum(dim=1).mean()
    given = None if families is None else chosen
    found = cilbench.distillation(scores, teacher[:, :4], 3, weights, families=given)
    torch.testing.assert_close(found, expected)


def some_samples(seed=0):
    inputs = torch.randn(24, 5, generator=torch.Generator().manual_seed(seed))
    return Samples.of(inputs, torch.arange(24) % 3)


def train(stage, *plugins, checkpoints=None, device="cpu", families=range(3)):
    class OneStage(Loop):
        def stages(self, experience):
            yield stage

    torch.manual_seed(0)
    model = Network(nn.Sequential(nn.Linear(5, 4), nn.Dropout()), nn.Linear(4, 3))
    settings = Settings(batch_size=8)
    loop = OneStage(model=model, settings=settings, plugins=plugins, device=device)
    loop.checkpoints = checkpoints
    loop.train(lone_experience(families, stage.samples))
    return model


def stage_with_extras(optimizer="sgd"):
    torch.manual_seed(1)
    head, scale = nn.Sequential(nn.BatchNorm1d(4), nn.Linear(4, 3)), nn.Parameter(torch.ones(3))

    def loss(batch):
        auxiliary = nn.functional.cross_entropy(scale * head(batch.features), batch.labels)
        return cross_entropy(batch) + auxiliary

    recipe = Recipe(epochs=4, optimizer=optimizer)
    return Stage(some_samples(), recipe, loss, modules=[head.eval(), scale])


def extras(stage):
    head, scale = stage.modules
    return head.state_dict() | {"scale": scale.detach()}


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_stages_modules_are_moved_and_trained(device, optimizer):
    stage, before = stage_with_extras(optimizer), extras(stage_with_extras())
    with simulated_gpu() if device == "cuda" and not torch.cuda.is_available() else nullcontext():
        train(stage, device=device)
        for name, after in extras(stage).items():
            assert after.device.type == device
            assert not after.cpu().equal(before[name])


class Interrupts(SupervisedPlugin):
    def after_training_epoch(self, strategy, **kwargs):
        if strategy.epochs_in_session == 2:
            raise KeyboardInterrupt


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adamw"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_resumed_stage_ends_the_same(device, optimizer, tmp_path, monkeypatch):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    monkeypatch.setenv("CILBENCH_CHECKPOINT_SECONDS", "0")
    whole, resumed = stage_with_extras(optimizer), stage_with_extras(optimizer)
    expected = train(whole, device=device).state_dict() | extras(whole)
    options = {"checkpoints": EpochCheckpoints(tmp_path), "device": device}
    with pytest.raises(KeyboardInterrupt):
        train(stage_with_extras(optimizer), Interrupts(), **options)
    # Were the second epoch repeated, it would be interrupted again.
    found = train(resumed, Interrupts(), **options).state_dict() | extras(resumed)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_resuming_on_a_gpu_restores_its_generator(tmp_path, monkeypatch):
    monkeypatch.setenv("CILBENCH_CHECKPOINT_SECONDS", "0")
    options, restored = {"checkpoints": EpochCheckpoints(tmp_path), "device": "cuda"}, []
    with simulated_gpu(), monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "get_rng_state", lambda device: torch.tensor([7]))
        patch.setattr(torch.cuda, "set_rng_state", lambda state, device: restored.append(state))
        for _ in range(2):
            train(Stage(some_samples(), RECIPE), **options)
    assert restored == [7]


def forgetful_stages():
    module, parameter = nn.Linear(4, 1), nn.Parameter(torch.ones(()))
    tensor, other_backbone, steps = torch.ones((), requires_grad=True), nn.Linear(5, 4), []

    def late(batch):
        steps.append(batch)
        return cross_entropy(batch) * (parameter if len(steps) > 7 else 1)

    return {
        "module": {"loss": lambda batch: module(batch.features).mean()},
        "parameter": {"loss": lambda batch: parameter * cross_entropy(batch)},
        "tensor": {"loss": lambda batch: tensor * cross_entropy(batch)},
        "made anew": {"loss": lambda batch: nn.Linear(4, 1)(batch.features).mean()},
        "features": {"features": lambda batch: other_backbone(batch.inputs)},
        "used late": {"loss": late},
    }


@pytest.mark.parametrize("kind", forgetful_stages())
def test_weights_that_nothing_would_train_are_an_error(kind):
    with pytest.raises(CilbenchError, match=r"nothing would train.*modules="):
        train(Stage(some_samples(), RECIPE, **forgetful_stages()[kind]))


class BringsItsOwnWeights(SupervisedPlugin):
    def before_training(self, strategy, **kwargs):
        self.layer = nn.Linear(3, 3)

    def after_forward(self, strategy, **kwargs):
        strategy.mb_output = self.layer(strategy.mb_output)

    def before_backward(self, strategy, **kwargs):
        strategy.loss += self.layer.weight.sum()


def test_teachers_plugins_and_passing_tensors_are_no_error():
    teacher, plugin = nn.Linear(5, 3), BringsItsOwnWeights()

    def loss(batch):
        passing = torch.zeros(3, requires_grad=True)
        return cross_entropy(batch) + (batch.scores + passing - batch.teacher).square().mean()

    train(Stage(some_samples(), RECIPE, loss, teacher), plugin)
    assert plugin.layer.bias.grad is not None
    assert teacher.weight.grad is None


class Records(SupervisedPlugin):
    def before_training_exp(self, strategy, **kwargs):
        self.seed, self.deterministic = torch.initial_seed(), torch.backends.cudnn.deterministic

    def before_eval(self, strategy, **kwargs):
        self.deterministic_in_eval = torch.backends.cudnn.deterministic

    def after_training(self, strategy, **kwargs):
        self.strategy = strategy


def test_sessions_without_new_families_have_seeds_of_their_own():
    def seed(families, samples):
        train(Stage(samples, Recipe(epochs=0)), plugin := Records(), families=families)
        return plugin.seed

    first = seed(range(2, 2), some_samples(0))
    assert first == seed(range(2, 2), some_samples(0))
    assert first != seed(range(2, 2), some_samples(1))
    assert first != seed(range(2, 3), some_samples(0))


def test_train_and_eval_are_repeatable_and_leave_torchs_switches_alone():
    train(Stage(some_samples(), RECIPE), plugin := Records())
    plugin.strategy.eval(lone_experience(range(3), some_samples()))
    assert plugin.deterministic
    assert plugin.deterministic_in_eval
    assert not torch.backends.cudnn.deterministic


def test_a_plugin_may_set_an_epochs_rate():
    class Halts(SupervisedPlugin):
        def before_training_epoch(self, strategy, **kwargs):
            strategy.optimizer.param_groups[0]["lr"] = 0.0

    halted = train(Stage(some_samples(), RECIPE), Halts())
    untrained = train(Stage(some_samples(), Recipe(epochs=0)))
    torch.testing.assert_close(halted.state_dict(), untrained.state_dict())


def test_a_finished_loop_frees_its_model_at_once():
    gc.disable()
    try:
        model = weakref.ref(train(stage_with_extras()))
        assert model() is None
    finally:
        gc.enable()


class Rearranges(SupervisedPlugin):
    """Reverses each batch, and adds a sample of its own."""

    def before_forward(self, strategy, **kwargs):
        strategy.mbatch = [torch.cat([each.flip(0), each[:1] * 0]) for each in strategy.mbatch]


class AddsNoise(SupervisedPlugin):
    def before_forward(self, strategy, **kwargs):
        strategy.mbatch[0] = strategy.mb_x + 1e-5


@pytest.mark.parametrize("plugins", [[], [Rearranges()], [AddsNoise()]])
def test_a_batch_carries_its_samples_positions_and_fields(plugins):
    samples, seen = some_samples(), []

    def loss(batch):
        own, copies = batch.positions >= 0, batch.fields["copy"]
        assert samples.inputs()[batch.positions[own]].allclose(batch.inputs[own], atol=1e-4)
        assert copies[own].allclose(batch.inputs[own], atol=1e-4)
        assert copies[~own].isnan().all()
        seen.extend(batch.positions[own].tolist())
        return cross_entropy(batch)

    train(Stage(samples.with_fields(copy=samples.inputs()), Recipe(epochs=1), loss), *plugins)
    assert sorted(seen) == list(range(24))


@pytest.mark.parametrize("augment", [lambda x: x + torch.randn_like(x), lambda x: x.add_(1)])
def test_the_teacher_sees_the_augmented_inputs_in_eval_mode(augment):
    samples, linear, steps = some_samples(), nn.Linear(5, 3), []

    def loss(batch):
        assert not batch.inputs.allclose(some_samples().inputs()[batch.positions])
        torch.testing.assert_close(batch.teacher, linear(batch.inputs))
        steps.append(batch)
        return cross_entropy(batch)

    train(Stage(samples, RECIPE, loss, nn.Sequential(linear, nn.Dropout()), augment=augment))
    assert len(steps) == 12
    assert samples.inputs().equal(some_samples().inputs())


@pytest.mark.parametrize(("name", "kind"), [("adam", optim.Adam), ("adamw", optim.AdamW)])
def test_a_recipes_optimizer_steps_as_torchs_own(name, kind):
    ours, theirs = nn.Parameter(torch.ones(3)), nn.Parameter(torch.ones(3))
    recipe = Recipe(epochs=2, optimizer=name, rate=0.1, momentum=0.5, weight_decay=0.3)
    train(Stage(some_samples(), recipe, lambda batch: ours.sin().sum(), modules=[ours]))
    optimizer = kind([theirs], lr=0.1, betas=(0.5, 0.999), weight_decay=0.3)
    for _ in range(6):
        optimizer.zero_grad()
        theirs.sin().sum().backward()
        optimizer.step()
    torch.testing.assert_close(ours, theirs)


def test_the_base_session_takes_an_optimizer_too(toy):
    settings = [{"base.epochs": 1, "base.optimizer": name} for name in ("sgd", "adam")]
    heads = [cilbench.strategy("replay", toy, settings=each).model.head for each in settings]
    assert not heads[0].weight.allclose(heads[1].weight)


def test_a_long_gradient_is_clipped():
    weight, slope = nn.Parameter(torch.zeros(2)), torch.tensor([30.0, 40.0])
    recipe = Recipe(epochs=1, rate=1, momentum=0, weight_decay=0, clip_norm=5)
    train(Stage(some_samples(), recipe, lambda batch: weight @ slope, modules=[weight]))
    assert weight.tolist() == pytest.approx([3 * -3, 3 * -4])
