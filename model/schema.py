"""What a model remembers of the table that it was trained on."""

import msgspec


class Feature(msgspec.Struct, frozen=True, omit_defaults=True):
    """A column that the network reads: as a number, or with an input for each category."""

    name: str
    fill: float = 0.0
    """Stands in for a number's empty cells."""
    categories: tuple[str, ...] = ()

    @property
    def inputs(self) -> list[str]:
        return [f"{self.name}={category}" for category in self.categories] or [self.name]


class Schema(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    features: tuple[Feature, ...] = ()
    ids: tuple[str, ...] = ()
    """Columns that are copied to the predictions, if the table has them."""
    label: str | None = None
    sequence: str | None = None
    time: str | None = None
    window: int | None = None
    stride: int = 1
    step: float | None = None
    """The usual one in time, from one row of a window to the next."""
    gap: float | None = None
    """The longest step in time within a window."""
    marks: str | None = None
    """The file's separator and decimal mark, which settle 1,234 where nothing else does."""
    dated: bool | None = None
    """Whether times are dates, so that `step` and `gap` are in seconds."""
    day_first: bool | None = None
    """Settles 01/02/2024 where nothing else does."""

    @property
    def inputs(self) -> list[str]:
        """A name for each of the network's inputs."""
        return [name for feature in self.features for name in feature.inputs]

    @property
    def sequential(self) -> bool:
        return bool(self.sequence or self.window)

    @property
    def needed(self) -> list[str]:
        """The columns without which nothing can be predicted."""
        order = [self.sequence, self.time] if self.sequential else []
        return [*(feature.name for feature in self.features), *filter(None, order)]
