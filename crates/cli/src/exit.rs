//! The exit codes that scripts rely on.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    /// A finding at or above `--fail-on`, or a patch that is not verified.
    Found = 1,
    Error = 2,
    Incomplete = 3,
}
