//! That the libraries still offer all that they offered in the release.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::layering::PROGRAMS;
use crate::process::{Run, step};
use crate::workspace::{self, Package, Workspace};

/// The commit of the latest release.
const RELEASE: &str = "d5424962f1d8ec50eab2f7f50389d15f8bda2416";
/// It must read the rustdoc JSON of the toolchain in `rust-toolchain.toml`.
const CHECKER_VERSION: &str = "0.51.0";
const CHECKER: &str = "cargo-semver-checks";

/// These crates serve only Stoke's own, and may change.
const INTERNAL: [&str; 2] = ["stoke-kernels", "stoke-host"];
/// These features add devices and no items, and they are slow to build or need the network.
const BACKENDS: [&str; 3] = ["wgpu", "tch", "cuda"];
/// With the hidden and private items, the checker can tell what was hidden from what was removed.
const RUSTDOC_FLAGS: &str = "-Z unstable-options --output-format=json --document-private-items \
    --document-hidden-items --cap-lints=allow";

/// Fails if a library of the release has a change that a minor version may not have.
pub(crate) fn check(workspace: &Workspace) -> Result<()> {
    let checker = checker(workspace)?;
    let folder = workspace.target.join("api");
    let release = check_out(workspace, &folder)?;
    let (old, new) = (folder.join("old"), folder.join("new"));
    step("the release's API", || describe(workspace, &release, &folder, &old))?;
    step("the present API", || describe(workspace, workspace, &folder, &new))?;

    let mut broken = Vec::new();
    for library in libraries(&release) {
        let compared = step(&library.name, || {
            ensure_features(library, &workspace.packages)?;
            (workspace.command(&checker).args(["semver-checks", "--release-type=minor"]))
                .arg("--baseline-rustdoc")
                .arg(old.join(json_name(library)))
                .arg("--current-rustdoc")
                .arg(new.join(json_name(library)))
                .run()
        });
        broken.extend(compared.err().map(|error| format!("{}: {error:#}", library.name)));
    }
    ensure!(broken.is_empty(), "the API check against {RELEASE:.7} failed\n{}", broken.join("\n"));
    Ok(())
}

fn libraries(workspace: &Workspace) -> impl Iterator<Item = &Package> {
    let is_library = |name: &str| !INTERNAL.contains(&name) && !PROGRAMS.contains(&name);
    workspace.packages.iter().filter(move |package| is_library(&package.name))
}

fn json_name(library: &Package) -> String {
    format!("{}.json", library.name.replace('-', "_"))
}

/// Rustdoc's JSON does not list features, so the checker would not notice that one is gone.
fn ensure_features(released: &Package, packages: &[Package]) -> Result<()> {
    let present = packages.iter().find(|it| it.name == released.name).context("it is gone")?;
    for feature in released.features.keys() {
        ensure!(present.features.contains_key(feature), "the feature `{feature}` is gone");
    }
    Ok(())
}

/// The pinned checker: the one on `PATH` if it has that version, or else the one in the cache.
fn checker(workspace: &Workspace) -> Result<PathBuf> {
    let is_pinned = |program: &Path| {
        let version = workspace.command(program).arg("--version").read();
        version.is_ok_and(|version| version == format!("{CHECKER} {CHECKER_VERSION}"))
    };
    if is_pinned(CHECKER.as_ref()) {
        return Ok(CHECKER.into());
    }
    let root = workspace::cache()?.join(format!("{CHECKER}-{CHECKER_VERSION}"));
    let program = root.join(format!("bin/{CHECKER}{EXE_SUFFIX}"));
    if !is_pinned(&program) {
        step(&format!("install {CHECKER}"), || {
            let mut cargo = workspace.command("cargo");
            cargo.args(["install", CHECKER, "--version", CHECKER_VERSION, "--locked", "--force"]);
            // On crates as small as these, optimising the checker takes longer than it saves.
            for setting in ["opt-level=0", "lto=false", "codegen-units=16"] {
                cargo.arg(format!("--config=profile.release.{setting}"));
            }
            cargo.arg("--root").arg(&root).run()
        })?;
    }
    Ok(program)
}

/// Unpacks the release below `folder`.
fn check_out(workspace: &Workspace, folder: &Path) -> Result<Workspace> {
    let (source, archive) = (folder.join("release"), folder.join("release.tar"));
    make_empty(&source)?;
    (workspace.command("git").args(["archive", RELEASE, "--output"]).arg(&archive).run())
        .context("the API check needs a clone with the release in its history")?;
    workspace.command("tar").arg("-xf").arg(&archive).arg("-C").arg(&source).run()?;
    Workspace::around(&source)
}

/// Writes the rustdoc JSON of the libraries of `source` into `out`.
///
/// The checker could do this, but it would compile Burn for each crate. Here all crates share one
/// build. That has a target folder of its own, because `RUSTC_BOOTSTRAP` reruns build scripts.
fn describe(workspace: &Workspace, source: &Workspace, folder: &Path, out: &Path) -> Result<()> {
    let target = folder.join("target");
    forget(&source.packages, &target)?;
    // It starts in the checkout, so that one toolchain describes both sides.
    let mut doc = workspace.command("cargo");
    doc.args(["doc", "--locked", "--no-deps", "--lib", "--manifest-path"]);
    doc.arg(source.root.join("Cargo.toml")).env("CARGO_TARGET_DIR", &target);
    doc.env("RUSTC_BOOTSTRAP", "1").env("RUSTDOCFLAGS", RUSTDOC_FLAGS);
    for library in libraries(source) {
        let features = library.features.keys().filter(|it| !BACKENDS.contains(&it.as_str()));
        doc.args(["--package", &library.name]);
        doc.args(features.map(|feature| format!("--features={}/{feature}", library.name)));
    }
    doc.run()?;

    make_empty(out)?;
    libraries(source).map(json_name).try_for_each(|name| {
        fs::rename(target.join("doc").join(&name), out.join(&name))
            .with_context(|| format!("rustdoc wrote no {name}"))
    })
}

/// Makes cargo build these packages again. It tells two copies of a workspace apart only by their
/// files' times, so it would take the crates of one side for those of the other.
///
/// `cargo clean` will not do: with stoke-log's test `log` it removes the crate `log`, which Burn needs.
fn forget(packages: &[Package], target: &Path) -> Result<()> {
    for entry in fs::read_dir(target.join("debug/.fingerprint")).into_iter().flatten() {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let package = name.rsplit_once('-').map(|(package, _hash)| package);
        if packages.iter().any(|it| package == Some(&it.name)) {
            fs::remove_dir_all(entry.path()).with_context(|| format!("cannot remove {name}"))?;
        }
    }
    Ok(())
}

fn make_empty(folder: &Path) -> Result<()> {
    let removed = if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) };
    (removed.and_then(|()| fs::create_dir_all(folder)))
        .with_context(|| format!("cannot empty {}", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crate_or_a_feature_may_come_but_not_go() {
        let package = |name: &str, features: &[&str]| Package {
            version: String::new(),
            name: name.to_owned(),
            dependencies: Vec::new(),
            features: features.iter().map(|&feature| (feature.to_owned(), Vec::new())).collect(),
        };
        let check = |present| {
            ensure_features(&package("a", &["x"]), &[present]).map_err(|error| error.to_string())
        };
        assert_eq!(check(package("a", &["x", "y"])), Ok(()));
        assert_eq!(check(package("a", &["y"])).unwrap_err(), "the feature `x` is gone");
        assert_eq!(check(package("b", &["x"])).unwrap_err(), "it is gone");
    }
}
