"""A sentence-embedding network, run on one thread."""

import re

import msgspec
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from pondpool.contract.errors import RecallError
from pondpool.engine.vectors.model_files import ModelFiles
from pondpool.files import well_formed

Vector = NDArray[np.float32]

_MOST_TOKENS = 128
_MOST_CHARS = 2_000


class Model:
    """Turns a query or a passage into a vector of length 1."""

    def __init__(self, name: str, files: ModelFiles) -> None:
        # The E5 family is trained with these words in front, and does far worse without.
        is_e5 = re.search(r"(?<![a-z0-9])e5(?![a-z0-9])", name.lower().rpartition("/")[2])
        self._prefixes = ("query: ", "passage: ") if is_e5 else ("", "")
        try:
            self._load(files)
            self.dimensions = len(self.of_query("a"))
        except Exception as error:  # onnxruntime's and tokenizers' errors share no other base
            raise RecallError(
                "unavailable",
                f"the model {name} does not load ({str(error).strip()[:200]}); delete"
                f" {files.tokenizer.parent} and run `pondpool model`, or check vector.model",
            ) from error

    def of_query(self, text: str) -> Vector:
        return self._embed(self._prefixes[0] + text)

    def of_passage(self, text: str) -> Vector:
        return self._embed(self._prefixes[1] + text)

    def _load(self, files: ModelFiles) -> None:
        self.fingerprint = files.fingerprint()
        tokenizer = Tokenizer.from_file(files.tokenizer)
        tokenizer.padding = None
        tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        self._network = onnxruntime.InferenceSession(
            str(files.network), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [given.name for given in self._network.get_inputs()]
        pooling = msgspec.json.decode(files.pooling.read_bytes()) if files.pooling.exists() else {}
        self._takes_first = bool(pooling.get("pooling_mode_cls_token"))

    def _embed(self, text: str) -> Vector:
        """Embed one text. On one thread a batch is no faster, and takes five times the memory."""
        tokens = list(self._tokenizer.encode(well_formed(text[:_MOST_CHARS])).ids)
        del tokens[_MOST_TOKENS - 1 : -1]
        ids = np.array([tokens], np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        output = self._network.run(None, {name: known[name] for name in self._inputs})[0][0]
        if output.ndim == 2:
            output = output[0] if self._takes_first else output.mean(axis=0)
        vector: Vector = (output / (np.linalg.norm(output) or 1)).astype(np.float32)
        return vector
