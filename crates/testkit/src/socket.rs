//! A WebSocket client, by a library that is not the server's.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::{Daemon, required};

/// Dropping it cuts the connection with no goodbye.
pub struct Socket {
    frames: Lines<BufReader<ChildStdout>>,
    process: Daemon,
}

impl Socket {
    pub fn open(url: &str, headers: Value) -> Self {
        let mut command = Command::new("python3");
        command.args([
            "-c",
            include_str!("socket_bridge.py"),
            &url.replacen("http", "ws", 1),
            &headers.to_string(),
        ]);
        command
            .env("PYTHONPATH", required("NIGHTMEND_TEST_API_TOOLS"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = Daemon(command.spawn().unwrap());
        Self { frames: BufReader::new(process.0.stdout.take().unwrap()).lines(), process }
    }

    pub fn send_text(&mut self, text: &str) {
        writeln!(self.process.0.stdin.as_mut().unwrap(), "{text}").unwrap();
    }

    pub fn send(&mut self, kind: &str, payload: Value) {
        self.send_text(&json!({"type": kind, "payload": payload}).to_string());
    }

    /// The end of the connection comes as `{"type": "closed", "code": …}`.
    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.frames.next().expect("a frame comes").unwrap()).unwrap()
    }

    /// Sends a message, and returns the very next frame.
    pub fn ask(&mut self, kind: &str, payload: Value) -> Value {
        self.send(kind, payload);
        self.receive()
    }

    /// The frames up to the first that has this type or phase.
    pub fn until(&mut self, wanted: &str) -> Vec<Value> {
        let mut frames = Vec::new();
        loop {
            let frame = self.receive();
            let is_it = frame["type"] == wanted || frame["payload"]["phase"] == wanted;
            let is_end = ["closed", "codefix_complete"].iter().any(|end| frame["type"] == *end);
            frames.push(frame);
            if is_it {
                return frames;
            }
            assert!(!is_end, "no `{wanted}` came: {:#}", json!(frames));
        }
    }
}
