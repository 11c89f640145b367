"""Read a small TOML file that a user wrote."""

import tomllib
from pathlib import Path
from typing import Any

from .errors import SettingsError

_LARGEST_FILE = 1 << 16  # characters


def read_toml(path: Path, noun: str, *, lower: bool = False) -> dict[str, Any]:
    """`noun` names the kind of file in messages. With `lower`, letter case makes no difference."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
        if len(text) > _LARGEST_FILE:
            raise ValueError(f"it has more than {_LARGEST_FILE:,} characters")
        return tomllib.loads(text.lower() if lower else text)
    except OSError as error:
        raise SettingsError(f"Cannot read the {noun} '{path}': {error.strerror}.") from error
    except UnicodeError as error:
        raise SettingsError(f"The {noun} '{path}' is not UTF-8; save it as that.") from error
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"The {noun} '{path}' is wrong: {error}.") from error
