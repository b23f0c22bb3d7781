//! The proxy's own connections to the hosts that it admits.

use std::io;
use std::time::Duration;

use hyper::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tower::ServiceExt;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_AT_ONCE: usize = 4;

/// Some package managers ask a proxy for every package at once, which is more than a resolver or a mirror will take.
pub(crate) struct Connector {
    turns: Semaphore,
    /// The operator's own.
    proxies: Matcher,
}

impl Connector {
    pub fn new() -> Self {
        let variable =
            |name: &str| std::env::var(name).or_else(|_| std::env::var(name.to_lowercase()));
        Self {
            turns: Semaphore::new(MAX_AT_ONCE),
            proxies: proxies(|name| variable(name).unwrap_or_default()),
        }
    }

    /// `address` is `host:port`. The scheme only chooses among the operator's proxies.
    pub async fn connect(&self, scheme: &str, address: &str) -> Option<TcpStream> {
        let uri: Uri = format!("{scheme}://{address}").parse().ok()?;
        self.in_turn(|| self.attempt(uri.clone())).await
    }

    async fn attempt(&self, uri: Uri) -> io::Result<TcpStream> {
        let mut direct = HttpConnector::new();
        direct.enforce_http(false);
        direct.set_nodelay(true);
        let proxy = self.proxies.intercept(&uri);
        let proxy =
            proxy.filter(|proxy| matches!(proxy.uri().scheme_str(), Some("http" | "https")));
        let Some(proxy) = proxy else {
            return Ok(direct.oneshot(uri).await.map_err(io::Error::other)?.into_inner());
        };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
        if let Some(credential) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credential.clone());
        }
        Ok(tunnel.oneshot(uri).await.map_err(io::Error::other)?.into_inner())
    }

    async fn in_turn<T, F: Future<Output = io::Result<T>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Option<T> {
        let _turn = self.turns.acquire().await.ok()?;
        for _ in 0..2 {
            if let Ok(Ok(server)) = tokio::time::timeout(TIMEOUT, attempt()).await {
                return Some(server);
            }
        }
        None
    }
}

fn proxies(variable: impl Fn(&str) -> String) -> Matcher {
    // The library's `*` exempts names but not addresses.
    let exempt = variable("NO_PROXY");
    if exempt.split(',').any(|entry| entry.trim() == "*") {
        return Matcher::builder().build();
    }
    // It also drops a proxy whose password has marks that are not escaped.
    let url = |name| {
        let given = variable(name);
        let whole = if given.contains("://") { given } else { format!("http://{given}") };
        url::Url::parse(&whole).map(String::from).unwrap_or_default()
    };
    Matcher::builder()
        .all(url("ALL_PROXY"))
        .http(url("HTTP_PROXY"))
        .https(url("HTTPS_PROXY"))
        .no(exempt)
        .build()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test]
    async fn a_burst_gets_through_to_a_host_that_takes_few_at_once_and_drops_one() {
        let (connector, pending, asked) = (Connector::new(), Cell::new(0), Cell::new(0));
        let host = || async {
            pending.set(pending.get() + 1);
            let is_refused = pending.get() > 8 || asked.replace(asked.get() + 1) == 0;
            tokio::task::yield_now().await;
            pending.set(pending.get() - 1);
            if is_refused { Err(io::ErrorKind::ConnectionRefused.into()) } else { Ok(()) }
        };
        let burst = futures_util::future::join_all((0..200).map(|_| connector.in_turn(host))).await;
        assert_eq!(burst.iter().flatten().count(), 200);
    }

    #[tokio::test]
    async fn the_operators_proxy_is_asked_for_a_tunnel_with_its_password() {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let own = listener.local_addr().unwrap().to_string();
        let proxies = Matcher::builder().https(format!("http://u:p%40@{own}")).build();
        let connector = Connector { proxies, ..Connector::new() };
        let proxy = async {
            let (mut client, mut head) = (listener.accept().await.unwrap().0, [0; 512]);
            let length = client.read(&mut head).await.unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            String::from_utf8_lossy(&head[..length]).into_owned()
        };
        let (server, head) = tokio::join!(connector.connect("https", &own), proxy);
        assert!(server.is_some() && head.starts_with(&format!("CONNECT {own} ")), "{head}");
        assert!(head.contains("Basic dTpwQA=="), "{head}");
    }

    #[test]
    fn a_proxys_password_may_have_any_marks() {
        let set = |name: &str| {
            if name == "HTTPS_PROXY" { "u:p@^s@proxy.example:3128" } else { "" }.to_owned()
        };
        let proxy = proxies(set).intercept(&"https://a.example".parse().unwrap()).unwrap();
        assert_eq!(proxy.uri().host(), Some("proxy.example"));
        assert_eq!(proxy.basic_auth().unwrap(), "Basic dTpwQF5z");
    }
}
