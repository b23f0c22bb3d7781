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
        // The library's `*` exempts names but not addresses.
        let exempt = std::env::var("NO_PROXY").or_else(|_| std::env::var("no_proxy"));
        let proxies = match exempt.unwrap_or_default().split(',').any(|entry| entry.trim() == "*") {
            true => Matcher::builder().build(),
            false => Matcher::from_env(),
        };
        Self { turns: Semaphore::new(MAX_AT_ONCE), proxies }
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
}
