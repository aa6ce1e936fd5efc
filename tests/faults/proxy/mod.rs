//! Stands between a host and the API server, on loopback, and makes things go wrong.
//!
//! Faults wait in two lines, one for writes and one for reads. Each lets some requests pass and
//! then strikes. The proxy also records every write that reached the server.

mod wire;

use crate::Random;
use pintle_tests::*;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::{broadcast, watch};
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;
pub use wire::Target;
use wire::{Connection, Incoming};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Answers with this code, and does not ask the server.
    Refuse(u16),
    /// Cuts the connection, and does not ask the server.
    Cut,
    /// Asks the server, and cuts the connection in place of the answer.
    LoseReply,
    KillBefore,
    KillAfter,
    /// Keeps the request until [`Proxy::release`].
    Hold,
    /// Lets the request pass, and upsets about half of the open watches.
    Watches(Upset),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Upset {
    Drop,
    /// 410, which asks for a new list.
    Expire,
    /// Nothing more comes, and after this long the connection is cut.
    Stall(Duration),
    /// All comes, but nothing for this long.
    Delay(Duration),
}

impl Fault {
    pub fn for_write(random: &mut Random) -> Self {
        let time = Duration::from_millis(random.random_range(100..1500));
        let upsets = [Upset::Drop, Upset::Expire, Upset::Stall(time), Upset::Delay(time)];
        let others = [409, 429, 500].map(Self::Refuse).into_iter().chain(upsets.map(Self::Watches));
        let all: Vec<_> = others.chain([Self::Cut, Self::LoseReply, Self::LoseReply]).collect();
        *all.choose(random).unwrap()
    }

    pub fn for_read(random: &mut Random) -> Self {
        *[Self::Refuse(429), Self::Refuse(500), Self::Cut].choose(random).unwrap()
    }

    fn name(self) -> String {
        match self {
            Self::Watches(Upset::Stall(_)) => "Watches(Stall)".into(),
            Self::Watches(Upset::Delay(_)) => "Watches(Delay)".into(),
            _ => format!("{self:?}"),
        }
    }
}

/// A write that the server answered, whether or not the host heard of it.
pub struct Written {
    pub method: String,
    pub target: Target,
    pub code: u16,
    /// The reply, if the object is a Secret.
    pub secret: Option<Value>,
}

pub struct Proxy {
    pub url: String,
    /// The same by HTTPS, where a host takes it for another cluster.
    pub secure_url: String,
    shared: Arc<Shared>,
    _runtime: tokio::runtime::Runtime,
}

struct Shared {
    server: String,
    client: reqwest::Client,
    kill: Box<dyn Fn() + Send + Sync>,
    /// Each with the chance that it strikes a watch.
    upsets: broadcast::Sender<(Upset, f64)>,
    holding: watch::Sender<bool>,
    state: Mutex<State>,
}

pub struct State {
    /// For reads and for writes: each fault, after how many requests.
    pub lines: [VecDeque<(usize, Fault)>; 2],
    /// How often each kind of fault has struck.
    pub struck: BTreeMap<String, usize>,
    pub written: Vec<Written>,
    /// All that has been asked about, as RBAC names it.
    pub resources: BTreeSet<String>,
    /// Requests under way, watches aside.
    pub open: usize,
    /// Counts requests, those for leases aside.
    pub requests: usize,
    /// Reads of this namespace and resource are passed on a second late.
    pub slow: Option<(String, &'static str)>,
    /// The watches of these resources stay open, and their events are lost.
    pub silent: &'static [&'static str],
    /// Is asked about every request. It may rewrite the URI, or give a code to refuse with.
    pub rule: Rule,
    /// The `Retry-After` of the proxy's own refusals, in seconds.
    pub retry_after: Option<u64>,
    random: Random,
}

type Rule = Box<dyn FnMut(&mut Incoming) -> Option<u16> + Send>;

impl Proxy {
    /// `kill` must end the host, and may start another.
    pub fn start(
        cluster: &ControlPlane,
        seed: u64,
        kill: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let authority = std::fs::read(cluster.folder().join("ca.crt")).unwrap();
        let authority = reqwest::Certificate::from_pem(&authority).unwrap();
        let shared = Arc::new(Shared {
            server: cluster.url(),
            client: reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([authority])
                .build()
                .unwrap(),
            kill: Box::new(kill),
            upsets: broadcast::Sender::new(64),
            holding: watch::Sender::new(false),
            state: Mutex::new(State {
                lines: Default::default(),
                struck: BTreeMap::new(),
                written: Vec::new(),
                resources: BTreeSet::new(),
                open: 0,
                requests: 0,
                slow: None,
                silent: &[],
                rule: Box::new(|_| None),
                retry_after: None,
                random: Random::seed_from_u64(seed),
            }),
        });
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let listen = |tls: Option<TlsAcceptor>| {
            let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
            let (address, shared) = (listener.local_addr().unwrap(), shared.clone());
            runtime.spawn(async move {
                while let Ok((stream, _)) = listener.accept().await {
                    let (shared, host) = (shared.clone(), Connection::accept(stream, tls.clone()));
                    tokio::spawn(async move { shared.serve(host.await?).await });
                }
            });
            address
        };
        let url = format!("http://{}", listen(None));
        let secure_url = format!("https://{}", listen(Some(Server::tls(cluster).into())));
        Self { url, secure_url, shared, _runtime: runtime }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state()
    }

    pub fn set_rule(&self, rule: impl FnMut(&mut Incoming) -> Option<u16> + Send + 'static) {
        self.state().rule = Box::new(rule);
    }

    pub fn upset_all_watches(&self, upset: Upset) {
        let _ = self.shared.upsets.send((upset, 1.0));
    }

    pub fn is_holding(&self) -> bool {
        *self.shared.holding.borrow()
    }

    /// Sends on what is held, even if its sender has died since.
    pub fn release(&self) {
        self.state().lines[1].retain(|(_, fault)| *fault != Fault::Hold);
        self.shared.holding.send_replace(false);
    }
}

impl State {
    pub fn kills(&self) -> usize {
        self.struck.iter().filter(|(name, _)| name.starts_with("Kill")).map(|(_, n)| n).sum()
    }

    /// Kills aside.
    pub fn faults(&self) -> usize {
        self.struck.values().sum::<usize>() - self.kills()
    }

    fn fault_for(&mut self, request: &Incoming) -> Option<Fault> {
        self.resources.insert(request.target.rbac_name());
        if request.target.resource == "leases" {
            return None;
        }
        self.requests += 1;
        let line = &mut self.lines[usize::from(request.is_write())];
        let (skip, fault) = line.front_mut()?;
        if *skip > 0 {
            *skip -= 1;
            return None;
        }
        let fault = *fault;
        line.pop_front();
        if fault != Fault::Hold {
            *self.struck.entry(fault.name()).or_default() += 1;
        }
        Some(fault)
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    async fn serve(self: Arc<Self>, mut host: Connection) -> Option<()> {
        loop {
            let mut request = host.read().await?;
            let refusal = (self.state().rule)(&mut request);
            if let Some(code) = refusal {
                let retry_after = self.state().retry_after;
                host.refuse(code, retry_after, status(code).to_string().as_bytes()).await?;
                continue;
            }
            let fault = self.state().fault_for(&request);
            self.state().open += 1;
            let reply = self.ask(&request, fault).await;
            self.state().open -= 1;
            match reply? {
                Reply::Whole(code, body) => host.answer(code, &body).await?,
                Reply::Watch(events) => return self.relay(&request.target, events, host).await,
            }
        }
    }

    /// None cuts the connection.
    async fn ask(&self, request: &Incoming, fault: Option<Fault>) -> Option<Reply> {
        match fault {
            Some(Fault::Refuse(code)) => {
                return Some(Reply::Whole(code, status(code).to_string().into()));
            }
            Some(Fault::Cut) => return None,
            Some(Fault::KillBefore) => return self.kill(),
            Some(Fault::Watches(upset)) => _ = self.upsets.send((upset, 0.5)),
            Some(Fault::Hold) => {
                self.holding.send_replace(true);
                self.holding.subscribe().wait_for(|holding| !holding).await.ok()?;
            }
            _ => {}
        }
        let Target { namespace, resource, .. } = &request.target;
        let is_slow =
            self.state().slow.as_ref().is_some_and(|it| (&it.0, it.1) == (namespace, resource));
        if is_slow && !request.is_write() {
            sleep(Duration::from_secs(1)).await;
        }
        let reply = request.forward(&self.client, &self.server).await?;
        let code = reply.status().as_u16();
        if request.is_watch() && code == 200 {
            return Some(Reply::Watch(reply));
        }
        let body = reply.bytes().await.ok()?.to_vec();
        if request.is_write() {
            let (method, target) = (request.method.clone(), request.target.clone());
            let secret = (target.resource == "secrets").then(|| serde_json::from_slice(&body).ok());
            self.state().written.push(Written { method, target, code, secret: secret.flatten() });
        }
        match fault {
            Some(Fault::LoseReply) => None,
            Some(Fault::KillAfter) => self.kill(),
            _ => Some(Reply::Whole(code, body)),
        }
    }

    fn kill(&self) -> Option<Reply> {
        tokio::task::block_in_place(&self.kill);
        None
    }

    async fn relay(
        &self,
        target: &Target,
        mut events: reqwest::Response,
        mut host: Connection,
    ) -> Option<()> {
        let (mut upsets, mut partial) = (self.upsets.subscribe(), Vec::new());
        host.begin_stream().await?;
        loop {
            let (upset, chance) = tokio::select! {
                biased;
                Ok(upset) = upsets.recv() => upset,
                () = host.closed() => return None,
                chunk = events.chunk() => {
                    let Some(chunk) = chunk.ok()? else { return host.stream(b"").await };
                    // Whole lines only, so that a 410 never lands inside an event.
                    partial.extend_from_slice(&chunk);
                    if partial.ends_with(b"\n") {
                        let lines = std::mem::take(&mut partial);
                        if !self.state().silent.contains(&&*target.resource) {
                            host.stream(&lines).await?;
                        }
                    }
                    continue;
                }
            };
            if !self.state().random.random_bool(chance) {
                continue;
            }
            match upset {
                Upset::Drop => return None,
                Upset::Delay(time) => sleep(time).await,
                Upset::Stall(time) => {
                    return tokio::time::timeout(time, host.closed()).await.ok();
                }
                Upset::Expire => {
                    let event = format!("{{\"type\":\"ERROR\",\"object\":{}}}\n", status(410));
                    host.stream(event.as_bytes()).await?;
                    return host.stream(b"").await;
                }
            }
        }
    }
}

enum Reply {
    Whole(u16, Vec<u8>),
    Watch(reqwest::Response),
}

fn status(code: u16) -> Value {
    let message = format!("the proxy says {code}");
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message})
}
