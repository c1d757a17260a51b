//! Socket.IO 4 over the WebSocket transport, with the events of `servers/socketio.mjs`.

use super::*;
use crate::token;

pub struct SocketIo;

impl Adapter for SocketIo {
    fn path(&self, _: &Session) -> String {
        "/socket.io/?EIO=4&transport=websocket".into()
    }

    fn on_message(&self, s: &mut Session, message: &[u8]) {
        if message == b"2" {
            s.send(ws::TEXT, "3");
        } else if message.starts_with(b"0") {
            s.send(ws::TEXT, format!(r#"40{{"token":"{}","room":"r{}"}}"#, token::mint(s.user), s.room));
        } else if message.starts_with(br#"42["snapshot""#) {
            s.joined = true;
        } else if s.sampled && message.starts_with(br#"42["c""#) {
            let event = parse(&message[2..]);
            s.saw(event[1].as_str(), &event[2]);
        }
    }

    fn send_cursor(&self, s: &mut Session, [x, y]: Point) {
        s.send(ws::TEXT, format!(r#"42["p",[{x},{y}]]"#));
    }
}
