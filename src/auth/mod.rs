//! Who someone is and what they may do: tokens, REST keys, roles by room, and revocations.

mod ban;
mod grants;
mod keys;
mod token;

pub use ban::Ban;
pub use grants::Grants;
pub use keys::Keys;
pub use token::{Identity, LEEWAY, TokenError, Verifier, mint};
