import json
import subprocess
import sys

import pandas as pd
import pytest
from PIL import Image

from cilbench import registry
from cilbench.datasets import demo
from cilbench.running import meter
from support.corpora import apk
from support.pretrained import build_stripes

QUICKLY = ["--set", "base.epochs=3", "--set", "epochs=1"]
COLUMNS = (
    "dataset method variant seed session top1 top5 macro_recall macro_f1 "
    "base_top1 added_top1 added_macro_recall pd pd_base"
)


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "cilbench", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


@pytest.mark.parametrize("command", ["--help", "--version", "list"])
def test_help_and_list_import_nothing_heavy(command):
    modules = imported_by(command)
    assert "typer" in modules
    assert not modules & {"torch", "pandas", "numpy"}


def test_predict_does_not_import_avalanche(cli, toy):
    cli("run", "--method", "protomal", "--dataset", toy, *QUICKLY, "--out", "out")
    modules = imported_by("predict", "out", "toy.csv")
    assert "torch" in modules
    assert "avalanche" not in modules


def test_no_library_warns_on_the_terminal_even_from_a_worker(toy):
    options = ["--method", "replay", "--dataset", toy, *QUICKLY, "--jobs", "2", "--tensorboard"]
    result = subprocess.run(
        [sys.executable, "-m", "cilbench", "run", *options], capture_output=True, text=True
    )
    assert result.returncode == 0
    assert "Warning" not in result.stderr


def test_list(cli, toy):
    code, out, _ = cli("list")
    assert code == 0
    assert all(
        name in out for name in [*registry.names("method"), "virusshareyears", "quick", "fusion"]
    )
    assert "toy" in cli("list", "Datasets")[1]


def test_compare_writes_results_a_table_and_a_plot(cli, toy, tmp_path):
    methods = ["--method", "ProtoMal", "--method", "lwf"]
    code, out, err = cli("compare", *methods, *QUICKLY, "--seeds", 2, "--set", "lwf.rate=0")
    assert code == 0
    folder = tmp_path / "results" / "toy-reference"
    results = pd.read_csv(folder / "results.csv")
    assert set(COLUMNS.split()) <= set(results)
    assert len(results) == 2 * 2 * 3 == len(results.drop_duplicates(COLUMNS.split()[:5]))
    assert (
        f"{results.query('method == @name', local_dict={'name': 'protomal'})['top1'].mean():.2f} ±"
        in out
    )
    assert "LwF (rate=0) †" in out
    assert "Hardly learns" in out
    assert "done" in err
    assert "done" not in out
    assert r"\toprule" in (folder / "toy-accuracy.tex").read_text()
    assert Image.open(folder / "toy-accuracy.png").width > 500


def test_with_nothing_built_the_demo_runs_and_says_synthetic_everywhere(cli, tmp_path):
    code, out, _ = cli("compare", "--method", "simplecil", "--set", "backbone=mlp", "--out", "out")
    assert code == 0
    assert "synthetic" in out
    for name in ("latex", "markdown", "html", "csv", "text"):
        assert cli("report", "out", "--format", name)[0] == 0
    outputs = [path for path in (tmp_path / "out").rglob("[!.]*.*") if "runs" not in path.parts]
    assert len(outputs) > 30
    assert [
        p for p in outputs if "synthetic" not in p.name and b"synthetic" not in p.read_bytes()
    ] == []
    assert "synthetic" in cli("inspect", "demo")[1]


def test_virusshareyears_runs_eleven_sessions_on_a_generated_corpus(cli, tmp_path):
    corpus = demo.generate(tmp_path / "corpus", families=50, largest=8)
    assert cli("build", "virusshareyears", corpus, "--set", "image_size=32")[0] == 0
    arguments = ["--method", "protomal", "--dataset", "virusshareyears", "--protocol", "quick"]
    code, out, _ = cli(
        "run", *arguments, "--set", "base.epochs=1", "--set", "epochs=1", "--out", "out"
    )
    assert code == 0
    assert pd.read_csv("out/results.csv")["families"].tolist() == list(range(40, 51))
    assert "synthetic" in out
    assert (
        "published" not in (tmp_path / "out" / "virusshareyears-synthetic-accuracy.tex").read_text()
    )


def test_image(cli, tmp_path):
    (tmp_path / "a.apk").write_bytes(apk(0))
    assert cli("image", "a.apk", "--out", "a.png", "--full")[0] == 0
    assert Image.open("a.png").size == (256, 36)


def test_hours_of_images_on_a_cpu_suggest_quick(cli, monkeypatch):
    arguments = ["run", "--method", "replay", "--dataset", build_stripes(), "--device", "cpu"]
    arguments += [*QUICKLY, "--set", "backbone=mlp"]
    monkeypatch.setattr(meter, "WARM_UP_SECONDS", 0)
    monkeypatch.setattr(meter, "LONG_SECONDS", 0)
    assert cli(*arguments)[2].count("--protocol quick") == 1
    assert "--protocol quick" not in cli(*arguments, "--protocol", "quick")[2]


def test_later_layers_win_and_a_methods_own_key_beats_a_bare_one(cli, toy, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "extends: reference\nbase: {epochs: 1}\nepochs: 3\nlwf: {epochs: 4, temperature: 5}\n"
    )
    methods = ["--method", "lwf", "--method", "replay"]
    cli(
        "compare",
        *methods,
        "--protocol",
        "mine.yaml",
        "--set",
        "LwF.Temperature=3",
        "--set",
        "steps=1,2",
        "--out",
        "out",
    )
    records = [
        json.loads(path.read_text()) for path in sorted(tmp_path.glob("out/runs/*/run.json"))
    ]
    lwf, replay = (record["config"] for record in records)
    assert (lwf["epochs"], lwf["temperature"], lwf["rate"], lwf["steps"]) == (4, 3, 2e-4, [1, 2])
    assert (replay["epochs"], replay["rate"]) == (3, 0.01)
    assert (
        records[0]["settings"]["base"] | {"epochs": 1, "rate": 0.05}
        == records[0]["settings"]["base"]
    )


RUN = "run --dataset toy --method protomal"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --method protomal --dataset amd", "cilbench build amd /path/to/amd"),
        ("run --method protomall --dataset toy", "Did you mean 'protomal'?"),
        ("run --method protomal --dataset tyo", "Unknown dataset"),
        (f"{RUN} --set aplha=1", "Did you mean 'alpha'?"),
        (f"{RUN} --set base.epoch=1", "Did you mean 'base.epochs'?"),
        (f"{RUN} --set alpha=2", "less than or equal to 1"),
        (f"{RUN} --set rate=-1", "cannot be negative"),
        (f"{RUN} --set alpha", "key=value"),
        (f"{RUN} --set plan=4", "BASE+ADDED"),
        (f"{RUN} --set duplicates=keep", "give it to `build`"),
        (f"{RUN} --set backbone=resnet34", "needs images"),
        (f"{RUN} --set backbone=vgg", "Unknown backbone"),
        (f"{RUN} --set base.rate=1e9", "Lower the rate"),
        (f"{RUN} --protocol quik", "Did you mean 'quick'?"),
        (f"{RUN} --device cuda:99", "--device cpu"),
        (f"{RUN} --executor slrum", "Did you mean 'slurm'?"),
        (f"{RUN} --out toy.csv", "toy.csv"),
        ("run --dataset toy --method icarl --set memory=3", "memory=6 or more"),
        ("compare", "--all"),
        ("ablate fuson", "Did you mean 'fusion'?"),
        ("build mine nowhere", "nowhere does not exist"),
        ("build ../mine toy.csv", "cannot name a dataset"),
        ("image toy.csv --out x.png", "not an APK"),
        ("report .", "holds no runs"),
        ("predict toy.csv toy.csv", "not a model"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(cli, toy, command, message):
    code, out, err = cli(*command.split())
    assert (code, out) == (1, "")
    assert message in err
