//! The invariants.

mod answers;
mod convergence;
mod frames;

pub use answers::{SentEvent, clock, rest, resume, watcher};
pub use convergence::convergence;
pub use frames::{close, frame};
