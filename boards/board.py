"""What axoncore needs to know about a board. The built-in ones are the TOML files beside this."""

import re
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from axoncore.model.errors import SettingsError
from axoncore.model.spec import EngineSpec
from axoncore.model.toml_file import read_toml

DEFAULT = "icebreaker"
BAUDS = (3_000_000, 12_000_000, 6_000_000, 2_000_000, 1_000_000, 115_200)
"""The rates at which the host looks for an engine, besides its board's own."""
# What a file's [engine] table starts from. It fits the family's smallest chip that we build for.
_ENGINES: dict[str, dict[str, int]] = {
    "ice40": {},
    "ecp5": {
        "lanes": 16,
        "spare_dsps": True,
        "weight_words": 4096,
        "pair_words": 1024,
        "values": 2048,
        "receive_bytes": 2048,
    },
}

Family = Literal["ice40", "ecp5"]
# These end up in file names, constraint files and command lines.
_Word = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+-]*\Z", max_length=64)]
_Hertz = Annotated[int, Meta(gt=0, lt=2**32)]


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Wiring(_Table, frozen=True, kw_only=True):
    """A board that amaranth-boards lacks: its chip and three pins."""

    device: _Word
    package: _Word
    speed: Literal[6, 7, 8] = 6
    oscillator_hz: _Hertz
    oscillator: _Word | int
    rx: _Word | int
    tx: _Word | int


class Bridge(_Table, frozen=True, kw_only=True):
    """The USB chip of one revision of a board."""

    usb_id: Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{4}:[0-9a-fA-F]{4}\Z")]
    uart_interface: Annotated[int, Meta(ge=0)] = 0
    openfpgaloader: _Word | None = None
    """What follows its `-b`."""


class Board(_Table, frozen=True, kw_only=True):
    name: _Word
    family: Family
    platform: str | None = None
    """Its Amaranth platform, as `module:class`; a name, so that Amaranth loads late."""
    wiring: Wiring | None = None
    clock_hz: _Hertz
    baud: _Hertz = 3_000_000
    fastest_baud: _Hertz | None = None
    """The bridge's limit."""
    loads_sram: bool = True
    """Whether the programmer can configure the FPGA without writing the board's flash."""
    hold_high: tuple[_Word | int, ...] = ()
    """Pins that the board needs driven high."""
    seed: Annotated[int, Meta(ge=1, lt=2**31)] = 1
    """Of the placement to try first."""
    bridges: tuple[Bridge, ...] = ()
    spec: EngineSpec = msgspec.field(name="engine", default=EngineSpec())

    def __post_init__(self) -> None:
        if (self.platform is None) == (self.wiring is None):
            raise SettingsError("give either `platform` or a [wiring] table")
        if self.family == "ice40" and self.spec.weight_words != EngineSpec.weight_words:
            raise SettingsError("an iCE40's weights are in SPRAM, so weight_words must be 16384")
        if self.family == "ice40" and (self.spec.spare_dsps or self.spec.tiles > 1):
            raise SettingsError("an iCE40 has room for one tile, without spare_dsps")
        fastest = min(self.fastest_baud or self.clock_hz, self.clock_hz // 4)
        if not 9600 <= self.baud <= fastest:
            raise SettingsError(
                f"The {self.name} runs at 9,600 to {fastest:,} baud, not at {self.baud:,}."
            )


BoardLike = str | Path | Board | None


@cache
def built_in_boards() -> dict[str, Board]:
    boards = map(read_board, Path(__file__).parent.glob("*.toml"))
    return {b.name: b for b in sorted(boards, key=lambda b: (b.name != DEFAULT, b.name))}


def find_board(board: BoardLike = None, baud: int | None = None) -> Board:
    """A built-in board by its name, or a user's by its file, and at another `baud` if given."""
    if not isinstance(board, Board):
        board = _look_up(str(DEFAULT if board is None else board))
    if baud in (None, board.baud):
        return board
    if baud not in BAUDS:
        rates = ", ".join(map(str, sorted(BAUDS)))
        raise SettingsError(f"Choose a baud rate from {rates}; {baud} needs a board file.")
    return changed(board, baud=baud)


def boards_to_look_for(board: BoardLike) -> list[Board]:
    """The one named, or else all that are built in."""
    return [find_board(board)] if board else list(built_in_boards().values())


def changed(board: Board, **changes: Any) -> Board:
    return Board(**msgspec.structs.asdict(board) | changes)


def _look_up(name: str) -> Board:
    if name.lower().endswith(".toml"):
        return read_board(Path(name))
    for board in built_in_boards().values():
        if re.sub(r"[-_ ]", "", name.lower()) == board.name.replace("-", ""):
            return board
    raise SettingsError(
        f"There is no board '{name}'; choose from {', '.join(built_in_boards())}, "
        "or name a .toml file that describes yours."
    )


def read_board(path: Path) -> Board:
    table = read_toml(path, "board file")
    try:
        return _parse(path.stem, table)
    except (ValueError, msgspec.MsgspecError) as error:
        cause = str(error).replace("`$.", "`").replace(". - at", " - at").rstrip(".")
        raise SettingsError(f"The board file '{path}' is wrong: {cause}.") from error


def _parse(name: str, table: dict[str, Any]) -> Board:
    table.setdefault("name", re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:64] or "board")
    if "family" in table:
        table["family"] = str(table["family"]).lower()
    if isinstance(sizes := table.get("engine", {}), dict):
        if unknown := sizes.keys() - {field.name for field in fields(EngineSpec)}:
            raise ValueError(f"[engine] has no size `{min(unknown)}`")
        table["engine"] = _ENGINES.get(table.get("family", ""), {}) | sizes
    return msgspec.convert(table, Board, strict=False)
