//! Turns what a sandbox left into its command's output, or into a fault of the machine.

use std::time::Instant;

use nightmend_config::{MB, SandboxSettings};
use nightmend_core::Fault;
use nightmend_core::text::one_line;

use crate::environment::Shared;

use crate::proxy::{Proxy, Traffic};
use crate::{Exit, Output, Workspace, usage};

/// Written before the command starts, to tell a broken sandbox from a failed command.
pub(crate) const READY: &[u8] = b"\0ready\0";

/// Less free space than this after a failed command means that the disk is to blame.
const NEARLY_FULL: u64 = 16 * MB;

pub(crate) fn interpret(
    exit: Exit,
    bytes: &[u8],
    shared: Shared,
    started: Instant,
    workspace: &Workspace,
    settings: &SandboxSettings,
) -> Result<Output, Fault> {
    let text = match bytes.windows(READY.len()).position(|window| window == READY) {
        Some(start) => String::from_utf8_lossy(&bytes[start + READY.len()..]).into_owned(),
        None if exit.breached().is_some() => String::new(),
        None => {
            return Err(Fault::new(format!(
                "cannot start a sandbox: {}",
                one_line(&String::from_utf8_lossy(bytes), 300)
            )));
        }
    };
    // Tools delete their partial files as they fail, so their own words count too.
    let free = usage::free_bytes(&workspace.path);
    let complained = text.contains("No space left on device") && free < settings.disk_mb * MB;
    if exit != Exit::Code(0) && (free < NEARLY_FULL || complained) {
        return Err(Fault::disk_full());
    }
    let Traffic { refused, unreachable } = shared.proxy.map(Proxy::finish).unwrap_or_default();
    Ok(Output { exit, text, seconds: started.elapsed().as_secs_f64(), refused, unreachable })
}
