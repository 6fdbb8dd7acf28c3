//! Addresses for programs that must be told where to listen.

use std::net::SocketAddr;

use tokio::net::TcpSocket;

/// A loopback address that refuses connections until a server listens on it.
pub fn free_address() -> SocketAddr {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    // Linux lets a server bind beside a socket that does not listen. While that socket is open, the port is given
    // to no other test and to no outgoing connection, however long the server takes to start or to come back.
    if cfg!(target_os = "linux") {
        std::mem::forget(socket);
    }
    address
}
