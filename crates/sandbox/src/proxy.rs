//! The only way out of a sandbox: an HTTP proxy on a Unix socket that admits listed hosts.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::{JoinHandle, JoinSet};
use url::{Position, Url};

use crate::Gateway;
use crate::dialler::Dialler;

pub(crate) const SOCKET: &str = "proxy.sock";
const MAX_HEAD_LEN: usize = 32 * 1024;
const MAX_CONNECTIONS: usize = 256;
const MAX_NOTED: usize = 20;
const ESTABLISHED: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";
const TLS_HANDSHAKE: u8 = 22;
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Traffic {
    pub refused: BTreeSet<String>,
    pub unreachable: BTreeSet<String>,
}

struct Rules {
    admitted: BTreeSet<String>,
    gateway: Option<Arc<Gateway>>,
    dialler: Dialler,
    traffic: Mutex<Traffic>,
}

/// Stops, with all of its connections, when dropped.
pub(crate) struct Proxy {
    rules: Arc<Rules>,
    server: JoinHandle<()>,
}

impl Proxy {
    /// Each admitted entry is `host:port`, or a bare host for ports 80 and 443.
    pub fn start(
        folder: &Path,
        admitted: impl Iterator<Item = String>,
        gateway: Option<Arc<Gateway>>,
    ) -> io::Result<Self> {
        // A socket's path may be 107 bytes at most; through a descriptor it is always short.
        let folder = std::fs::File::open(folder)?;
        let listener =
            UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()))?;
        let admitted = admitted.map(|host| host.to_ascii_lowercase()).collect();
        let rules = Arc::new(Rules {
            admitted,
            gateway,
            dialler: Dialler::new(),
            traffic: Mutex::default(),
        });
        let shared = Arc::clone(&rules);
        let server = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(Arc::clone(&shared).serve(client));
                while connections.try_join_next().is_some() {}
                if connections.len() >= MAX_CONNECTIONS {
                    connections.join_next().await;
                }
            }
        });
        Ok(Self { rules, server })
    }

    pub fn finish(self) -> Traffic {
        std::mem::take(&mut self.rules.traffic())
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Rules {
    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn refuse(&self, client: &mut (impl AsyncWrite + Unpin), what: String) -> io::Result<()> {
        if self.traffic().refused.len() < MAX_NOTED {
            self.traffic().refused.insert(what);
        }
        answer(client, "403 Refused by the nightmend sandbox").await
    }

    /// Makes one download from `origin` in the client's place. A request that names another host is refused.
    async fn relay(
        &self,
        gateway: &Gateway,
        origin: &str,
        head: &[u8],
        mut client: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        let url = request.parse(head).ok().and_then(|_| {
            let home = Url::parse(origin).ok()?;
            home.join(request.path?)
                .ok()
                .filter(|url| url.origin() == home.origin() && url.authority() == home.authority())
        });
        match (request.method, url) {
            (Some(method @ ("GET" | "HEAD")), Some(url)) => {
                if let Some(name) = gateway.stray_name(&url) {
                    self.refuse(
                        &mut client,
                        format!("the private name {name} at {}", url.authority()),
                    )
                    .await?;
                } else if let Some(response) = gateway.fetch(method, &url, request.headers).await {
                    if gateway.withholds(&url) && matches!(response.status().as_u16(), 401 | 403) {
                        let what = format!(
                            "this project the token for {} (see `registries.projects`)",
                            url.authority()
                        );
                        self.refuse(&mut client, what).await?;
                    } else {
                        Gateway::pass_on(response, &mut client).await?;
                    }
                } else {
                    self.traffic().unreachable.insert(url.authority().to_owned());
                    answer(&mut client, "502 Bad Gateway").await?;
                }
            }
            _ => answer(&mut client, "405 Only downloads leave the nightmend sandbox").await?,
        }
        client.shutdown().await
    }

    async fn serve(self: Arc<Self>, mut client: UnixStream) -> io::Result<()> {
        let head = read_head(&mut client).await?;
        let Some(request) = Request::parse(&head) else {
            return answer(&mut client, "400 Bad Request").await;
        };
        let Request { host, port, .. } = &request;
        let address = format!("{host}:{port}");
        if !(self.admitted.contains(&address)
            || matches!(port, 80 | 443) && self.admitted.contains(host))
        {
            return self.refuse(&mut client, address).await;
        }
        if let Some(gateway) = self.gateway.as_ref().filter(|gateway| gateway.watches(&address)) {
            let plain = format!("http://{address}");
            if request.plain.is_some() {
                return self.relay(gateway, &plain, &head, client).await;
            }
            client.write_all(ESTABLISHED).await?;
            let mut client = BufReader::new(client);
            // Some clients tunnel plain HTTP too.
            if tokio::time::timeout(PATIENCE, client.fill_buf()).await??.first()
                != Some(&TLS_HANDSHAKE)
            {
                return self.relay(gateway, &plain, &read_head(&mut client).await?, client).await;
            }
            let mut client = gateway.accept(host, client).await?;
            let head = read_head(&mut client).await?;
            return self.relay(gateway, &format!("https://{address}"), &head, client).await;
        }
        let Some(mut server) = self.dialler.dial(host, &address, request.plain.is_none()).await
        else {
            self.traffic().unreachable.insert(address);
            return answer(&mut client, "502 Bad Gateway").await;
        };
        match request.plain {
            Some(head) => {
                // One request a connection: a second could name another site on the same server.
                server.write_all(&head).await?;
                tokio::io::copy(&mut server, &mut client).await.map(drop)
            }
            None => {
                client.write_all(ESTABLISHED).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
            }
        }
    }
}

struct Request {
    host: String,
    port: u16,
    /// For plain HTTP, the request as the server should see it; absent for a tunnel.
    plain: Option<Vec<u8>>,
}

impl Request {
    fn parse(head: &[u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(head).ok()?;
        let (method, target) = (request.method?, request.path?);
        let url = match method {
            "CONNECT" => Url::parse(&format!("https://{target}")).ok()?,
            "GET" | "HEAD" => Url::parse(target).ok().filter(|url| url.scheme() == "http")?,
            _ => return None,
        };
        let plain = (method != "CONNECT").then(|| {
            let (path, host) = (
                &url[Position::BeforePath..Position::AfterQuery],
                &url[Position::BeforeHost..Position::AfterPort],
            );
            let mut head =
                format!("{method} {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n")
                    .into_bytes();
            let replaced = [
                "host",
                "connection",
                "proxy-connection",
                "keep-alive",
                "content-length",
                "transfer-encoding",
            ];
            for header in request
                .headers
                .iter()
                .filter(|h| !replaced.contains(&h.name.to_ascii_lowercase().as_str()))
            {
                head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
            [head, b"\r\n".to_vec()].concat()
        });
        Some(Self { host: url.host_str()?.to_owned(), port: url.port_or_known_default()?, plain })
    }
}

/// Byte by byte, so that nothing after the head is swallowed.
pub(crate) async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let read = async {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD_LEN {
            head.push(stream.read_u8().await?);
        }
        Ok(head)
    };
    tokio::time::timeout(PATIENCE, read).await?
}

async fn answer(client: &mut (impl AsyncWrite + Unpin), status: &str) -> io::Result<()> {
    client
        .write_all(
            format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                .as_bytes(),
        )
        .await
}
