//! The Lua scripts, one for each operation, and the shared files that each is built on.

use std::sync::LazyLock;

pub struct Script {
    name: &'static str,
    source: &'static str,
    sha: LazyLock<String>,
}

impl Script {
    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn source(&self) -> &'static str {
        self.source
    }

    pub fn sha(&self) -> &str {
        &self.sha
    }
}

/// `lua/NAME.lua`, after the prelude and the files named from `lua/shared/`. Those take their keys and arguments in
/// the order in which they are named.
macro_rules! script {
    ($name:literal $(, $shared:ident)*) => {{
        const SOURCE: &str = concat!(
            include_str!("lua/shared/prelude.lua"),
            $(include_str!(concat!("lua/shared/", stringify!($shared), ".lua")),)*
            include_str!(concat!("lua/", $name, ".lua")),
        );
        Script { name: $name, source: SOURCE, sha: LazyLock::new(|| fred::util::sha1_hash(SOURCE)) }
    }};
}

pub static RENEW: Script = script!("renew", clock, own_lease);
pub static EXPIRED: Script = script!("expired", clock, index);
pub static GATEWAYS: Script = script!("gateways", clock);

pub static WRITE: Script = script!("write", clock, own_lease, room, put, remove, own_write);
pub static REPAIR: Script = script!("repair", clock, own_lease, room, put, remove, own_write);
pub static READ: Script = script!("read", clock, own_lease, version);
pub static VERSIONS: Script = script!("versions", version);
pub static ROOMS_BY_PREFIX: Script = script!("rooms_by_prefix", clock, own_lease);
pub static ROOMS_BY_HOLDER: Script = script!("rooms_by_holder", clock, own_lease, index);
pub static FIND_VIEWER: Script = script!("find_viewer", index);
pub static PUT_VIEWER: Script = script!("put_viewer", clock, index, room, put);
pub static REMOVE_VIEWER: Script = script!("remove_viewer", clock, index, room, remove, evict);
pub static KICK: Script = script!("kick", clock, index, room, remove, evict);
pub static EXPIRE: Script = script!("expire", clock, own_lease, index, room, remove, evict);

pub static UNIX_MS: Script = script!("unix_ms", clock);
pub static REVOKE: Script = script!("revoke", clock);
pub static REVOCATIONS: Script = script!("revocations", clock);
