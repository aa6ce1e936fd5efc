//! Sends requests as streams of a few HTTP/2 connections, where kube would open one for each.
//!
//! Invariant: no request waits for another's stream to end, as a watch may never end. So a further
//! connection is opened when the others have as many streams as the server allows.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt, Shared};
use h2::client::SendRequest;
use h2::{Ping, PingPong, RecvStream};
use http::header::CONTENT_LENGTH;
use http::{Request, Response, Uri};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use hyper_util::client::legacy::connect::HttpConnector;
use kube::client::Body;
use rustls::pki_types::ServerName;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsConnector;
use tower::{BoxError, ServiceExt};

use crate::tasks::lock;

pub(super) const PROTOCOL: &[u8] = b"h2";
const CONNECT_DEADLINE: Duration = Duration::from_secs(30);
/// A request joins an attempt to connect only if that is younger, as an older one may hang.
const FRESH_ATTEMPT: Duration = Duration::from_secs(2);
/// Between pings, and also how long the answer to one may take.
const PING: Duration = Duration::from_secs(15);
/// How far the server may run ahead of one reader.
const STREAM_WINDOW: u32 = 512 << 10;
/// So large that streams which are not being read cannot hold up the others.
const CONNECTION_WINDOW: u32 = 1 << 30;

pub(super) type Reply = Response<UnsyncBoxBody<Bytes, BoxError>>;

/// The way to one server.
#[derive(Clone)]
pub(super) struct Dialer {
    pub url: Uri,
    pub name: ServerName<'static>,
    pub tls: TlsConnector,
}

pub(super) struct Pool {
    dialer: Dialer,
    /// Those that take new requests, the oldest first.
    connections: Mutex<Vec<Arc<Connection>>>,
    attempt: Mutex<Option<(Instant, Attempt)>>,
}

/// Gives whether the server speaks HTTP/2.
type Attempt = Shared<BoxFuture<'static, Result<bool, String>>>;

/// It closes once it has left the pool and its last stream has ended.
struct Connection {
    sender: SendRequest<Bytes>,
    streams: AtomicUsize,
}

/// The room for one request on a connection.
pub(super) struct Stream {
    pool: Arc<Pool>,
    connection: Arc<Connection>,
    sender: SendRequest<Bytes>,
    is_answered: bool,
}

impl Pool {
    pub fn new(dialer: Dialer) -> Arc<Self> {
        Arc::new(Self { dialer, connections: Mutex::default(), attempt: Mutex::default() })
    }

    /// None if the server does not speak HTTP/2.
    pub async fn stream(self: &Arc<Self>) -> Result<Option<Stream>, BoxError> {
        loop {
            while let Some(mut stream) = self.free_stream() {
                // One that the server has closed is found out here, before anything is sent.
                if std::future::poll_fn(|context| stream.sender.poll_ready(context)).await.is_ok() {
                    return Ok(Some(stream));
                }
            }
            if !self.attempt().await? {
                return Ok(None);
            }
        }
    }

    fn free_stream(self: &Arc<Self>) -> Option<Stream> {
        let connections = lock(&self.connections);
        let has_room =
            |it: &&Arc<Connection>| it.streams.load(Relaxed) < it.sender.current_max_send_streams();
        let connection = connections.iter().find(has_room)?.clone();
        connection.streams.fetch_add(1, Relaxed);
        let sender = connection.sender.clone();
        Some(Stream { pool: self.clone(), connection, sender, is_answered: false })
    }

    /// One attempt serves all who wait, so that a start does not open a connection for each.
    fn attempt(self: &Arc<Self>) -> Attempt {
        let mut attempt = lock(&self.attempt);
        attempt.take_if(|(began, it)| began.elapsed() > FRESH_ATTEMPT || it.peek().is_some());
        let begin = || (Instant::now(), connect(Arc::downgrade(self), self.dialer.clone()));
        attempt.get_or_insert_with(begin).1.clone()
    }
}

fn connect(pool: Weak<Pool>, dialer: Dialer) -> Attempt {
    let connect = async move {
        let dialled = timeout(CONNECT_DEADLINE, dialer.dial()).await;
        let dialled = dialled.map_err(|_| "connecting took too long")?;
        let sender = dialled.map_err(|error| error.root_cause().to_string())?;
        let (Some(sender), Some(pool)) = (sender, pool.upgrade()) else { return Ok(false) };
        lock(&pool.connections).push(Connection { sender, streams: 0.into() }.into());
        Ok(true)
    };
    connect.boxed().shared()
}

impl Dialer {
    async fn dial(self) -> anyhow::Result<Option<SendRequest<Bytes>>> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls = self.tls.connect(self.name, tcp.oneshot(self.url).await?.into_inner()).await?;
        if tls.get_ref().1.alpn_protocol() != Some(PROTOCOL) {
            return Ok(None);
        }
        let (sender, mut connection) = h2::client::Builder::new()
            .initial_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .enable_push(false)
            .handshake(tls)
            .await?;
        let mut pings = connection.ping_pong().expect("nothing else has taken it");
        // The server's settings, with its limit of streams, come ahead of the answer.
        tokio::select! {
            ended = &mut connection => return Err(ended.err().map_or_else(closed, Into::into)),
            answer = pings.ping(Ping::opaque()) => answer?,
        };
        anyhow::ensure!(sender.current_max_send_streams() > 0, "it allows no request");
        tokio::spawn(async move {
            tokio::select! {
                _ = connection => {}
                () = until_silent(pings) => {}
            }
        });
        Ok(Some(sender))
    }
}

fn closed() -> anyhow::Error {
    anyhow::anyhow!("it closed the connection")
}

async fn until_silent(mut pings: PingPong) {
    loop {
        sleep(PING).await;
        if !matches!(timeout(PING, pings.ping(Ping::opaque())).await, Ok(Ok(_))) {
            return;
        }
    }
}

impl Stream {
    pub async fn send(mut self, request: Request<Body>) -> Result<Reply, BoxError> {
        let (mut head, body) = request.into_parts();
        let body = body.collect_bytes().await?;
        if !body.is_empty() {
            head.headers.insert(CONTENT_LENGTH, body.len().into());
        }
        let (reply, mut rest) =
            self.sender.send_request(Request::from_parts(head, ()), body.is_empty())?;
        if !body.is_empty() {
            // A server may answer without reading it all, and any other fault shows in the reply.
            rest.send_data(body, true).ok();
        }
        let reply = reply.await?;
        self.is_answered = true;
        Ok(reply.map(|body| self.read(body)))
    }

    fn read(self, mut body: RecvStream) -> UnsyncBoxBody<Bytes, BoxError> {
        let frames = futures::stream::poll_fn(move |context| {
            let _room = &self;
            let Some(data) = ready!(body.poll_data(context)?) else { return Poll::Ready(None) };
            body.flow_control().release_capacity(data.len())?;
            Poll::Ready(Some(Ok(Frame::data(data))))
        });
        StreamBody::new(frames).boxed_unsync()
    }
}

impl Drop for Stream {
    /// A request that failed or was given up may have met a dead connection, so its next try, such
    /// as the renewal of the Lease, gets a new one and need not wait for a ping to tell.
    fn drop(&mut self) {
        let mut connections = lock(&self.pool.connections);
        let is_idle = self.connection.streams.fetch_sub(1, Relaxed) == 1;
        let place = connections.iter().position(|it| Arc::ptr_eq(it, &self.connection));
        if let Some(place) = place.filter(|place| !self.is_answered || (is_idle && *place > 0)) {
            connections.remove(place);
        }
    }
}
