"""Writes version_1.safetensors from the format's description, without Stoke.

The checksum comes from xxHash's reference library, so it needs libxxhash.
"""

import ctypes
import ctypes.util
import json
import struct
from pathlib import Path


def xxh3_64(data: bytes) -> int:
    function = ctypes.CDLL(ctypes.util.find_library("xxhash")).XXH3_64bits
    function.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
    function.restype = ctypes.c_uint64
    return int(function(data, len(data)))


def main() -> None:
    header = {
        "__metadata__": {
            "stoke.format": "1",
            "stoke.part.model": "1",
            "stoke.part.trainer": "3",
            "stoke.value.trainer": json.dumps({"best": "-inf", "steps": 1000}),
        },
        "model.layers.0.weight": {
            "dtype": "F32",
            "shape": [2, 2],
            "data_offsets": [0, 16],
        },
        "__checksum__": {"dtype": "U8", "shape": [8], "data_offsets": [16, 24]},
    }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    body = struct.pack("<Q", len(text)) + text + struct.pack("<4f", 1, -2, 0.5, 4)
    path = Path(__file__).with_suffix(".safetensors")
    path.write_bytes(body + struct.pack("<Q", xxh3_64(body)))


if __name__ == "__main__":
    main()
