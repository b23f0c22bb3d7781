//! Finding the operator's programs where no repository has a say, and showing a sandbox no more of them than they need.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use nightmend_core::Fault;
use nightmend_core::text::one_line;
use nightmend_packages::{Reader, Version};
use nightmend_sandbox::{Command, Image, Mount, Output, Sandbox};

use crate::error::{EnvError, Result};

/// Where a toolchain is.
#[derive(Clone)]
pub enum Place {
    Machine,
    /// With the variables by which a worker that has no package manager of its own names its registries.
    Image(Arc<dyn Sandbox>, Image, &'static [&'static str]),
}

impl Place {
    pub fn image(&self) -> Option<&Image> {
        match self {
            Self::Machine => None,
            Self::Image(_, image, _) => Some(image),
        }
    }

    /// What a command prints. `setting` is the key under `toolchains` that names its program.
    pub async fn ask(&self, command: Command, setting: &str) -> Result<String> {
        let program = command.argv.first().cloned().unwrap_or_default();
        let (cause, remedy) = match self {
            Self::Machine => match on_this_machine(&command).await? {
                Ok(answer) => return Ok(answer),
                Err(cause) => (cause, format!("install it, or set `toolchains.{setting}`")),
            },
            Self::Image(sandbox, image, variables) => {
                // Standard error is shown only if the command fails.
                let mut quiet = Command { argv: Vec::new(), ..command.clone() }
                    .shell(r#""$@" 2>/tmp/errors || { cat /tmp/errors; exit 1; }"#)
                    .args(["sh"])
                    .args(command.argv);
                quiet.env.extend(
                    variables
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

    pub async fn has_folder(&self, path: &Path) -> Result<bool> {
        let Self::Image(sandbox, image, _) = self else { return Ok(path.is_dir()) };
        let test = Command::default().args(["test", "-d", &path.to_string_lossy()]);
        Ok(in_image(&**sandbox, image, test).await?.succeeded())
    }

    /// Shows a toolchain's folder, unless that would show somebody's home or the sandbox has it already.
    pub fn mount(&self, folder: &Path) -> Result<Option<Mount>> {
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

pub(crate) const IN_IMAGE: &str = " in image ";

#[derive(Clone)]
pub struct Toolchain {
    /// Such as "Python 3.11.7".
    pub description: String,
    pub place: Place,
    pub program: PathBuf,
    pub mounts: Vec<Mount>,
    pub path: Vec<String>,
}

impl Toolchain {
    /// Of the runtime itself.
    pub fn version(&self, reader: &dyn Reader) -> Option<Version> {
        reader.version(self.description.split([' ', ',']).nth(1)?)
    }

    /// Without its image, so that it is the same on every worker, even if each built its own.
    pub fn versions(&self) -> &str {
        self.description.split(IN_IMAGE).next().unwrap_or_default()
    }

    /// A toolchain that lies in `root`.
    pub fn at(description: String, place: Place, root: &Path, program: PathBuf) -> Result<Self> {
        // Conda keeps a toolchain's libraries at the top of its environment.
        let root = root.ancestors().find(|top| top.join("conda-meta").is_dir()).unwrap_or(root);
        Ok(Self {
            description,
            mounts: Vec::from_iter(place.mount(root)?),
            path: Vec::from_iter(program.parent().map(|folder| folder.display().to_string())),
            place,
            program,
        })
    }

    /// Shows a file or folder at its real place, if this machine has it.
    pub fn show(&mut self, path: &Path) -> Result<()> {
        let Ok(real) = path.canonicalize() else { return Ok(()) };
        if !self.mounts.iter().any(|mount| real.starts_with(&mount.target)) {
            self.mounts.extend(self.place.mount(&real)?);
        }
        Ok(())
    }

    /// Where a program on the operator's path really is. An image has its own.
    pub fn companion(&self, name: &str) -> Option<PathBuf> {
        let path = std::env::var_os("PATH").filter(|_| self.place.image().is_none())?;
        let mut programs = std::env::split_paths(&path).map(|folder| folder.join(name));
        programs.find(|program| program.is_absolute() && program.is_file())?.canonicalize().ok()
    }

    /// Shows one file under another name.
    pub fn show_as(&mut self, source: PathBuf, target: String) {
        self.mounts.push(Mount { source, target: target.into() });
    }
}

pub fn unrecognised(program: &str, language: &str, setting: &str) -> EnvError {
    EnvError::Blocked(format!("`{program}` is not {language}; set `toolchains.{setting}`"))
}

/// Only these can be reached through the sandbox's proxy.
pub fn is_http(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

/// An address fit to stand between quotes in XML, YAML or Groovy, with no credentials.
pub fn quotable(url: &str) -> Option<String> {
    let mut url = url::Url::parse(url).ok().filter(|url| is_http(url.as_str()))?;
    let _ = (url.set_username(""), url.set_password(None));
    url.set_query(None);
    Some(url.as_str().replace('\'', "%27").replace('&', "%26"))
}
