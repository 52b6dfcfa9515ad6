//! Packs what a GPU host needs to try Stoke without Rust.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::process::{Run, step};
use crate::python::Python;
use crate::workspace::Workspace;

const NAME: &str = "stoke-gpu-kit";
const MOST_BYTES: u64 = 60_000_000;
const PROGRAMS: [&str; 3] = ["stoke", "conformance", "bench"];
/// The rival of the recipes, and what it needs besides PyTorch and NumPy. All are pure Python.
const PACKAGES: [&str; 4] =
    ["stable_baselines3", "gymnasium", "cloudpickle", "farama_notifications"];
/// The programs share most of their code, so the dictionary has to span one of them.
const XZ: &str = "xz --lzma2=preset=6,dict=256MiB";

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// The `torch` folder of the host's version of PyTorch, for `tch` to link [default: the pinned one].
    #[arg(long, value_name = "DIR")]
    torch: Option<PathBuf>,
}

/// Writes `stoke-gpu-kit.tar.xz` in the target folder.
pub(crate) fn pack(workspace: &Workspace, options: &Options) -> Result<()> {
    let python = Python::set_up(workspace)?;
    let (folder, archive) =
        (workspace.target.join(NAME), workspace.target.join(format!("{NAME}.tar.xz")));
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    // A program with `tch` does not start without LibTorch, so each backend has its own.
    for backend in ["wgpu", "tch"] {
        step(&format!("the programs with {backend}"), || {
            let mut cargo = workspace.command("cargo");
            cargo.envs(python.cargo_env()?).env("CARGO_TARGET_DIR", workspace.target.join("kit"));
            if let Some(torch) = &options.torch {
                cargo
                    .env_remove("LIBTORCH_USE_PYTORCH")
                    .env("LIBTORCH", std::path::absolute(torch)?);
                cargo.env("LIBTORCH_BYPASS_VERSION_CHECK", "1");
            }
            cargo.args(
                "build --locked --release --bins -p stoke-cli -p stoke-tests --features".split(' '),
            );
            cargo.arg(backend).run()?;
            fs::create_dir_all(folder.join(backend))?;
            PROGRAMS.into_iter().try_for_each(|program| {
                let built = workspace.target.join("kit/release").join(program);
                workspace
                    .command("strip")
                    .arg(built)
                    .arg("-o")
                    .arg(folder.join(backend).join(program))
                    .run()
            })
        })?;
    }
    step("packing", || {
        add_python(workspace, &python, &folder)?;
        let mut tar = workspace.command("tar");
        tar.args(["--exclude=__pycache__", "--use-compress-program", XZ, "-cf"]).arg(&archive);
        tar.arg("-C").arg(&workspace.target).arg(NAME).run()
    })?;
    let bytes = fs::metadata(&archive)?.len();
    ensure!(bytes <= MOST_BYTES, "the kit has {bytes} bytes, more than {MOST_BYTES}");
    println!(
        "{} has {:.1} MB. Unpack it, and run `python3 {NAME}/run.py`",
        archive.display(),
        bytes as f64 / 1e6
    );
    Ok(())
}

/// The script, the benchmark's rivals, and each package with its licence.
fn add_python(workspace: &Workspace, python: &Python, folder: &Path) -> Result<()> {
    fs::copy(workspace.root.join("tests/python/kit.py"), folder.join("run.py"))?;
    fs::create_dir(folder.join("python"))?;
    let mut copy = workspace.command("cp");
    copy.arg("-R").arg(workspace.root.join("tests/python/bench"));
    for entry in fs::read_dir(python.packages()?).context("cannot list Python's packages")? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.split('-').next().is_some_and(|stem| PACKAGES.contains(&stem)) {
            copy.arg(entry.path());
        }
    }
    copy.arg(folder.join("python")).run()
}
