//! Gateways of both releases.

use std::process::Command;

use crate::common::*;

#[derive(Clone, Copy)]
pub enum Release {
    Old,
    New,
}

impl Release {
    pub async fn start(self, redis: &Redis) -> Gateway {
        let url = redis.url();
        let settings = [
            ("PRESENCE_REDIS_URL", url.as_str()),
            ("PRESENCE_DRAIN_DELAY", "0s"),
            ("PRESENCE_DRAIN", "500ms"),
            LEASE,
            LONG_GRACE,
        ];
        let new = presenced(&["serve"], &settings);
        let command = match self {
            Self::New => new,
            Self::Old => {
                let program =
                    std::env::var_os("OLD_PRESENCED").expect("OLD_PRESENCED, which scripts/test-upgrade sets");
                let mut old = Command::new(program);
                old.args(new.get_args()).env_clear();
                old.envs(new.get_envs().filter_map(|(name, value)| Some((name, value?))));
                old
            }
        };
        let gateway = Gateway::listening(command).await;
        gateway.ready().await;
        gateway
    }
}

/// A gateway of each release.
pub struct Pair {
    pub here: Gateway,
    pub there: Gateway,
    pub redis: Redis,
}

impl Pair {
    pub async fn start(here: Release, there: Release) -> Self {
        let redis = Redis::start().await;
        let (here, there) = tokio::join!(here.start(&redis), there.start(&redis));
        Self { here, there, redis }
    }

    pub async fn every_key_has_an_expiry(&self) {
        let keys: Vec<String> = self.redis.call(&["KEYS", "*"]).await;
        assert!(!keys.is_empty());
        for key in keys {
            assert_ne!(self.redis.call::<i64>(&["PTTL", &key]).await, -1, "{key} never expires");
        }
    }
}

/// Makes two tests of each `async fn(&Pair)`, one with each release `here`. Both end by checking Redis's keys.
macro_rules! both_ways {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use $crate::releases::{Pair, Release};

            async fn run(here: Release, there: Release) {
                let pair = Pair::start(here, there).await;
                super::$test(&pair).await;
                pair.every_key_has_an_expiry().await;
            }

            #[tokio::test]
            async fn old_to_new() {
                run(Release::Old, Release::New).await;
            }

            #[tokio::test]
            async fn new_to_old() {
                run(Release::New, Release::Old).await;
            }
        }
    )+};
}
pub(crate) use both_ways;
