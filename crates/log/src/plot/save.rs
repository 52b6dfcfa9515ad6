//! Plots as files in a folder.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{panic, thread};

use xxhash_rust::xxh3::xxh3_64;

use super::{Plot, png, svg};

/// Lists the files of the last call, a line each: the hash of its contents, a space and its name.
const RECORD: &str = ".stoke-plots";
const MAX_STEM_BYTES: usize = 100;
/// The most threads that draw. Each holds an image of 4 MB, which is more than a small run needs to train.
const MAX_THREADS: usize = 4;

/// Writes `NAME.svg` and `NAME.png` for each plot into `dir`, creating it, and returns the paths in
/// that order. Files of those names are replaced.
///
/// Characters that do not belong in a file's name become `_`, long names are cut, and names that
/// would clash, also by case alone, get a number.
///
/// The folder keeps a list of these files in `.stoke-plots`. The next call removes those that it
/// does not write again, unless they were changed in between. It removes no other file.
///
/// # Errors
///
/// If a file operation fails. The error names the path.
pub fn save_all(
    dir: impl AsRef<Path>,
    plots: impl IntoIterator<Item = (String, Plot)>,
) -> io::Result<Vec<PathBuf>> {
    let dir = dir.as_ref();
    fs::create_dir_all(dir).map_err(|error| named("create", dir, error))?;
    let (names, plots): (Vec<_>, Vec<_>) = plots.into_iter().unzip();
    let jobs: Vec<_> = stems(&names).into_iter().zip(plots).collect();
    let files = draw_all(&jobs)?;

    // Stale files go first: where case is ignored, one may have the name of a new file.
    remove_stale(dir, &files.iter().map(|(name, _)| name.as_str()).collect())?;
    let record: String =
        files.iter().map(|(name, bytes)| hash(bytes) + " " + name + "\n").collect();
    replace(dir.join(RECORD), record.as_bytes())?;
    files.iter().map(|(name, bytes)| replace(dir.join(name), bytes)).collect()
}

/// The name and contents of each file.
fn draw_all(jobs: &[(String, Plot)]) -> io::Result<Vec<(String, Vec<u8>)>> {
    let draw = |jobs: &[(String, Plot)]| -> io::Result<Vec<_>> {
        let (mut files, mut pixels) = (Vec::new(), Vec::new());
        for (stem, plot) in jobs {
            let scene = plot.scene();
            files.push((format!("{stem}.svg"), svg::encode(&scene, &plot.title).into_bytes()));
            files.push((format!("{stem}.png"), png::encode(&scene, &mut pixels)?));
        }
        Ok(files)
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    thread::scope(|scope| {
        let spawn = |jobs| (jobs, thread::Builder::new().spawn_scoped(scope, move || draw(jobs)));
        let workers: Vec<_> = jobs.chunks(jobs.len().div_ceil(threads).max(1)).map(spawn).collect();
        let mut files = Vec::new();
        for (jobs, worker) in workers {
            files.extend(match worker {
                Ok(worker) => worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?,
                Err(_) => draw(jobs)?,
            });
        }
        Ok(files)
    })
}

/// A distinct file name, less its extension, for each name.
fn stems(names: &[String]) -> Vec<String> {
    let mut stems: Vec<_> = names.iter().map(|name| stem(name)).collect();
    // A name that needs no change has the first claim on itself.
    let mut order: Vec<_> = (0..names.len()).collect();
    order.sort_by_key(|&index| stems[index] != names[index]);
    let fold = |stem: &str| stem.to_lowercase().to_uppercase();
    let mut taken = HashSet::new();
    order.retain(|&index| !taken.insert(fold(&stems[index])));
    let mut numbers = HashMap::new();
    for index in order {
        let number = numbers.entry(fold(&stems[index])).or_insert(1);
        stems[index] = loop {
            *number += 1;
            let numbered = format!("{}-{number}", stems[index]);
            if taken.insert(fold(&numbered)) {
                break numbered;
            }
        };
    }
    stems
}

fn stem(name: &str) -> String {
    let name = name.trim_start_matches(['.', '/', '\\', '-']);
    let name = &name[..name.floor_char_boundary(MAX_STEM_BYTES)];
    let stem = name.replace(|character| !is_plain(character), "_");
    // Windows takes these for devices, whatever the extension.
    let base = stem.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_port =
        base.len() == 4 && matches!(base.trim_end_matches(char::is_numeric), "com" | "lpt");
    if is_port || matches!(&*base, "" | "aux" | "con" | "nul" | "prn") {
        return format!("_{stem}");
    }
    stem
}

fn is_plain(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '.')
}

fn hash(bytes: &[u8]) -> String {
    format!("{:016x}", xxh3_64(bytes))
}

fn remove_stale(dir: &Path, current: &HashSet<&str>) -> io::Result<()> {
    let read = |path: &Path| {
        let is_file = fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_file());
        is_file.then(|| fs::read(path).ok()).flatten()
    };
    let record = read(&dir.join(RECORD)).unwrap_or_default();
    for (written, name) in
        String::from_utf8_lossy(&record).lines().filter_map(|l| l.split_once(' '))
    {
        let path = dir.join(name);
        let is_plot =
            name.chars().all(is_plain) && (name.ends_with(".svg") || name.ends_with(".png"));
        if is_plot && !current.contains(name) && read(&path).is_some_and(|b| hash(&b) == written) {
            remove(&path).map_err(|error| named("remove", &path, error))?;
        }
    }
    Ok(())
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

/// Makes a new file, so that a link of that name never leads the bytes out of the folder.
fn replace(path: PathBuf, bytes: &[u8]) -> io::Result<PathBuf> {
    let written = remove(&path).and_then(|()| File::create(&path)?.write_all(bytes));
    written.map_err(|error| named("write", &path, error))?;
    Ok(path)
}

fn named(action: &str, path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {action} {}: {error}", path.display()))
}
