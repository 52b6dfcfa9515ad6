//! `stoke plot`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use stoke_log::plot::{self, Curves};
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
            (folders[0].join("plots"), curves(&folders[0])?.plots())
        }
        _ => {
            let read = |Group { label, folders, .. }: &Group| {
                Ok((
                    label.clone(),
                    folders.iter().map(|folder| curves(folder)).collect::<Result<_>>()?,
                ))
            };
            ("plots".into(), Curves::overlay(groups.iter().map(read).collect::<Result<_>>()?))
        }
    };
    let out = args.out.as_ref().unwrap_or(&out);
    let files =
        plot::save_all(out, plots).with_context(|| format!("cannot write to {}", out.display()))?;
    Ok(files.iter().try_for_each(|file| console::result(file.display()))?)
}

fn curves(folder: &Path) -> Result<Curves> {
    Ok(Curves::read(folder.join("metrics.jsonl"))?)
}

fn group(folders: &[PathBuf], catalog: &Catalog) -> Result<Vec<Group>> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for folder in
        folders.iter().map(|folder| runs::find(folder)).collect::<Result<Vec<_>>>()?.concat()
    {
        let mut layers = Layers::new();
        layers
            .file(folder.join("config.yaml"))?
            .set("seed=0")?
            .set("device=auto")?
            .set("threads=null")?;
        let resolved = catalog.stored_settings(&layers)?;
        let (settings, label) =
            (resolved.to_yaml()?, format!("{} {}", resolved.algo(), resolved.env()));
        let place = *places.entry(settings).or_insert_with_key(|settings| {
            groups.push(Group { settings: settings.clone(), label, folders: Vec::new() });
            groups.len() - 1
        });
        groups[place].folders.push(folder);
    }
    // Groups of one algorithm and env are told apart by the lines of settings that not all of them have.
    let (mut rivals, mut sharers) = (HashMap::<_, usize>::new(), HashMap::<_, usize>::new());
    for Group { settings, label, .. } in &groups {
        *rivals.entry(label).or_default() += 1;
        for line in settings.lines().collect::<HashSet<_>>() {
            *sharers.entry((label, line)).or_default() += 1;
        }
    }
    let full_label = |Group { settings, label, .. }: &Group| {
        let own = settings.lines().filter(|&line| sharers[&(label, line)] < rivals[label]);
        own.fold(label.clone(), |label, line| format!("{label}, {}", line.trim()))
    };
    let labels: Vec<_> = groups.iter().map(full_label).collect();
    Ok(groups.into_iter().zip(labels).map(|(group, label)| Group { label, ..group }).collect())
}
