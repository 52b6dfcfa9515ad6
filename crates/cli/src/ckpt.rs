//! `stoke ckpt`.

use std::fmt::Write;

use anyhow::{Result, anyhow};
use stoke_ckpt::{Checkpoint, Contents, Weights};

use crate::args::CkptCommand;
use crate::bad_input::bad_input;
use crate::console;

pub(crate) fn command(command: &CkptCommand) -> Result<()> {
    let (CkptCommand::Inspect { file }
    | CkptCommand::Verify { file }
    | CkptCommand::Convert { file, .. }) = command;
    if !file.is_file() {
        return Err(bad_input(anyhow!("there is no file at {}", file.display())));
    }
    let report = match command {
        CkptCommand::Inspect { .. } => listing(&Contents::open(file)?)?,
        CkptCommand::Verify { .. } => {
            format!(
                "{} is whole, with {} parts",
                file.display(),
                Checkpoint::open_strict(file)?.parts().len()
            )
        }
        CkptCommand::Convert { out, .. } => {
            let out = out.clone().unwrap_or_else(|| file.with_extension("safetensors"));
            if out.exists() {
                return Err(bad_input(anyhow!(
                    "{} exists already; remove it, or name another file",
                    out.display()
                )));
            }
            let weights = Weights::open(file)?;
            weights.save(&out)?;
            format!("wrote {} tensors to {}", weights.iter().len(), out.display())
        }
    };
    Ok(console::result(report.trim_end())?)
}

/// Names come from the file, so control characters in them are escaped.
fn listing(contents: &Contents) -> Result<String> {
    let mut text = String::new();
    match contents {
        Contents::Weights(weights) => {
            for (key, dtype, shape) in weights.iter() {
                writeln!(text, "{} {dtype} {shape:?}", key.escape_debug())?;
            }
        }
        Contents::Checkpoint(checkpoint) => {
            for part in checkpoint.parts() {
                let value = if part.value::<serde::de::IgnoredAny>().is_ok() {
                    ", with a value"
                } else {
                    ""
                };
                writeln!(
                    text,
                    "{} (version {}{value})",
                    part.name().escape_debug(),
                    part.version()
                )?;
                // A run's settings name the Python code that playing it imports.
                let settings =
                    (part.name() == "config").then(|| part.value::<String>().ok()).flatten();
                for line in settings.iter().flat_map(|settings| settings.lines()) {
                    writeln!(text, "  | {}", line.escape_debug())?;
                }
                for array in part.arrays() {
                    writeln!(
                        text,
                        "  {} {} {:?}",
                        array.path().escape_debug(),
                        array.dtype(),
                        array.shape()
                    )?;
                }
            }
        }
    }
    Ok(text)
}
