"""What a run saves about itself, beside its predictions."""

from math import nan
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from ..config.types import Config
from ..running.storage import fingerprint

if TYPE_CHECKING:
    from ..data.stream import Stream

# The settings that decide which samples each session holds, and in what form.
STREAM_SETTINGS = (
    *("plan", "increment", "order", "evaluate", "view", "label_noise", "shots", "calibration"),
    *("period", "base_periods", "drift", "labels_per_period", "labelling"),
)

Cost = Annotated[
    int | Annotated[float, Field(allow_inf_nan=True)],
    BeforeValidator(lambda cost: nan if cost is None else cost),
]
"""NaN, and null in a file, for an outside method, whose costs cilbench could not measure."""


class Provenance(Config):
    """What the records of strategies and of detectors share."""

    format: Literal[1, 2] = 2
    title: str
    role: str
    code: str = ""
    fingerprint: str
    synthetic: bool = False
    settings: dict[str, Any]
    config: dict[str, Any]
    device: str
    precision: str = "fp32"
    versions: dict[str, str]


class SessionRecord(Config):
    families: int
    samples: int | None = None
    """How many labelled samples it trained on."""
    seconds: Cost = nan
    parameters: Cost = nan
    retained_bytes: Cost = nan


class Record(Provenance):
    backbone_code: str = ""
    view: str
    kind: str
    inputs: str
    """The digest of the view's array."""
    shape: tuple[int, ...]
    order: str
    periods: list[str] | None
    families: list[str]
    sessions: list[SessionRecord]
    needed_bytes: int | None = None
    """At least, if the method did not fit in its memory. It then has no sessions."""
    inference_ms: Cost = nan
    threads: int | None = None
    compiled: bool = False
    """Whether its training steps went through torch.compile."""
    scored_seeds: list[int] = []
    """Of an outside run: all the seeds in the file that its predictions came from."""

    @property
    def is_outside(self) -> bool:
        """Whether `score` made it from the predictions of a method that cilbench did not train."""
        return self.role == "outside"

    @property
    def stream(self) -> str:
        """Equal for runs that, seed for seed, were given the same sessions."""
        settings = [self.settings.get(key) for key in STREAM_SETTINGS]
        return fingerprint([self.fingerprint, self.inputs, self.shape, settings])

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, record: Any) -> Any:
        if record.get("format") != 1:
            return record
        view = {"view": "table", "kind": "values", "inputs": record["fingerprint"]}
        if len(record["shape"]) == 2:
            precision = "fp32" if record["device"] == "cpu" else record["settings"]["gpu_precision"]
            view |= {"view": "bytes", "kind": "image", "precision": precision}
        return view | dict(record)


def stream_fields(stream: "Stream") -> dict[str, Any]:
    """What a `Record` says of the data, whichever method ran on it."""
    return {
        "fingerprint": stream.dataset.card.fingerprint,
        "synthetic": stream.dataset.card.synthetic,
        "view": stream.view_name,
        "kind": stream.view.kind,
        "inputs": stream.view.digest,
        "shape": stream.shape,
        "order": stream.schedule.order,
        "periods": stream.schedule.periods,
        "families": stream.families,
    }


class FoldRecord(Provenance):
    fold: int
    rows: int
    rows_of_table: int
    columns: int
    ceiling: float
    ceiling_of_table: float
    features: list[str]
    history: list[dict[str, float]]
    training_seconds: float
    inference_seconds: float
