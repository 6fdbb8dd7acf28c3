//! The task that owns a gateway's connections and calls, so that all of them end with it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Shared;
use super::exchange::AdmittedCall;

/// Further connections wait to be accepted.
const MAX_CONNECTIONS: usize = 128;
/// A connection that is idle for this long is closed too. Clients give up theirs sooner, and so never meet that.
const HEADER_TIMEOUT: Duration = Duration::from_mins(2);
const MAX_BUFFER_BYTES: usize = 64 * 1024;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

pub(super) async fn serve(
    shared: Arc<Shared>,
    listener: TcpListener,
    mut admitted: mpsc::UnboundedReceiver<AdmittedCall>,
    mut stop: oneshot::Receiver<Duration>,
) {
    let (mut connections, mut calls) = (JoinSet::new(), JoinSet::new());
    let patience = loop {
        tokio::select! {
            patience = &mut stop => break patience.unwrap_or_default(),
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => drop(connections.spawn(serve_connection(shared.clone(), stream))),
                Err(_) => sleep(PAUSE_AFTER_ERROR).await,
            },
            Some(call) = admitted.recv() => drop(calls.spawn(call.make(shared.clone()))),
            Some(_) = connections.join_next() => {}
            Some(_) = calls.join_next() => {}
        }
    };
    drop(listener);
    connections.shutdown().await;
    drop(admitted);
    timeout(patience, async { while calls.join_next().await.is_some() {} }).await.ok();
    shared.purse.without_writes(calls.shutdown()).await;
}

async fn serve_connection(shared: Arc<Shared>, stream: TcpStream) {
    stream.set_nodelay(true).ok();
    let service = service_fn(move |request| {
        let shared = shared.clone();
        async move { Ok::<_, Infallible>(shared.answer(request).await) }
    });
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_BUFFER_BYTES);
    // A command is free to break its connections.
    server.serve_connection(TokioIo::new(stream), service).await.ok();
}
