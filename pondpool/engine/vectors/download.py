"""Where a model's files are, and the one download, which only `pondpool model` starts."""

import importlib.util
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.engine.vectors.model_files import ModelFiles
from pondpool.files import private_folder

if TYPE_CHECKING:
    from pondpool.engine.vectors.model import Model

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

# The smallest first: quantized weights take half the memory and half the time.
_NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_EXTRA = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
_GET_EXTRA = "in pondpool's checkout, pip install '.[vector]'"


def model_name(config: Config) -> str:
    return config.vector.model or DEFAULT_MODEL


def is_on_hub(name: str) -> bool:
    return _HUB_NAME.fullmatch(name) is not None


def folder_of(config: Config) -> Path:
    name = model_name(config)
    if is_on_hub(name):
        return config.places.cache / "models" / name.replace("/", "--")
    return config.places.config_file.parent / Path(name).expanduser()


def model_files(config: Config) -> ModelFiles | None:
    folder = folder_of(config)
    network = next((folder / name for name in _NETWORKS if (folder / name).is_file()), None)
    if network is None or not (folder / _TOKENIZER).is_file():
        return None
    return ModelFiles(network, folder / _TOKENIZER, folder / _POOLING)


def why_absent(config: Config) -> str:
    if is_on_hub(name := model_name(config)):
        return f"the model {name} is not downloaded; run `pondpool model`"
    return f"{folder_of(config)} needs {_TOKENIZER} and model.onnx; check vector.model"


def require_extra() -> None:
    if not _has_extra():
        raise RecallError("unavailable", f"search by meaning needs an extra: {_GET_EXTRA}")


def offer() -> str:
    """Tell someone who has it off what search by meaning is worth, and how to get it."""
    first = "" if _has_extra() else f" (first, {_GET_EXTRA})"
    return (
        "search by meaning is off. It finds more of what you ask in other words: `pondpool model`"
        f" downloads a small model and switches it on{first}"
    )


def _has_extra() -> bool:
    return all(map(importlib.util.find_spec, _EXTRA))


def load(config: Config) -> "Model":
    require_extra()
    if (files := model_files(config)) is None:
        raise RecallError("unavailable", why_absent(config))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each thread reserves memory
    from pondpool.engine.vectors.model import Model

    return Model(model_name(config), files)


def download(config: Config) -> None:
    """Fetch the model. The hub's client shows progress, and names a file only once it is whole."""
    from huggingface_hub import hf_hub_download

    name = model_name(config)
    folder = private_folder(folder_of(config))
    faults: list[Exception] = []

    def fetched(file: str) -> bool:
        try:
            hf_hub_download(name, file, local_dir=folder)
        except Exception as error:  # the client passes on its HTTP library's own
            faults.append(error)
            return False
        return True

    if not (fetched(_TOKENIZER) and any(map(fetched, _NETWORKS))):
        cause = str(faults[-1]).strip().partition("\n")[0]
        raise RecallError(
            "unavailable",
            f"cannot download {name} ({cause}); check the network and that the model has"
            f" {_TOKENIZER} and ONNX weights, or set vector.model to a folder that holds them",
        )
    if name != DEFAULT_MODEL:
        fetched(_POOLING)
