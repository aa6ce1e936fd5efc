//! The way to the cluster: kubectl's settings, and through a proxy room for a connection per watch.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pintle_tests::*;

/// A folder with kubeconfig files, in which kubectl and `pintle diff` run.
struct Desk {
    api: Api,
    folder: Scratch,
    /// A kubeconfig that works.
    config: Value,
}

impl Desk {
    fn new(name: &str) -> Self {
        let cluster = ControlPlane::shared();
        cluster.install_crds("puppet");
        let config = cluster.kubeconfig_for(&cluster.user(), &cluster.url());
        let desk = Self { api: cluster.namespace(name), folder: Scratch::new().unwrap(), config };
        desk.write("good", &desk.config);
        desk
    }

    fn write(&self, name: &str, content: impl ToString) {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.to_string()).unwrap();
    }

    /// `variables` is as in a shell.
    fn run(&self, program: &str, variables: &str) -> anyhow::Result<String> {
        let mut command = ControlPlane::shared().command(program);
        command.current_dir(&*self.folder).env("HOME", &*self.folder).env("KUBECONFIG", "good");
        for name in ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"] {
            command.env_remove(name);
        }
        command.envs(variables.split_whitespace().filter_map(|it| it.split_once('=')));
        match program {
            "kubectl" => command.args(["get", "--raw=/api"]),
            _ => command.arg("diff").arg(plugin("puppet")).args(["-n", self.api.namespace()]),
        };
        try_output(&mut command)
    }
}

#[test]
fn takes_the_kubeconfigs_that_kubectl_takes() {
    let desk = Desk::new("kubeconfigs");
    desk.write("empty", "");
    desk.write(
        "blank",
        "current-context: ''\nclusters: null\ncontexts: [{name: odd, context: {}}]",
    );
    let mut config = desk.config.clone();
    let token = config["users"][0]["user"]["token"].take();
    desk.write("user/token", text(&token));
    desk.write("user/config", "users: [{name: local, user: {tokenFile: token}}]");
    desk.write("tokenless", &config);
    for list in ["good:absent", ":empty::blank:good:good:", "user/config:tokenless"] {
        for program in ["kubectl", "pintle"] {
            desk.run(program, &format!("KUBECONFIG={list}")).unwrap();
        }
    }
}

#[test]
fn a_kubeconfig_that_cannot_be_read_is_no_reason_to_use_the_pods_cluster() {
    let desk = Desk::new("unreadable");
    desk.write("empty", "");
    desk.write(".kube/config", "users: [{token: hunter2]");
    for (list, fault) in [
        ("absent", "no file of KUBECONFIG=absent exists"),
        ("empty", "kubeconfig empty: it has no current-context"),
        ("good:.kube", "cannot read the kubeconfig .kube"),
        ("good:/dev/zero", "larger than"),
        ("", ".kube/config: it is not well-formed YAML at line 1"),
    ] {
        let pod =
            format!("KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT={}", free_port());
        let error =
            desk.run("pintle", &format!("{pod} KUBECONFIG={list}")).unwrap_err().to_string();
        assert!(error.contains(fault) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn goes_through_a_proxy_when_kubectl_does() {
    let desk = Desk::new("proxies");
    let (proxy, tunnels) = proxy();
    // By Go's rules this name is not loopback.
    let mut config = desk.config.clone();
    let cluster = &mut config["clusters"][0]["cluster"];
    cluster["server"] = ControlPlane::shared().url().replace("127.0.0.1", "api.localhost").into();
    cluster["tls-server-name"] = "127.0.0.1".into();
    desk.write("far", &config);
    config = desk.config.clone();
    config["clusters"][0]["cluster"]["proxy-url"] = format!("http://{proxy}").into();
    desk.write("own", &config);
    for (variables, proxied) in [
        (format!("HTTPS_PROXY=http://{proxy}"), false),
        (format!("HTTPS_PROXY={proxy} NO_PROXY=127.0.0.1,*,"), false),
        (format!("KUBECONFIG=far https_proxy={proxy} NO_PROXY=,api.localhost:1,"), true),
        (format!("KUBECONFIG=far HTTPS_PROXY=socks5://{proxy}"), true),
        ("KUBECONFIG=own NO_PROXY=*".into(), true),
    ] {
        for program in ["kubectl", "pintle"] {
            desk.run(program, &variables).unwrap();
            assert_eq!(tunnels.swap(0, Relaxed) > 0, proxied, "{variables} {program}");
        }
    }
}

#[test]
fn serves_more_namespaces_than_the_soft_limit_of_open_files_allows() {
    let desk = Desk::new("files");
    let teams: Vec<_> = (0..12).map(|_| ControlPlane::shared().namespace("team")).collect();
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"ulimit -Sn 32 && exec "$@""#, "sh"]).arg(pintle().get_program());
    command.env_clear().env("PINTLE_CACHE_DIR", cache_dir());
    let mut config = desk.config.clone();
    config["clusters"][0]["cluster"]["proxy-url"] = format!("http://{}", proxy().0).into();
    desk.write("proxied", &config);
    command.env("KUBECONFIG", desk.folder.join("proxied"));
    command.args(["run", "--plugins"]).arg(plugin("puppet"));
    for team in &teams {
        let spec = json!({"steps": [{"status": {"served": true}}]});
        team.apply(&json!({"apiVersion": "test.example/v1", "kind": "Puppet", "metadata": {"name": "a"}, "spec": spec}));
        command.args(["--namespace", team.namespace()]);
    }
    let host = Host::from_command(ControlPlane::shared(), command, ControlPlane::shared().user());
    eventually("every parent is served", || {
        assert!(host.is_running() && !host.log().contains("Too many open files"));
        teams.iter().all(|team| team.get("Puppet", "a")["status"]["served"] == true)
    });
    let open = fs::read_dir(format!("/proc/{}/fd", host.pid())).map(Iterator::count);
    assert!(open.ok().is_none_or(|open| open > 32), "the limit was never in the way");
}

/// The address of an HTTP and SOCKS5 proxy that leads only to the API server, and its count of
/// tunnels.
fn proxy() -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, tunnels) = (listener.local_addr().unwrap(), Arc::new(AtomicUsize::new(0)));
    let count = tunnels.clone();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            count.fetch_add(1, Relaxed);
            std::thread::spawn(move || tunnel(&client));
        }
    });
    (address.to_string(), tunnels)
}

fn tunnel(mut client: &TcpStream) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    if reader.fill_buf()?.first() == Some(&5) {
        // The greeting offers one method, and the request has the server's name and port.
        reader.read_exact(&mut [0; 3])?;
        client.write_all(&[5, 0])?;
        reader.read_exact(&mut [0; 5 + "api.localhost".len() + 2])?;
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    } else {
        while reader.read_line(&mut String::new())? > 2 {}
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    }
    let server = TcpStream::connect(&ControlPlane::shared().url()[8..])?;
    std::thread::scope(|scope| {
        scope.spawn(|| io::copy(&mut &server, &mut client));
        io::copy(&mut reader, &mut &server).ok();
        server.shutdown(Shutdown::Both)
    })
}
