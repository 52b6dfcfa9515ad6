"""Regenerates the fixtures, or checks the committed ones: `cargo xtask fixtures [--check]`.

Each module fixtures/NAME.py whose name does not start with an underscore defines
`generate(root: Path) -> None`, which writes files at their repository paths below `root`.
It may set `TOLERANCE`, the relative and absolute difference allowed between numbers.
"""

import argparse
import importlib
import shutil
import sys
import tempfile
from pathlib import Path

from compare import difference

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
DEFAULT_TOLERANCE = 1e-6


def regenerate(name: str, root: Path, *, check: bool) -> list[str]:
    """Runs one module, copies its files to `root` unless `check`, and returns what is wrong."""
    module = importlib.import_module(f"fixtures.{name}")
    tolerance = getattr(module, "TOLERANCE", DEFAULT_TOLERANCE)
    problems = []
    with tempfile.TemporaryDirectory() as temporary:
        fresh = Path(temporary)
        module.generate(fresh)
        paths = sorted(path.relative_to(fresh) for path in fresh.rglob("*") if path.is_file())
        if not paths:
            return [f"fixtures/{name}.py wrote no file"]
        for path in paths:
            if not check:
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(fresh / path, root / path)
            elif problem := difference(root / path, fresh / path, tolerance):
                problems.append(f"{path}: {problem}")
    print(f"{name}: {'compared' if check else 'wrote'} {len(paths)} files")
    return problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="compare instead of writing")
    check = parser.parse_args().check
    names = sorted(path.stem for path in (HERE / "fixtures").glob("[!_]*.py"))
    if not names:
        sys.exit(f"{HERE / 'fixtures'} holds no module")
    problems = [problem for name in names for problem in regenerate(name, ROOT, check=check)]
    if problems:
        advice = ["If the change is meant, run `cargo xtask fixtures`."] if check else []
        sys.exit("\n".join(problems + advice))


if __name__ == "__main__":
    main()
