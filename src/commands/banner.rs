//! What `serve --demo` prints for a person at a terminal.

use super::{health::local, print};
use std::{net::SocketAddr, time::Duration};
use tokio::{task::spawn_blocking, time::timeout};

const PRINT_TIMEOUT: Duration = Duration::from_secs(1);

/// The gateway serves even if stdout is blocked or closed.
pub async fn show(address: SocketAddr, made_up: &[(&str, String)]) {
    let text = text(address, made_up);
    _ = timeout(PRINT_TIMEOUT, spawn_blocking(move || print(&text))).await;
}

fn text(address: SocketAddr, made_up: &[(&str, String)]) -> String {
    let url = format!("http://{}", local(address));
    let mut text = format!("\nOpen {url}/ in two windows. The API is at {url}/docs\n\n");
    if !made_up.is_empty() {
        text += "These secrets were made up for this run:\n\n";
        made_up.iter().for_each(|(name, value)| text += &format!("  export {name}={value}\n"));
        text += "\n";
    }
    let key = made_up.iter().find(|(name, _)| *name == "PRESENCE_API_KEY").map_or("$PRESENCE_API_KEY", |(_, key)| key);
    text + &format!(
        "Ask who is on the whiteboard:\n\n  curl -H \"Authorization: Bearer {key}\" {url}/v1/rooms/demo:board/viewers\n\n"
    )
}
