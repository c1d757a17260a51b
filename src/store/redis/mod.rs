//! The store that gateways share.
//!
//! - What is stored: `names` of keys and channels, the `codec` of records, and the `decoder` of messages.
//! - Operations: `store` makes each a `call` of one of the `scripts` in `lua/`, within one partition's slot.
//! - Getting there: the `router` gives each partition a `link` to the server that the `topology` names, which
//!   asks through `discovery`. A link is two of `connection` to one `endpoint`, and its `health`.
//! - Failing: a `fault` says whether to reconnect and what to change, and the `fault_log` tells the operator once.
//! - The `settings`: a `url`, and `tls`.

mod call;
mod codec;
mod connection;
mod decoder;
mod discovery;
mod endpoint;
mod fault;
mod fault_log;
mod health;
mod link;
mod names;
mod reply;
mod rollback;
mod router;
mod scripts;
mod settings;
mod store;
mod tls;
mod topology;
mod url;

pub use settings::Settings;
pub use store::Redis;
pub use tls::TlsFiles;
