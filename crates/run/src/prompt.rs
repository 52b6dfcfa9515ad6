use std::fmt::Display;
use std::io::{self, BufRead, IsTerminal, Read, Stderr, StdinLock, Write};

use crate::{Error, Result};

const MAX_LINE: usize = 4096;

/// Asks the user questions. An answer is one line of at most 4096 bytes.
///
/// ```
/// use stoke_run::Prompt;
///
/// // A program would use `Prompt::terminal()?`.
/// let mut prompt = Prompt::new("2\n\n".as_bytes(), Vec::new());
/// let game = prompt.choose("Which game?", &["Breakout", "Pong"])?;
/// assert_eq!(prompt.run_name(&format!("{game}-1"))?, "Pong-1");
/// # Ok::<(), stoke_run::Error>(())
/// ```
#[derive(Debug)]
pub struct Prompt<R, W> {
    input: R,
    output: W,
}

impl Prompt<StdinLock<'static>, Stderr> {
    /// Asks on stderr and reads stdin.
    ///
    /// # Errors
    ///
    /// If either is not a terminal, so that a batch job never waits for an answer.
    pub fn terminal() -> Result<Self> {
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return Err(Error::prompt("stdin or stderr is not a terminal"));
        }
        Ok(Self::new(io::stdin().lock(), io::stderr()))
    }
}

impl<R: BufRead, W: Write> Prompt<R, W> {
    /// Asks on `output` and reads `input`.
    pub fn new(input: R, output: W) -> Self {
        Self { input, output }
    }

    /// Lists `options`, numbered from 1, and asks until it gets one of the numbers.
    ///
    /// # Errors
    ///
    /// If there are no options, the input ends, a line is too long or a stream fails.
    #[doc(alias = "prompt_atari_game")]
    pub fn choose<'a, T: Display>(&mut self, question: &str, options: &'a [T]) -> Result<&'a T> {
        if options.is_empty() {
            return Err(Error::invalid("options", "expected at least one"));
        }
        writeln!(self.output, "{question}").map_err(Error::prompt)?;
        for (number, option) in (1usize..).zip(options) {
            writeln!(self.output, "{number:>4}  {option}").map_err(Error::prompt)?;
        }
        loop {
            let answer = self.ask(&format!("Enter a number from 1 to {}: ", options.len()))?;
            let index = answer.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
            if let Some(option) = index.and_then(|index| options.get(index)) {
                return Ok(option);
            }
        }
    }

    /// Proposes a name. An empty line confirms it, and any other replaces it. A name must be one
    /// folder's: for `.`, `..`, a slash or a control character the question is asked again.
    ///
    /// # Errors
    ///
    /// If `proposed` is no such name, the input ends, a line is too long or a stream fails.
    #[doc(alias = "prompt_run_name")]
    pub fn run_name(&mut self, proposed: &str) -> Result<String> {
        if !is_folder_name(proposed) {
            let reason = format!("expected the name of one folder, found {proposed:?}");
            return Err(Error::invalid("proposed", reason));
        }
        loop {
            match self.ask(&format!("Run name (Enter for {proposed}): "))? {
                answer if answer.is_empty() => return Ok(proposed.into()),
                answer if is_folder_name(&answer) => return Ok(answer),
                _ => writeln!(self.output, "That cannot name a folder.").map_err(Error::prompt)?,
            }
        }
    }

    fn ask(&mut self, question: &str) -> Result<String> {
        let asked = self.output.write_all(question.as_bytes());
        asked.and_then(|()| self.output.flush()).map_err(Error::prompt)?;
        let mut line = Vec::new();
        let mut input = self.input.by_ref().take(MAX_LINE as u64 + 1);
        match input.read_until(b'\n', &mut line).map_err(Error::prompt)? {
            0 => Err(Error::prompt("the input has ended")),
            1..=MAX_LINE => Ok(String::from_utf8_lossy(&line).trim().into()),
            _ => Err(Error::prompt(format!("the line is longer than {MAX_LINE} bytes"))),
        }
    }
}

fn is_folder_name(name: &str) -> bool {
    let is_bad = |c: char| c.is_control() || matches!(c, '/' | '\\' | char::REPLACEMENT_CHARACTER);
    !matches!(name, "" | "." | "..") && !name.contains(is_bad)
}
