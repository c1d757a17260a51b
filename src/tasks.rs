//! An owner for background tasks, so that none fails unnoticed or outlives its use.

use parking_lot::Mutex;
use std::{future::poll_fn, sync::Arc, task::Poll};
use tokio::{
    sync::Notify,
    task::{AbortHandle, JoinError, JoinSet},
};

/// A set of tasks that anyone may add to. Its owner awaits [`Tasks::supervise`] for as long as they should run.
#[derive(Clone, Default)]
pub struct Tasks(Arc<Shared>);

#[derive(Default)]
struct Shared {
    running: Mutex<JoinSet<()>>,
    no_longer_empty: Notify,
}

impl Tasks {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.add(task);
    }

    /// Spawns a task that is supervised as the others are, and stops when the result is dropped.
    pub fn spawn_scoped(&self, task: impl Future<Output = ()> + Send + 'static) -> ScopedTask {
        ScopedTask(self.add(task))
    }

    fn add(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        let mut running = self.0.running.lock();
        if running.is_empty() {
            self.0.no_longer_empty.notify_one();
        }
        running.spawn(task)
    }

    /// Frees the tasks that end, and returns once one has panicked. Safe to cancel.
    pub async fn supervise(&self) -> JoinError {
        loop {
            match poll_fn(|cx| self.poll_next(cx)).await {
                Some(Err(error)) if error.is_panic() => return error,
                Some(_) => {}
                None => self.0.no_longer_empty.notified().await,
            }
        }
    }

    /// Stops every task, and waits until all have ended.
    pub async fn shut_down(&self) {
        // A task may start another as it ends.
        loop {
            let mut running = std::mem::take(&mut *self.0.running.lock());
            if running.is_empty() {
                return;
            }
            running.shutdown().await;
        }
    }

    fn poll_next(&self, cx: &mut std::task::Context) -> Poll<Option<Result<(), JoinError>>> {
        self.0.running.lock().poll_join_next(cx)
    }
}

pub struct ScopedTask(AbortHandle);

impl Drop for ScopedTask {
    fn drop(&mut self) {
        self.0.abort();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::future::pending;

    #[tokio::test]
    async fn a_panic_is_reported_after_any_number_of_tasks_that_ended_well() {
        let tasks = Tasks::default();
        let supervisor = tokio::spawn({
            let tasks = tasks.clone();
            async move { tasks.supervise().await }
        });
        for _ in 0..3 {
            tasks.spawn(async {});
            tokio::task::yield_now().await;
        }
        assert!(!supervisor.is_finished());
        tasks.spawn(async { panic!("planted") });
        assert!(supervisor.await.unwrap().to_string().contains("planted"));
    }

    #[tokio::test]
    async fn shutting_down_drops_what_the_tasks_hold() {
        let (tasks, held) = (Tasks::default(), Arc::new(()));
        let copy = held.clone();
        tasks.spawn(async move {
            let _held = copy;
            pending().await
        });
        tasks.shut_down().await;
        assert_eq!(Arc::strong_count(&held), 1);
    }
}
