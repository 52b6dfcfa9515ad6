//! `stoke report`: aggregate scores with their intervals, as rliable gives them.

mod algorithm;
mod figures;
mod formats;
mod gather;
mod headings;
mod json;
mod names;
mod number;
mod rows;
mod run;
mod sheet;
mod table;
mod tasks;

use algorithm::Algorithm;
use anyhow::Result;
use stoke_train::Catalog;

use crate::args::ReportArgs;
use crate::bad_input::bad_input;
use crate::console;

pub(crate) fn command(args: &ReportArgs, catalog: &Catalog) -> Result<()> {
    let mut all = gather::gather(args, catalog).map_err(bad_input)?;
    tasks::choose(&mut all, args.tasks).map_err(bad_input)?;
    let algorithms = all.into_iter().map(|(name, tasks)| Algorithm::new(name, tasks, args.seed));
    let algorithms = algorithms.collect::<Result<Vec<_>>>().map_err(bad_input)?;
    for Algorithm { name, .. } in algorithms.iter().filter(|it| it.estimates[0].interval.is_none())
    {
        let name = name.escape_debug();
        console::note(format_args!("{name} has one run a task, which gives no interval"));
    }
    console::result(match args.json {
        true => formats::as_json(&algorithms).to_string(),
        false => formats::table(&algorithms, args.format)?,
    })?;
    args.out.iter().try_for_each(|folder| figures::draw(&algorithms, folder, args))
}
