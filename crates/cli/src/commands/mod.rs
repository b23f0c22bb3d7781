//! The commands, a file for each family.

pub mod access;
pub mod affected;
pub mod cache;
pub mod campaign;
pub mod decide;
mod discover;
pub mod doctor;
pub mod eval;
pub mod evidence;
pub mod fix;
pub mod graph;
pub mod jobs;
pub mod map;
pub mod publishing;
pub mod reference;
pub mod remediations;
pub mod repo;
pub mod review;
pub mod roles;
pub mod rules;
pub mod run;
pub mod scan;
pub mod schedule;
pub mod test_plan;
pub mod verify;
