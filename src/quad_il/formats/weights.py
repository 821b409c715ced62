"""Weights on disk: safetensors arrays with a typed JSON description, and never a pickle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from quad_il.formats.errors import InputError, reading
from quad_il.formats.run_folder import write_atomically
from quad_il.formats.settings import Model, parse

MAX_WEIGHTS_BYTES = 100_000_000
_METADATA_KEY = "quad_il"


def write_weights(path: Path, arrays: Mapping[str, NDArray[Any]], description: BaseModel) -> None:
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    write_atomically(path, save(contiguous, {_METADATA_KEY: description.model_dump_json()}))


def read_weights(path: Path, model: type[Model]) -> tuple[dict[str, NDArray[np.float32]], Model]:
    """The arrays and the description of a file whose `kind` and `format_version` are `model`'s."""
    try:
        with reading(path, MAX_WEIGHTS_BYTES), safe_open(path, framework="numpy") as file:
            described = json.loads((file.metadata() or {}).get(_METADATA_KEY, "{}"))
            arrays = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, json.JSONDecodeError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path}: the file is truncated, or is not a safetensors file ({error}). "
            "Copy it again, or train a new one."
        ) from None
    kind, version = (model.model_fields[key].default for key in ("kind", "format_version"))
    if not isinstance(described, dict) or described.get("kind") != kind:
        raise InputError(f"{path}: this is not a quad_il {kind}. Give one made by `quad-il train`.")
    if described.get("format_version") != version:
        raise InputError(
            f"{path}: its format version is {described.get('format_version')}, and this release "
            f"reads version {version}. Upgrade quad_il."
        )
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise InputError(f"{path}: '{name}' holds a NaN or an infinity. Train it again.")
    return arrays, parse(model, described, path)
