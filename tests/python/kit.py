"""Tries Stoke on this host's GPUs beside PyTorch, and writes report.md.

Each step takes under ten minutes, and the report holds all that have run so far.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

KIT = Path(__file__).resolve().parent
RESULTS = KIT / "results"
STEP_SECONDS = 570
SOFTWARE_ADAPTERS = ("llvmpipe", "swiftshader", "basic render")

SMALL_MODELS = ["plain", "small-critics", "c51", "lstm"]
LARGE_MODELS = ["wide-critics", "lstm-resets", "images", "transformer"]
RECIPES = [
    ("ppo", "CartPole-v1", 20_480),
    ("ppo", "Pendulum-v1", 40_960),
    ("sac", "Pendulum-v1", 3000),
]
TINY = "--set policy.hidden=[4] --set num_envs=4 --set batch_size=4 --set eval_episodes=4"
SHORT_RUNS = {
    "ppo": f"CartPole-v1 {TINY} --set rollout_steps=4 --set update_epochs=2",
    "sac": f"Pendulum-v1 {TINY} --set learning_starts=16 --set train_every=4",
    "dqn": f"CartPole-v1 {TINY} --set learning_starts=16 --set train_every=4 "
    "--set gradient_steps=1",
}


class Failure(Exception):
    """A program failed, or ran out of the step's time."""


@dataclass(frozen=True)
class Target:
    """A backend's device, and the one on which PyTorch runs beside it."""

    backend: str
    device: str
    adapter: str
    is_software: bool

    @property
    def torch_device(self) -> str:
        return "cuda" if cuda_name() and not self.is_software else "cpu"

    def program(self, name: str) -> str:
        return str(KIT / self.backend / name)


def environment() -> dict[str, str]:
    """The kit brings SB3 and Gymnasium, and takes LibTorch from the host's PyTorch."""
    torch = importlib.util.find_spec("torch")
    libraries = [str(Path(torch.origin).parent / "lib")] if torch and torch.origin else []
    libraries += os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    paths = os.pathsep.join(filter(None, libraries))
    return {**os.environ, "PYTHONPATH": str(KIT / "python"), "LD_LIBRARY_PATH": paths}


def output(command: list[str], deadline: float) -> str:
    seconds = max(deadline - time.monotonic(), 0.0)
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=seconds, env=environment(), cwd=KIT
        )
    except subprocess.TimeoutExpired as error:
        raise Failure("it did not end within the step's time") from error
    if done.returncode != 0:
        lines = [line for line in done.stdout.splitlines() if line.startswith("FAILED")]
        lines += done.stderr.strip().splitlines()[-1:]
        raise Failure(" / ".join(lines) or f"exit code {done.returncode}")
    return done.stdout


@cache
def cuda_name() -> str:
    """That of the GPU which PyTorch finds, or nothing."""
    script = (
        "import torch; print(torch.cuda.get_device_name() if torch.cuda.is_available() else '')"
    )
    try:
        return output([sys.executable, "-c", script], time.monotonic() + 120).strip()
    except Failure:
        return ""


def find(backend: str) -> Target:
    device = backend if backend == "wgpu" or not cuda_name() else "tch-cuda"
    command = [str(KIT / backend / "conformance"), device, "host_round_trip"]
    lines = output(command, time.monotonic() + 120).splitlines()
    if backend == "tch":
        return Target(backend, device, cuda_name() or "the CPU", not cuda_name())
    adapter = "".join(line.partition(": ")[2] for line in lines if line.startswith("adapter: "))
    return Target(backend, device, adapter, any(it in adapter.lower() for it in SOFTWARE_ADAPTERS))


def attempt(work: Callable[..., str], *arguments: object) -> str:
    """A cell of the report."""
    try:
        return work(*arguments)
    except Failure as failure:
        return "FAILED: " + str(failure).replace("|", "/")


def conformance(target: Target, deadline: float) -> Iterator[str]:
    def run() -> str:
        lines = output([target.program("conformance"), target.device], deadline).splitlines()
        return "; ".join([line for line in lines if line.startswith("TF32")] + lines[-1:])

    yield attempt(run)


def train(target: Target, algo: str, arguments: str, out: Path) -> list[str]:
    common = ["--device", target.device, "--seed", "0", "--out", str(out)]
    return [target.program("stoke"), "train", algo, *arguments.split(), *common]


def kill_and_resume(target: Target, algo: str, deadline: float) -> str:
    steps = 640 if target.is_software else 6400
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "run"
        command = train(target, algo, f"{SHORT_RUNS[algo]} --steps {steps}", out)
        quiet = subprocess.DEVNULL
        with subprocess.Popen(
            command, stdout=quiet, stderr=quiet, env=environment(), cwd=KIT
        ) as run:
            while run.poll() is None and time.monotonic() < deadline:
                if any(out.glob("checkpoints/state.*")):
                    break
                time.sleep(0.005)
            run.kill()
        if (out / "summary.json").exists():
            raise Failure("it ended before it could be killed")
        output([target.program("stoke"), "resume", str(out)], deadline)
        summary = json.loads((out / "summary.json").read_text())
    if summary["steps"] != steps:
        raise Failure(f"it ended at step {summary['steps']}")
    return f"killed after its first checkpoint, and resumed to step {steps}"


def resume(target: Target, deadline: float) -> Iterator[str]:
    for algo in SHORT_RUNS:
        yield f"- {algo}: {attempt(kill_and_resume, target, algo, deadline)}"


def seconds_of(command: list[str], deadline: float) -> float:
    return float(json.loads(output(command, deadline).splitlines()[-1])["seconds"])


def race(own: Callable[[], float], rivals: list[list[str]], deadline: float) -> str:
    """Stoke's time, and each rival's with its ratio to that."""
    seconds = own()

    def rival(arguments: list[str]) -> str:
        other = seconds_of([sys.executable, "-m", "bench", *arguments], deadline)
        return f"{other * 1000:.3f} ms, {other / seconds:.2f}x"

    return " | ".join([f"{seconds * 1000:.3f} ms", *(attempt(rival, it) for it in rivals)])


def updates(models: list[str]) -> Callable[[Target, float], Iterator[str]]:
    def step(target: Target, deadline: float) -> Iterator[str]:
        rivals = ["torch", "cuda-graph"] if target.torch_device == "cuda" else ["torch"]
        yield f"| model | Stoke | {' | '.join(rivals)} |\n|---|--:|{'--:|' * len(rivals)}"
        for model in models[:1] if target.is_software else models:
            own = [target.program("bench"), "model", "stoke", model, "--device", target.device]
            others = [["model", it, model, "--device", target.torch_device] for it in rivals]
            cells = attempt(race, partial(seconds_of, own, deadline), others, deadline)
            yield f"| {model} | {cells} |"

    return step


def training_seconds(target: Target, algo: str, arguments: str, deadline: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "run"
        once = "--set run_epochs=1 --set eval_episodes=1"
        output(train(target, algo, f"{arguments} {once}", out), deadline)
        return float(json.loads((out / "summary.json").read_text())["train_seconds"])


def recipes(target: Target, deadline: float) -> Iterator[str]:
    yield "| recipe | Stoke, with its tuning | Stable-Baselines3 |\n|---|--:|--:|"
    for algo, env, steps in [("sac", "Pendulum-v1", 200)] if target.is_software else RECIPES:
        as_rival = " --set learning_starts=100 --set tau=0.005" if algo == "sac" else ""
        own = partial(training_seconds, target, algo, f"{env} --steps {steps}{as_rival}", deadline)
        rival = [algo, "sb3", env, "--steps", str(steps), "--device", target.torch_device]
        yield f"| {algo} {env}, {steps} steps | {attempt(race, own, [rival], deadline)} |"


STEPS = {
    "conformance": conformance,
    "resume": resume,
    "small-updates": updates(SMALL_MODELS),
    "large-updates": updates(LARGE_MODELS),
    "recipes": recipes,
}
NAMES = [f"{backend}-{step}" for backend in ("wgpu", "tch") for step in STEPS]
HEADER = """# Stoke on this host

A ratio is the rival's time over Stoke's.
On a GPU, the goal is 3x eager PyTorch (`torch`) on the small models, and 1x on the large.
"""


def section(name: str) -> Iterator[str]:
    deadline = time.monotonic() + STEP_SECONDS
    backend, _, step = name.partition("-")
    yield f"## {name}\n"
    try:
        target = find(backend)
    except Failure as failure:
        yield f"Not run, since this host has no `{backend}` that works: {failure}"
        return
    yield f"`{target.device}` on {target.adapter}, and PyTorch on `{target.torch_device}`.\n"
    if target.is_software:
        yield "**This is a software device. Its times say nothing of a GPU.**\n"
    yield from STEPS[step](target, deadline)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"steps: {' '.join(NAMES)}")
    parser.add_argument("steps", nargs="*", metavar="STEP", help="all by default")
    names = parser.parse_args().steps or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"no step is called {unknown.pop()}")
    RESULTS.mkdir(exist_ok=True)
    has_failed = False
    for name in names:
        start = time.monotonic()
        text = "\n".join(section(name))
        text += f"\n\nThe step took {time.monotonic() - start:.0f} s.\n"
        print(text, flush=True)
        has_failed |= "FAILED" in text
        (RESULTS / f"{name}.md").write_text(text)
        done = [RESULTS / f"{it}.md" for it in NAMES]
        sections = [file.read_text() for file in done if file.exists()]
        (KIT / "report.md").write_text("\n".join([HEADER, *sections]))
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
