//! The engine mounts paths of its own machine. A worker in a container knows them by other names.

use std::path::{Path, PathBuf};

use nightmend_core::Fault;

pub(super) enum HostPaths {
    Same,
    /// The worker's own mounts: where it sees each, and where the engine does.
    Mounted(Vec<(PathBuf, PathBuf)>),
}

impl HostPaths {
    pub async fn discover(client: &bollard::Docker) -> Self {
        let mounts = std::fs::read_to_string("/proc/self/mountinfo").unwrap_or_default();
        // An engine that does not know our container is inside it, or shares its folders.
        let Some(id) = own_container(&mounts) else { return Self::Same };
        let Ok(own) = client.inspect_container(id, None).await else { return Self::Same };
        let pairs = own.mounts.into_iter().flatten().filter_map(|mount| {
            Some((
                mount.destination?.into(),
                mount.source.filter(|source| !source.is_empty())?.into(),
            ))
        });
        Self::Mounted(pairs.collect())
    }

    pub fn translate(&self, path: &Path) -> Result<PathBuf, Fault> {
        let path = path
            .canonicalize()
            .map_err(|error| Fault::io(format!("mount {}", path.display()), &error))?;
        let Self::Mounted(mounts) = self else { return Ok(path) };
        let holders = mounts
            .iter()
            .filter_map(|(inside, outside)| Some((outside, path.strip_prefix(inside).ok()?)));
        let nearest = holders.min_by_key(|(_, rest)| rest.components().count());
        nearest.map(|(outside, rest)| outside.join(rest)).ok_or_else(|| {
            Fault::new(
                "the engine cannot see this container's files; put NIGHTMEND_HOME on a volume"
                    .to_owned(),
            )
        })
    }
}

/// The engine mounts `/etc/hostname` from a folder that is named after the container.
fn own_container(mountinfo: &str) -> Option<&str> {
    mountinfo.lines().find_map(|line| {
        let [_, _, _, source, "/etc/hostname", ..] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        source
            .split('/')
            .find(|part| part.len() == 64 && part.bytes().all(|byte| byte.is_ascii_hexdigit()))
    })
}
