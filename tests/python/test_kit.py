"""The GPU kit's script, with stubs for its programs and for PyTorch."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kit.checks import follows
from kit.commands import Failure
from kit.host import environment

SOURCE = Path(__file__).parent

TORCH = """
__version__ = {version!r}
class cuda:
    is_available = staticmethod(lambda: {has_gpu})
    get_device_name = staticmethod(lambda: "a stub GPU")
"""
GPU = '{"adapter": "a stub GPU", "is_gpu": true}'
RASTERISER = '{"adapter": "a stub rasteriser", "is_gpu": false}'
MISSING = '{"missing": "there is no such device"}'
PASSES = "echo 'all 3 cases passed'"


class Kit:
    """A kit on a host with a GPU, on which all works until a test changes a part."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        shutil.copy(SOURCE / "run_kit.py", folder / "run.py")
        shutil.copytree(SOURCE / "kit", folder / "kit")
        self.write("torch-version.txt", "2.11.0+cu130")
        self.write("python/bench.py", "print('{\"seconds\": 0.006}')")
        self.write("bin/bench", "#!/bin/sh\necho '{\"seconds\": 0.002}'; echo 'a warning' >&2")
        self.set_torch()
        self.set_conformance()

    def write(self, name: str, text: str) -> None:
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755)

    def set_torch(self, version: str = "2.11.0+cu130", has_gpu: bool = True) -> None:
        self.write("python/torch/__init__.py", TORCH.format(version=version, has_gpu=has_gpu))

    def set_conformance(self, device: str = GPU, suite: str = PASSES) -> None:
        describe = f"[ \"$2\" = --describe ] && echo '{device}' && exit"
        self.write("bin/conformance", f"#!/bin/sh\n{describe}\n{suite}")

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-B", str(self.folder / "run.py"), *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    def fails(self, *arguments: str) -> str:
        done = self.run(*arguments)
        assert done.returncode == 1 and "Traceback" not in done.stderr, done
        return done.stderr

    @property
    def report(self) -> str:
        return (self.folder / "results/report.md").read_text()

    @property
    def logs(self) -> str:
        return "".join(file.read_text() for file in self.folder.glob("results/*/*.log"))


@pytest.fixture
def kit(tmp_path: Path) -> Kit:
    return Kit(tmp_path)


def test_the_first_step_gives_each_device_its_conformance_and_a_timing(kit: Kit) -> None:
    assert kit.run("first").returncode == 0
    for device in ["tch-cuda", "cuda", "wgpu"]:
        assert f"`{device}` on a stub GPU" in kit.report
        assert f"`{device}`: all 3 cases passed" in kit.report
    assert kit.report.count("| plain | 2.000 ms | 6.000 ms, 3.00x |") == 3


def test_a_crash_fails_and_leaves_both_streams(kit: Kit) -> None:
    kit.set_conformance(suite="echo 'ok     one'; echo 'stack backtrace:' >&2; kill -SEGV $$")
    assert "first failed" in kit.fails("first")
    assert "died of signal 11" in kit.report and "2.000 ms" in kit.report
    assert "ok     one\nstack backtrace:" in kit.logs


def test_a_crash_in_finding_the_device_is_no_missing_device(kit: Kit) -> None:
    kit.set_torch(has_gpu=False)
    kit.write("bin/conformance", "#!/bin/sh\necho 'error while loading libraries' >&2; exit 127")
    assert "wgpu-conformance failed" in kit.fails("wgpu-conformance")
    assert "error while loading libraries" in kit.logs


def test_a_timeout_fails_and_leaves_the_output_so_far(kit: Kit) -> None:
    kit.set_conformance(suite="printf 'half a line'; sleep 1000")
    kit.fails("cuda-conformance", "--seconds", "5")
    assert "ran out of time" in kit.report and "half a line" in kit.logs


def test_another_pytorch_is_refused_before_a_program_starts(kit: Kit) -> None:
    kit.set_torch(version="2.9.0+cu128")
    assert "cargo xtask gpu-kit --torch 2.9.0`" in kit.fails()
    assert "linked with PyTorch 2.11.0+cu130" in kit.report
    assert "2.9.0+cu128" in kit.logs and "conformance" not in kit.logs


@pytest.mark.parametrize("device", [MISSING, RASTERISER])
def test_a_run_in_which_nothing_ran_fails(kit: Kit, device: str) -> None:
    kit.set_torch(has_gpu=False)
    kit.set_conformance(device)
    assert "nothing ran" in kit.fails()
    assert device in kit.logs
    assert (kit.run("first", "--software").returncode == 0) == (device == RASTERISER)


@pytest.mark.parametrize("device", [MISSING, RASTERISER])
def test_a_backend_must_reach_the_gpu_that_pytorch_finds(kit: Kit, device: str) -> None:
    kit.set_conformance(device)
    kit.fails("wgpu-conformance", "--software")
    assert "though PyTorch finds a stub GPU" in kit.report


@pytest.mark.parametrize(
    ("program", "step"),
    [
        ("conformance", "first"),
        ("bench", "first"),
        ("stoke", "tch-resume"),
        ("stoke", "tch-recipes"),
    ],
)
def test_a_program_that_does_nothing_fails(kit: Kit, program: str, step: str) -> None:
    if program == "conformance":
        kit.set_conformance(suite="")
    else:
        kit.write(f"bin/{program}", "#!/bin/sh\n")
    assert f"{step} failed" in kit.fails(step)


def test_a_run_must_have_the_cpus_losses(tmp_path: Path) -> None:
    def run(name: str, *losses: str) -> Path:
        rows = (f'{{"step": {at}, "losses/td_loss": {loss}}}\n' for at, loss in enumerate(losses))
        (tmp_path / name).mkdir()
        (tmp_path / name / "metrics.jsonl").write_text("".join(rows))
        return tmp_path / name

    on_cpu = run("cpu", "4.0", "2.0", "1.0")
    assert follows(run("close", "4.0", "2.001", "7.0"), on_cpu, 1) == 2
    for wrong in [run("far", "4.0", "2.1"), run("nan", "4.0", "null"), run("short", "4.0")]:
        with pytest.raises(Failure, match="at step 1, `losses/td_loss`"):
            follows(wrong, on_cpu, 1)
    with pytest.raises(Failure, match="no loss"):
        follows(on_cpu, run("empty"), 1)


def test_nvidias_driver_file_is_found(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("VK_DRIVER_FILES", raising=False)
    assert "VK_DRIVER_FILES" not in environment(tmp_path, tmp_path)
    file = tmp_path / "vulkan/icd.d/nvidia_icd.json"
    file.parent.mkdir(parents=True)
    file.touch()
    assert environment(tmp_path, tmp_path)["VK_DRIVER_FILES"] == str(file)
    monkeypatch.setenv("VK_DRIVER_FILES", "mine.json")
    assert environment(tmp_path, tmp_path)["VK_DRIVER_FILES"] == "mine.json"
