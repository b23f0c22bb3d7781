//! What every handler is given.

use std::sync::Arc;

use nightmend_config::Settings;
use nightmend_core::Readers;
use nightmend_queue::Links;
use nightmend_store::{Advisories, Store};

use crate::feeds::Feeds;

#[derive(Clone)]
pub struct Api {
    pub(crate) store: Store,
    pub(crate) links: Links,
    pub(crate) settings: Arc<Settings>,
    pub(crate) readers: Readers,
    pub(crate) advisories: Arc<dyn Advisories>,
    pub(crate) feeds: Feeds,
}

impl Api {
    pub fn new(
        store: Store,
        links: Links,
        settings: &Settings,
        readers: Readers,
        advisories: Arc<dyn Advisories>,
    ) -> Self {
        let feeds = Feeds::new(store.clone(), links.events.clone());
        Self { store, links, settings: Arc::new(settings.clone()), readers, advisories, feeds }
    }
}
