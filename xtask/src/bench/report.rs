//! The benchmark's results as Markdown.

use std::{env, fs, thread};

use anyhow::Result;

use super::Measurement;
use super::cases::Case;
use crate::process::Run;
use crate::python::Python;
use crate::workspace::Workspace;

pub(super) const HEADER: &str = "\
| case | threads | rounds | contender | median | range | ratio | peak MB | updates | return |
|---|--:|--:|---|--:|--:|--:|--:|--:|--:|
";

/// A row for each contender, from at least one measurement of each.
pub(super) fn rows(case: &Case, results: &[Vec<Measurement>]) -> String {
    let mut baseline = None;
    let mut rows = String::new();
    for (contender, results) in case.contenders.iter().zip(results) {
        let Some(time) = Spread::of(results, |result| Some(result.seconds)) else { continue };
        let median = |field: fn(&Measurement) -> Option<f64>| {
            Spread::of(results, field).map_or_else(String::new, |all| format!("{:.0}", all.median))
        };
        let cells = [
            case.name.to_owned(),
            case.threads.to_string(),
            results.len().to_string(),
            contender.name().to_owned(),
            duration(time.median),
            format!("{} to {}", duration(time.least), duration(time.most)),
            format!("{:.2}x", time.median / *baseline.get_or_insert(time.median)),
            median(|result| result.peak_mb),
            median(|result| result.updates.map(|updates| updates as f64)),
            median(|result| result.eval_return_mean),
        ];
        rows += &format!("| {} |\n", cells.join(" | "));
    }
    rows
}

struct Spread {
    least: f64,
    median: f64,
    most: f64,
}

impl Spread {
    fn of(results: &[Measurement], field: fn(&Measurement) -> Option<f64>) -> Option<Self> {
        let mut values: Vec<_> = results.iter().filter_map(field).collect();
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        let median = f64::midpoint(values[last / 2], values[last.div_ceil(2)]);
        Some(Self { least: values[0], median, most: values[last] })
    }
}

/// A time in the unit that suits it.
pub(super) fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-6 => format!("{:.0} ns", seconds * 1e9),
        ..1e-2 => format!("{:.1} µs", seconds * 1e6),
        ..1.0 => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}

/// The processor and the versions that the figures belong to.
pub(super) fn machine(workspace: &Workspace, python: &Python) -> Result<String> {
    let version = |package: &str| -> Result<String> {
        let id = workspace.command("cargo").args(["pkgid", "--locked", package]).read()?;
        Ok(id.rsplit(['@', '#']).next().unwrap_or_default().to_owned())
    };
    Ok(format!(
        "Each ratio is a median time over that of its case's first contender.\n\n\
         - {}, {} logical cores\n- Stoke {}, Burn {}, {}\n- {}",
        processor(workspace).unwrap_or_else(|| env::consts::ARCH.to_owned()),
        thread::available_parallelism()?,
        version("stoke-backend")?,
        version("burn")?,
        workspace.command("rustc").arg("--version").read()?,
        python.module("bench.versions").read()?,
    ))
}

pub(super) fn processor(workspace: &Workspace) -> Option<String> {
    if cfg!(target_os = "macos") {
        return workspace.command("sysctl").args(["-n", "machdep.cpu.brand_string"]).read().ok();
    }
    let info = fs::read_to_string("/proc/cpuinfo").ok()?;
    let (_, name) = info.lines().find(|line| line.starts_with("model name"))?.split_once(':')?;
    Some(name.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::cases::Contender::{Python, Train};

    #[test]
    fn rows_hold_medians_and_their_ratio_to_the_first() {
        let contenders = &[Train, Python("sb3")];
        let case = Case { name: "toy", job: "ppo", args: &[], threads: 1, rounds: 1, contenders };
        let results = r#"[
            [{"train_seconds": 9, "updates": 20, "eval_return_mean": -3, "algo": "ppo"},
             {"train_seconds": 0.5, "updates": 20, "eval_return_mean": -9},
             {"train_seconds": 2, "updates": 20, "eval_return_mean": -4}],
            [{"seconds": 40, "peak_mb": 300}, {"seconds": 10}]
        ]"#;
        assert_eq!(
            rows(&case, &serde_json::from_str::<Vec<_>>(results).unwrap()),
            "| toy | 1 | 3 | stoke | 2.00 s | 500.0 ms to 9.00 s | 1.00x |  | 20 | -4 |\n\
             | toy | 1 | 2 | sb3 | 25.00 s | 10.00 s to 40.00 s | 12.50x | 300 |  |  |\n"
        );
    }
}
