//! `stoke plot`.

use anyhow::{Context, Result, ensure};
use stoke_log::plot::{self, Curves};
use stoke_train::Catalog;

use crate::args::PlotArgs;
use crate::bad_input::bad_input;
use crate::console;
use crate::groups::{Failed, Group, Member, group};
use crate::runs::Found;

pub(crate) fn command(args: &PlotArgs, catalog: &Catalog) -> Result<()> {
    let groups = find(args, catalog).map_err(bad_input)?;
    let (out, plots) = match &groups[..] {
        [Group { members, .. }] if members.len() == 1 => {
            let out = match &members[0] {
                Member::Folder(folder) => folder.join("plots"),
                Member::Monitor(_) => "plots".into(),
            };
            (out, curves(&members[0])?.plots())
        }
        _ => {
            let read = |Group { algo, env, variant, members, .. }: &Group| {
                let seeds = members.iter().map(curves).collect::<Result<_>>()?;
                Ok((format!("{algo} {env}{variant}"), seeds))
            };
            ("plots".into(), Curves::overlay(groups.iter().map(read).collect::<Result<_>>()?))
        }
    };
    let out = args.out.as_ref().unwrap_or(&out);
    let files =
        plot::save_all(out, plots).with_context(|| format!("cannot write to {}", out.display()))?;
    Ok(files.iter().try_for_each(|file| console::result(file.display()))?)
}

fn find(args: &PlotArgs, catalog: &Catalog) -> Result<Vec<Group>> {
    let found = Found::at(&args.folders)?;
    // Whoever names one run wants to see it, all the more if it failed.
    let failed = if found.folders == args.folders {
        Failed::Keep
    } else {
        Failed::of_flag(args.skip_failed)
    };
    if let Some(file) = found.files.first() {
        anyhow::bail!("{} is neither a folder of runs nor a monitor.csv", file.display());
    }
    let groups = group(&found, failed, catalog)?;
    ensure!(!groups.is_empty(), "every run has failed");
    Ok(groups)
}

fn curves(member: &Member) -> Result<Curves> {
    match member {
        Member::Folder(folder) => Curves::read(folder.join("metrics.jsonl")).map_err(bad_input),
        Member::Monitor(monitor) => Ok(monitor.curves()),
    }
}
