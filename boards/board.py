"""What axoncore needs to know about a board, and the boards that it knows."""

from dataclasses import dataclass

from axoncore.model.errors import SettingsError
from axoncore.model.spec import EngineSpec


@dataclass(frozen=True, kw_only=True)
class Board:
    name: str
    platform: str
    """Its amaranth-boards platform, as `module:class`; a name, so that Amaranth loads late."""
    clock_hz: int
    baud: int
    spec: EngineSpec


ICEBREAKER = Board(
    name="icebreaker",
    platform="amaranth_boards.icebreaker:ICEBreakerPlatform",
    clock_hz=48_000_000,
    baud=3_000_000,
    spec=EngineSpec(),
)

BOARDS = {board.name: board for board in (ICEBREAKER,)}


def find_board(board: str | Board) -> Board:
    if isinstance(board, Board):
        return board
    if board.lower() not in BOARDS:
        raise SettingsError(f"There is no board '{board}'; choose from {', '.join(BOARDS)}.")
    return BOARDS[board.lower()]
