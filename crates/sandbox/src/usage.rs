//! What a sandbox is using, measured from outside for the caps that the kernel does not hold.

use std::collections::HashMap;
use std::fs;

use std::path::Path;

struct Process {
    pid: u32,
    threads: u64,
    resident_bytes: u64,
}

/// A process and all of its descendants.
pub(crate) struct ProcessTree(Vec<Process>);

impl ProcessTree {
    pub fn of(root: u32) -> Self {
        let page =
            nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE).ok().flatten().unwrap_or(4096)
                as u64;
        let mut children: HashMap<u32, Vec<Process>> = HashMap::new();
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            let read = || {
                let pid = entry.file_name().to_str()?.parse().ok()?;
                let stat = String::from_utf8_lossy(&fs::read(entry.path().join("stat")).ok()?)
                    .into_owned();
                // The name before these fields can hold anything, parentheses too.
                let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
                let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
                Some((
                    number(1)? as u32,
                    Process { pid, threads: number(17)?, resident_bytes: number(21)? * page },
                ))
            };
            if let Some((parent, process)) = read() {
                children.entry(parent).or_default().push(process);
            }
        }
        let (mut family, mut pending) = (Vec::new(), vec![root]);
        while let Some(pid) = pending.pop() {
            for child in children.remove(&pid).unwrap_or_default() {
                pending.push(child.pid);
                family.push(child);
            }
        }
        Self(family)
    }

    pub fn threads(&self) -> u64 {
        self.0.iter().map(|process| process.threads).sum()
    }

    /// Resident sizes count shared pages many times, so a breach is confirmed by the costlier
    /// proportional ones.
    pub fn uses_more_than(&self, bytes: u64) -> bool {
        let proportional = |process: &Process| {
            let rollup = fs::read_to_string(format!("/proc/{}/smaps_rollup", process.pid)).ok()?;
            let kilobytes = rollup.lines().find_map(|line| line.strip_prefix("Pss:"))?;
            Some(kilobytes.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
        };
        self.0.iter().map(|process| process.resident_bytes).sum::<u64>() > bytes
            && self.0.iter().map(|p| proportional(p).unwrap_or(p.resident_bytes)).sum::<u64>()
                > bytes
    }
}

pub(crate) fn free_bytes(path: &Path) -> u64 {
    nix::sys::statvfs::statvfs(path)
        .map_or(u64::MAX, |fs| fs.blocks_available().saturating_mul(fs.fragment_size()))
}
