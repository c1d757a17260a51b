//! Real faults, overload and bad input, with clients connected throughout. `docs/failures.md` gives the results.

mod bad_input;
mod blocked_output;
mod clocks;
mod cluster;
mod descriptors;
mod foreign_data;
mod fred_alone;
mod gateways;
mod hash_tags;
mod interruptions;
mod latency;
mod misconfiguration;
mod outages;
mod overload;
mod repointing;
mod revocations;
mod rig;
mod sentinel;
mod soak;
mod sweeping;
mod tls;
