//! The REST API, sockets, pages, health checks and metrics. It is thin: it reads the store and enqueues.

mod api;
mod browser;
mod cypherfix;
mod document;
mod error;
mod feeds;
mod guard;
mod hooks;
mod observe;
mod pages;
mod paging;
mod router;
pub mod routes;

pub use api::Api;
pub use browser::{BadSetting, check_settings};
pub use error::{Cause, ErrorBody};
pub use guard::Operator;
pub use observe::Health;
pub use pages::first_link;
