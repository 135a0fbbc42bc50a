"""How a model's samples were encoded, so that new ones can be encoded alike."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, PositiveInt, model_validator
from torch import Tensor

from ..config.types import MAX_IMAGE_SIZE, Config
from ..data.decoding import decoder
from ..data.scaling import Scaling
from ..data.views import TABLE

if TYPE_CHECKING:
    from ..data.stream import Stream

Shape = Annotated[tuple[PositiveInt, ...], Field(min_length=1, max_length=2)]


class Encoding(Config):
    """An image is brought to `stored_shape` and then to `shape`. A row is scaled.

    For a frozen backbone, an image is brought to `frozen_shape`, and its features are such a row.
    """

    view: str = TABLE
    view_code: str = ""
    reader: str = ""
    build_settings: dict[str, Any] = {}
    stored_shape: Shape
    shape: Shape
    frozen_shape: Shape | None = None
    features: list[str] = []
    indicators: list[str] = []
    """Those features that were only ever 0 or 1."""
    scaling: Scaling | None = None

    @classmethod
    def of(cls, stream: "Stream") -> "Encoding":
        card = stream.dataset.card
        return cls(
            view=stream.view_name,
            view_code=stream.view.code,
            reader=card.reader,
            build_settings=card.settings.model_dump(mode="json", exclude_defaults=True),
            stored_shape=stream.view.shape,
            shape=stream.input_shape,
            frozen_shape=stream.shape if stream.settings.frozen else None,
            features=card.features,
            indicators=stream.flag_features,
            scaling=stream.scaling,
        )

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if image := self.image_shape:
            fits = len(image) == 2 and max(image + self.stored_shape) <= MAX_IMAGE_SIZE
        else:
            fits = self.stored_shape == self.shape and len(self.features) in (0, *self.shape)
        if self.scaling:
            sizes = {len(self.scaling.mean), len(self.scaling.deviation)}
            fits = fits and (*sizes,) == self.shape and min(self.scaling.deviation) > 0
        if not fits:
            raise ValueError("its shapes, features and scaling disagree")
        return self

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        """That at which the model reads an image, or None if it takes a table."""
        return self.shape if self.scaling is None else self.frozen_shape

    def decoder(self) -> Callable[[Tensor], Tensor]:
        return decoder(self.scaling)
