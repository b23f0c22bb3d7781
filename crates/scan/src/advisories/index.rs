//! The compiled index: one memory-mapped file, of which a scan touches only its own packages.
//!
//! Layout: each package's advisories (postcard), the map from name to offset (fst), the summary
//! (postcard), then the offsets of the map and of the summary as two little-endian `u64`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use memmap2::Mmap;
use nightmend_core::Fault;
use serde::{Deserialize, Serialize};

use super::sources::Sources;
use super::{Advisory, Threat};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub advisories: usize,
    /// Records and archives that could not be read and may be about any package, each with the cause.
    pub unreadable: Vec<String>,
    /// Records that could not be read, by the packages that they are about.
    pub malformed: BTreeMap<String, Vec<String>>,
    pub notes: Vec<String>,
}

pub struct Index {
    pub summary: Summary,
    bytes: Mmap,
    names: Range<usize>,
}

#[derive(Debug, thiserror::Error)]
#[error("was not checked, since the advisory index is damaged; delete nightmend's `cache` folder")]
pub struct Damaged;

impl Index {
    /// Raise it when the layout, or what is compiled into it, changes. Old files are then rebuilt.
    pub const FORMAT: u32 = 2;

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn advisories(&self, package: &str) -> Result<Vec<Advisory>, Damaged> {
        self.entry(package).map(Option::unwrap_or_default)
    }

    /// Those that have this id or alias, each with its package.
    pub fn named(&self, id: &str) -> Result<Vec<(String, Advisory)>, Damaged> {
        let mut found = Vec::new();
        for package in self.names()? {
            let has_it = |one: &Advisory| {
                one.aliases.iter().chain([&one.id]).any(|name| name.eq_ignore_ascii_case(id))
            };
            let own = self.advisories(&package)?.into_iter().filter(has_it);
            found.extend(own.map(|advisory| (package.clone(), advisory)));
        }
        Ok(found)
    }

    /// Every package that has an advisory.
    pub fn names(&self) -> Result<Vec<String>, Damaged> {
        let names = fst::Map::new(&self.bytes[self.names.clone()]).map_err(|_| Damaged)?;
        names.stream().into_str_keys().map_err(|_| Damaged)
    }

    /// From the index of threats.
    pub fn threat(&self, cve: &str) -> Option<Threat> {
        self.entry(cve).ok()?
    }

    fn entry<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Damaged> {
        let names = fst::Map::new(&self.bytes[self.names.clone()]).map_err(|_| Damaged)?;
        let Some(offset) = names.get(name) else { return Ok(None) };
        postcard::from_bytes(self.bytes.get(offset as usize..).ok_or(Damaged)?)
            .map(Some)
            .map_err(|_| Damaged)
    }

    #[allow(unsafe_code)]
    pub fn open(path: &Path) -> Option<Self> {
        // SAFETY: index files are renamed into place whole, and never written afterwards.
        let bytes = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
        let (rest, summary) = bytes.split_last_chunk::<8>()?;
        let (rest, names) = rest.split_last_chunk::<8>()?;
        let names = u64::from_le_bytes(*names) as usize..u64::from_le_bytes(*summary) as usize;
        fst::Map::new(rest.get(names.clone())?).ok()?;
        Some(Self { summary: postcard::from_bytes(&rest[names.end..]).ok()?, bytes, names })
    }
}

pub(super) fn open_or_build<T: Serialize>(
    folder: &Path,
    sources: &Sources,
    compile: impl FnOnce() -> (BTreeMap<String, T>, Summary),
) -> Result<Index, Fault> {
    let path = folder.join(format!("{}-{}-{}", sources.name, Index::FORMAT, sources.stamp()));
    if let Some(index) = Index::open(&path) {
        return Ok(index);
    }
    let build = || -> std::io::Result<Index> {
        std::fs::create_dir_all(folder)?;
        let turn = File::create(folder.join("turn"))?;
        turn.lock()?;
        if let Some(built_meanwhile) = Index::open(&path) {
            return Ok(built_meanwhile);
        }
        for older in folder
            .read_dir()?
            .flatten()
            .filter(|e| e.file_name().to_string_lossy().starts_with(&sources.name))
        {
            std::fs::remove_file(older.path())?;
        }
        let (advisories, summary) = compile();
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.as_file_mut()
            .write_all(&encode(&advisories, &summary).map_err(std::io::Error::other)?)?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Index::open(&path).ok_or_else(|| std::io::ErrorKind::InvalidData.into())
    };
    build().map_err(|error| Fault::io("write the advisory index", &error))
}

fn encode(
    advisories: &BTreeMap<String, impl Serialize>,
    summary: &Summary,
) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>> {
    let (mut bytes, mut names) = (Vec::new(), fst::MapBuilder::memory());
    for (package, advisories) in advisories {
        names.insert(package, bytes.len() as u64)?;
        bytes = postcard::to_extend(advisories, bytes)?;
    }
    let names_start = bytes.len() as u64;
    bytes.extend(names.into_inner()?);
    let summary_start = bytes.len() as u64;
    bytes = postcard::to_extend(summary, bytes)?;
    bytes.extend([names_start, summary_start].iter().flat_map(|offset| offset.to_le_bytes()));
    Ok(bytes)
}
