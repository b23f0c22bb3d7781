//! The rules by which records change. The store loads the records, calls one of these, and saves.

mod remediation;
