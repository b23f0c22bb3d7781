//! The operator's catalogue of services, and starting them fresh inside a sandbox.

use std::collections::BTreeMap;
use std::path::Path;

use nightmend_config::ServiceSettings;
use nightmend_core::Fault;
use nightmend_sandbox::{Command, Mount, ROOT, Workspace};

use crate::built_in::BUILT_IN;
use crate::error::{EnvError, Result};
use crate::plan::{Service, Way};
use crate::toolchain::Place;

/// In the workspace.
const FOLDER: &str = "around";
const NOT_STARTED: i32 = 97;
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/sbin";

struct Installed {
    script: String,
    port: u16,
    /// Where its programs are.
    path: Vec<String>,
    mounts: Vec<Mount>,
}

/// The services that one machine or image has, by name.
#[derive(Default)]
pub struct Services(BTreeMap<String, Installed>);

impl Services {
    pub(crate) async fn of(settings: &ServiceSettings, place: &Place) -> Result<Self> {
        let folders = settings.folders.iter().filter(|_| place.image().is_none());
        let path =
            Vec::from_iter(folders.clone().map(|folder| folder.join("bin").display().to_string()));
        // Debian keeps PostgreSQL's programs, and servers in general, off the path.
        let search = r#"for folder in $(ls -d /usr/lib/postgresql/*/bin 2>/dev/null | sort -rV) /usr/sbin; do PATH=$PATH:$folder; done
            for program; do command -v "$program"; done; true"#;
        let programs = BUILT_IN.iter().flat_map(|one| one.programs.split(' '));
        let search = Command { path: path.clone(), ..Command::default() }
            .shell(search)
            .args(["sh"])
            .args(programs);
        let found = match place.ask(search, "").await {
            Err(EnvError::Blocked(_)) => String::new(),
            answer => answer?,
        };
        let mut available = BTreeMap::new();
        for one in BUILT_IN
            .iter()
            .filter(|one| settings.allow.iter().any(|name| name.eq_ignore_ascii_case(one.name)))
        {
            let is_its =
                |file: &&Path| one.programs.split(' ').any(|program| file.ends_with(program));
            let Some(bin) = found.lines().map(Path::new).find(is_its).and_then(Path::parent) else {
                continue;
            };
            // The system's own folders are in every sandbox.
            let Ok(mount) = bin
                .parent()
                .filter(|prefix| prefix.parent().is_some())
                .map_or(Ok(None), |prefix| place.mount(prefix))
            else {
                continue;
            };
            let (script, path) = (one.script.to_owned(), vec![bin.display().to_string()]);
            available.insert(
                one.name.to_owned(),
                Installed { script, port: one.port, path, mounts: Vec::from_iter(mount) },
            );
        }
        let mounts = Vec::from_iter(
            folders
                .filter(|folder| folder.is_dir())
                .filter_map(|folder| place.mount(folder).ok()?),
        );
        for (name, script) in &settings.scripts {
            let port = BUILT_IN.iter().find(|one| one.name == name).map_or(0, |one| one.port);
            available.insert(
                name.clone(),
                Installed {
                    script: script.clone(),
                    port,
                    path: path.clone(),
                    mounts: mounts.clone(),
                },
            );
        }
        available
            .retain(|name, _| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)));
        Ok(Self(available))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Has a way's services, those that there are, started and its steps run before the command.
    pub(crate) fn surround(
        &self,
        workspace: &Workspace,
        way: &Way,
        mut command: Command,
    ) -> Result<Command, Fault> {
        workspace.write(&format!("{FOLDER}/failed"), "")?;
        let mut names = Vec::new();
        for (service, installed) in
            way.services.iter().filter_map(|one| Some((one, self.0.get(&one.name)?)))
        {
            workspace.write(
                &format!("{FOLDER}/service-{}", service.name),
                installed.script_for(service),
            )?;
            command.aliases.extend(service.hosts.iter().chain([&service.name]).cloned());
            // For their clients. They come last, since such a folder may have a Python or Node of its own.
            command.last_path.extend(installed.path.clone());
            command.mounts.extend(Vec::from_iter(
                installed.mounts.iter().filter(|mount| !command.mounts.contains(mount)).cloned(),
            ));
            names.push(service.name.as_str());
        }
        if names.is_empty() && way.prepare.is_empty() {
            return Ok(command);
        }
        for (number, step) in way.prepare.iter().enumerate() {
            workspace.write(&format!("{FOLDER}/step-{number}"), step)?;
        }
        workspace.write(&format!("{FOLDER}/wrapper"), include_str!("wrapper.sh"))?;
        command.wrapper = vec!["sh".to_owned(), format!("{ROOT}/{FOLDER}/wrapper")];
        let steps = Vec::from_iter((0..way.prepare.len()).map(|number| number.to_string()));
        Ok(command
            .env("NIGHTMEND_SERVICES", names.join(" "))
            .env("NIGHTMEND_STEPS", steps.join(" ")))
    }
}

impl Installed {
    fn script_for(&self, service: &Service) -> String {
        let words = |all: Vec<String>| all.join(" ");
        let logins =
            service.logins.iter().filter(|(user, _)| user.is_empty() == (service.name == "redis"));
        let values = [
            ("PORT", service.port.unwrap_or(self.port).to_string()),
            ("USERS", words(logins.clone().map(|(user, _)| user.clone()).collect())),
            (
                "LOGINS",
                words(logins.map(|(user, password)| format!("{user}:{password}")).collect()),
            ),
            ("DATABASES", words(service.databases.iter().cloned().collect())),
            (
                "PATH",
                self.path.iter().map(|bin| format!("{bin}:")).collect::<String>() + SYSTEM_PATH,
            ),
        ];
        let set = values.map(|(name, value)| {
            format!("export {name}={}\n", shlex::try_quote(&value).unwrap_or_default())
        });
        set.concat() + &self.script
    }
}

/// A way's commands, one a line, as a script. Its exit code is the last one's, so the others count as steps.
pub(crate) fn noting_failures(way: &Way) -> String {
    let script = way.command.as_deref().unwrap_or_default();
    let Some((earlier, last)) = script.rsplit_once('\n') else { return script.to_owned() };
    let noted = earlier
        .lines()
        .zip(way.prepare.len()..)
        .map(|(line, number)| format!("{line} || echo {number} >>{ROOT}/{FOLDER}/failed\n"));
    noted.collect::<String>() + last
}

/// The steps of a way that failed in the last command.
pub(crate) fn failed_steps(workspace: &Workspace, way: &Way) -> Vec<String> {
    let numbers = workspace.read_text(&format!("{FOLDER}/failed")).unwrap_or_default();
    let commands = way.command.iter().flat_map(|script| script.lines());
    let steps = Vec::from_iter(way.prepare.iter().map(String::as_str).chain(commands));
    let failed = numbers.lines().filter_map(|number| steps.get(number.parse::<usize>().ok()?));
    failed.map(|step| (*step).to_owned()).collect()
}

pub(crate) fn did_not_start(exit: &nightmend_sandbox::Exit, said: &str) -> bool {
    exit.code() == Some(NOT_STARTED) && said.contains("did not start")
}
