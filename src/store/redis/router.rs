//! Gives each partition a link to the server that holds it.

use super::{
    Settings,
    link::{Link, not_connected},
    topology::{self, Placement},
};
use crate::store::{Error, Result};
use fred::{prelude::Server, types::Message};
use parking_lot::RwLock;
use std::sync::{Arc, Weak};
use tokio::{
    sync::{Notify, watch},
    time::timeout,
};

pub struct Router {
    settings: Settings,
    routes: RwLock<Vec<Option<Route>>>,
    placement: watch::Receiver<Placement>,
    doubt: Arc<Notify>,
    on_message: Box<dyn Fn(Message) + Send + Sync>,
    on_gap: Box<dyn Fn(usize) + Send + Sync>,
}

#[derive(Clone)]
struct Route {
    server: Server,
    link: Arc<Link>,
}

impl Router {
    /// `slots` holds each partition's hash slot.
    pub fn start(
        settings: Settings,
        slots: Vec<u16>,
        on_message: impl Fn(Message) + Send + Sync + 'static,
        on_gap: impl Fn(usize) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (routes, doubt) = (RwLock::new(vec![None; slots.len()]), Arc::new(Notify::new()));
        let placement = topology::follow(&settings.config, slots, settings.timeout / 2, doubt.clone());
        let (on_message, on_gap) = (Box::new(on_message), Box::new(on_gap));
        let router = Arc::new(Self { settings, routes, placement: placement.clone(), doubt, on_message, on_gap });
        tokio::spawn(Self::notice_moves(Arc::downgrade(&router), placement));
        router
    }

    /// A partition that has moved is taken off its old server at once: writes there would be lost.
    async fn notice_moves(router: Weak<Self>, mut placement: watch::Receiver<Placement>) {
        while placement.changed().await.is_ok()
            && let Some(router) = router.upgrade()
        {
            let servers = placement.borrow_and_update().clone();
            for (partition, server) in servers.iter().enumerate() {
                let moved = |route: &mut Route| server.as_ref().is_some_and(|server| *server != route.server);
                let left = router.routes.write()[partition].take_if(moved);
                if left.is_some() {
                    (router.on_gap)(partition);
                }
            }
        }
    }

    pub fn link(&self, partition: usize) -> Result<Arc<Link>> {
        let link = self.routes.read()[partition].as_ref().map(|route| route.link.clone());
        link.filter(|link| !link.is_broken()).ok_or_else(not_connected)
    }

    /// Points `partition` at its server, on a link that others may share.
    pub async fn connect(self: &Arc<Self>, partition: usize) -> Result<Arc<Link>> {
        let mut placement = self.placement.clone();
        _ = timeout(self.settings.timeout, placement.wait_for(|servers| !servers.is_empty())).await;
        let server = placement.borrow().get(partition).cloned().flatten();
        let server = server.ok_or_else(|| Error::Unreachable("no primary is known".into()))?;

        let mut routes = self.routes.write();
        let link = match routes.iter().flatten().find(|route| route.server == server && !route.link.is_broken()) {
            Some(route) => route.link.clone(),
            None => Arc::new(self.open(server.clone())?),
        };
        routes[partition] = Some(Route { server, link: link.clone() });
        Ok(link)
    }

    /// The server that was named did not serve, so whoever named it may be out of date.
    pub fn doubt(&self) {
        self.doubt.notify_waiters();
    }

    fn open(self: &Arc<Self>, server: Server) -> Result<Link> {
        let (router, config) = (Arc::downgrade(self), topology::direct(&self.settings.config, server.clone()));
        Link::open(config, self.settings.timeout, move |message| {
            let Some(router) = router.upgrade() else { return };
            match message {
                Some(message) => (router.on_message)(message),
                None => router.served_by(&server).into_iter().for_each(&router.on_gap),
            }
        })
    }

    fn served_by(&self, server: &Server) -> Vec<usize> {
        let routes = self.routes.read();
        (0..routes.len()).filter(|&at| routes[at].as_ref().is_some_and(|route| route.server == *server)).collect()
    }
}
