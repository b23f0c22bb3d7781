//! The only way out of a sandbox: an HTTP proxy on a Unix socket that admits listed hosts.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::BoxFuture;
use hyper::body::Incoming;
use hyper::ext::ReasonPhrase;
use hyper::header::{AUTHORIZATION, CONNECTION, HOST, HeaderValue, RANGE};
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use reqwest::Body;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpStream, UnixListener};
use tokio::task::{JoinHandle, JoinSet};
use url::{Position, Url};

use crate::connector::{Connector, TIMEOUT};
use crate::{Egress, Gateway, Locked};

pub(crate) const SOCKET: &str = "proxy.sock";
const MAX_HEAD_LEN: usize = 32 * 1024;
const MAX_CONNECTIONS: usize = 256;
const MAX_NOTED: usize = 20;
const TLS_HANDSHAKE: u8 = 22;
/// Not passed on, as no body is.
const HOP_HEADERS: [&str; 5] =
    ["proxy-connection", "keep-alive", "upgrade", "content-length", "transfer-encoding"];

type Request = hyper::Request<Incoming>;
type Response = hyper::Response<Body>;
/// What goes on with a connection once it has been told that its tunnel is open.
type Tunnel = BoxFuture<'static, io::Result<()>>;

#[derive(Default)]
pub(crate) struct Traffic {
    pub refused: BTreeSet<String>,
    pub unreachable: BTreeSet<String>,
}

struct Rules {
    admitted: BTreeSet<String>,
    egress: Egress,
    connector: Connector,
    traffic: Mutex<Traffic>,
}

/// Stops, with all of its connections, when dropped.
pub(crate) struct Proxy {
    rules: Arc<Rules>,
    server: JoinHandle<()>,
}

impl Proxy {
    /// Each of `more_hosts` is `host:port`, or a bare host for ports 80 and 443.
    pub fn start(folder: &Path, egress: &Egress, more_hosts: &[String]) -> io::Result<Self> {
        // A socket's path may be 107 bytes at most; through a descriptor it is always short.
        let folder = std::fs::File::open(folder)?;
        let listener =
            UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()))?;
        let admitted =
            egress.hosts.iter().chain(more_hosts).map(|host| host.to_ascii_lowercase()).collect();
        let rules = Arc::new(Rules {
            admitted,
            egress: egress.clone(),
            connector: Connector::new(),
            traffic: Mutex::default(),
        });
        let shared = Arc::clone(&rules);
        let server = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                let rules = Arc::clone(&shared);
                connections
                    .spawn(serve(client, false, move |request| Arc::clone(&rules).admit(request)));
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

    fn refuse(&self, what: String) -> Response {
        if self.traffic().refused.len() < MAX_NOTED {
            self.traffic().refused.insert(what);
        }
        refusal(StatusCode::FORBIDDEN, "Refused by the nightmend sandbox")
    }

    fn unreachable(&self, address: &str) -> Response {
        self.traffic().unreachable.insert(address.to_owned());
        refusal(StatusCode::BAD_GATEWAY, "Bad Gateway")
    }

    async fn admit(self: Arc<Self>, mut request: Request) -> (Response, Option<Tunnel>) {
        let Some((url, host, port)) = target(&request) else {
            return (refusal(StatusCode::BAD_REQUEST, "Bad Request"), None);
        };
        let address = format!("{host}:{port}");
        if !(self.admitted.contains(&address)
            || matches!(port, 80 | 443) && self.admitted.contains(&host))
        {
            return (self.refuse(address), None);
        }
        let upgrade =
            (request.method() == Method::CONNECT).then(|| hyper::upgrade::on(&mut request));
        let Egress { hosts, gateway, downloads, .. } = &self.egress;
        let may_be_kept = downloads.is_some() && hosts.contains(&address);
        if let Some(gateway) = gateway.clone().filter(|one| may_be_kept || one.watches(&address)) {
            let Some(upgrade) = upgrade else {
                return (self.relay(&gateway, &format!("http://{address}"), request).await, None);
            };
            let tunnel = self.intercept(gateway, host, address, upgrade);
            return (Response::default(), Some(Box::pin(tunnel)));
        }
        let Some(mut server) = self.connector.connect(url.scheme(), &address).await else {
            return (self.unreachable(&address), None);
        };
        let Some(upgrade) = upgrade else {
            let response = forward(server, &url, request).await;
            return (response.unwrap_or_else(|| self.unreachable(&address)), None);
        };
        let tunnel = async move {
            let mut client = TokioIo::new(upgrade.await.map_err(io::Error::other)?);
            tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
        };
        (Response::default(), Some(Box::pin(tunnel)))
    }

    /// Stands in for the server at the end of a tunnel, so that the gateway sees the request.
    async fn intercept(
        self: Arc<Self>,
        gateway: Arc<Gateway>,
        host: String,
        address: String,
        upgrade: OnUpgrade,
    ) -> io::Result<()> {
        let mut client = BufReader::new(TokioIo::new(upgrade.await.map_err(io::Error::other)?));
        // Some clients tunnel plain HTTP too.
        let is_tls = tokio::time::timeout(TIMEOUT, client.fill_buf()).await??.first()
            == Some(&TLS_HANDSHAKE);
        let origin = format!("{}://{address}", if is_tls { "https" } else { "http" });
        let shared = Arc::new((self, Arc::clone(&gateway), origin));
        let relay = move |request| {
            let shared = Arc::clone(&shared);
            async move {
                let (rules, gateway, origin) = &*shared;
                (rules.relay(gateway, origin, request).await, None)
            }
        };
        match is_tls {
            true => serve(gateway.accept(&host, client).await?, true, relay).await,
            false => serve(client, true, relay).await,
        }
    }

    /// Makes one download from `origin` in the client's place. A request that names another host is refused.
    async fn relay(&self, gateway: &Gateway, origin: &str, request: Request) -> Response {
        let (request, _) = request.into_parts();
        let url = Url::parse(origin).ok().and_then(|home| {
            let url = home.join(&request.uri.to_string()).ok()?;
            (url.origin() == home.origin() && url.authority() == home.authority()).then_some(url)
        });
        let Some(url) = url.filter(|_| matches!(request.method, Method::GET | Method::HEAD)) else {
            let reason = "Only downloads leave the nightmend sandbox";
            return refusal(StatusCode::METHOD_NOT_ALLOWED, reason);
        };
        let host = url.authority();
        if let Some(name) = gateway.stray_name(&url) {
            return self.refuse(format!("the private name {name} at {host}"));
        }
        // What this project may not fetch, or fetches with a credential of its own, is not for sharing.
        let is_shared = request.method == Method::GET
            && ![RANGE, AUTHORIZATION].iter().any(|name| request.headers.contains_key(name))
            && !gateway.withholds(&url)
            && Locked::may_hold(&url);
        let downloads = self.egress.downloads.as_ref().filter(|_| is_shared);
        if let Some(downloads) = downloads
            && let Some(kept) = downloads.get(&url).await
        {
            return kept;
        }
        let response =
            match (gateway.fetch(request.method, &url, &request.headers).await, downloads) {
                (Some(response), Some(downloads)) => downloads.keep(&url, response).await,
                (response, _) => response,
            };
        match response {
            Some(response)
                if gateway.withholds(&url) && matches!(response.status().as_u16(), 401 | 403) =>
            {
                self.refuse(format!(
                    "this project the token for {host} (see `registries.projects`)"
                ))
            }
            Some(response) => response,
            None => self.unreachable(host),
        }
    }
}

/// Answers one request unless it `stays_open`, and then runs its tunnel in this task, so that it is counted and stopped too.
async fn serve<F: Future<Output = (Response, Option<Tunnel>)>>(
    client: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    stays_open: bool,
    answer: impl Fn(Request) -> F,
) -> io::Result<()> {
    let (sender, mut tunnels) = tokio::sync::mpsc::unbounded_channel();
    let service = service_fn(move |request| {
        let (answer, sender) = (answer(request), sender.clone());
        async move {
            let (mut response, tunnel) = answer.await;
            match tunnel {
                Some(tunnel) => _ = sender.send(tunnel),
                None if stays_open => {}
                // An idle connection would keep another waiting for its place.
                None => _ = response.headers_mut().insert(CONNECTION, close()),
            }
            Ok::<_, Infallible>(response)
        }
    });
    let connection = hyper::server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(TIMEOUT)
        .max_header_size(MAX_HEAD_LEN)
        .half_close(true)
        .serve_connection(TokioIo::new(client), service);
    connection.with_upgrades().await.map_err(io::Error::other)?;
    let Ok(tunnel) = tunnels.try_recv() else { return Ok(()) };
    tunnel.await
}

/// What a tunnel or a plain download asks for, with its host and port.
fn target(request: &Request) -> Option<(Url, String, u16)> {
    let uri = request.uri();
    let url = match *request.method() {
        Method::CONNECT => Url::parse(&format!("https://{uri}")).ok()?,
        Method::GET | Method::HEAD if uri.scheme_str() == Some("http") => {
            Url::parse(&uri.to_string()).ok()?
        }
        _ => return None,
    };
    let (host, port) = (url.host_str()?.to_owned(), url.port_or_known_default()?);
    Some((url, host, port))
}

/// One request a connection, under the URL's own host: another could be a site that is not admitted.
async fn forward(server: TcpStream, url: &Url, request: Request) -> Option<Response> {
    let (mut head, _) = request.into_parts();
    head.uri = url[Position::BeforePath..Position::AfterQuery].parse().ok()?;
    HOP_HEADERS.iter().for_each(|name| _ = head.headers.remove(*name));
    head.headers.insert(HOST, url[Position::BeforeHost..Position::AfterPort].parse().ok()?);
    head.headers.insert(CONNECTION, close());
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(server)).await.ok()?;
    // It ends when the response is dropped.
    tokio::spawn(connection);
    let response = sender.send_request(hyper::Request::from_parts(head, String::new())).await;
    Some(response.ok()?.map(Body::wrap))
}

fn close() -> HeaderValue {
    HeaderValue::from_static("close")
}

/// Package managers print the reason, which tells a user who refused.
fn refusal(status: StatusCode, reason: &'static str) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response.extensions_mut().insert(ReasonPhrase::from_static(reason.as_bytes()));
    response
}

#[cfg(test)]
mod tests;
