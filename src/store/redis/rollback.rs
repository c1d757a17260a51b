//! Tells when Redis may have lost writes that it had acknowledged, so that the gateway recovers before it answers.
//!
//! The scripts see a rollback by the lease's sequence number. That misses one of less than a renewal's interval, as
//! after a failover or a restart from a fresh snapshot. So a change of Redis's process counts as a rollback too.

use fred::prelude::Server;
use parking_lot::Mutex;

/// For one partition.
#[derive(Default)]
pub struct RollbackCheck(Mutex<State>);

#[derive(Default)]
struct State {
    /// The sequence number of the last renewal that succeeded.
    acknowledged: u64,
    process: Option<Process>,
    trust: Trust,
}

pub struct Process {
    pub server: Server,
    /// `None` if Redis refuses `INFO`.
    pub run_id: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Trust {
    #[default]
    Intact,
    /// There is a new connection, to a process that has yet to say which it is.
    Unknown,
    Lost,
}

impl RollbackCheck {
    /// The least sequence number that the lease must hold. None is high enough after a change of process.
    pub fn required_sequence(&self) -> u64 {
        let state = self.0.lock();
        if state.trust == Trust::Intact || state.acknowledged == 0 { state.acknowledged } else { u64::MAX }
    }

    pub fn reconnecting(&self) {
        let mut state = self.0.lock();
        if state.trust == Trust::Intact {
            state.trust = Trust::Unknown;
        }
    }

    pub fn is_trusted(&self) -> bool {
        self.0.lock().trust == Trust::Intact
    }

    /// In a cluster, another server is usually a slot that has moved, which loses nothing.
    pub fn connected(&self, process: Process, is_cluster: bool) {
        let mut state = self.0.lock();
        let was_replaced = state.process.as_ref().is_some_and(|earlier| {
            earlier.run_id != process.run_id && (!is_cluster || earlier.server == process.server)
        });
        state.trust = if was_replaced || state.trust == Trust::Lost { Trust::Lost } else { Trust::Intact };
        state.process = Some(process);
    }

    /// The renewal has started a recovery, if one was needed.
    pub fn renewed(&self, sequence: u64) {
        let mut state = self.0.lock();
        state.acknowledged = state.acknowledged.max(sequence);
        state.trust = Trust::Intact;
    }
}
