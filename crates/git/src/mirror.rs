//! A bare repository that holds one target's trees. It is only a cache.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::{Index, IndexEntry, IndexTime, Oid, Repository, RepositoryOpenFlags};
use nightmend_config::{Git, Limits};
use nightmend_core::{
    Base, Edits, EntryKind, FileError, Files, Problem, Target, TargetKind, TreeId,
};

use crate::fetch::{Depth, Fetch};
use crate::tree::{Tree, file_mode, find_tree};
use crate::{Folder, GitError, Result, io_fault};

#[derive(Clone)]
pub struct Mirror {
    path: PathBuf,
    limits: Limits,
    _in_use: Arc<File>,
}

impl Mirror {
    pub fn open(path: &Path, limits: &Limits) -> Result<Self> {
        let _in_use = Arc::new(nightmend_cache::mark_in_use(path).map_err(io_fault("lock", path))?);
        std::fs::create_dir_all(path).map_err(io_fault("create", path))?;
        let mirror = Self { path: path.to_owned(), limits: limits.clone(), _in_use };
        if mirror.repository().is_err() {
            let _turn = mirror.lock()?;
            Repository::init_opts(
                path,
                git2::RepositoryInitOptions::new().bare(true).external_template(false),
            )?;
        }
        Ok(mirror)
    }

    pub(crate) fn repository(&self) -> Result<Repository> {
        // `open_bare` would not read where the shallow history ends, and a push would walk off it.
        let flags = RepositoryOpenFlags::NO_SEARCH
            | RepositoryOpenFlags::NO_DOTGIT
            | RepositoryOpenFlags::BARE;
        Ok(Repository::open_ext(&self.path, flags, [&self.path; 0])?)
    }

    /// Waits for other processes, then clears the lock files that a killed one left.
    fn lock(&self) -> Result<File> {
        let path = self.path.join("turn");
        let file = File::create(&path).map_err(io_fault("create", &path))?;
        file.lock().map_err(io_fault("lock", &path))?;
        for stale in
            ["config.lock", "shallow.lock", "refs/nightmend/head.lock", "refs/nightmend/base.lock"]
        {
            let _ = std::fs::remove_file(self.path.join(stale));
        }
        Ok(file)
    }

    /// Brings in the target as it is now, with whatever could not be taken.
    /// A remote that is still at the `known` base is not fetched, even if the mirror lacks it.
    pub fn update(
        &self,
        target: &Target,
        git: &Git,
        known: Option<&Base>,
    ) -> Result<(Base, Vec<Problem>)> {
        match target.kind {
            TargetKind::Folder => {
                let (tree, problems) =
                    self.snapshot(Folder::read(target.location.as_ref(), &self.limits)?)?;
                Ok((Base { tree, commit: None }, problems))
            }
            TargetKind::Graph => Err(GitError::NoCode),
            TargetKind::Url => {
                let _turn = self.lock()?;
                let repository = self.repository()?;
                let (url, limits) = (target.location.as_str(), &self.limits);
                let fetch = Fetch { repository: &repository, url, git, limits };
                let head = fetch.advertised_head()?;
                if let Some(known) = known.filter(|known| known.commit == Some(head.to_string())) {
                    return Ok((known.clone(), Vec::new()));
                }
                let commit = fetch.head(head)?;
                let tree = repository.find_commit(commit)?.tree_id().to_string().into();
                Ok((Base { tree, commit: Some(commit.to_string()) }, Vec::new()))
            }
        }
    }

    /// Brings in a commit that is no longer the head.
    pub fn fetch_commit(&self, url: &str, commit: &str, git: &Git) -> Result<()> {
        let (_turn, commit) = (self.lock()?, Oid::from_str(commit)?);
        let fetch = Fetch { repository: &self.repository()?, url, git, limits: &self.limits };
        fetch.transfer(&[&format!("+{commit}:refs/nightmend/base")], Depth::Newest)
    }

    fn snapshot(&self, folder: Folder) -> Result<(TreeId, Vec<Problem>)> {
        let repository = self.repository()?;
        let mut index = Index::new()?;
        let mut problems = folder.problems.clone();
        for (path, &kind) in folder.listing() {
            let id = match folder.bytes(path) {
                // Only the name matters: a submodule's content is never read.
                _ if kind == EntryKind::Submodule => {
                    Oid::hash_object(git2::ObjectType::Commit, b"")?
                }
                Ok(content) => repository.blob(&content)?,
                Err(FileError::TooLarge(_)) => repository.blob_path(&folder.root.join(path))?,
                Err(error) => {
                    problems.push(Problem::unread(path, error));
                    continue;
                }
            };
            index.add(&index_entry(path, kind, id))?;
        }
        Ok((index.write_tree_to(&repository)?.to_string().into(), problems))
    }

    pub fn has_tree(&self, id: &TreeId) -> bool {
        self.repository().is_ok_and(|repository| find_tree(&repository, id).is_ok())
    }

    pub fn tree(&self, id: &TreeId) -> Result<Tree> {
        Tree::open(self.repository()?, id, &self.limits)
    }

    /// The tree that `base` becomes with these files replaced or added.
    pub fn edit(&self, base: &TreeId, edits: &Edits) -> Result<TreeId> {
        let repository = self.repository()?;
        let mut index = index_of(&repository, base)?;
        for (path, content) in edits {
            let mut entry = index_entry(path, EntryKind::File, repository.blob(content)?);
            if let Some(existing) = index.get_path(path.as_ref(), 0) {
                entry.mode = existing.mode;
            }
            index.add(&entry)?;
        }
        Ok(index.write_tree_to(&repository)?.to_string().into())
    }

    /// The tree that `base` becomes without these files.
    pub fn remove(&self, base: &TreeId, paths: &[&str]) -> Result<TreeId> {
        let repository = self.repository()?;
        let mut index = index_of(&repository, base)?;
        paths.iter().try_for_each(|path| index.remove(path.as_ref(), 0))?;
        Ok(index.write_tree_to(&repository)?.to_string().into())
    }
}

pub(crate) fn index_of(repository: &Repository, tree: &TreeId) -> Result<Index> {
    let mut index = Index::new()?;
    index.read_tree(&find_tree(repository, tree)?)?;
    Ok(index)
}

pub(crate) fn index_entry(path: &str, kind: EntryKind, id: Oid) -> IndexEntry {
    IndexEntry {
        ctime: IndexTime::new(0, 0),
        mtime: IndexTime::new(0, 0),
        dev: 0,
        ino: 0,
        mode: file_mode(kind),
        uid: 0,
        gid: 0,
        file_size: 0,
        id,
        flags: 0,
        flags_extended: 0,
        path: path.into(),
    }
}
