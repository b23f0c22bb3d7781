//! Asking the operator's own programs about themselves, where no repository has a say.

use std::path::Path;
use std::sync::Arc;

use nightmend_core::stage::Fault;
use nightmend_core::text::one_line;
use nightmend_sandbox::{Command, Image, Mount, Output, Sandbox};

use crate::EnvError;

/// How a worker with no package manager of its own names its registries.
const REGISTRY_VARIABLES: [&str; 4] =
    ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "NPM_CONFIG_REGISTRY", "npm_config_registry"];

/// Where a toolchain is.
#[derive(Clone)]
pub(crate) enum Place {
    Machine,
    Image(Arc<dyn Sandbox>, Image),
}

impl Place {
    pub fn image(&self) -> Option<&Image> {
        match self {
            Self::Machine => None,
            Self::Image(_, image) => Some(image),
        }
    }

    /// What a command prints. `setting` is the key under `toolchains` that names its program.
    pub async fn ask(&self, command: Command, setting: &str) -> Result<String, EnvError> {
        let program = command.argv.first().cloned().unwrap_or_default();
        let (cause, remedy) = match self {
            Self::Machine => match on_this_machine(&command).await? {
                Ok(answer) => return Ok(answer),
                Err(cause) => (cause, format!("install it, or set `toolchains.{setting}`")),
            },
            Self::Image(sandbox, image) => {
                // Standard error is shown only if the command fails.
                let mut quiet = Command { argv: Vec::new(), ..command.clone() }
                    .shell(r#""$@" 2>/tmp/errors || { cat /tmp/errors; exit 1; }"#)
                    .args(["sh"])
                    .args(command.argv);
                quiet.env.extend(
                    REGISTRY_VARIABLES
                        .iter()
                        .filter_map(|name| Some((name.to_string(), std::env::var(name).ok()?))),
                );
                let output = in_image(&**sandbox, image, quiet).await?;
                if output.succeeded() {
                    return Ok(output.text.trim().to_owned());
                }
                (
                    output.text,
                    format!("add it to the sandbox's image, or set `docker.{setting}_image`"),
                )
            }
        };
        let cause = one_line(cause.trim().lines().last().unwrap_or_default(), 200);
        Err(EnvError::Blocked(format!("`{program}` does not run ({cause}); {remedy}")))
    }

    pub async fn has_folder(&self, path: &Path) -> Result<bool, EnvError> {
        let Self::Image(sandbox, image) = self else { return Ok(path.is_dir()) };
        let test = Command::default().args(["test", "-d", &path.to_string_lossy()]);
        Ok(in_image(&**sandbox, image, test).await?.succeeded())
    }

    /// Shows a toolchain's folder, unless that would show somebody's home or the sandbox has it already.
    pub fn mount(&self, folder: &Path) -> Result<Option<Mount>, EnvError> {
        let home = std::env::home_dir().unwrap_or_default();
        if self.image().is_some() || folder.starts_with("/usr") {
            Ok(None)
        } else if home.starts_with(folder) || home.join(".local") == folder {
            let folder = folder.display();
            Err(EnvError::Blocked(format!(
                "a toolchain lies directly in {folder}, which a sandbox may not see; install it in a folder of its own"
            )))
        } else {
            Ok(Some(Mount::in_place(folder)))
        }
    }
}

async fn in_image(sandbox: &dyn Sandbox, image: &Image, command: Command) -> Result<Output, Fault> {
    sandbox.run(&sandbox.workspace()?, &Command { image: Some(image.clone()), ..command }).await
}

async fn on_this_machine(command: &Command) -> Result<Result<String, String>, Fault> {
    let folder =
        tempfile::tempdir().map_err(|error| Fault::io("create a temporary folder", &error))?;
    let inherited = std::env::var("PATH").unwrap_or_default();
    let output = tokio::process::Command::new(command.argv.first().map_or("", String::as_str))
        .args(command.argv.iter().skip(1))
        .env("PATH", [command.path.as_slice(), &[inherited]].concat().join(":"))
        .envs(&command.env)
        .current_dir(folder.path())
        .stdin(std::process::Stdio::null())
        .kill_on_drop(true)
        .output();
    Ok(match output.await {
        Ok(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        }
        Ok(output) => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
        Err(error) => Err(error.to_string()),
    })
}
