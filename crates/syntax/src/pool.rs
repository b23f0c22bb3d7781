//! Long-lived child processes for native parsers, with an empty environment and caps.
//! A crash costs the one request that caused it.

use std::io::{self, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nightmend_config::{Limits, MB};
use nightmend_core::Fault;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::Signal;
use nix::unistd::alarm;
use serde::Serialize;
use serde::de::DeserializeOwned;

const ARGUMENT: &str = "--parser-helper";
const MAX_REPLY_BYTES: u64 = 64 * MB;

#[derive(Debug, thiserror::Error)]
pub enum PoolError {
    #[error("took its parser more than {0} s; raise `limits.parse_seconds` to read it")]
    TooSlow(u32),
    #[error("crashed its parser, or needs more than {0} MB to parse (`limits.parse_memory_mb`)")]
    Crashed(u64),
    #[error(transparent)]
    Fault(#[from] Fault),
}

pub struct Pool {
    program: PathBuf,
    seconds: u32,
    memory_mb: u64,
    setup: Vec<u8>,
    idle: Mutex<Vec<Parser>>,
}

struct Parser {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Pool {
    /// `program` must call [`serve_if_asked`]. Each child is given `setup` once. None starts yet.
    pub fn new(program: &Path, limits: &Limits, setup: &impl Serialize) -> Self {
        let (seconds, memory_mb) = (limits.parse_seconds.max(1), limits.parse_memory_mb);
        let setup = postcard::to_stdvec(&(seconds, memory_mb, setup)).unwrap_or_default();
        Self { program: program.to_owned(), seconds, memory_mb, setup, idle: Mutex::default() }
    }

    /// Blocks. There are as many children as there have been calls at once.
    pub fn ask<R: DeserializeOwned>(
        &self,
        request: &impl Serialize,
        content: &[u8],
    ) -> Result<R, PoolError> {
        let request = postcard::to_stdvec(request).map_err(Fault::new)?;
        let mut parser = self.take()?;
        let mut exchange = || {
            send(&mut parser.input, &request)?;
            send(&mut parser.input, content)?;
            postcard::from_bytes(&receive(&mut parser.output, MAX_REPLY_BYTES)?)
                .map_err(io::Error::other)
        };
        match exchange() {
            Ok(reply) => {
                self.idle().push(parser);
                Ok(reply)
            }
            Err(_) if parser.stop() == Some(Signal::SIGALRM as i32) => {
                Err(PoolError::TooSlow(self.seconds))
            }
            Err(_) => Err(PoolError::Crashed(self.memory_mb)),
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Parser>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self) -> Result<Parser, Fault> {
        // One that was killed while idle must not be blamed on a file.
        while let Some(mut parser) = { self.idle().pop() } {
            if matches!(parser.process.try_wait(), Ok(None)) {
                return Ok(parser);
            }
        }
        let start = || {
            let mut command = Command::new(&self.program);
            command.arg(ARGUMENT).env_clear().current_dir("/");
            let mut process = command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()?;
            let (input, output) =
                process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
            let mut parser = Parser { process, input, output: BufReader::new(output) };
            send(&mut parser.input, &self.setup)?;
            receive(&mut parser.output, 0).map(|_| parser)
        };
        start().map_err(|error| Fault::io("start a parser", &error))
    }
}

impl Parser {
    /// The signal that ended it.
    fn stop(&mut self) -> Option<i32> {
        let _ = self.process.kill();
        self.process.wait().ok()?.signal()
    }
}

impl Drop for Parser {
    fn drop(&mut self) {
        self.stop();
    }
}

/// If this process was started as a pool's child, answers requests until its parent goes, and exits.
pub fn serve_if_asked<S, Q, R, F>(prepare: impl FnOnce(S) -> F)
where
    S: DeserializeOwned,
    Q: DeserializeOwned,
    R: Serialize,
    F: FnMut(Q, &[u8]) -> R,
{
    if std::env::args_os().nth(1).is_none_or(|argument| argument != ARGUMENT) {
        return;
    }
    let serve = || -> Result<(), Box<dyn std::error::Error>> {
        let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
        let (seconds, memory_mb, setup): (u32, u64, S) =
            postcard::from_bytes(&receive(&mut input, u64::MAX)?)?;
        let memory = memory_mb.saturating_mul(MB);
        // With no descriptor to spare, it can open neither a file nor a socket.
        for (resource, most) in [
            (Resource::RLIMIT_DATA, memory),
            (Resource::RLIMIT_NOFILE, 0),
            (Resource::RLIMIT_NPROC, 0),
            (Resource::RLIMIT_FSIZE, 0),
            (Resource::RLIMIT_CORE, 0),
        ] {
            let (_, hard) = nix::sys::resource::getrlimit(resource)?;
            setrlimit(resource, most.min(hard), most.min(hard))?;
        }
        // Ctrl-C is for the parent, whose going closes the pipe.
        nix::unistd::setsid()?;
        let mut answer = prepare(setup);
        send(&mut output, &[])?;
        loop {
            let request = postcard::from_bytes(&receive(&mut input, u64::MAX)?)?;
            let content = receive(&mut input, u64::MAX)?;
            alarm::set(seconds);
            let reply = postcard::to_stdvec(&answer(request, &content))?;
            alarm::cancel();
            send(&mut output, &reply)?;
        }
    };
    std::process::exit(serve().is_err().into());
}

fn send(to: &mut impl Write, frame: &[u8]) -> io::Result<()> {
    to.write_all(&(frame.len() as u64).to_le_bytes())?;
    to.write_all(frame)?;
    to.flush()
}

fn receive(from: &mut impl Read, largest: u64) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    from.read_exact(&mut length)?;
    let length = Some(u64::from_le_bytes(length)).filter(|length| *length <= largest);
    let mut frame = vec![0; length.ok_or(io::ErrorKind::InvalidData)? as usize];
    from.read_exact(&mut frame).map(|()| frame)
}
