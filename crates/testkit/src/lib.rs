//! Fixture repositories, local registries and service handles. It panics freely: it is for tests.

mod catalogue;
pub mod git_host;
pub mod gitea;
pub mod github;
mod go_proxy;
pub mod graph;
#[cfg(test)]
mod layout;
pub mod node_managers;
pub mod organisation;
mod packages;
pub mod postgres;
pub mod samples;
mod server;
pub mod services;
pub mod socket;
mod world;

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

pub use catalogue::package;
pub use nightmend_llm::fake as model;
pub use packages::Package;
pub use server::Server;
pub use world::{Ran, World};

/// A setting that `scripts/test` provides. Its absence fails the test, and never skips it.
pub fn required(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set; run the tests with scripts/test"))
}

/// The `nightmend` binary, where any user can run it.
pub fn binary() -> PathBuf {
    scratch().join("nightmend")
}

/// A path in this repository. Cargo runs a test in its package's folder, which is below the top.
pub fn source(path: &str) -> PathBuf {
    let here = std::env::current_dir().unwrap();
    here.ancestors().find(|folder| folder.join("Cargo.lock").exists()).unwrap().join(path)
}

/// A folder that lasts for one run of `scripts/test`.
pub fn scratch() -> PathBuf {
    required("NIGHTMEND_TEST_SCRATCH").into()
}

/// Runs a command that must succeed, and returns what it printed.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// For conditions outside the process, which announce nothing.
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    loop {
        let asked = Instant::now();
        if condition() {
            return;
        }
        assert!(started.elapsed() < Duration::from_secs(180), "gave up waiting until {what}");
        // Asking must leave the processor to what is awaited.
        let pause = 3 * asked.elapsed();
        std::thread::sleep(pause.clamp(Duration::from_millis(20), Duration::from_millis(500)));
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A child process that is killed when dropped.
pub struct Daemon(pub Child);

impl Daemon {
    pub fn listening(command: &mut Command, port: u16) -> Self {
        let daemon = Self(command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")));
        eventually("a server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
