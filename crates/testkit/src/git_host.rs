//! Serves a world's project as a git remote, over HTTPS and over SSH, with real credentials.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use base64::Engine;

use crate::{Daemon, Server, World, free_port};

pub struct GitHost {
    pub url: String,
    pub password: String,
    /// Behind the TLS listener, for HTTPS.
    pub server: Option<Server>,
    _daemon: Daemon,
}

/// The user has a credential helper that knows the password, and trusts the certificate.
pub fn https(world: &mut World) -> GitHost {
    let (password, root) = (uuid::Uuid::new_v4().simple().to_string(), world.path(""));
    let expected = format!(
        "Basic {}",
        base64::engine::general_purpose::STANDARD.encode(format!("reader:{password}"))
    );
    let server = Server::start(move |request, body| match request.headers.get("authorization") {
        Some(given) if *given == *expected => http_backend(&root, request, body),
        _ => (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic realm=\"git\"")])
            .into_response(),
    });
    let (port, daemon) = behind_tls(world, &server);
    world.write("../user/.gitconfig", format!("[credential]\nhelper = \"!f() {{ echo username=reader; echo password={password}; }}; f\"\n"));
    world.set("HOME", world.path("user").display());
    GitHost {
        url: format!("https://localhost:{port}/project/.git"),
        password,
        server: Some(server),
        _daemon: daemon,
    }
}

/// A port of `localhost` that speaks TLS for the server, with a certificate that the user trusts.
pub fn behind_tls(world: &mut World, server: &Server) -> (u16, Daemon) {
    let port = free_port();
    world.shell(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=localhost \
         -addext subjectAltName=DNS:localhost -keyout ../tls.key -out ../tls.pem",
    );
    let listen = format!(
        "OPENSSL-LISTEN:{port},bind=127.0.0.1,reuseaddr,fork,verify=0,cert=../tls.pem,key=../tls.key"
    );
    let daemon = Daemon::listening(
        world
            .command("socat")
            .args([listen, format!("TCP:127.0.0.1:{}", server.port)])
            .stderr(Stdio::null()),
        port,
    );
    world.set("SSL_CERT_FILE", world.path("tls.pem").display());
    (port, daemon)
}

pub(crate) fn http_backend(root: &Path, request: &Parts, body: &[u8]) -> Response {
    let content_type = request.headers.get("content-type").map(|value| value.to_str().unwrap());
    let mut backend = Command::new("git")
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", root)
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("REQUEST_METHOD", request.method.as_str())
        .env("PATH_INFO", request.uri.path())
        .env("QUERY_STRING", request.uri.query().unwrap_or_default())
        .env("CONTENT_TYPE", content_type.unwrap_or_default())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    backend.stdin.take().unwrap().write_all(body).unwrap();
    let output = backend.wait_with_output().unwrap().stdout;
    let split = output.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
    let head = String::from_utf8_lossy(&output[..split]);
    match head
        .lines()
        .find_map(|line| line.strip_prefix("Content-Type: "))
        .filter(|_| !head.contains("Status: 4"))
    {
        Some(kind) => ([("content-type", kind)], output[split + 4..].to_vec()).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

/// The user has a key file that the server accepts, and the server among their known hosts.
pub fn ssh(world: &mut World) -> GitHost {
    let (port, root) = (free_port(), world.path("").display().to_string());
    world.shell(&format!(
        "mkdir -p ../user/.ssh; ssh-keygen -q -t ed25519 -N '' -f ../host_key; ssh-keygen -q -t ed25519 -N '' -f ../user/.ssh/id_ed25519
         echo \"[127.0.0.1]:{port} $(cat ../host_key.pub)\" > ../user/.ssh/known_hosts"
    ));
    world.write(
        "../sshd_config",
        format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {root}host_key\nAuthorizedKeysFile {root}user/.ssh/id_ed25519.pub\n\
             StrictModes no\nPidFile none\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nUsePAM {}\n",
            if nix::unistd::geteuid().is_root() { "yes" } else { "no" }
        ),
    );
    let daemon = Daemon::listening(
        world.command("/usr/sbin/sshd").args(["-D", "-f", &format!("{root}sshd_config")]),
        port,
    );
    world.set("HOME", world.path("user").display());
    let user = nix::unistd::User::from_uid(nix::unistd::geteuid()).unwrap().unwrap().name;
    GitHost {
        url: format!("ssh://{user}@127.0.0.1:{port}{root}project"),
        password: String::new(),
        server: None,
        _daemon: daemon,
    }
}
