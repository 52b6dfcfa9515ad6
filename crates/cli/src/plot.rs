//! `stoke plot`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use stoke_log::{JsonLines, Row, plot};
use stoke_train::{Catalog, Layers};

use crate::args::PlotArgs;
use crate::bad_input::bad_input;
use crate::{console, runs};

/// Runs whose settings differ in nothing that matters but the seed.
struct Group {
    settings: String,
    label: String,
    folders: Vec<PathBuf>,
}

pub(crate) fn command(args: &PlotArgs, catalog: &Catalog) -> Result<()> {
    let groups = group(&args.folders, catalog).map_err(bad_input)?;
    let (out, plots) = match &groups[..] {
        [Group { folders, .. }] if folders.len() == 1 => {
            (folders[0].join("plots"), plot::of_rows(&rows(&folders[0])?))
        }
        _ => {
            let read = |group: &Group| {
                Ok((
                    group.label.clone(),
                    group.folders.iter().map(|folder| rows(folder)).collect::<Result<_>>()?,
                ))
            };
            ("plots".into(), plot::overlay(&groups.iter().map(read).collect::<Result<Vec<_>>>()?))
        }
    };
    let out = args.out.as_ref().unwrap_or(&out);
    let files =
        plot::save_all(out, plots).with_context(|| format!("cannot write to {}", out.display()))?;
    Ok(files.iter().try_for_each(|file| console::result(file.display()))?)
}

fn rows(folder: &Path) -> Result<Vec<Row>> {
    Ok(JsonLines::read(folder.join("metrics.jsonl"))?)
}

fn group(folders: &[PathBuf], catalog: &Catalog) -> Result<Vec<Group>> {
    let mut groups = Vec::<Group>::new();
    for folder in
        folders.iter().map(|folder| runs::find(folder)).collect::<Result<Vec<_>>>()?.concat()
    {
        let mut layers = Layers::new();
        layers
            .file(folder.join("config.yaml"))?
            .set("seed=0")?
            .set("device=auto")?
            .set("threads=null")?;
        let resolved = catalog.settings(&layers)?;
        let (settings, label) =
            (resolved.to_yaml()?, format!("{} {}", resolved.algo(), resolved.env()));
        match groups.iter_mut().find(|group| group.settings == settings) {
            Some(group) => group.folders.push(folder),
            None => groups.push(Group { settings, label, folders: vec![folder] }),
        }
    }
    // Groups of one algorithm and env are told apart by the settings in which they differ.
    let labels: Vec<_> = groups
        .iter()
        .map(|group| {
            let rivals = || groups.iter().filter(|other| other.label == group.label);
            let own = group.settings.lines().filter(|line| {
                rivals().any(|other| !other.settings.lines().any(|theirs| theirs == *line))
            });
            own.fold(group.label.clone(), |label, line| format!("{label}, {}", line.trim()))
        })
        .collect();
    Ok(groups.into_iter().zip(labels).map(|(group, label)| Group { label, ..group }).collect())
}
