//! The two things that a client asks of an HTTP proxy: a tunnel with `CONNECT`, and a request for an `http://` URL.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::ext::ReasonPhrase;
use hyper::header::{
    CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HOST, HeaderMap, HeaderValue, TRANSFER_ENCODING,
};
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri, Version};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::admission::{Proxy, Refusal};
use crate::domain::hosts::destination::split_authority;

const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEADER_BYTES: usize = 64 * 1024;
/// These concern one connection, so they are not passed on to the next.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "expect",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

type Answer = Response<Either<Full<Bytes>, Incoming>>;

/// One client of the proxy. It has one connection outward at most, which ends when this is dropped.
struct Client {
    proxy: Arc<Proxy>,
    /// The tunnel that was granted, which begins once the answer has been sent.
    tunnel: Mutex<Option<(OnUpgrade, TcpStream)>>,
    /// Drives the connection of the latest plain request.
    outward: Mutex<JoinSet<hyper::Result<()>>>,
}

pub(super) async fn serve(proxy: Arc<Proxy>, stream: TcpStream) {
    let client = Arc::new(Client { proxy, tunnel: Mutex::default(), outward: Mutex::default() });
    let asked = client.clone();
    let service = service_fn(move |request: Request<Incoming>| {
        let client = asked.clone();
        async move { Ok::<Answer, Infallible>(client.answer(request).await.unwrap_or_else(refuse)) }
    });
    let connection = hyper::server::conn::http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .preserve_header_case(true)
        .serve_connection(TokioIo::new(stream), service);
    connection.with_upgrades().await.ok();

    let granted = client.tunnel.lock().take();
    if let Some((upgrade, server)) = granted
        && let Ok(upgraded) = upgrade.await
    {
        super::tunnel(TokioIo::new(upgraded), server).await;
    }
}

impl Client {
    async fn answer(&self, mut request: Request<Incoming>) -> Result<Answer, Refusal> {
        self.outward.lock().abort_all();
        let (uri, is_tunnel) = (request.uri().clone(), request.method() == Method::CONNECT);
        let Some(authority) = uri.authority().filter(|_| is_tunnel || uri.scheme_str() == Some("http"))
        else {
            let text =
                "This is Sluicegate's proxy. It takes requests for http:// URLs, and CONNECT for all else.\n";
            return Err(Refusal {
                status: StatusCode::BAD_REQUEST,
                phrase: "Bad Request",
                text: text.to_owned(),
            });
        };
        let (host, port) = split_authority(authority.as_str(), if is_tunnel { 443 } else { 80 });
        let server = self.proxy.connect(host, port).await?;
        if is_tunnel {
            *self.tunnel.lock() = Some((hyper::upgrade::on(&mut request), server));
            return Ok(Response::new(Either::Left(Full::default())));
        }

        drop_hop_by_hop(request.headers_mut());
        // A server that holds many sites chooses by this header, so it must name the host that was allowed.
        let site =
            port.filter(|port| *port != 80).map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"));
        let site = HeaderValue::try_from(site).map_err(|cause| Refusal::unreachable(host, cause))?;
        request.headers_mut().insert(HOST, site);
        let path =
            uri.query().map_or_else(|| uri.path().to_owned(), |query| format!("{}?{query}", uri.path()));
        *request.uri_mut() = Uri::try_from(path).map_err(|cause| Refusal::unreachable(host, cause))?;
        *request.version_mut() = Version::HTTP_11;
        self.pass_on(request, server).await.map_err(|cause| Refusal::unreachable(host, cause))
    }

    async fn pass_on(&self, request: Request<Incoming>, server: TcpStream) -> hyper::Result<Answer> {
        let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
            .max_buf_size(MAX_HEADER_BYTES)
            .preserve_header_case(true)
            .handshake::<_, Incoming>(TokioIo::new(server))
            .await?;
        let mut outward = JoinSet::new();
        outward.spawn(connection);
        *self.outward.lock() = outward;

        let mut response = sender.send_request(request).await?;
        drop_hop_by_hop(response.headers_mut());
        *response.version_mut() = Version::HTTP_11;
        Ok(response.map(Either::Right))
    }
}

fn drop_hop_by_hop(headers: &mut HeaderMap) {
    // Beside chunks a length means nothing, and the next server might believe it.
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    let listed = headers.get_all(CONNECTION).iter().filter_map(|names| names.to_str().ok());
    let listed = Vec::from_iter(listed.flat_map(|names| names.split(',')).map(|name| name.trim().to_owned()));
    for name in listed.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

fn refuse(Refusal { status, phrase, text }: Refusal) -> Answer {
    let mut answer = Response::new(Either::Left(Full::from(text)));
    *answer.status_mut() = status;
    answer.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    answer.extensions_mut().insert(ReasonPhrase::from_static(phrase.as_bytes()));
    answer
}
