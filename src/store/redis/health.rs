//! Whether a link still works, as its calls and its task find out.

use super::{
    endpoint::Endpoint,
    fault::{Fault, FaultKind},
    fault_log::FaultLog,
};
use tokio::sync::watch;

pub struct Health {
    endpoint: Endpoint,
    log: FaultLog,
    state: watch::Sender<State>,
}

enum State {
    /// The server has yet to answer.
    Connecting,
    Open,
    Closed(Fault),
}

impl State {
    fn fault(&self) -> Option<Fault> {
        match self {
            Self::Closed(fault) => Some(fault.clone()),
            Self::Connecting | Self::Open => None,
        }
    }
}

impl Health {
    pub fn new(endpoint: Endpoint, log: FaultLog) -> Self {
        Self { endpoint, log, state: watch::Sender::new(State::Connecting) }
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Why the link has closed, if it has.
    pub fn fault(&self) -> Option<Fault> {
        self.state.borrow().fault()
    }

    fn is_connecting(&self) -> bool {
        matches!(*self.state.borrow(), State::Connecting)
    }

    /// Records how a call ended. A fault that reconnecting may cure closes the link.
    pub fn observe<T>(&self, result: Result<T, Fault>) -> Result<T, Fault> {
        if result.is_ok() && self.is_connecting() {
            self.state.send_modify(|state| {
                if matches!(state, State::Connecting) {
                    *state = State::Open;
                }
            });
        }
        result.map_err(|fault| match fault.kind() {
            FaultKind::Transport | FaultKind::Credentials | FaultKind::NotPrimary => self.fail(fault),
            FaultKind::Refused => {
                self.log.record(&self.endpoint.server, &fault);
                fault
            }
            FaultKind::SlotMoved => fault,
        })
    }

    /// Logs a fault and closes the link. Returns the link's first fault, since any later one only follows from it.
    pub fn fail(&self, fault: Fault) -> Fault {
        if let Some(first) = self.fault() {
            return first;
        }
        let fault = if self.is_connecting() { fault.before_first_answer(&self.endpoint) } else { fault };
        self.log.record(&self.endpoint.server, &fault);
        self.close(fault.clone());
        fault
    }

    pub fn close(&self, fault: Fault) {
        self.state.send_modify(|state| {
            if state.fault().is_none() {
                *state = State::Closed(fault);
            }
        });
    }

    pub async fn closed(&self) -> Fault {
        let mut state = self.state.subscribe();
        loop {
            if let Some(fault) = state.borrow_and_update().fault() {
                return fault;
            }
            _ = state.changed().await;
        }
    }
}
