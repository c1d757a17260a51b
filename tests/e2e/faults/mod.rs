//! Real faults, overload and bad input, with clients connected throughout. `docs/failures.md` gives the results.

mod bad_input;
mod blocked_output;
mod cluster;
mod descriptors;
mod foreign_data;
mod gateways;
mod outages;
mod overload;
mod rig;
mod sentinel;
mod soak;
mod tls;
