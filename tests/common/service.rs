//! The service as its users see it, on either store.

use std::rc::Rc;

use super::{Gateway, Redis, Settings};

#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Memory,
    Redis,
}

/// Two gateways that share a Redis. In memory, `a` and `b` are the same gateway.
pub struct Service {
    pub a: Rc<Gateway>,
    pub b: Rc<Gateway>,
    redis: Option<Redis>,
}

/// Half the default, to start sooner. Any shorter, and a busy machine would pass for an outage.
pub const LEASE: (&str, &str) = ("PRESENCE_LEASE", "5s");

/// Longer than any wait, so that whoever is seen to leave did not leave because the grace ran out.
pub const LONG_GRACE: (&str, &str) = ("PRESENCE_GRACE", "50s");

impl Store {
    pub async fn start(self, settings: Settings<'_>) -> Service {
        if self == Self::Memory {
            let gateway = Rc::new(Gateway::start(settings).await);
            return Service { a: gateway.clone(), b: gateway, redis: None };
        }
        let redis = Redis::start().await;
        let settings = [&[LEASE], settings].concat();
        let (a, b) = tokio::join!(Gateway::on(&redis, &settings), Gateway::on(&redis, &settings));
        Service { a: Rc::new(a), b: Rc::new(b), redis: Some(redis) }
    }
}

impl Service {
    pub fn redis(&self) -> &Redis {
        self.redis.as_ref().expect("the Redis store")
    }

    /// `a` and `b` in turn.
    pub fn gateway(&self, index: usize) -> &Gateway {
        [&self.a, &self.b][index % 2]
    }
}

/// Makes two tests, `memory` and `redis`, of each `async fn(Store)`.
macro_rules! on_both_stores {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn memory() {
                super::$test($crate::common::Store::Memory).await;
            }

            #[tokio::test]
            async fn redis() {
                super::$test($crate::common::Store::Redis).await;
            }
        }
    )+};
}
pub(crate) use on_both_stores;
