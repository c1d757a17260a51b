//! Presence for any product: who is here, where their cursor is, and who else is viewing.
//!
//! Each module imports only from those below it:
//!
//! - [`commands`] and [`config`]: the command line, the settings and the wiring
//! - [`api`]: HTTP, REST and OpenAPI
//! - [`gateway`]: WebSockets, with their heartbeat and limits
//! - [`hub`]: the rooms open here, run against the store and the clock
//! - [`store`]: what gateways share, in Redis or in memory
//! - [`room`]: one room's logic, with no I/O
//! - [`model`]: the records that rooms and stores exchange
//! - [`auth`]: tokens, keys and roles
//! - [`metrics`], [`quota`] and [`tasks`]: small tools that several of the above use
//! - [`protocol`]: the types on the wire
//!
//! The library exists for the binary and its tests. Its interface may change in any release.

pub mod api;
pub mod auth;
pub mod commands;
pub mod config;
pub mod gateway;
pub mod hub;
pub mod metrics;
pub mod model;
pub mod protocol;
pub mod quota;
pub mod room;
pub mod store;
pub mod tasks;
