//! What a sandbox sees, as bubblewrap's arguments.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use nightmend_config::{MB, SandboxSettings};
use nightmend_core::Ecosystem;

use crate::environment::{ETC_FILES, SHARED, SYSTEM_PATH, Shared, command_line};
use crate::helper::{ResourceLimits, Step, staged};
use crate::{Command, ROOT, Workspace};

/// The uid and gid that [`ISOLATION`] shows.
pub(super) const USER: (u32, u32) = (1000, 1000);
const ISOLATION: &str = "--unshare-all --unshare-user --disable-userns --new-session --die-with-parent \
                         --cap-drop ALL --uid 1000 --gid 1000 --hostname sandbox";
const SYSTEM_FOLDERS: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];
/// The parts of /etc that toolchains need. None holds a secret.
const SYSTEM_SETTINGS: &str = "alternatives ld.so.cache ld.so.conf ld.so.conf.d localtime mime.types \
                               os-release protocols services ssl/certs ssl/openssl.cnf pki/ca-trust \
                               pki/tls/certs ca-certificates crypto-policies fonts";
/// Where tokens and checkouts may lie under /usr, above all in container images.
const HIDDEN: [&str; 4] = ["/usr/etc", "/usr/local/etc", "/usr/src", "/usr/local/src"];
const HELPER: &str = "/run/helper";

pub(super) struct View {
    pub arguments: Vec<OsString>,
    /// The host paths that the launcher must stage; `None` when nightmend is not root.
    sources: Option<Vec<PathBuf>>,
}

impl View {
    pub fn new(
        workspace: &Workspace,
        command: &Command,
        shared: &Shared,
        helper: &Path,
        settings: &SandboxSettings,
        as_root: bool,
    ) -> Self {
        let mut view = Self { arguments: Vec::new(), sources: as_root.then(Vec::new) };
        view.add(ISOLATION.split_whitespace());
        view.show_system();
        for name in ETC_FILES {
            view.bind("--ro-bind", &shared.folder().join(name), format!("/etc/{name}"));
        }
        view.bind("--ro-bind", shared.folder(), SHARED);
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
        view.add(["--", HELPER]);
        view.add(
            Step::Init { limits: ResourceLimits::new(settings), proxy: shared.socket() }
                .arguments(),
        );
        view.add(command_line(command, SYSTEM_PATH));
        view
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
        let of_tools = Ecosystem::ALL.iter().flat_map(|one| one.names().hidden_folders).copied();
        for folder in HIDDEN.into_iter().chain(of_tools).filter(|folder| Path::new(folder).is_dir())
        {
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
