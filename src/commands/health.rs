//! `presenced health`, for images that hold no HTTP client.

use anyhow::{Context, Result, ensure};
use std::{
    io::{Read, Write},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream},
    time::Duration,
};

const TIMEOUT: Duration = Duration::from_secs(2);

/// Where to reach a listener from the same machine.
pub fn local(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}

pub fn check(listen: SocketAddr) -> Result<()> {
    let address = local(listen);
    let mut answer = String::new();
    let mut ask = || {
        let mut stream = TcpStream::connect_timeout(&address, TIMEOUT)?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
        stream.take(4096).read_to_string(&mut answer)
    };
    ask().with_context(|| format!("no gateway answers at {address}"))?;
    ensure!(answer.split(' ').nth(1) == Some("200"), "not ready: {}", answer.lines().last().unwrap_or_default());
    Ok(())
}
