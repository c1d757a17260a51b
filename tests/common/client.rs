//! A WebSocket client for rooms and watching. In the background it answers pings and keeps a [`View`].
//!
//! A broken promise fails the test at the next look at the view, or when the client is dropped.

use std::net::SocketAddr;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, WebSocketConfig};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::{View, WAIT_TIMEOUT, encode};

enum Order {
    Send(Message),
    AnswerPings(bool),
    Read(bool),
    Reset,
}

/// Dropping it ends the connection with no close frame.
pub struct Client {
    orders: mpsc::UnboundedSender<Order>,
    view: watch::Receiver<View>,
}

impl Client {
    /// Opens a socket and sends nothing.
    pub async fn connect(address: SocketAddr, path: &str) -> Self {
        Self::over(TcpStream::connect(address).await.unwrap(), path, &[]).await
    }

    /// The same, on a given connection and with further request headers.
    pub async fn over(stream: TcpStream, path: &str, headers: &[(&'static str, &str)]) -> Self {
        stream.set_nodelay(true).unwrap();
        let mut request = format!("ws://{}{path}", stream.peer_addr().unwrap()).into_client_request().unwrap();
        for (name, value) in headers {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        let config = WebSocketConfig::default().read_buffer_size(4096);
        let upgrade = timeout(WAIT_TIMEOUT, client_async_with_config(request, stream, Some(config)));
        let (socket, _) = upgrade.await.expect("an answer to the upgrade").expect("an upgrade");
        let (orders, order_queue) = mpsc::unbounded_channel();
        let (view_writer, view) = watch::channel(View::default());
        tokio::spawn(run(socket, order_queue, view_writer));
        Self { orders, view }
    }

    /// Sends a `join` with these fields, and does not wait.
    pub async fn knock(address: SocketAddr, room: &str, fields: Value) -> Self {
        let client = Self::connect(address, &format!("/v1/rooms/{}/ws", encode(room))).await;
        client.say("join", fields);
        client
    }

    /// Sends a `join` with these fields, and waits for the snapshot.
    pub async fn join(address: SocketAddr, room: &str, fields: Value) -> Self {
        let client = Self::knock(address, room, fields).await;
        client.first("snapshot").await;
        client
    }

    /// Sends a message of type `t`.
    pub fn say(&self, t: &str, mut fields: Value) {
        fields["t"] = json!(t);
        self.send(fields.to_string());
    }

    /// Sends a `p`.
    pub fn set(&self, fields: Value) {
        self.say("p", fields);
    }

    /// Sends text or a frame as it is.
    pub fn send(&self, message: impl Into<Message>) {
        self.order(Order::Send(message.into()));
    }

    pub fn close(&self, code: u16) {
        self.send(Message::Close(Some(CloseFrame { code: code.into(), reason: "".into() })));
    }

    /// Cuts the connection with a TCP reset.
    pub fn reset(&self) {
        self.order(Order::Reset);
    }

    pub fn answer_pings(&self, on: bool) {
        self.order(Order::AnswerPings(on));
    }

    /// Stops or resumes reading from the socket. Sending goes on.
    pub fn read(&self, on: bool) {
        self.order(Order::Read(on));
    }

    fn order(&self, order: Order) {
        // After the socket's end there is nobody to tell, and the view says so.
        let _ = self.orders.send(order);
    }

    /// What the client knows now. Do not hold it across an `await`.
    #[track_caller]
    pub fn view(&self) -> watch::Ref<'_, View> {
        let view = self.view.borrow();
        assert_eq!(view.broken, None, "the server broke a promise");
        view
    }

    pub fn id(&self) -> String {
        self.view().id.clone()
    }

    pub fn resume(&self) -> String {
        self.view().resume.clone()
    }

    /// The client's own entry.
    pub fn me(&self) -> Value {
        self.peer(&self.id())
    }

    /// An entry, or null.
    pub fn peer(&self, id: &str) -> Value {
        self.view().peer(id).clone()
    }

    /// The events of one type so far.
    pub fn all(&self, t: &str) -> Vec<Value> {
        self.view().all(t)
    }

    /// Waits until the view passes `check`. Fails if the socket closes first.
    pub async fn until(&self, what: &str, check: impl Fn(&View) -> bool) {
        let mut views = self.view.clone();
        let passed = matches!(
            timeout(WAIT_TIMEOUT, views.wait_for(|view| view.broken.is_some() || check(view))).await,
            Ok(Ok(_))
        );
        let view = self.view();
        let recent = &view.frames[view.frames.len().saturating_sub(12)..];
        assert!(
            passed,
            "{} waited in vain for {what}; close code {:?}; last frames:\n{}",
            view.id,
            view.closed,
            recent.iter().map(|(_, frame)| format!("{frame:.1500}\n")).collect::<String>()
        );
    }

    /// Waits for the first event of one type, which may have come already.
    pub async fn first(&self, t: &str) -> Value {
        self.nth(t, 0).await
    }

    /// Waits for an event of one type, counting from 0.
    pub async fn nth(&self, t: &str, index: usize) -> Value {
        let has_it = |view: &View| view.events.iter().filter(|event| event["t"] == t).count() > index;
        self.until(&format!("{t} number {index}"), has_it).await;
        self.all(t).swap_remove(index)
    }

    /// Waits until an entry is there with these values. A null stands for an absent field.
    pub async fn sees(&self, id: &str, fields: Value) {
        let matches = |peer: &Value| fields.as_object().unwrap().iter().all(|(field, value)| peer[field] == *value);
        self.until(&format!("{id} with {fields}"), |view| view.peers.get(id).is_some_and(matches)).await;
    }

    /// Waits for an entry's `left`, and gives its reason.
    pub async fn sees_leave(&self, id: &str) -> String {
        let left = |view: &View| view.all("left").into_iter().rfind(|event| event["id"] == id);
        self.until(&format!("{id} to leave"), |view| left(view).is_some()).await;
        left(&self.view()).unwrap()["reason"].as_str().unwrap().to_owned()
    }

    /// Sends a message that the server should refuse, and gives the `error`.
    pub async fn refused(&self, message: impl Into<Message>) -> Value {
        let earlier = self.all("error").len();
        self.send(message);
        self.nth("error", earlier).await
    }

    /// Changes `viewing` and waits for `other` to see it. What was sent before has then had its effect.
    pub async fn reaches(&self, other: &Client) {
        let marker = json!({"viewing": format!("marker {}", fastrand::u32(..))});
        self.set(marker.clone());
        other.sees(&self.id(), marker).await;
    }

    /// Waits until a watched room has this count, and gives its `viewers`.
    pub async fn counts(&self, room: &str, count: usize) -> Value {
        self.until(&format!("{count} in {room}"), |view| view.room(room)["count"] == count).await;
        self.view().room(room).clone()
    }

    /// Waits for the socket's end, and gives the close code.
    pub async fn closed(&self) -> u16 {
        self.until("the socket to close", |view| view.closed.is_some()).await;
        self.ends().await
    }

    /// The same, for however long it takes.
    pub async fn ends(&self) -> u16 {
        self.view.clone().wait_for(|view| view.closed.is_some()).await.unwrap().closed.unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            drop(self.view());
        }
    }
}

async fn run(
    mut socket: WebSocketStream<TcpStream>,
    mut orders: mpsc::UnboundedReceiver<Order>,
    view: watch::Sender<View>,
) {
    let (mut answering, mut reading) = (true, true);
    // A failed write is ignored: the next read says how the socket ended.
    let code = loop {
        tokio::select! {
            biased;
            order = orders.recv() => match order {
                Some(Order::Send(message)) => drop(socket.send(message).await),
                Some(Order::AnswerPings(on)) => answering = on,
                Some(Order::Read(on)) => reading = on,
                Some(Order::Reset) => {
                    socket.get_ref().set_zero_linger().unwrap();
                    break 1006;
                }
                None => return,
            },
            message = socket.next(), if reading => match message {
                Some(Ok(Message::Text(frame))) => {
                    let known = view.borrow().events.len();
                    view.send_modify(|view| view.receive(&frame));
                    if answering && view.borrow().events[known..].iter().any(|event| event["t"] == "ping") {
                        let _ = socket.send(r#"{"t":"pong"}"#.into()).await;
                    }
                }
                Some(Ok(Message::Close(frame))) => {
                    let _ = socket.flush().await;
                    break frame.map_or(1005, |frame| frame.code.into());
                }
                Some(Ok(_)) => {}
                Some(Err(_)) | None => break 1006,
            },
        }
    };
    drop(socket);
    view.send_modify(|view| view.closed = Some(code));
}
