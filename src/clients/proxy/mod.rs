//! The proxy through which a sandboxed command reaches its allowed hosts. Each attempt has its own.

mod admission;
mod dial;
mod requests;

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

pub use self::admission::Proxy;
use self::admission::Refusal;
use crate::domain::hosts::destination::Destination;

/// Further ones are refused. Were they left to wait, a client that keeps its idle connections would wait for ever.
const MAX_CONNECTIONS: usize = 512;
/// How many of those are being answered at once.
const MAX_TURNED_AWAY: usize = 32;
const TUNNEL_BUFFER_BYTES: usize = 16 * 1024;
const PAUSE_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(100);
const WAIT_FOR_HANG_UP: Duration = Duration::from_secs(2);

/// A listener inside the sandbox.
pub struct Entrance {
    pub listener: TcpListener,
    /// Where all of its connections lead. Without one, each is a client of the proxy and names its own.
    pub leads_to: Option<Destination>,
}

/// Serves until `stop` is ready, and then ends every connection and tunnel.
pub async fn serve(proxy: Arc<Proxy>, entrances: Vec<Entrance>, stop: impl Future<Output = ()>) {
    let (mut connections, mut stop) = (JoinSet::new(), std::pin::pin!(stop));
    loop {
        tokio::select! {
            () = &mut stop => break,
            Some(_) = connections.join_next() => {}
            (accepted, leads_to) = accept(&entrances), if connections.len() < MAX_CONNECTIONS + MAX_TURNED_AWAY => match accepted {
                Ok(client) if connections.len() >= MAX_CONNECTIONS => {
                    connections.spawn(turn_away(client, Refusal::full(MAX_CONNECTIONS)));
                }
                Ok(client) => drop(connections.spawn(converse(proxy.clone(), client, leads_to))),
                Err(_) => tokio::time::sleep(PAUSE_AFTER_ACCEPT_ERROR).await,
            },
        }
    }
    connections.shutdown().await;
}

async fn accept(entrances: &[Entrance]) -> (std::io::Result<TcpStream>, Option<Destination>) {
    poll_fn(|context| {
        for Entrance { listener, leads_to } in entrances {
            if let Poll::Ready(accepted) = listener.poll_accept(context) {
                return Poll::Ready((accepted.map(|(client, _)| client), leads_to.clone()));
            }
        }
        Poll::Pending
    })
    .await
}

async fn converse(proxy: Arc<Proxy>, client: TcpStream, leads_to: Option<Destination>) {
    client.set_nodelay(true).ok();
    let Some(destination) = leads_to else { return requests::serve(proxy, client).await };
    match proxy.connect(&destination.host(), Some(destination.port())).await {
        Ok(server) => tunnel(client, server).await,
        Err(refusal) => turn_away(client, refusal).await,
    }
}

/// Answers without reading a request. The client's protocol is not known, and HTTP is the likeliest.
async fn turn_away(mut client: TcpStream, refusal: Refusal) {
    client.write_all(refusal.as_http().as_bytes()).await.ok();
    client.shutdown().await.ok();
    // Closing with a request unread would reset the connection, and the client would lose the answer.
    let mut nowhere = tokio::io::sink();
    tokio::time::timeout(WAIT_FOR_HANG_UP, tokio::io::copy(&mut client, &mut nowhere)).await.ok();
}

async fn tunnel(mut client: impl AsyncRead + AsyncWrite + Unpin, mut server: TcpStream) {
    let size = TUNNEL_BUFFER_BYTES;
    tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, size, size).await.ok();
}
