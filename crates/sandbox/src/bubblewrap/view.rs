//! What a sandbox sees, as bubblewrap's arguments.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use nightmend_core::settings::{MB, SandboxSettings};

use crate::helper::{PROXY_ADDRESS, Step, staged};
use crate::{Command, ROOT, Workspace, certificate_bundle, proxy};

const ISOLATION: &str = "--unshare-all --unshare-user --disable-userns --new-session --die-with-parent \
                         --cap-drop ALL --uid 1000 --gid 1000 --hostname sandbox";
const SYSTEM_FOLDERS: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];
/// The parts of /etc that toolchains need. None holds a secret.
const SYSTEM_SETTINGS: &str = "alternatives ld.so.cache ld.so.conf ld.so.conf.d localtime mime.types \
                               os-release protocols services ssl/certs ssl/openssl.cnf pki/ca-trust \
                               pki/tls/certs ca-certificates crypto-policies fonts";
/// Where tokens and checkouts may lie under /usr, above all in container images.
const HIDDEN: [&str; 5] =
    ["/usr/etc", "/usr/local/etc", "/usr/local/cargo", "/usr/src", "/usr/local/src"];
const SHARED: &str = "/run/nightmend";
const HELPER: &str = "/run/helper";
const TRUST_VARIABLES: &str = "SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT \
                               NODE_EXTRA_CA_CERTS CARGO_HTTP_CAINFO";
/// Lets the watchdog see the process cap being passed before the hard limit hides it.
const PROCESS_SLACK: u64 = 16;

pub(super) struct View {
    pub arguments: Vec<OsString>,
    /// The host paths that the launcher must stage; `None` when nightmend is not root.
    sources: Option<Vec<PathBuf>>,
}

impl View {
    /// Fills `shared`, the folder of generated files and the proxy's socket.
    pub fn new(
        workspace: &Workspace,
        command: &Command,
        shared: &Path,
        helper: &Path,
        settings: &SandboxSettings,
        as_root: bool,
    ) -> std::io::Result<Self> {
        let mut view = Self { arguments: Vec::new(), sources: as_root.then(Vec::new) };
        view.add(ISOLATION.split_whitespace());
        view.show_system();
        for (name, content) in [
            ("passwd", format!("sandbox:x:1000:1000::{ROOT}/home:/bin/sh\n")),
            ("group", "sandbox:x:1000:\n".to_owned()),
            ("hosts", "127.0.0.1 localhost sandbox\n::1 ip6-localhost\n".to_owned()),
            ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n".to_owned()),
        ] {
            std::fs::write(shared.join(name), content)?;
            view.bind("--ro-bind", &shared.join(name), format!("/etc/{name}"));
        }
        if let Some(egress) = &command.egress {
            std::fs::write(shared.join("ca.pem"), certificate_bundle(&egress.authorities))?;
        }
        workspace.hand_over(shared)?;
        view.bind("--ro-bind", shared, SHARED);
        view.bind("--ro-bind", helper, HELPER);
        view.bind("--bind", &workspace.root(), ROOT);
        view.bind("--bind", &workspace.temporary(), "/tmp");
        for mount in &command.mounts {
            view.bind("--ro-bind", &mount.source, &mount.target);
        }
        view.add([
            "--remount-ro",
            "/dev",
            "--remount-ro",
            "/",
            "--chdir",
            &format!("{ROOT}/{}", command.folder),
        ]);
        let init = Step::Init {
            processes: settings.processes + PROCESS_SLACK,
            file_bytes: (settings.disk_mb + 1) * MB,
            cpus: settings.cpus,
            seed: usize::from(uuid::Uuid::new_v4().as_bytes()[0]),
            proxy: command.egress.as_ref().map(|_| Path::new(SHARED).join(proxy::SOCKET)),
        };
        view.add(["--", HELPER]);
        view.add(init.arguments());
        // Set by `env`, so that a repository's variables cannot reach the helper before its limits hold.
        view.add(["/usr/bin/env", "--"]);
        view.add(environment(command).iter().map(|(name, value)| format!("{name}={value}")));
        view.add(&command.argv);
        Ok(view)
    }

    /// The path by which the launcher will find bubblewrap, and all that it must stage.
    pub fn with_program(&self, program: &Path) -> (PathBuf, Vec<PathBuf>) {
        match &self.sources {
            Some(sources) if !program.starts_with("/usr") => {
                (staged(sources.len()), [sources.as_slice(), &[program.to_owned()]].concat())
            }
            sources => (program.to_owned(), sources.clone().unwrap_or_default()),
        }
    }

    fn show_system(&mut self) {
        for folder in SYSTEM_FOLDERS {
            match Path::new(folder).read_link() {
                Ok(target) => self.add(["--symlink".as_ref(), target.as_os_str(), folder.as_ref()]),
                Err(_) => self.add(["--ro-bind-try", folder, folder]),
            }
        }
        for path in SYSTEM_SETTINGS.split_whitespace().map(|name| format!("/etc/{name}")) {
            self.add(["--ro-bind-try", &path, &path]);
        }
        for folder in HIDDEN.into_iter().filter(|folder| Path::new(folder).is_dir()) {
            self.add(["--tmpfs", folder, "--remount-ro", folder]);
        }
        self.add([
            "--proc",
            "/proc",
            "--dev",
            "/dev",
            "--size",
            &(64 * MB).to_string(),
            "--tmpfs",
            "/dev/shm",
        ]);
    }

    fn bind(&mut self, flag: &str, source: &Path, target: impl AsRef<OsStr>) {
        let source = match &mut self.sources {
            Some(sources) => {
                sources.push(source.to_owned());
                staged(sources.len() - 1)
            }
            None => source.to_owned(),
        };
        self.add([flag.as_ref(), source.as_os_str(), target.as_ref()]);
    }

    fn add(&mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
    }
}

fn environment(command: &Command) -> BTreeMap<String, String> {
    let path =
        [command.path.as_slice(), &["/usr/local/bin:/usr/bin:/bin".to_owned()]].concat().join(":");
    let mut env =
        BTreeMap::from([("PATH".to_owned(), path), ("HOME".to_owned(), format!("{ROOT}/home"))]);
    let fixed = [("USER", "sandbox"), ("LANG", "C.UTF-8"), ("TZ", "UTC"), ("CI", "true")];
    env.extend(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
    if command.egress.is_some() {
        for name in ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"] {
            env.insert(name.to_owned(), format!("http://{PROXY_ADDRESS}"));
        }
        env.extend(
            TRUST_VARIABLES
                .split_whitespace()
                .map(|name| (name.to_owned(), format!("{SHARED}/ca.pem"))),
        );
    }
    env.extend(command.env.iter().map(|(name, value)| (name.clone(), value.replace('\0', ""))));
    env
}
