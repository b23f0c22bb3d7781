//! What every package manager's upgrade needs.

mod companions;
mod cut_off;
pub mod graph;
mod limits;
