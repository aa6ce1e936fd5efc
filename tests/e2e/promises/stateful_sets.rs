//! A StatefulSet is recreated with its Pods running, and its claims only ever grow.

use super::*;

#[test]
fn it_is_recreated_around_its_pods_and_its_claims_grow_and_never_shrink() {
    let stage =
        Stage::on(ControlPlane::with_workloads(), "grow", &json!({"config": {"stateful": true}}));
    let api = &stage.api;
    let class = |allows: bool| {
        api.apply(&json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "elastic"},
            "provisioner": "example.com/disk", "allowVolumeExpansion": allows,
        }))
    };
    let bind = |name: &str| {
        stage.exists("PersistentVolumeClaim", name);
        api.set_status(
            "PersistentVolumeClaim",
            name,
            &json!({"phase": "Bound", "capacity": {"storage": "1Gi"}}),
        )
    };
    let size = |claim: &Value| claim["spec"]["resources"]["requests"]["storage"].clone();
    let resize = |wanted: &str| {
        stage.script(json!([{"stateful": stateful_set("db", 2, wanted)}, "wave", {"child": map("after", wanted)}]));
        stage.holds("after", wanted);
        let set = api
            .wait("StatefulSet", "db", |it| size(&it["spec"]["volumeClaimTemplates"][0]) == wanted);
        ["db-0", "db-1"].map(|name| {
            let pod = api
                .wait("Pod", name, |it| it["metadata"]["ownerReferences"][0]["uid"] == uid(&set));
            uid(&pod).to_owned()
        })
    };
    class(true);
    let pods = resize("1Gi");
    // It has the name of one of the set's claims, and not the labels.
    let spec = &stateful_set("db", 1, "1Gi")["spec"]["volumeClaimTemplates"][0]["spec"];
    api.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data-db-7"}, "spec": spec}));
    let claims = ["data-db-0", "data-db-1", "data-db-7"];
    let sizes = || claims.map(|name| size(&api.get("PersistentVolumeClaim", name)));
    bind("data-db-0");
    bind("data-db-7");

    assert_eq!(resize("2Gi"), pods);
    api.wait("PersistentVolumeClaim", "data-db-0", |it| size(it) == "2Gi");
    bind("data-db-1");
    api.wait("PersistentVolumeClaim", "data-db-1", |it| size(it) == "2Gi");

    assert_eq!(resize("1500Mi"), pods);
    stage.host.settle();
    assert_eq!(sizes(), ["2Gi", "2Gi", "1Gi"]);

    class(false);
    assert_eq!(resize("3Gi"), pods);
    assert_eq!(stage.event("data-db-0 cannot grow to 3Gi")["reason"], "ClaimNotGrown");
    assert_eq!(sizes(), ["2Gi", "2Gi", "1Gi"]);

    // A new StatefulSet with another selector would leave the Pods behind.
    let set = api.get("StatefulSet", "db");
    let moved =
        with(stateful_set("db", 2, "3Gi"), json!({"spec": deployment("db", "moved")["spec"]}));
    stage.script(json!([{"stateful": moved}]));
    stage.event("its selector would change");
    assert_eq!(uid(&api.get("StatefulSet", "db")), uid(&set));
}
