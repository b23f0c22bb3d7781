//! Inside a sandbox: carries connections from its loopback to the worker's proxy.

use std::io;
use std::path::PathBuf;

use tokio::net::{TcpListener, UnixStream};

pub const PROXY_ADDRESS: &str = "127.0.0.1:3128";

pub(crate) async fn listen_for_proxy(socket: Option<PathBuf>) -> io::Result<()> {
    if let Some(socket) = socket {
        tokio::spawn(forward(TcpListener::bind(PROXY_ADDRESS).await?, socket));
    }
    Ok(())
}

async fn forward(listener: TcpListener, socket: PathBuf) {
    while let Ok((mut client, _)) = listener.accept().await {
        let socket = socket.clone();
        tokio::spawn(async move {
            client.set_nodelay(true)?;
            tokio::io::copy_bidirectional(&mut client, &mut UnixStream::connect(socket).await?)
                .await
        });
    }
}
