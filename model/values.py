"""Check the keys and values that a user wrote against their types, and say what is wrong."""

import difflib
import math
import reprlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import msgspec
from msgspec import Meta, inspect

from .errors import SettingsError

MAX_NEURONS = 4096
MAX_LAYERS = 64

Neurons = Annotated[int, Meta(ge=1, le=MAX_NEURONS)]
Alpha = Annotated[float, Meta(ge=0, lt=2)]
Eta = Annotated[float, Meta(gt=0, le=1)]
Fraction = Annotated[float, Meta(ge=0, lt=1)]
Share = Annotated[float, Meta(ge=0, le=1)]


@contextmanager
def located(place: str) -> Iterator[None]:
    """Errors from within name this place. Nested places are joined by commas."""
    try:
        yield
    except SettingsError as error:
        text = str(error)
        inner = f", {text.removeprefix('In ')}" if text.startswith("In ") else f": {text}"
        raise SettingsError(f"In {place}{inner}") from error


def plain_name(key: Any) -> str:
    return str(key).strip().lower().replace("-", "_")


def unknown(noun: str, name: Any, known: Collection[str]) -> SettingsError:
    choices = difflib.get_close_matches(plain_name(name)[:100], known, 1) or known
    mend = f"try {', '.join(choices)}" if choices else "declare it"
    return SettingsError(f"There is no {noun} {reprlib.repr(str(name))}; {mend}.")


def kinds_of(struct: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(struct)}


def converted(given: Mapping[str, Any], kinds: Mapping[str, Any], noun: str) -> dict[str, Any]:
    """Values may be text, as if typed. `noun` is what a key is called."""
    values = {}
    for key, value in given.items():
        if (name := plain_name(key)) not in kinds:
            raise unknown(noun, key, kinds)
        kind = inspect.type_info(kinds[name])
        try:
            values[name] = msgspec.convert(_plain(value, kind), kinds[name], strict=False)
        except msgspec.ValidationError as error:
            raise SettingsError(
                f"{name} cannot be {reprlib.repr(value)}; it takes {_words(kind)}."
            ) from error
        if isinstance(values[name], float) and values[name] == math.inf:
            raise SettingsError(f"{name} must be finite.")
    return values


def _words(kind: Any) -> str:
    if isinstance(kind, inspect.UnionType):
        return ", or ".join(
            _words(each) for each in kind.types if not isinstance(each, inspect.NoneType)
        )
    if isinstance(kind, inspect.LiteralType):
        return " or ".join(map(str, kind.values))
    if isinstance(kind, inspect.VarTupleType):
        most = f", and up to {kind.max_length} places" if kind.max_length else ""
        return f"a list with {_words(kind.item_type)} in each place{most}"
    if isinstance(kind, inspect.BoolType):
        return "true or false"
    if isinstance(kind, inspect.StrType):
        return "text in quotes"
    signs = {">=": kind.ge, ">": kind.gt, "<=": kind.le, "<": kind.lt}
    bounds = " and ".join(f"{sign} {at}" for sign, at in signs.items() if at is not None)
    return f"a {'whole ' * isinstance(kind, inspect.IntType)}number {bounds}"


def _plain(value: Any, kind: inspect.Type) -> Any:
    """Text is split at commas, unless text is wanted, and one value stands for a list of one."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(kind, inspect.VarTupleType):
        if isinstance(value, str) and not isinstance(kind.item_type, inspect.StrType):
            value = [] if value.lower().strip(" []()") in ("", "none") else _typed(value)
        items = value if isinstance(value, list | tuple | set | frozenset) else [value]
        return [_plain(item, kind.item_type) for item in items]
    if isinstance(value, str) and not isinstance(kind, inspect.StrType | inspect.AnyType):
        return _typed(value)
    return value


def _typed(text: str) -> Any:
    parts = [_number(part.strip()) for part in text.lower().strip(" []()").split(",")]
    return parts if len(parts) > 1 else parts[0]


def _number(text: str) -> int | float | str:
    try:
        return int(text) if text.lstrip("+-").isdecimal() else float(text)
    except ValueError:
        return text
