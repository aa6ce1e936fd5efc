//! The connections to the API server: few of them, and none that stays in use once it is dead.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use pintle_cluster::watch::Watch;
use pintle_cluster::{api, connect};
use pintle_tests::*;
use tokio::time::timeout;

async fn client(server: &str) -> api::Api {
    let (cluster, folder) = (ControlPlane::shared(), Scratch::new().unwrap());
    let file = folder.join("kubeconfig");
    std::fs::write(&file, cluster.kubeconfig_for(&cluster.user(), server).to_string()).unwrap();
    let config = connect::config(Some(file), None).await.unwrap();
    api::Api::new(connect::client(config).unwrap(), Default::default())
}

/// Copies bytes to the API server and back.
#[derive(Default)]
struct Wire {
    connections: AtomicUsize,
    /// So many of the first connections stay open, and carry nothing any more.
    dead: AtomicUsize,
}

impl Wire {
    fn start() -> (String, Arc<Self>) {
        let (listener, wire) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Self>::default());
        let (url, shared) = (format!("https://{}", listener.local_addr().unwrap()), wire.clone());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(&ControlPlane::shared().url()[8..]).unwrap();
                let number = shared.connections.fetch_add(1, Relaxed);
                for ends in [[&client, &server], [&server, &client]] {
                    let (wire, ends) = (shared.clone(), ends.map(|it| it.try_clone().unwrap()));
                    std::thread::spawn(move || wire.copy(number, ends));
                }
            }
        });
        (url, wire)
    }

    fn copy(&self, number: usize, [mut from, mut to]: [TcpStream; 2]) -> io::Result<()> {
        let mut buffer = [0; 16 << 10];
        while let length @ 1.. = from.read(&mut buffer)? {
            if number >= self.dead.load(Relaxed) {
                to.write_all(&buffer[..length])?;
            }
        }
        Ok(())
    }
}

#[test]
fn more_watches_than_a_connection_may_have_share_a_few() {
    let (home, (url, wire)) = (ControlPlane::shared().namespace("streams"), Wire::start());
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    let version = home.apply(&map)["metadata"]["resourceVersion"].take();
    home.delete("ConfigMap", "a");
    let path = home.path("ConfigMap", "").unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let api = client(&url).await;
        let open = (0..250).map(|_| Watch::open(&api, &path, api::JSON, text(&version)));
        for watch in &mut futures::future::try_join_all(open).await.unwrap() {
            assert!(watch.next().await.unwrap().unwrap().is("DELETED"));
        }
    });
    // The server allows 100 on each. On a busy machine a slow handshake can bring a further one.
    assert!((3..10).contains(&wire.connections.load(Relaxed)));
}

#[test]
fn a_dead_connection_fails_its_watches_and_gets_no_second_request() {
    let (home, (url, wire)) = (ControlPlane::shared().namespace("dead"), Wire::start());
    let path = home.path("ConfigMap", "").unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let api = client(&url).await;
        let list = api.get_value(&path).await.unwrap().unwrap();
        let version = text(&list["metadata"]["resourceVersion"]);
        let mut watch = Watch::open(&api, &path, api::JSON, version).await.unwrap();

        wire.dead.store(wire.connections.load(Relaxed), Relaxed);
        assert!(timeout(Duration::from_millis(300), api.get(&path)).await.is_err());
        api.get(&path).await.unwrap();
        assert_eq!(timeout(PATIENCE, watch.next()).await.unwrap().err().unwrap().code, 0);
        Watch::open(&api, &path, api::JSON, version).await.unwrap();
    });
}

#[test]
fn a_server_without_http2_is_spoken_to_in_http1() {
    let server = Server::secure(ControlPlane::shared());
    server.answer("/version", "200 OK\r\nConnection: close", "{}");
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        assert_eq!(
            client(&server.url("")).await.get_value("/version").await.unwrap(),
            Some(json!({}))
        );
    });
    assert!(server.requests("GET /version HTTP/1.1")[0].contains("authorization: Bearer "));
}
