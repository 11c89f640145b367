"""What a user can say about the columns of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

import msgspec

from axoncore.model.errors import SettingsError
from axoncore.model.schema import Schema


@dataclass(frozen=True, kw_only=True)
class Options:
    """docs/data.md says what each one does."""

    label: str | None = None
    sequence: str | None = None
    time: str | None = None
    group: str | None = None
    window: int | None = None
    stride: int | None = None
    gap: float | None = None
    decimal: str | None = None
    ignore: Sequence[str] = ()
    number: Sequence[str] = ()
    category: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("window", "stride"):
            if (count := getattr(self, name)) is not None:
                if not isinstance(count, Integral) or count < 1:
                    raise SettingsError(f"--{name} takes a number of rows from 1, not {count!r}.")
                object.__setattr__(self, name, int(count))
        for name in ("ignore", "number", "category"):
            if isinstance(columns := getattr(self, name), str):
                object.__setattr__(self, name, (columns,))
        if self.gap is not None and not 0 < self.gap < float("inf"):
            raise SettingsError(f"--gap takes a time above 0, not {self.gap}.")
        if self.decimal not in (None, ".", ","):
            raise SettingsError(f"--decimal takes '.' or ',', not {self.decimal!r}.")

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> Options:
        if unknown := keywords.keys() - set(NAMES):
            raise SettingsError(f"There is no keyword '{min(unknown)}'; try {', '.join(NAMES)}.")
        return cls(**keywords)

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value}

    @property
    def columns(self) -> list[str]:
        roles = (self.label, self.sequence, self.time, self.group)
        return [name for name in (*roles, *self.ignore, *self.number, *self.category) if name]

    def over(self, schema: Schema) -> Schema:
        """`schema`, with whatever was given here in place of what it has."""
        changes = {k: v for k, v in self.given.items() if k in Schema.__struct_fields__}
        if self.gap:  # it is in this table's unit of time
            changes |= {"step": None, "dated": None}
        schema = msgspec.structs.replace(schema, **changes)
        if not schema.window and (self.stride or self.gap):
            raise SettingsError("--stride and --gap go with --window; give that too.")
        return schema


NAMES = tuple(field.name for field in fields(Options))
