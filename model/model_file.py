"""The model file: safetensors, with a JSON description in its metadata. See docs/model-file.md."""

import hashlib
import os
import uuid
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from .compiler import Calibration
from .errors import ModelFileError
from .formats import Floats
from .gated import GRU, LSTM, Gated
from .model import Model, Scaling
from .network import Layer, Network, Steering
from .reflectron import N2S, S2S, Mixing, Reflectron
from .schema import Schema
from .trainable import UNIT_ARRAYS
from .wiring import Connection

VERSION = 3

_ENCODER = msgspec.json.Encoder(enc_hook=np.generic.item)
_LAYER_ARRAYS = ("weights", "bias", "recurrent_weights", "directions", "alpha")
_REFLECTRON_ARRAYS = ("beta", "gamma", "back")


class _ReflectronEntry(msgspec.Struct):
    kind: Literal["n2s", "s2s"]
    mixing: Mixing
    peaks: tuple[float, ...]
    mix: Literal["outputs", "inputs"] = "outputs"
    cross: bool = False


class _GatedEntry(msgspec.Struct):
    kind: Literal["gru", "lstm"]
    peaks: tuple[float, ...]


class _LayerEntry(msgspec.Struct):
    activation: Literal["tanh", "relu", "linear"]
    eta: float
    mu: float
    peak: float
    weight_bits: Literal[8, 16]
    reflectron: _ReflectronEntry | None = None
    gated: _GatedEntry | None = None
    name: str = ""
    connections: tuple[Connection, ...] = ()
    steering: Steering | None = None


class _Description(msgspec.Struct):
    layers: list[_LayerEntry]
    readout: Literal["last", "mean"]
    readout_weight_bits: Literal[8, 16]
    labels: list[Any]
    sequential: bool
    training: dict[str, Any]
    # Format 1 has classifiers alone, and no columns. These defaults migrate it.
    task: Literal["classification", "regression"] = "classification"
    schema: Schema | None = None
    readout_connections: tuple[Connection, ...] = ()
    features: int | None = None


def save(model: Model, path: Path) -> None:
    network, calibration = model.network, model.calibration
    arrays = {
        "input.mean": model.scaling.mean,
        "input.deviation": model.scaling.deviation,
        "input.peaks": calibration.input_peaks,
        "readout.weights": network.readout_weights,
        "readout.bias": network.readout_bias,
    }
    if model.target:
        arrays |= {"target.mean": model.target.mean, "target.deviation": model.target.deviation}
    entries: list[dict[str, Any]] = []
    for index, layer in enumerate(network.layers):
        arrays |= {f"layers.{index}.{name}": getattr(layer, name) for name in _LAYER_ARRAYS}
        entries.append(
            {
                "name": layer.name,
                "connections": layer.connections,
                "steering": layer.steering,
                "activation": layer.activation,
                "eta": float(layer.eta),
                "mu": float(layer.mu),
                "peak": calibration.layer_peaks[index],
                "weight_bits": calibration.weight_bits[index],
            }
        )
        for key, units in (("reflectron", layer.reflectron), ("gated", layer.gated)):
            if units:
                fields = dict(vars(units))
                arrays |= {f"layers.{index}.{n}": fields.pop(n, None) for n in UNIT_ARRAYS}
                kind, peaks = type(units).__name__.lower(), calibration.signal_peaks.get(index, ())
                entries[-1][key] = fields | {"kind": kind, "peaks": peaks}
    tensors = {k: np.ascontiguousarray(v, "<f8") for k, v in arrays.items() if v is not None}
    description = _ENCODER.encode(
        {
            "layers": entries,
            "features": network.features,
            "readout": network.readout,
            "readout_connections": network.readout_connections,
            "readout_weight_bits": calibration.weight_bits[-1],
            "labels": model.labels,
            "sequential": model.sequential,
            "training": model.training,
            "task": model.task,
            "schema": model.schema,
        }
    ).decode()
    metadata = {
        "format": "axoncore",
        "version": str(VERSION),
        "description": description,
        "sha256": _digest(description, tensors),
    }
    write_atomically(path, safetensors.numpy.save(tensors, metadata))


def is_model_file(path: Path) -> bool:
    """By its name, or else by how a safetensors file begins: a length of 64 bits, then JSON."""
    if path.suffix.lower() == ".axon" or not path.is_file():
        return path.suffix.lower() == ".axon"
    with path.open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"


def load(path: str | Path) -> Model:
    """Read a model file, and compile the float model in it."""
    path = Path(path)
    if not path.is_file():
        raise ModelFileError(f"There is no model file '{path}'; `axoncore train` makes one.")
    damaged = f"The model file '{path}' is damaged ({{}}); restore it or train again."
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != "axoncore":
                raise ModelFileError(f"'{path}' is damaged, or is not an axoncore model file.")
            if int(metadata["version"]) < 1:
                raise ModelFileError(damaged.format("it has no valid format version"))
            if int(metadata["version"]) > VERSION:
                raise ModelFileError(
                    f"'{path}' has format version {metadata['version']}, and this axoncore reads "
                    f"up to {VERSION}; upgrade axoncore."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["sha256"] != _digest(metadata["description"], tensors):
            raise ModelFileError(damaged.format("its checksum does not match"))
        return _model(msgspec.json.decode(metadata["description"], type=_Description), tensors)
    except safetensors.SafetensorError as error:
        raise ModelFileError(
            f"'{path}' is damaged, cut short or not a model file ({error}); "
            "restore it or train again."
        ) from error
    except (KeyError, ValueError, TypeError, IndexError, msgspec.DecodeError) as error:
        raise ModelFileError(damaged.format(f"bad entry: {error}")) from error


def _model(description: _Description, tensors: dict[str, Floats]) -> Model:
    entries = description.layers
    layers = tuple(_layer(entry, tensors, index) for index, entry in enumerate(entries))
    target = None
    if description.task == "regression":
        target = Scaling(tensors["target.mean"], tensors["target.deviation"])
    return Model(
        network=Network(
            layers=layers,
            readout_weights=tensors["readout.weights"],
            readout_bias=tensors["readout.bias"],
            readout=description.readout,
            readout_connections=description.readout_connections,
            features=description.features,
        ),
        scaling=Scaling(tensors["input.mean"], tensors["input.deviation"]),
        calibration=Calibration(
            input_peaks=tensors["input.peaks"],
            layer_peaks=tuple(entry.peak for entry in entries),
            signal_peaks={
                index: units.peaks
                for index, entry in enumerate(entries)
                if (units := entry.reflectron or entry.gated) and units.peaks
            },
            weight_bits=(*(e.weight_bits for e in entries), description.readout_weight_bits),
        ),
        labels=tuple(description.labels),
        sequential=description.sequential,
        target=target,
        schema=description.schema,
        training=description.training,
    )


def _layer(entry: _LayerEntry, tensors: dict[str, Floats], index: int) -> Layer:
    arrays: dict[str, Any] = {name: tensors.get(f"layers.{index}.{name}") for name in _LAYER_ARRAYS}
    return Layer(
        name=entry.name,
        connections=entry.connections,
        activation=entry.activation,
        eta=entry.eta,
        mu=entry.mu,
        steering=entry.steering,
        reflectron=_reflectron(entry.reflectron, tensors, index) if entry.reflectron else None,
        gated=_gated(entry.gated, tensors, index) if entry.gated else None,
        **arrays,
    )


def _reflectron(entry: _ReflectronEntry, tensors: dict[str, Floats], index: int) -> Reflectron:
    beta, gamma, back = (f"layers.{index}.{name}" for name in _REFLECTRON_ARRAYS)
    if entry.kind == "s2s":
        return S2S(beta=tensors[beta], back=tensors.get(back), mixing=entry.mixing)
    variant: dict[str, Any] = {"mix": entry.mix, "cross": entry.cross, "mixing": entry.mixing}
    return N2S(beta=tensors[beta], gamma=tensors[gamma], **variant)


def _gated(entry: _GatedEntry, tensors: dict[str, Floats], index: int) -> Gated:
    if entry.kind == "gru":
        return GRU(tensors.get(f"layers.{index}.inner_bias"))
    return LSTM(tensors.get(f"layers.{index}.peepholes"))


def _digest(description: str, tensors: dict[str, Floats]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.str} {list(tensor.shape)}".encode() + tensor.tobytes())
    return digest.hexdigest()


def write_atomically(path: Path, content: bytes) -> None:
    target = path.resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise ModelFileError(f"Cannot write '{path}': {error.strerror}.") from error
    finally:
        partial.unlink(missing_ok=True)
