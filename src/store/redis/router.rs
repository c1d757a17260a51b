//! Gives each partition a link to the server that holds it. Partitions on one server share a link.

use super::{
    Settings,
    decoder::MessageDecoder,
    fault::{Fault, FaultKind},
    fault_log::FaultLog,
    link::{Link, LinkEvent},
    topology::{Placement, Topology},
};
use crate::{
    metrics::METRICS,
    store::{Error, Result, StoreEvent},
    tasks::Tasks,
};
use fred::prelude::Server;
use parking_lot::RwLock;
use std::sync::{Arc, Weak};

pub struct Router {
    settings: Settings,
    routes: Arc<Routes>,
    topology: Topology,
    log: FaultLog,
    tasks: Tasks,
}

impl Router {
    pub fn start(
        settings: Settings,
        decoder: MessageDecoder,
        listener: Arc<dyn Fn(StoreEvent) + Send + Sync>,
        tasks: Tasks,
    ) -> Self {
        let log = FaultLog::new();
        let routes = Arc::new(Routes { links: RwLock::new(vec![None; settings.partitions()]), decoder, listener });
        let topology = Topology::start(settings.clone(), log.clone(), &tasks, {
            let routes = routes.clone();
            move |placement| routes.drop_outdated(placement)
        });
        Self { settings, routes, topology, log, tasks }
    }

    /// The partition's link, if it is open.
    pub fn link(&self, partition: usize) -> Result<Arc<Link>> {
        let link = match self.routes.links.read()[partition].clone() {
            Some(link) => link.fault().map_or(Ok(link), |fault| Err(fault.into())),
            None => Err(Error::Unreachable("not connected".into())),
        };
        link.inspect_err(|_| METRICS.redis_errors.inc())
    }

    pub fn is_connected(&self, partition: usize) -> bool {
        self.routes.links.read()[partition].as_ref().is_some_and(|link| link.fault().is_none())
    }

    pub fn is_cluster(&self) -> bool {
        self.settings.is_cluster()
    }

    /// Points `partition` at its server, and opens a link to that unless one is open.
    pub async fn connect(&self, partition: usize) -> Result<Arc<Link>> {
        self.topology.first_answer().await;
        // The lock is taken first, so that a move either shows here or finds the new route to drop.
        let mut links = self.routes.links.write();
        let server = self.topology.server(partition).inspect_err(|_| METRICS.redis_errors.inc())?;
        let open = links.iter().flatten().find(|link| *link.server() == server && link.fault().is_none());
        let link = open.cloned().unwrap_or_else(|| self.open(server));
        links[partition] = Some(link.clone());
        Ok(link)
    }

    /// Acts on a failure to connect or renew, whatever its cause: the partition may now be on another server.
    ///
    /// Outside a cluster the link is closed, so that the server's name is resolved again. In a cluster it also serves
    /// other partitions, which may be well.
    pub fn distrust(&self, partition: usize, error: &Error) {
        self.topology.refresh();
        if !self.settings.is_cluster()
            && let (Some(link), Error::Unreachable(cause)) = (&self.routes.links.read()[partition], error)
        {
            link.close(Fault::new(FaultKind::NotPrimary, cause));
        }
    }

    fn open(&self, server: Server) -> Arc<Link> {
        Arc::new_cyclic(|link| {
            let (link, routes) = (link.clone(), Arc::downgrade(&self.routes));
            Link::open(self.settings.endpoint(server), self.log.clone(), &self.tasks, move |event| {
                if let Some(routes) = routes.upgrade() {
                    routes.deliver(&link, event);
                }
            })
        })
    }
}

/// The part of the router that its tasks share.
struct Routes {
    /// By partition.
    links: RwLock<Vec<Option<Arc<Link>>>>,
    decoder: MessageDecoder,
    listener: Arc<dyn Fn(StoreEvent) + Send + Sync>,
}

impl Routes {
    fn deliver(&self, from: &Weak<Link>, event: LinkEvent) {
        match event {
            LinkEvent::Message(message) => self.decoder.decode(&message).into_iter().for_each(&*self.listener),
            LinkEvent::Gap => self.report_gaps(self.partitions_on(from)),
        }
    }

    fn partitions_on(&self, link: &Weak<Link>) -> Vec<usize> {
        let links = self.links.read();
        let uses_it = |partition: &usize| links[*partition].as_ref().is_some_and(|it| Arc::as_ptr(it) == link.as_ptr());
        (0..links.len()).filter(uses_it).collect()
    }

    /// Takes partitions off their old servers at once, since writes there would be lost.
    fn drop_outdated(&self, placement: &Placement) {
        let mut moved = Vec::new();
        for (partition, link) in self.links.write().iter_mut().enumerate() {
            if link.take_if(|link| placement.rules_out(partition, link.server())).is_some() {
                moved.push(partition);
            }
        }
        self.report_gaps(moved);
    }

    fn report_gaps(&self, partitions: Vec<usize>) {
        for partition in partitions {
            (self.listener)(StoreEvent::Gap { partition });
        }
    }
}
