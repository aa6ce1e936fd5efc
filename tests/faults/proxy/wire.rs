//! As much HTTP/1.1 as a host speaks. A real server would hide the connection, which faults need.

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

/// Each method gives none once the connection is lost.
pub struct Connection(BufReader<Box<dyn Stream>>);

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Incoming {
    pub method: String,
    pub target: Target,
    pub uri: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

/// What a URL names. Parts that it lacks are empty.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// Such as `/apis/apps/v1`.
    pub root: String,
    pub namespace: String,
    pub resource: String,
    pub name: String,
    pub subresource: String,
}

impl Connection {
    pub async fn accept(stream: TcpStream, tls: Option<TlsAcceptor>) -> Option<Self> {
        let _ = stream.set_nodelay(true);
        Some(Self(BufReader::new(match tls {
            Some(tls) => Box::new(tls.accept(stream).await.ok()?),
            None => Box::new(stream),
        })))
    }

    pub async fn read(&mut self) -> Option<Incoming> {
        let first = self.line().await?;
        let mut words = first.split(' ').map(str::to_owned);
        let (method, uri) = (words.next()?, words.next()?);
        let (mut headers, mut body) = (Vec::new(), Vec::new());
        while let Some((name, value)) = self.line().await?.split_once(": ") {
            match &*name.to_lowercase() {
                "host" => {}
                "content-length" => body.resize(value.parse().ok()?, 0),
                "transfer-encoding" => panic!("the proxy reads no chunked request"),
                _ => headers.push((name.to_owned(), value.to_owned())),
            }
        }
        self.0.read_exact(&mut body).await.ok()?;
        Some(Incoming { method, target: Target::parse(&uri), uri, headers, body })
    }

    pub async fn answer(&mut self, code: u16, body: &[u8]) -> Option<()> {
        let head = head(code, &format!("content-length: {}", body.len()));
        self.0.write_all(&[head.as_bytes(), body].concat()).await.ok()
    }

    pub async fn refuse(&mut self, code: u16, retry_after: Option<u64>, body: &[u8]) -> Option<()> {
        let wait =
            retry_after.map(|seconds| format!("retry-after: {seconds}\r\n")).unwrap_or_default();
        let head = head(code, &format!("{wait}content-length: {}", body.len()));
        self.0.write_all(&[head.as_bytes(), body].concat()).await.ok()
    }

    pub async fn begin_stream(&mut self) -> Option<()> {
        let head = head(200, "transfer-encoding: chunked\r\nconnection: close");
        self.0.write_all(head.as_bytes()).await.ok()
    }

    /// An empty chunk ends the stream.
    pub async fn stream(&mut self, chunk: &[u8]) -> Option<()> {
        let size = format!("{:x}\r\n", chunk.len());
        self.0.write_all(&[size.as_bytes(), chunk, b"\r\n"].concat()).await.ok()
    }

    /// A host sends nothing during a watch, so whatever ends this read is its leaving.
    pub async fn closed(&mut self) {
        let _ = self.0.fill_buf().await;
    }

    async fn line(&mut self) -> Option<String> {
        let mut line = String::new();
        self.0.read_line(&mut line).await.ok()?;
        line.strip_suffix("\r\n").map(str::to_owned)
    }
}

fn head(code: u16, framing: &str) -> String {
    format!("HTTP/1.1 {code} \r\ncontent-type: application/json\r\n{framing}\r\n\r\n")
}

impl Incoming {
    pub fn is_write(&self) -> bool {
        let resource = &self.target.resource;
        self.method != "GET" && resource != "leases" && !resource.ends_with("reviews")
    }

    pub fn is_watch(&self) -> bool {
        self.uri.contains("watch=true")
    }

    pub async fn forward(
        &self,
        client: &reqwest::Client,
        server: &str,
    ) -> Option<reqwest::Response> {
        let request = client.request(self.method.parse().ok()?, format!("{server}{}", self.uri));
        let request = self.headers.iter().fold(request, |it, (name, value)| it.header(name, value));
        request.body(self.body.clone()).send().await.ok()
    }
}

impl Target {
    pub fn parse(uri: &str) -> Self {
        let parts: Vec<&str> = uri.split('?').next().unwrap_or_default().split('/').collect();
        let (root, rest) =
            parts.split_at(parts.len().min(if uri.starts_with("/api/") { 3 } else { 4 }));
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let [resource, name, subresource] =
            [0, 1, 2].map(|n| rest.get(n).unwrap_or(&"").to_string());
        Self { root: root.join("/"), namespace: namespace.into(), resource, name, subresource }
    }

    /// The path of the object, without any subresource.
    pub fn path(&self) -> String {
        let Self { root, namespace, resource, name, .. } = self;
        match namespace.is_empty() {
            true => format!("{root}/{resource}/{name}"),
            false => format!("{root}/namespaces/{namespace}/{resource}/{name}"),
        }
    }

    /// The path that lists its kind in all namespaces.
    pub fn collection(&self) -> String {
        format!("{}/{}", self.root, self.resource)
    }

    pub fn rbac_name(&self) -> String {
        format!("{}/{}", self.resource, self.subresource).trim_end_matches('/').into()
    }
}
