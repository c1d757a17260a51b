//! An address that can be repointed, as a Kubernetes Service or a DNS name can. Open connections stay where they are.

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

pub struct Alias {
    port: u16,
    target: watch::Sender<u16>,
    _task: JoinSet<()>,
}

impl Alias {
    pub async fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let (target, current) = watch::channel(target);
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((near, _)) = listener.accept().await {
                connections.spawn(forward(near, *current.borrow()));
            }
        });
        Self { port, target, _task: task }
    }

    pub fn url(&self) -> String {
        format!("redis://localhost:{}", self.port)
    }

    pub fn repoint(&self, target: u16) {
        self.target.send_replace(target);
    }
}

async fn forward(mut near: TcpStream, target: u16) {
    let Ok(mut far) = TcpStream::connect(("127.0.0.1", target)).await else { return };
    near.set_nodelay(true).unwrap();
    far.set_nodelay(true).unwrap();
    _ = copy_bidirectional(&mut near, &mut far).await;
}
