"""Holds ONNX models against their expected outputs: `python onnx_check.py check FOLDER`.

Beside each `NAME.onnx` lies `NAME.json`, with the rows of each input and output. A model with a
`memory` is played one row after the other, and any other at several batch sizes.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

DTYPES = {"float": "float32", "double": "float64"}


def arrays(ports: list[Any], rows: dict[str, Any]) -> dict[str, Any]:
    def array(port: Any) -> Any:
        name = port.type.removeprefix("tensor(").removesuffix(")")
        return np.array(rows[port.name], DTYPES.get(name, name)).reshape(-1, *port.shape[1:])

    return {port.name: array(port) for port in ports if "memory" not in port.name}


def check(path: Path) -> None:
    model = onnxruntime.InferenceSession(path)
    rows = json.loads(path.with_suffix(".json").read_text())
    inputs, outputs = arrays(model.get_inputs(), rows), arrays(model.get_outputs(), rows)
    assert set(rows) == {*inputs, *outputs}, path
    memories = [port for port in model.get_inputs() if port.name == "memory"]
    memory = {port.name: np.zeros((1, port.shape[1]), np.float32) for port in memories}
    count = len(next(iter(inputs.values())))
    parts = [slice(at, at + 1) for at in range(count)]
    for part in parts if memory else [slice(1), slice(1, 4), slice(count)]:
        results = model.run(None, {name: it[part] for name, it in inputs.items()} | memory)
        memory = {name: results.pop() for name in memory}
        for found, expected in zip(results, outputs.values(), strict=True):
            np.testing.assert_allclose(
                found, expected[part], 0, 1e-5, err_msg=path.name, strict=True
            )


if __name__ == "__main__":
    models = sorted(Path(sys.argv[2]).glob("*.onnx"))
    assert models
    for file in models:
        check(file)
