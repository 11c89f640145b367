"""What the article reports, to set beside our results. Nothing here was measured by us."""

from typing import NamedTuple


class Experiment(NamedTuple):
    hidden: tuple[int, ...]
    standardised: bool
    learning_rate: float
    """Of the MLP and N2S."""
    accuracies: tuple[float, ...] = ()
    """Of the MLP with equal neurons, that with equal parameters, N2S and S2S."""


EXPERIMENTS = {
    "iris": Experiment((8,), False, 0.05, (0.650, 0.710, 0.930, 0.907)),
    "circles": Experiment((16, 8), False, 0.005, (0.990, 0.983, 0.987, 0.733)),
    "wine": Experiment((16, 8), True, 0.005, (0.978, 0.969, 0.992, 0.953)),
    "breast-cancer": Experiment((16, 8), True, 0.005, (0.966, 0.963, 0.975, 0.967)),
}
S2S_LEARNING_RATE = 0.001
SEEDS, EPOCHS = 10, 200
RUN_TIMES = {"N2S": "3 to 5", "S2S": "5 to 20"}
"""As multiples of the MLP's, in its software."""
SPREADS = "breast cancer 1.2 to 0.8, circles 3.1 to 2.0, and iris with cross 11.1 to 10.0"
"""Standard deviations in points, without and with unique."""
