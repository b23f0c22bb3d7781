//! The services that `scripts/test` started, and nightmend's roles as processes that use them.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use nix::sys::signal::{Signal, kill};
use serde_json::Value;

use crate::{Daemon, World, binary, eventually, postgres, required, scratch, succeed};

pub fn docker() -> Command {
    let mut command = Command::new("docker");
    command.args(["-H", &required("NIGHTMEND_TEST_DOCKER")]);
    command
}

fn tls_port(service: &str) -> String {
    std::fs::read_to_string(scratch().join(service).join("tls.port")).unwrap().trim().to_owned()
}

impl World {
    pub fn use_docker(&mut self) {
        self.set("NIGHTMEND_SANDBOX_KIND", "docker");
        self.set("NIGHTMEND_DOCKER_HOST", required("NIGHTMEND_TEST_DOCKER"));
    }

    /// A fleet of its own on PostgreSQL, RabbitMQ and Redis, each over TLS. Returns its prefix.
    pub async fn join_fleet(&mut self) -> String {
        let prefix = uuid::Uuid::new_v4().simple().to_string();
        let database = postgres::fresh_database()
            .await
            .replace("127.0.0.1", "localhost")
            .replace("=disable", "=verify-full");
        self.set("NIGHTMEND_DATABASE_URL", database);
        self.set(
            "NIGHTMEND_BROKER_URL",
            format!("amqps://guest:guest@localhost:{}", tls_port("rabbitmq")),
        );
        self.set("NIGHTMEND_REDIS_URL", format!("rediss://localhost:{}", tls_port("redis")));
        self.set("NIGHTMEND_BROKER_PREFIX", &prefix);
        self.set("NIGHTMEND_REDIS_PREFIX", &prefix);
        let trusted = [scratch().join("tls/ca.pem"), self.path("tls.pem")]
            .map(|path| std::fs::read(path).unwrap_or_default());
        self.write("../trusted.pem", trusted.concat());
        self.set("SSL_CERT_FILE", self.path("trusted.pem").display());
        prefix
    }

    /// Starts a role with a home of its own, and returns once it listens.
    pub fn start(&self, role: &str, home: &str) -> Role {
        let mut command = self.command(binary());
        command
            .args(role.split(' '))
            .args(["--listen", "127.0.0.1:0"])
            .env("NIGHTMEND_HOME", self.path(home));
        Role::start(&mut command)
    }

    pub fn token(&self, arguments: &str) -> String {
        self.nightmend(&format!("token create {arguments}")).expect(0).stdout.trim().to_owned()
    }
}

pub struct Role {
    pub url: String,
    log: Arc<Mutex<String>>,
    process: Daemon,
}

impl Role {
    pub fn start(command: &mut Command) -> Self {
        let mut process = Daemon(command.stderr(Stdio::piped()).spawn().unwrap());
        let (log, stream) = (Arc::new(Mutex::new(String::new())), process.0.stderr.take().unwrap());
        let shared = Arc::clone(&log);
        let reader = std::thread::spawn(move || {
            for line in BufReader::new(stream).lines().map_while(Result::ok) {
                eprintln!("{line}");
                *shared.lock().unwrap() += &(line + "\n");
            }
        });
        let url = || {
            Some(
                log.lock()
                    .unwrap()
                    .split_once("listening on ")?
                    .1
                    .split(['\n', '"'])
                    .next()?
                    .to_owned(),
            )
        };
        eventually("a role listens", || reader.is_finished() || url().is_some());
        Self { url: url().expect("the role starts"), log, process }
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// The status and the body.
    pub fn get(&self, path: &str) -> (u16, String) {
        let text = succeed(Command::new("curl").args([
            "-s",
            "-w",
            "%{http_code}",
            &format!("{}{path}", self.url),
        ]));
        let (body, status) = text.split_at(text.len() - 3);
        (status.parse().unwrap(), body.to_owned())
    }

    /// The sum of the series whose line has all of these parts.
    pub fn metric(&self, parts: &[&str]) -> f64 {
        let (_, text) = self.get("/metrics");
        let lines = text
            .lines()
            .filter(|line| !line.starts_with('#') && parts.iter().all(|part| line.contains(part)));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// It must end well on SIGTERM.
    pub fn stop(mut self) {
        kill(nix::unistd::Pid::from_raw(self.process.0.id() as i32), Signal::SIGTERM).unwrap();
        assert!(self.process.0.wait().unwrap().success());
    }
}

/// Another system that binds a queue to a fleet's exchange, with an AMQP library that is not ours.
pub struct Subscriber {
    lines: std::io::Lines<BufReader<std::process::ChildStdout>>,
    _process: Daemon,
}

impl Subscriber {
    pub fn start(prefix: &str) -> Self {
        let mut command = Command::new("python3");
        command.args([
            "-uc",
            include_str!("subscriber.py"),
            &required("NIGHTMEND_TEST_RABBITMQ"),
            prefix,
        ]);
        command.env("PYTHONPATH", required("NIGHTMEND_TEST_PYTHONPATH")).stdout(Stdio::piped());
        let mut process = Daemon(command.spawn().unwrap());
        let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "bound");
        Self { lines, _process: process }
    }

    /// The next notice, with its `routing_key`.
    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.lines.next().expect("a notice comes").unwrap()).unwrap()
    }
}
