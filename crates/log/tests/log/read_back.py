"""Prints as JSON what TensorBoard's reader, or the offline W&B files, hold in a folder."""

import importlib
import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def tensorboard(folder: Path) -> dict[str, list[tuple[int, str]]]:
    module = importlib.import_module("tensorboard.backend.event_processing.event_accumulator")
    events = module.EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()
    return {
        tag: [(event.step, str(event.value)) for event in events.Scalars(tag)]
        for tag in events.Tags()["scalars"]
    }


def records(path: Path) -> Iterator[bytes]:
    """The records of a LevelDB log, which follow a header of seven bytes."""
    data, at, record = path.read_bytes(), 7, b""
    while at + 7 <= len(data):
        if (left := -at % 32768) < 7 and left:
            at += left
            continue
        _, size, kind = struct.unpack_from("<IHB", data, at)
        record += data[at + 7 : at + 7 + size]
        at += 7 + size
        if kind in (1, 4):  # A whole record, or the last part of one.
            yield record
            record = b""


def wandb(folder: Path) -> dict[str, list[Any]]:
    proto = importlib.import_module("wandb.proto.wandb_internal_pb2")
    found: dict[str, list[Any]] = {"runs": [], "history": [], "exits": []}
    for path in sorted(folder.glob("wandb/offline-run-*/*.wandb")):
        for record in map(proto.Record.FromString, records(path)):
            if record.HasField("run"):
                run = record.run
                gamma = [item.value_json for item in run.config.update if item.key == "gamma"]
                found["runs"].append([run.run_id, run.project, run.entity, run.display_name, gamma])
            elif record.HasField("exit"):
                found["exits"].append(record.exit.exit_code)
            elif record.HasField("history"):
                row = {
                    item.key or ".".join(item.nested_key): str(float(item.value_json))
                    for item in record.history.item
                }
                del row["_runtime"], row["_timestamp"]
                found["history"].append(row)
    return found


if __name__ == "__main__":
    json.dump(
        {"tensorboard": tensorboard, "wandb": wandb}[sys.argv[1]](Path(sys.argv[2])), sys.stdout
    )
