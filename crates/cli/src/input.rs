//! Reading a file that a command is given.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use nightmend_config::MB;

/// `-` is standard input. `what` is a noun for it.
pub async fn read(path: &Path, what: &'static str, limit_mb: u64) -> Result<Vec<u8>> {
    let path = path.to_owned();
    // Off this task, so that Ctrl-C ends a wait for input.
    tokio::task::spawn_blocking(move || {
        let unreadable = || format!("cannot read the {what} {}", path.display());
        let source: Box<dyn Read> = if path == Path::new("-") {
            Box::new(std::io::stdin())
        } else {
            Box::new(std::fs::File::open(&path).with_context(unreadable)?)
        };
        let (mut bytes, most) = (Vec::new(), limit_mb.saturating_mul(MB));
        source.take(most.saturating_add(1)).read_to_end(&mut bytes).with_context(unreadable)?;
        ensure!(
            bytes.len() as u64 <= most,
            "the {what} is larger than the limit of {limit_mb} MB; split it"
        );
        Ok(bytes)
    })
    .await?
}

/// `None` for standard input.
pub fn name(path: &Path) -> Option<String> {
    path.file_name().map(|name| name.to_string_lossy().into_owned()).filter(|name| name != "-")
}

/// The entries of a list, one a line, with their line numbers. Comments and quotes are dropped.
pub fn entries(text: &str) -> impl Iterator<Item = (usize, String)> {
    (1..).zip(text.lines()).filter_map(|(number, line)| {
        let words =
            Vec::from_iter(line.split_whitespace().take_while(|word| !word.starts_with('#')));
        (!words.is_empty()).then(|| (number, words.join(" ").trim_matches('"').to_owned()))
    })
}
