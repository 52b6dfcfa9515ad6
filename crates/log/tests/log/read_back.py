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


def media(folder: Path) -> dict[str, Any]:
    """Whether the histogram `h` is NumPy's, and the pixels of the image `i`."""
    module = importlib.import_module("tensorboard.backend.event_processing.event_accumulator")
    numpy, images = importlib.import_module("numpy"), importlib.import_module("imageio.v3")
    events = module.EventAccumulator(str(folder)).Reload()
    (histogram,), (image,) = events.Histograms("h"), events.Images("i")
    found = histogram.histogram_value
    counts, edges = numpy.histogram(numpy.arange(100) ** 2, bins=30)
    return {
        "totals": [found.min, found.max, found.num, found.sum],
        "is_numpys": found.bucket == list(counts) and numpy.allclose(found.bucket_limit, edges[1:]),
        "image": [image.step, image.height, image.width],
        "pixels": images.imread(image.encoded_image_string).tolist(),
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
    read = {"tensorboard": tensorboard, "media": media, "wandb": wandb}[sys.argv[1]]
    json.dump(read(Path(sys.argv[2])), sys.stdout)
