//! Who someone is and what they may do: tokens, REST keys, and roles by room.

mod grants;
mod keys;
mod token;

pub use grants::Grants;
pub use keys::Keys;
pub use token::{Identity, LEEWAY, TokenError, Verifier, mint};
