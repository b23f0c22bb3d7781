//! The Python that sandboxes use, the tools installed for it, and the project's virtual environment.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use nightmend_core::{Fault, time};
use nightmend_packages::Version;
use nightmend_sandbox::{Command, Mount, ROOT};
use nightmend_testenv::{
    EnvError, Place, Result, TestEnv, Toolchain, cache, inside, unrecognised, words,
};

use super::specifier::allows;
use super::{normalise, requirements};

const ENVIRONMENT: &str = "env";
/// Locks, exports and installs where a project demands another release. The rest needs flags that it may lack.
const PROJECTS_UV: &str = "projects-uv";
const UV: Tool = Tool { name: "uv", requirements: "uv==0.13.15" };
/// Later releases lack `pkg_resources`, which older packages import without declaring it.
const SETUPTOOLS: &str = "setuptools<81";
/// And from this one on, importing it warns, which some projects make an error.
pub(super) const QUIET_SETUPTOOLS: &str = "setuptools<67.5";
const NOT_MALICIOUS: &str = "not-malicious.txt";
const PRETEND_VERSION: &str = "0.0.0";

/// A package manager that nightmend installs for itself, at a version that it was tested with.
pub(super) struct Tool<'a> {
    pub name: &'a str,
    pub requirements: &'a str,
}

pub(super) async fn toolchain(program: &str, place: Place) -> Result<Toolchain> {
    let script = "import os, platform, sys\nprint(platform.python_version())\n\
                  print(os.path.realpath(sys.executable))\nprint(os.path.realpath(sys.base_prefix))";
    let answer =
        place.ask(Command::default().args([program, "-I", "-c", script]), "python").await?;
    let [version, executable, prefix] = answer.lines().collect::<Vec<_>>()[..] else {
        return Err(unrecognised(program, "Python 3", "python"));
    };
    if ["3.4.", "3.5.", "3.6."].iter().any(|old| version.starts_with(old)) {
        return Err(EnvError::Blocked(format!(
            "`{program}` is Python {version}, and 3.7 or later is needed"
        )));
    }
    // A virtual environment made with copies has an executable outside its base.
    let mut executable = PathBuf::from(executable);
    if !executable.starts_with(prefix) {
        executable = Path::new(prefix).join("bin/python3");
    }
    let mut mounts = Vec::from_iter(place.mount(prefix.as_ref())?);
    let pip_settings = Path::new(prefix).join("pip.conf");
    if place.image().is_none() && pip_settings.is_file() {
        mounts.push(Mount { source: "/dev/null".into(), target: pip_settings });
    }
    Ok(Toolchain {
        description: format!("Python {version}"),
        place,
        program: executable,
        mounts,
        path: vec![format!("{prefix}/bin")],
    })
}

/// Knows the toolchain and the index, and nothing of the project.
async fn tool_command(env: &TestEnv<'_>) -> Result<Command> {
    let indexes = env.registry().await?.indexes.iter();
    let indexes: Vec<&str> = indexes.map(|url| url.as_str().trim_end_matches('/')).collect();
    let mut command = env.bare_command().await?;
    for (pip, uv, urls) in [
        ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", &indexes[..1]),
        ("PIP_EXTRA_INDEX_URL", "UV_INDEX", &indexes[1..]),
    ] {
        if !urls.is_empty() {
            command = command.env(pip, urls.join(" ")).env(uv, urls.join(" "));
        }
    }
    Ok(command
        .env("PIP_DISABLE_PIP_VERSION_CHECK", "1")
        .env("UV_CACHE_DIR", cache("uv"))
        .env("UV_HTTP_TIMEOUT", "180")
        // Through a proxy each download opens a connection of its own, which a busy mirror is slow to accept.
        .env("UV_CONCURRENT_DOWNLOADS", "12")
        .env("UV_HTTP_CONNECT_TIMEOUT", "60")
        .env("UV_NO_PROGRESS", "1")
        .env("UV_NO_WRAP", "1")
        .env("UV_PYTHON_DOWNLOADS", "never"))
}

pub(super) async fn command(env: &TestEnv<'_>) -> Result<Command> {
    let mut command = UV.add_to(env, tool_command(env).await?).await?;
    if let Some(release) =
        UV.release_for(env, required_uv(env).as_deref(), "`required-version`").await?
    {
        let own = Tool { name: PROJECTS_UV, requirements: &format!("uv=={release}") };
        command = own.add_to(env, command).await?;
        command.path.insert(0, format!("{}/bin", own.folder()));
    }
    if requirements::names_own_index(env) {
        // The variable would override the file, and send a private name to another index.
        command.env.remove("UV_DEFAULT_INDEX");
    }
    command.path.insert(0, format!("{ROOT}/{ENVIRONMENT}/bin"));
    command.env.extend(env.as_of.map(|moment| ("UV_EXCLUDE_NEWER".to_owned(), time::iso(moment))));
    env.workspace.write("build-constraints.txt", SETUPTOOLS)?;
    // There is no `.git` for build backends to take a version from.
    for name in &env.plan.version_variables {
        command = command.env(name, PRETEND_VERSION);
    }
    Ok(command
        .env("VIRTUAL_ENV", inside(ENVIRONMENT))
        .env("UV_PROJECT_ENVIRONMENT", inside(ENVIRONMENT)))
}

fn required_uv(env: &TestEnv<'_>) -> Option<String> {
    let stated = |name: &str, keys: &[&str]| {
        let all = nightmend_packages::toml_text::strings(&env.text_or_empty(name));
        Some(all.into_iter().find(|string| string.path() == keys)?.value)
    };
    stated("uv.toml", &["required-version"])
        .or_else(|| stated("pyproject.toml", &["tool", "uv", "required-version"]))
}

/// `uv pip` with the project's environment, deaf to its uv settings as pip would be.
pub(super) async fn uv_pip(env: &TestEnv<'_>, action: &str) -> Result<Command> {
    let python = if action == "install" {
        format!("{ROOT}/{ENVIRONMENT}/bin/python")
    } else {
        python(env).await?
    };
    let arguments = format!(
        "{}/bin/uv pip {action} --no-config --build-constraints {ROOT}/build-constraints.txt --python",
        UV.folder()
    );
    let now = time::iso(time::now());
    let undated = env.undated.iter().map(|name| format!("--exclude-newer-package={name}={now}"));
    let safe = not_malicious(env).await?.into_iter();
    let safe = safe.flat_map(|path| {
        ["--constraints", "--build-constraints"].map(|flag| format!("{flag}={path}"))
    });
    Ok(command(env).await?.args(words(&arguments)).args([python]).args(undated).args(safe))
}

/// A constraints file that keeps resolvers off malware, if any is known.
async fn not_malicious(env: &TestEnv<'_>) -> Result<Option<String>, Fault> {
    let constraints = super::constraints::of(env).await?;
    if constraints.is_empty() {
        return Ok(None);
    }
    let lines = constraints.iter().map(|(name, specifier)| format!("{name}{specifier}\n"));
    env.workspace.write(NOT_MALICIOUS, String::from_iter(lines))?;
    Ok(Some(format!("{ROOT}/{NOT_MALICIOUS}")))
}

/// Holds any pip or uv that a script starts to that file.
pub(crate) async fn constrain(env: &TestEnv<'_>, mut command: Command) -> Result<Command, Fault> {
    for path in not_malicious(env).await?.iter() {
        for name in ["PIP_CONSTRAINT", "UV_CONSTRAINT", "UV_BUILD_CONSTRAINT"] {
            let own = command.env.entry(name.to_owned()).or_default();
            *own = format!("{own} {path}").trim_start().to_owned();
        }
    }
    Ok(command)
}

pub(super) async fn python(env: &TestEnv<'_>) -> Result<String> {
    Ok(env.toolchain().await?.program.display().to_string())
}

impl Tool<'_> {
    pub fn folder(&self) -> String {
        format!("/opt/nightmend/{}", self.name)
    }

    /// The newest release that a project's `range` admits, if it does not admit this one.
    pub async fn release_for(
        &self,
        env: &TestEnv<'_>,
        range: Option<&str>,
        setting: &str,
    ) -> Result<Option<Version>> {
        let own = self.requirements.split([' ', '=']).nth(2).and_then(super::version);
        let Some(range) = range.filter(|range| !own.is_some_and(|own| allows(range, &own))) else {
            return Ok(None);
        };
        let admits = |version: &Version| allows(range, version);
        env.tool_release(self.name, &admits, &format!("{range} by {setting}")).await.map(Some)
    }

    /// Installs it on first use, in a sandbox that holds no repository, so that all may share it.
    pub async fn add_to(&self, env: &TestEnv<'_>, mut command: Command) -> Result<Command> {
        // The project's own Python may be too old for it. An image has no other.
        let own = env.toolchain().await?;
        let host = if own.place.image().is_some() {
            own
        } else {
            env.toolbox.toolchain(env.project.ecosystem()).await?
        };
        let show_host = |command: &mut Command| {
            command.mounts.extend(Vec::from_iter(
                host.mounts.iter().filter(|mount| !command.mounts.contains(mount)).cloned(),
            ));
        };
        show_host(&mut command);
        let python = host.program.display().to_string();
        let identity = [self.requirements, &python, &host.description];
        let install = async {
            let mut install = tool_command(env).await?;
            show_host(&mut install);
            let script = if [UV.name, PROJECTS_UV].contains(&self.name) {
                r#""$0" -m pip install --no-cache-dir --only-binary :all: --target tool "$@""#
            } else {
                install = Box::pin(UV.add_to(env, install)).await?;
                r#"uv venv --relocatable --python "$0" tool && uv pip install --compile-bytecode --python tool/bin/python "$@""#
            };
            Ok(install.shell(script).args([&python]).args(words(self.requirements)))
        };
        let kept = env.keep_tool(self.name, &identity, install).await?;
        command.mounts.push(Mount { source: kept, target: self.folder().into() });
        if self.name == UV.name {
            command.path.insert(0, format!("{}/bin", self.folder()));
        }
        Ok(command)
    }
}

pub(super) fn folders() -> Vec<String> {
    vec![ENVIRONMENT.to_owned()]
}

/// Makes a new, empty virtual environment, unless there is one to build on.
pub(super) async fn create(env: &TestEnv<'_>) -> Result<()> {
    if env.is_layered {
        return Ok(());
    }
    let venv = words(&format!(
        "{}/bin/uv venv --quiet --clear --no-config --no-project {ROOT}/{ENVIRONMENT} --python",
        UV.folder()
    ));
    env.require_success(env.run(command(env).await?.args(venv).args([python(env).await?])).await?)
        .map(drop)
}

/// One that does not install may well be one that no test needs.
pub(super) async fn supply_what_ci_adds(env: &TestEnv<'_>) -> Result<()> {
    let name = |wanted: &String| {
        normalise(wanted.split(['[', '<', '>', '=', '!', '~']).next().unwrap_or_default())
    };
    let all = Vec::from_iter(env.plan.packages.iter().map(|wanted| (name(wanted), wanted)));
    let all = Vec::from_iter(all.iter().map(|(name, wanted)| (name.as_str(), wanted.as_str())));
    // Together, and then each that is still missing alone.
    for some in [&all[..]].into_iter().chain(all.chunks(1).filter(|_| all.len() > 1)) {
        if let Err(EnvError::Fault(fault)) = supply(env, some.to_vec()).await {
            return Err(fault.into());
        }
    }
    Ok(())
}

/// Installs each of these that is missing, moving nothing that is there.
pub(super) async fn supply(
    env: &TestEnv<'_>,
    wanted: impl IntoIterator<Item = (&str, &str)>,
) -> Result<()> {
    let missing: Vec<&str> =
        wanted.into_iter().filter(|(name, _)| !has(env, name)).map(|(_, wanted)| wanted).collect();
    if !missing.is_empty() {
        let held = hold_installed(env, &|_| true)?;
        env.fetch(uv_pip(env, "install").await?.args(held).args(missing)).await?;
    }
    Ok(())
}

/// The arguments that keep the chosen installed packages at their versions, and bring the preferred of others.
pub(super) fn hold_installed(
    env: &TestEnv<'_>,
    chosen: &dyn Fn(&str) -> bool,
) -> Result<[String; 2], Fault> {
    let has_any = Vec::from_iter(installed(env).into_iter().map(|(name, _)| name));
    let mut held = BTreeMap::from_iter(installed(env).into_iter().filter(|(name, _)| chosen(name)));
    // A test runner that no file names must be the base's too, or its changes are laid to the patch.
    let absent = env
        .preferred
        .iter()
        .filter(|(name, _)| !has_any.contains(name) && !env.undated.contains(name));
    held.extend(absent.cloned());
    env.workspace.write("held.txt", pin_lines(held))?;
    Ok(["--constraints".to_owned(), format!("{ROOT}/held.txt")])
}

/// As a requirements file.
pub(super) fn pin_lines(pins: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    pins.into_iter().map(|(name, version)| format!("{name}=={version}\n")).collect()
}

pub(super) fn site_packages(env: &TestEnv<'_>) -> String {
    let versions = env.workspace.list(&format!("{ENVIRONMENT}/lib"));
    format!(
        "{ENVIRONMENT}/lib/{}/site-packages",
        versions.first().map_or("python3", String::as_str)
    )
}

pub(super) fn installed(env: &TestEnv<'_>) -> Vec<(String, String)> {
    packages(env.workspace.list(&site_packages(env)).iter())
}

/// The names and versions that these folders of `site-packages` describe.
pub(super) fn packages<'a>(folders: impl Iterator<Item = &'a String>) -> Vec<(String, String)> {
    let packages = folders.filter_map(|folder| folder.strip_suffix(".dist-info")?.rsplit_once('-'));
    packages.map(|(name, version)| (normalise(name), version.to_owned())).collect()
}

pub(super) fn has(env: &TestEnv<'_>, package: &str) -> bool {
    installed(env).iter().any(|(name, _)| name == package)
}
