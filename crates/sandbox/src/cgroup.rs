//! Hard caps on memory, processes and CPU, where the machine lets us make a cgroup.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nightmend_config::{MB, SandboxSettings};

use crate::Cap;

const MOUNT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "nightmend-";
const CPU_PERIOD: u64 = 100_000;

/// One sandbox's cgroup: a folder for each cap, all the same one under cgroup v2.
#[derive(Default)]
pub(crate) struct Cgroup {
    folders: Vec<(Cap, PathBuf)>,
}

impl Cgroup {
    /// Holds whichever caps could be set; possibly none.
    pub fn create(settings: &SandboxSettings) -> Self {
        let mut cgroup = Self::default();
        if !settings.cgroups {
            return cgroup;
        }
        let name = format!("{PREFIX}{}", uuid::Uuid::new_v4().simple());
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let (bytes, quota) = (settings.memory_mb * MB, settings.cpus * CPU_PERIOD);
        for (cap, controller) in
            [(Cap::Memory, "memory"), (Cap::Processes, "pids"), (Cap::Cpu, "cpu")]
        {
            let Some(parent) = parent_for(&membership, controller) else { continue };
            reap(&parent);
            let folder = parent.join(&name);
            let _ = fs::create_dir(&folder);
            let set = |file: &str, value: String| {
                folder.join(file).exists() && fs::write(folder.join(file), value).is_ok()
            };
            let capped = match cap {
                Cap::Memory => {
                    let capped = set("memory.max", bytes.to_string())
                        || set("memory.limit_in_bytes", bytes.to_string());
                    let _ = set("memory.swap.max", "0".into())
                        || set("memory.memsw.limit_in_bytes", bytes.to_string());
                    capped
                }
                Cap::Processes => set("pids.max", settings.processes.to_string()),
                _ => {
                    set("cpu.max", format!("{quota} {CPU_PERIOD}"))
                        || set("cpu.cfs_quota_us", quota.to_string())
                }
            };
            if capped {
                cgroup.folders.push((cap, folder));
            } else if !cgroup.folders().contains(&folder) {
                let _ = fs::remove_dir(&folder);
            }
        }
        cgroup
    }

    pub fn caps(&self) -> Vec<Cap> {
        self.folders.iter().map(|(cap, _)| *cap).collect()
    }

    pub fn folders(&self) -> Vec<PathBuf> {
        self.folders.iter().map(|(_, folder)| folder.clone()).collect()
    }

    /// The cap that the kernel has had to enforce, if any.
    pub fn breach(&self) -> Option<Cap> {
        self.folders.iter().find(|(cap, folder)| breach_in(folder, *cap)).map(|(cap, _)| *cap)
    }
}

/// Whether the kernel has had to enforce a cap in this cgroup.
pub(crate) fn breach_in(folder: &Path, cap: Cap) -> bool {
    let counted = |file: &str, counter: &str| {
        let text = fs::read_to_string(folder.join(file)).unwrap_or_default();
        text.lines()
            .any(|line| line.split_once(' ').is_some_and(|(name, n)| name == counter && n != "0"))
    };
    match cap {
        Cap::Memory => {
            counted("memory.events", "oom_kill") || counted("memory.oom_control", "oom_kill")
        }
        Cap::Processes => counted("pids.events", "max"),
        _ => false,
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // Killed processes take a moment to leave. Whatever stays is reaped later.
        for (_, folder) in &self.folders {
            for _ in 0..50 {
                if fs::remove_dir(folder).is_ok() || !folder.exists() {
                    break;
                }
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    }
}

fn parent_for(membership: &str, controller: &str) -> Option<PathBuf> {
    let lines = || membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
    if let Some((_, own)) =
        lines().find(|(names, _)| names.split(',').any(|name| name == controller))
    {
        return Some(Path::new(MOUNT).join(controller).join(own));
    }
    // Under v2 a cgroup that holds processes cannot have capped children, so ours is a sibling.
    let (_, own) = lines().find(|(names, _)| names.is_empty())?;
    Some(Path::new(MOUNT).join(Path::new(own).parent().unwrap_or("".as_ref())))
}

/// Removes the empty cgroups of killed processes. The kernel refuses for those still in use.
fn reap(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && age() > Some(Duration::from_secs(60))
        {
            let _ = fs::remove_dir(entry.path());
        }
    }
}
