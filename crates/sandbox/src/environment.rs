//! What every kind of sandbox gives a command: its variables, and a few generated files.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use nightmend_config::SandboxSettings;
use tempfile::TempDir;

use crate::forwarder::PROXY_ADDRESS;
use crate::proxy::{self, Proxy};
use crate::{Command, ROOT, Workspace, certificate_bundle};

/// Where [`Shared::folder`] appears.
pub(crate) const SHARED: &str = "/run/nightmend";
pub(crate) const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// The generated files that belong in `/etc`.
pub(crate) const ETC_FILES: [&str; 4] = ["passwd", "group", "hosts", "nsswitch.conf"];
const TRUST_VARIABLES: &str = "SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT \
                               NODE_EXTRA_CA_CERTS CARGO_HTTP_CAINFO";

/// One command's generated files and, if it may go online, its proxy.
pub(crate) struct Shared {
    pub proxy: Option<Proxy>,
    folder: TempDir,
}

impl Shared {
    /// `user` is the uid and gid that the command will see as its own.
    pub fn create(
        workspace: &Workspace,
        command: &Command,
        settings: &SandboxSettings,
        (uid, gid): (u32, u32),
    ) -> io::Result<Self> {
        let folder = tempfile::tempdir_in(&workspace.path)?;
        let is_name =
            |name: &&String| name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        let aliases: String = command
            .aliases
            .iter()
            .filter(is_name)
            .map(|name| format!("127.0.0.1 {name}\n"))
            .collect();
        let contents = [
            format!("sandbox:x:{uid}:{gid}::{ROOT}/home:/bin/sh\n"),
            format!("sandbox:x:{gid}:\n"),
            format!("127.0.0.1 localhost sandbox\n::1 ip6-localhost\n{aliases}"),
            "passwd: files\ngroup: files\nhosts: files\n".to_owned(),
        ];
        for (name, content) in ETC_FILES.iter().zip(contents) {
            std::fs::write(folder.path().join(name), content)?;
        }
        let mut proxy = None;
        if let Some(egress) = &command.egress {
            let own = egress.gateway.as_ref().map_or("", |gateway| gateway.certificate());
            std::fs::write(
                folder.path().join("ca.pem"),
                certificate_bundle(&egress.authorities) + own,
            )?;
            proxy = Some(Proxy::start(folder.path(), egress, &settings.allow_hosts)?);
        }
        workspace.hand_over(folder.path())?;
        Ok(Self { proxy, folder })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// As the sandbox sees it.
    pub fn socket(&self) -> Option<PathBuf> {
        self.proxy.as_ref().map(|_| Path::new(SHARED).join(proxy::SOCKET))
    }
}

/// The command behind `env`, so that a repository's variables cannot reach the helper that starts it.
pub(crate) fn command_line(command: &Command, system_path: &str) -> Vec<String> {
    let path =
        [command.path.as_slice(), &[system_path.to_owned()], &command.last_path].concat().join(":");
    let mut env = BTreeMap::from([("PATH", path), ("HOME", format!("{ROOT}/home"))]);
    let fixed = [("USER", "sandbox"), ("LANG", "C.UTF-8"), ("TZ", "UTC"), ("CI", "true")];
    env.extend(fixed.map(|(name, value)| (name, value.to_owned())));
    if command.egress.is_some() {
        let proxies = ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"];
        env.extend(proxies.map(|name| (name, format!("http://{PROXY_ADDRESS}"))));
        env.extend(
            TRUST_VARIABLES.split_whitespace().map(|name| (name, format!("{SHARED}/ca.pem"))),
        );
    }
    env.extend(command.env.iter().map(|(name, value)| (name.as_str(), value.replace('\0', ""))));
    let variables = env.iter().map(|(name, value)| format!("{name}={value}"));
    ["/usr/bin/env".to_owned(), "--".to_owned()]
        .into_iter()
        .chain(variables)
        .chain(command.wrapper.clone())
        .chain(command.argv.clone())
        .collect()
}
