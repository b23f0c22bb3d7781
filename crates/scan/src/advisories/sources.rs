//! The files in an advisory folder that bear on one feed.

use std::path::{Path, PathBuf};

use nightmend_core::digest::short_key;

use super::Feed;

pub(super) struct Sources {
    /// Names the folder and the feed.
    pub name: String,
    /// Archives and loose records.
    pub osv: Vec<PathBuf>,
    pub kev: Option<PathBuf>,
    pub epss: Option<PathBuf>,
}

impl Sources {
    pub fn find(folder: &Path, feed: Feed) -> Self {
        let name = short_key([feed.name().as_bytes(), folder.as_os_str().as_encoded_bytes()]);
        let mut sources = Self { name, osv: Vec::new(), kev: None, epss: None };
        let mut pending = vec![folder.to_owned()];
        while let Some(current) = pending.pop() {
            let own = current == folder
                || current.file_name().is_some_and(|name| {
                    name.eq_ignore_ascii_case("osv") || name.eq_ignore_ascii_case(feed.name())
                });
            for entry in current.read_dir().into_iter().flatten().flatten() {
                let (path, name) =
                    (entry.path(), entry.file_name().to_string_lossy().to_lowercase());
                match name.as_str() {
                    _ if name.starts_with('.') => {}
                    // Below the top, links to folders are left alone: they could loop.
                    _ if path.is_dir()
                        && (own || !path.is_symlink())
                        && path.components().count() < folder.components().count() + 8 =>
                    {
                        pending.push(path)
                    }
                    "kev.json" | "known_exploited_vulnerabilities.json" => sources.kev = Some(path),
                    _ if name.starts_with("epss") && name.contains(".csv") => {
                        sources.epss = Some(path)
                    }
                    _ if name.ends_with(".json") || (own && name.ends_with(".zip")) => {
                        sources.osv.push(path)
                    }
                    _ => {}
                }
            }
        }
        sources.osv.sort();
        sources
    }

    /// Changes when any of the files does.
    pub fn stamp(&self) -> String {
        short_key(self.osv.iter().chain(&self.kev).chain(&self.epss).map(|path| {
            let state =
                path.metadata().ok().map(|metadata| (metadata.len(), metadata.modified().ok()));
            format!("{path:?} {state:?}")
        }))
    }
}
