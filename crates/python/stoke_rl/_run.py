"""A run's folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._values import StrPath


class Run:
    """A run's folder, whoever wrote it. Each attribute is read when it is asked for."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).absolute()
        if not (self.path / "config.yaml").is_file():
            raise ValueError(f"there is no run in {path}")

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting, resolved."""
        return dict(json.loads(_native.settings(self.path / "config.yaml")))

    @property
    def summary(self) -> dict[str, Any]:
        """The result of a complete run, with such keys as `eval_return_mean`."""
        file = self.path / "summary.json"
        if not file.exists():
            raise ValueError(f"the run in {self.path} is not complete; `resume` goes on with it")
        return dict(json.loads(file.read_text(encoding="utf-8")))

    @property
    def metrics(self) -> dict[str, NDArray[Any]]:
        """The log as columns, which `pandas.DataFrame` takes. A row that lacks a value has NaN."""
        rows = _native.metrics(self.path / "metrics.jsonl")
        columns: dict[str, NDArray[Any]] = {}
        for at, (_, _, metrics) in enumerate(rows):
            for key, value in metrics:
                if key not in columns:
                    columns[key] = np.full(len(rows), np.nan)
                columns[key][at] = value
        steps, epochs = (np.array([row[at] for row in rows], np.int64) for at in (0, 1))
        return {"step": steps, "epoch": epochs, **columns}

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"
