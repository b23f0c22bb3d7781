//! Hands the ecosystems to the crates that know none by name.

use std::path::Path;
use std::sync::Arc;

use nightmend_config::{Central, RepoConfig, Settings};
use nightmend_core::{Ecosystem, Files};
use nightmend_packages::{Project, Readers};
use nightmend_sandbox::Sandbox;
use nightmend_testenv::Toolbox;
use nightmend_testenv::plan::Plan;

use crate::support::Support;

pub const READERS: Readers = Readers(|ecosystem| of(ecosystem));

macro_rules! lookup {
    ($($folder:ident: $variant:ident = $word:tt,)+) => {
        pub fn of(ecosystem: Ecosystem) -> &'static dyn Support {
            match ecosystem {
                $(Ecosystem::$variant => &crate::$folder::$variant,)+
            }
        }
    };
}
nightmend_core::with_ecosystems!(lookup);

pub fn all() -> impl Iterator<Item = &'static dyn Support> {
    Ecosystem::ALL.iter().copied().map(of)
}

pub fn toolbox(sandbox: Arc<dyn Sandbox>, settings: &Settings, cache: &Path) -> Toolbox {
    Toolbox::new(sandbox, settings, cache, |ecosystem| of(ecosystem))
}

pub fn plan(files: &dyn Files, project: &Project, config: RepoConfig, central: &Central) -> Plan {
    Plan::read(files, project, config, central, |ecosystem| of(ecosystem))
}
