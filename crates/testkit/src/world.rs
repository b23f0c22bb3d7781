//! One user's machine: a project folder, advisories, registries, and nightmend's home.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::{Server, binary, catalogue, packages, scratch, succeed};

const NOBODY: u32 = 65534;

pub struct World {
    pub registry: Server,
    /// The project that nightmend is pointed at.
    pub project: PathBuf,
    pub env: BTreeMap<String, String>,
    root: tempfile::TempDir,
    user: Option<u32>,
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

impl World {
    /// The registry holds only old versions until [`World::publish_fixes`].
    pub fn new() -> Self {
        let root = tempfile::tempdir_in(scratch()).unwrap();
        fs::set_permissions(root.path(), PermissionsExt::from_mode(0o755)).unwrap();
        let registry = packages::registry();
        catalogue::OLD.iter().for_each(|package| package.publish(&registry));
        let place = |name: &str| root.path().join(name).display().to_string();
        let env = [
            ("NIGHTMEND_HOME", place("home")),
            ("NIGHTMEND_ADVISORIES", place("advisories")),
            ("NIGHTMEND_QUEUE_RETRY_SECONDS", "0".to_owned()),
            ("NIGHTMEND_TOOLCHAINS_PYTHONS", "[]".to_owned()),
            ("NIGHTMEND_TOOLCHAINS_NODES", "[]".to_owned()),
            ("NIGHTMEND_TOOLCHAINS_CARGOS", "[]".to_owned()),
            // Nothing on loopback needs the machine's authorities, and each program would parse them all.
            ("SSL_CERT_FILE", "/dev/null".to_owned()),
            ("NODE_EXTRA_CA_CERTS", String::new()),
            ("PIP_INDEX_URL", format!("{}/simple", registry.url)),
            ("UV_DEFAULT_INDEX", format!("{}/simple", registry.url)),
            ("UV_CACHE_DIR", place("uv")),
            ("npm_config_registry", format!("{}/npm/", registry.url)),
            ("npm_config_cache", place("npm")),
            ("npm_config_userconfig", place("npmrc")),
            ("CARGO_HOME", place("cargo")),
            ("GOPROXY", format!("{}/go", registry.url)),
            ("GOSUMDB", "off".to_owned()),
            ("GOMODCACHE", place("go")),
            ("GOFLAGS", "-modcacherw".to_owned()),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value)).into();
        let world = Self { project: root.path().join("project"), registry, env, root, user: None };
        let mirror = format!(
            "[source.crates-io]\nreplace-with = \"test\"\n[source.test]\nregistry = \"sparse+{}/cargo/\"\n",
            world.registry.url
        );
        world.write("../cargo/config.toml", mirror);
        world.write("../npmrc", "audit=false\nfund=false\nupdate-notifier=false\n");
        world.write(
            "../advisories/kev.json",
            json!({"vulnerabilities": [{"cveID": catalogue::EXPLOITED}]}).to_string(),
        );
        world.write("../advisories/epss.csv", "cve,epss,percentile\nCVE-2099-0005,0.9,0.9\n");
        catalogue::advisories().iter().for_each(|advisory| world.add_record(advisory));
        // Installing uv and Poetry once for each test would be most of the suite's time.
        fs::create_dir_all(scratch().join("tools")).unwrap();
        fs::create_dir_all(world.path("home/cache")).unwrap();
        std::os::unix::fs::symlink(scratch().join("tools"), world.path("home/cache/tools"))
            .unwrap();
        fs::create_dir_all(&world.project).unwrap();
        world
    }

    /// A Python project that pins `requirements` and tests that each of those packages answers 1.
    pub fn python(requirements: &str) -> Self {
        let world = Self::new();
        let names =
            requirements.lines().filter_map(|line| line.split_once("==")).map(|(name, _)| name);
        world.write("requirements.txt", requirements);
        world.write_python_tests(&names.collect::<Vec<_>>());
        world.publish_fixes();
        world
    }

    /// For unittest, which starts in a fraction of pytest's time. Any other test or setting for pytest brings that in.
    pub fn write_python_tests(&self, packages: &[&str]) {
        let tests = packages.iter().map(|name| {
        format!("    def test_{name}(self):\n        import {name}\n\n        self.assertEqual({name}.answer(), 1)\n\n")
    });
        let head = "import unittest\n\n\nclass Answers(unittest.TestCase):\n    \"\"\"One for each package.\"\"\"\n\n";
        self.write("tests/test_answers.py", head.to_owned() + &tests.collect::<String>());
    }

    pub fn publish_fixes(&self) {
        catalogue::NEW.iter().for_each(|package| package.publish(&self.registry));
    }

    /// Real Python packages, from the index that this machine's pip is set to.
    pub fn use_machines_index(&mut self) {
        self.env.remove("PIP_INDEX_URL");
        self.env.remove("SSL_CERT_FILE");
    }

    /// `events` are OSV's.
    pub fn add_advisory(&self, number: u32, package: &str, events: Value) {
        self.add_record(&catalogue::advisory(number, package, events, ""));
    }

    pub fn add_record(&self, record: &Value) {
        self.write(
            &format!("../advisories/osv/{}.json", record["id"].as_str().unwrap()),
            record.to_string(),
        );
    }

    /// The advisories as OSV's archive would hold them.
    pub fn advisory_archive(&self) -> Vec<u8> {
        let records = self.path("advisories/osv").read_dir().unwrap().map(|entry| entry.unwrap());
        let records = records.map(|entry| {
            (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap())
        });
        packages::zip(&records.collect::<Vec<_>>())
    }

    /// From here on nightmend runs as an ordinary user, if it did not already.
    pub fn stop_being_root(&mut self) {
        if nix::unistd::geteuid().is_root() {
            fs::remove_file(self.path("home/cache/tools")).unwrap();
            succeed(
                Command::new("chown")
                    .args(["-R", &format!("{NOBODY}:{NOBODY}")])
                    .arg(self.root.path()),
            );
            self.set("HOME", self.path("home").display());
            self.user = Some(NOBODY);
        }
    }

    pub fn set(&mut self, variable: &str, value: impl ToString) {
        self.env.insert(variable.to_owned(), value.to_string());
    }

    /// Beside the project.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// `path` is relative to the project.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let full = path
            .strip_prefix("../")
            .map_or_else(|| self.project.join(path), |beside| self.path(beside));
        fs::create_dir_all(full.parent().unwrap()).unwrap();
        fs::write(full, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    /// Every file of the project, with its mode and bytes.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let (mut files, mut pending) = (BTreeMap::new(), vec![self.project.clone()]);
        while let Some(path) = pending.pop() {
            let metadata = path.symlink_metadata().unwrap();
            if metadata.is_dir() {
                pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            }
            files.insert(
                path.clone(),
                (metadata.permissions().mode(), fs::read(path).unwrap_or_default()),
            );
        }
        files
    }

    /// A program with this world's settings, in the project's folder.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("NIGHTMEND_"))
        {
            command.env_remove(name);
        }
        command.envs(&self.env).current_dir(&self.project).stdin(std::process::Stdio::null());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    pub fn shell(&self, script: &str) -> String {
        let git = "git() { command git -c user.name=test -c user.email=test@nightmend.example -c init.defaultBranch=main \"$@\"; }";
        succeed(self.command("sh").args(["-ec", &format!("{git}\n{script}")]))
    }

    /// Runs nightmend with arguments that hold no spaces.
    pub fn nightmend(&self, arguments: &str) -> Ran {
        Ran::of(self.command(binary()).args(arguments.split_whitespace()))
    }

    /// The report on the project from `run`, `scan` or `verify`, which must end with `code`.
    pub fn report(&self, arguments: &str, code: i32) -> Value {
        self.nightmend(&format!("{arguments} --format json")).expect(code).json()["repositories"][0]
            .take()
    }

    /// Runs the main job, and returns its only candidate.
    pub fn candidate(&self) -> Value {
        let report = self.report("run .", 0);
        assert_eq!(report["candidates"].as_array().unwrap().len(), 1, "{report:#}");
        report["candidates"][0].clone()
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stderr, self.stdout);
        self
    }

    /// The one line of an error, progress aside.
    #[track_caller]
    pub fn error(&self) -> &str {
        let errors: Vec<&str> =
            self.stderr.lines().filter(|line| line.starts_with("nightmend: ")).collect();
        assert!(
            errors.len() == 1 && self.stderr.trim_end().ends_with(errors[0]),
            "{}",
            self.stderr
        );
        errors[0]
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}
