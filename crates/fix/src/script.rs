//! The fixer that runs a campaign's script in the sandbox, with no network, and takes what it changed.

use std::sync::Arc;

use nightmend_core::text::{head_and_tail, one_line};
use nightmend_core::{Edits, Fault, Files, TreeId, paths};
use nightmend_git::Tree;
use nightmend_sandbox::{Command, ROOT, Workspace};
use nightmend_testenv::TestEnv;
use nightmend_verify::{Result, Verifier};

const SCRIPT: &str = "campaign-script";
/// What tools leave behind.
const LITTER: [&str; 3] = [".git", "__pycache__", "node_modules"];
const MAX_NEW_ENTRIES: usize = 2_000;

/// The script gets `paths` as its arguments. The inner error says how it failed.
pub async fn run(
    Verifier { tools, base, .. }: &Verifier<'_>,
    script: &str,
    paths: &[&str],
) -> Result<Result<TreeId, String>> {
    let workspace = tools.workspace(&base.tree).await?;
    workspace.write(SCRIPT, script)?;
    let interpreter =
        script.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("sh -e");
    let command = Command { folder: TestEnv::CHECKOUT.to_owned(), ..Command::default() }
        .args(interpreter.split_whitespace())
        .args([format!("{ROOT}/{SCRIPT}")])
        // So that no file's name is taken for an option.
        .args(paths.iter().map(|path| format!("./{path}")));
    let output = tools.toolbox.sandbox.run(&workspace, &command).await?;
    if !output.succeeded() {
        return Ok(Err(format!(
            "{}: {}",
            output.exit,
            one_line(&head_and_tail(&base.redaction().mask(&output.text), 150), 400)
        )));
    }
    let tree = Arc::clone(&base.tree);
    let Some((edits, gone)) = tokio::task::spawn_blocking(move || changes(&workspace, &tree))
        .await
        .map_err(Fault::new)?
    else {
        return Ok(Err(format!("it left more than {MAX_NEW_ENTRIES} new files and folders")));
    };
    let edited =
        tools.mirror.remove(&base.tree.id, &Vec::from_iter(gone.iter().map(String::as_str)))?;
    Ok(Ok(tools.mirror.edit(&edited, &edits)?))
}

/// The files that differ, and those that are gone. Links and modes are not looked at.
fn changes(workspace: &Workspace, base: &Tree) -> Option<(Edits, Vec<String>)> {
    let inside =
        |path: &str| format!("{}/{path}", TestEnv::CHECKOUT).trim_end_matches('/').to_owned();
    let (mut edits, mut gone) = (Edits::new(), Vec::new());
    for path in base.listing().keys() {
        // One that is too large to read was not put there.
        let Some(old) = base.has(path).then(|| base.bytes(path).ok()).flatten() else { continue };
        match workspace.read(&inside(path)) {
            Some(new) if new == old => {}
            Some(new) => _ = edits.insert(path.clone(), new),
            None => gone.push(path.clone()),
        }
    }
    let is_old_folder = |path: &str| {
        let start = format!("{path}/");
        base.listing()
            .range(start.clone()..)
            .next()
            .is_some_and(|(first, _)| first.starts_with(&start))
    };
    let (mut folders, mut room) = (vec![String::new()], MAX_NEW_ENTRIES);
    while let Some(folder) = folders.pop() {
        let names = workspace
            .list(&inside(&folder))
            .into_iter()
            .filter(|name| !LITTER.contains(&name.as_str()));
        for path in names
            .map(|name| paths::join(&folder, &name))
            .filter(|path| !base.listing().contains_key(path))
        {
            room = room.checked_sub((!is_old_folder(&path)).into())?;
            match workspace.read(&inside(&path)) {
                Some(content) => _ = edits.insert(path, content),
                None => folders.push(path),
            }
        }
    }
    Some((edits, gone))
}
