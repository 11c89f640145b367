"""Small stateful neural networks, bit-exact on cheap open FPGAs. See docs/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .benchmark import bench as bench
    from .boards.build import build as build
    from .data import Dataset as Dataset
    from .data import load_data as load_data
    from .demonstration import demo as demo
    from .diagnosis import doctor as doctor
    from .diagnosis import list_boards as list_boards
    from .estimators import Classifier as Classifier
    from .estimators import Regressor as Regressor
    from .flashing import flash as flash
    from .importing import import_onnx as import_onnx
    from .inspection import inspect as inspect
    from .model.errors import AxoncoreError as AxoncoreError
    from .model.model import Model as Model
    from .model.model_file import load as load
    from .plots import plot_benchmark as plot_benchmark
    from .plots import plot_inspection as plot_inspection
    from .plots import plot_paths as plot_paths
    from .prediction import predict as predict
    from .sim.emulator import Emulator as Emulator
    from .stream import State as State
    from .stream import Stream as Stream
    from .stream import Streams as Streams
    from .studies import study as study
    from .suite import bench_suite as bench_suite
    from .training import train as train
    from .verification import verify as verify
    from .verification import verify_random as verify_random
    from .viewer import Viewer as Viewer

# Each name is imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "AxoncoreError": "model.errors",
    "Classifier": "estimators",
    "Dataset": "data",
    "Emulator": "sim.emulator",
    "Model": "model.model",
    "Regressor": "estimators",
    "State": "stream",
    "Stream": "stream",
    "Streams": "stream",
    "Viewer": "viewer",
    "bench": "benchmark",
    "bench_suite": "suite",
    "build": "boards.build",
    "demo": "demonstration",
    "doctor": "diagnosis",
    "flash": "flashing",
    "import_onnx": "importing",
    "inspect": "inspection",
    "list_boards": "diagnosis",
    "load": "model.model_file",
    "load_data": "data",
    "plot_benchmark": "plots",
    "plot_inspection": "plots",
    "plot_paths": "plots",
    "predict": "prediction",
    "study": "studies",
    "train": "training",
    "verify": "verification",
    "verify_random": "verification",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'axoncore' has no attribute '{name}'")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
