//! Background work for each partition. Each kind has a task of its own, so that none waits for another.

mod lease_keeper;
mod revocation_sync;
mod stray_finder;
mod sweeper;
mod version_checker;

use super::{Context, OpenRooms, Readiness, RevocationList, partition::PartitionSet};
use lease_keeper::LeaseKeeper;
use revocation_sync::RevocationSync;
use std::sync::Arc;
use stray_finder::StrayFinder;
use sweeper::Sweeper;
use version_checker::VersionChecker;

pub fn start(
    context: &Arc<Context>,
    partitions: &Arc<PartitionSet>,
    rooms: &Arc<OpenRooms>,
    revocations: &Arc<RevocationList>,
    readiness: &Arc<Readiness>,
) {
    let tasks = &context.tasks;
    tasks.spawn(RevocationSync::new(context.clone(), revocations.clone()).run(partitions.home().health().renewals()));
    for partition in partitions.iter() {
        let renewals = || partition.health().renewals();
        tasks.spawn(Sweeper::new(context.clone(), partition.clone()).run(renewals()));
        tasks.spawn(StrayFinder::new(context.clone(), partition.clone(), rooms.clone()).run(renewals()));
        tasks.spawn(VersionChecker::new(context.clone(), partition.clone()).run());
        tasks.spawn(LeaseKeeper::new(context.clone(), partition.clone(), partitions.clone(), readiness.clone()).run());
    }
}
