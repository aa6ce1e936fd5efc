//! A management cluster: Cluster API, the schemas of Azure Service Operator, and our CRDs.

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::*;
use std::fs;
use std::path::Path;

/// The CRDs of Cluster API that its controllers of clusters, pools and classes read.
const CLUSTER_API: [&str; 10] = [
    "cluster.x-k8s.io_clusters",
    "cluster.x-k8s.io_clusterclasses",
    "cluster.x-k8s.io_machinedeployments",
    "cluster.x-k8s.io_machinehealthchecks",
    "cluster.x-k8s.io_machinepools",
    "cluster.x-k8s.io_machines",
    "cluster.x-k8s.io_machinesets",
    "runtime.cluster.x-k8s.io_extensionconfigs",
    "bootstrap.cluster.x-k8s.io_kubeadmconfigs",
    "bootstrap.cluster.x-k8s.io_kubeadmconfigtemplates",
];

/// Those of Azure Service Operator, each with its versions, of which the first is stored.
const AZURE: [(&str, &[&str]); 8] = [
    ("resources.azure.com_resourcegroups", &["v1api20200601"]),
    ("network.azure.com_virtualnetworks", &["v1api20201101"]),
    ("network.azure.com_virtualnetworkssubnets", &["v1api20201101"]),
    ("network.azure.com_privateendpoints", &["v1api20220701"]),
    ("containerservice.azure.com_managedclusters", &["v1api20250801", "v20251002preview"]),
    (
        "containerservice.azure.com_managedclustersagentpools",
        &["v1api20250801", "v20251002preview"],
    ),
    ("containerservice.azure.com_fleetsmembers", &["v1api20250301"]),
    ("kubernetesconfiguration.azure.com_extensions", &["v1api20230501"]),
];

/// Returns Cluster API's process.
pub fn set_up(cluster: &ControlPlane) -> Process {
    let api = cluster.api();
    for name in CLUSTER_API {
        let mut crd = fetched(format!("{name}.yaml")).remove(0);
        // The older versions would need its conversion webhooks.
        crd["spec"]["versions"].as_array_mut().unwrap().retain(|it| it["storage"] == true);
        crd["metadata"]["labels"] = json!({"cluster.x-k8s.io/v1beta2": "v1beta2"});
        api.create(&crd);
    }
    for (name, versions) in AZURE {
        let mut crds = versions.iter().map(|it| fetched(format!("{it}/{name}.yaml")).remove(0));
        let mut crd = crds.next().unwrap();
        for mut other in crds {
            let mut version = other["spec"]["versions"][0].take();
            version["storage"] = false.into();
            crd["spec"]["versions"].as_array_mut().unwrap().push(version);
        }
        api.create(&crd);
    }
    cluster.install_crds("aks");

    let port = free_port();
    let mut command = cluster.command("cluster-api");
    command.arg(format!("--webhook-port={port}")).arg("--webhook-cert-dir").arg(cluster.folder());
    let process = Process::spawn(&mut command, &cluster.folder().join("cluster-api.log")).unwrap();
    eventually("Cluster API serves its webhooks", || {
        assert!(process.is_running(), "{}", process.tail(20));
        std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    let authority = BASE64_STANDARD.encode(fs::read(cluster.folder().join("ca.crt")).unwrap());
    for mut configuration in fetched("manifests.yaml") {
        let webhooks = configuration["webhooks"].as_array_mut().unwrap();
        let served = ["clusters", "clusterclasses", "machinepools"];
        webhooks.retain(|it| served.contains(&text(&it["rules"][0]["resources"][0])));
        for client in webhooks.iter_mut().map(|webhook| &mut webhook["clientConfig"]) {
            let url = format!("https://127.0.0.1:{port}{}", text(&client["service"]["path"]));
            *client = json!({"url": url, "caBundle": authority});
        }
        api.create(&configuration);
    }
    process
}

fn fetched(name: impl AsRef<Path>) -> Vec<Value> {
    let file = repo().join("target/tools/cluster-api").join(name);
    let missing = |_| panic!("{} is missing; run `cargo xtask setup`", file.display());
    documents(&fs::read(&file).unwrap_or_else(missing))
}

pub fn documents(yaml: &[u8]) -> Vec<Value> {
    let documents = pintle_manager::yaml::documents("a manifest", yaml).unwrap();
    documents.into_iter().map(|document| document.value).collect()
}
