//! Who someone is and what they may do: tokens, REST keys, and roles by room.

mod claims;
mod grants;
mod keys;
mod public_keys;
mod token;

pub use claims::LEEWAY;
pub use grants::Grants;
pub use keys::Keys;
pub use token::{Identity, TokenError, Verifier, mint};
