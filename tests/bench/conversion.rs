//! The conversion webhook, against the times that Kubernetes asks of one.

use crate::Options;
use crate::host::ask;
use crate::operator::Operator;
use crate::table::Table;
use pintle_tests::*;

const OBJECT_BYTES: usize = 10_000;

/// Asks the webhook directly, over a connection that stays open, as the API server does.
pub fn measure(options: &Options) -> anyhow::Result<Table> {
    let (cluster, address) = (ControlPlane::try_start(&[])?, format!("127.0.0.1:{}", free_port()));
    let flags = [
        "--install-crds".to_owned(),
        format!("--webhook-listen={address}"),
        format!("--webhook-url=https://{address}"),
    ];
    let mut running = Operator::Pintle(vec!["etcd".into()], flags.into()).start(&cluster)?;
    running.rest(options)?;
    let crd = cluster.api().get("CustomResourceDefinition", "etcdclusters.etcd.example.com");
    let hook = &crd["spec"]["conversion"]["webhook"]["clientConfig"];

    let mut table = Table::new("The answer of the conversion webhook, for objects of 10 kB");
    let sizes = [(1, 1000, "p99 under 50 ms"), (options.parents(10_000), 10, "p99 under 6 s")];
    for (size, samples, target) in sizes {
        let objects: Vec<_> = (0..size).map(object).collect();
        let request =
            json!({"uid": "1", "desiredAPIVersion": "etcd.example.com/v1", "objects": objects});
        let review = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request});
        let is_whole = |response: &Value| {
            items(&response["convertedObjects"]).filter(|it| it["spec"]["replicas"] == 3).count()
                == size
        };
        let row = format!("A review of {size}");
        table.set(&row, "Pintle", ask(hook, &review, options.samples(samples), is_whole)?);
        table.set(&row, "Peak memory", format!("{:.0} MB", running.usage()?.peak_mb));
        table.target(&row, target);
    }
    Ok(table)
}

/// Its bulk is many short strings in the body, which cost more to convert than one long one.
fn object(index: usize) -> Value {
    let members: Vec<_> = (0..OBJECT_BYTES / 25).map(|it| format!("member-{it:015}")).collect();
    json!({
        "apiVersion": "etcd.example.com/v1alpha1", "kind": "EtcdCluster",
        "metadata": {"name": format!("db-{index}"), "namespace": "default", "uid": index.to_string()},
        "spec": {"members": 3, "image": "example.com/etcd:3.4.16", "volumeSize": "1Gi"},
        "status": {"members": members},
    })
}
