//! The proxy's own connections to the hosts that it admits.

use std::io;

use base64::Engine;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use url::Url;

use crate::proxy::{PATIENCE, read_head};

const MAX_AT_ONCE: usize = 4;

/// npm before 9 asks a proxy for every package at once, which is more than a resolver or a mirror will take.
pub(crate) struct Dialler {
    turns: Semaphore,
}

impl Dialler {
    pub fn new() -> Self {
        Self { turns: Semaphore::new(MAX_AT_ONCE) }
    }

    pub async fn dial(&self, host: &str, address: &str, secure: bool) -> Option<TcpStream> {
        self.in_turn(|| connect(host, address, secure)).await
    }

    async fn in_turn<T, F: Future<Output = io::Result<T>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Option<T> {
        let _turn = self.turns.acquire().await.ok()?;
        for _ in 0..2 {
            if let Ok(Ok(server)) = tokio::time::timeout(PATIENCE, attempt()).await {
                return Some(server);
            }
        }
        None
    }
}

/// Connects directly, or through the operator's own proxy where one is set for this host.
async fn connect(host: &str, address: &str, secure: bool) -> io::Result<TcpStream> {
    let Some(proxy) = operator_proxy(host, secure) else {
        let server = TcpStream::connect(address).await?;
        server.set_nodelay(true)?;
        return Ok(server);
    };
    let port = proxy.port_or_known_default().unwrap_or(80);
    let mut server =
        TcpStream::connect(format!("{}:{port}", proxy.host_str().unwrap_or_default())).await?;
    let mut head = format!("CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n");
    if let Some(password) = proxy.password() {
        let pair = format!("{}:{password}", proxy.username());
        let pair: Vec<u8> = percent_encoding::percent_decode_str(&pair).collect();
        head += &format!(
            "Proxy-Authorization: Basic {}\r\n",
            base64::engine::general_purpose::STANDARD.encode(pair)
        );
    }
    server.write_all(format!("{head}\r\n").as_bytes()).await?;
    match read_head(&mut server).await?.get(9) {
        Some(b'2') => Ok(server),
        _ => Err(io::ErrorKind::ConnectionRefused.into()),
    }
}

fn operator_proxy(host: &str, secure: bool) -> Option<Url> {
    let variable =
        |name: &str| std::env::var(name).or_else(|_| std::env::var(name.to_lowercase())).ok();
    let exempt = variable("NO_PROXY").unwrap_or_default().split(',').any(|entry| {
        let entry = entry.trim().trim_start_matches('.');
        entry == "*" || entry == host || host.ends_with(&format!(".{entry}"))
    });
    let proxy = variable(if secure { "HTTPS_PROXY" } else { "HTTP_PROXY" }).filter(|_| !exempt)?;
    Url::parse(&if proxy.contains("://") { proxy } else { format!("http://{proxy}") }).ok()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test]
    async fn a_burst_gets_through_to_a_host_that_takes_few_at_once_and_drops_one() {
        let (dialler, pending, asked) = (Dialler::new(), Cell::new(0), Cell::new(0));
        let host = || async {
            pending.set(pending.get() + 1);
            let is_refused = pending.get() > 8 || asked.replace(asked.get() + 1) == 0;
            tokio::task::yield_now().await;
            pending.set(pending.get() - 1);
            if is_refused { Err(io::ErrorKind::ConnectionRefused.into()) } else { Ok(()) }
        };
        let burst = futures_util::future::join_all((0..200).map(|_| dialler.in_turn(host))).await;
        assert_eq!(burst.iter().flatten().count(), 200);
    }
}
