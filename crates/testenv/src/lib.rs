//! Works out how a project is tested, and builds and runs that environment.
//!
//! It knows no ecosystem by name: each answers through [`plan::Conventions`], [`Tooling`] and [`Runtime`].

mod built_in;
mod catalogue;
mod checkout;
mod choice;
mod commands;
mod env;
mod error;
mod install;
mod malicious;
mod messages;
pub mod plan;
mod registry;
mod reports;
mod results;
mod services;
mod testing;
mod toolbox;
mod toolchain;
mod tooling;
pub mod upgrade;
mod xml_reports;

pub use catalogue::Catalogue;
pub use commands::{Build, cache, inside, words};
pub use env::{ByHand, Manager, Runtime, TestEnv};
pub use error::{EnvError, Result};
pub use install::DatedInstall;
pub use messages::{Messages, Patterns};
pub use registry::Registry;
pub use reports::{REPORTS, all_of};
pub use results::{Status, Tally, TestRun};
pub use services::Services;
pub use testing::{LISTENING, ONLY_FILES, Start};
pub use toolbox::{Toolbox, downloads_in};
pub use toolchain::{Place, Toolchain, is_http, quotable, unrecognised};
pub use tooling::Tooling;
