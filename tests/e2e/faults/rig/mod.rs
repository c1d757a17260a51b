//! The things that break, and the people who look on.

mod alias;
mod audience;
mod authority;
mod clock;
mod cluster;
mod in_use;
mod link;
mod node;
mod sentinel;
mod siege;
mod timing;

pub use alias::Alias;
pub use audience::Audience;
pub use authority::{Authority, Certificate};
pub use clock::{skewed_gateway, skewed_listening, time_of, true_time};
pub use cluster::Cluster;
pub use in_use::{LONG_LEASE, gateway_with, redis_in_use};
pub use link::Link;
pub use node::{Node, PASSWORD, Port};
pub use sentinel::{SERVICE, Sentinel, SentinelNode};
pub use siege::{Siege, limited_gateway, memory_kib, one_load_at_a_time};
pub use timing::{DEFAULT_LEASE, Stopwatch, gateway, gateways, listening, scaled};
