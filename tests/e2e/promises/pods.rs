//! A plugin removes only the Pod that it names by UID, and only one of its parent's workloads.

use pintle_tests::eventually;

use super::*;

fn stage(topic: &str) -> Stage {
    Stage::on(ControlPlane::with_workloads(), topic, &json!({"config": {"stateful": true}}))
}

#[test]
fn only_a_pod_of_the_parents_workload_goes_and_only_by_its_uid() {
    let stage = stage("removal");
    let (api, db) = (&stage.api, json!({"child": stateful_set("db", 2, "1Gi")}));
    let web = json!({"child": deployment("web", "web")});
    api.apply(&stateful_set("theirs", 1, "1Gi"));
    stage.script(json!([db, web]));
    let [first, second, theirs] = ["db-0", "db-1", "theirs-0"].map(|name| stage.start_pod(name));
    let is_web = |pod: &Value| pod["metadata"]["labels"]["app"] == "web";
    let served = eventually_some("web has a Pod", || api.list("Pod").into_iter().find(is_web));
    let name = text(&served["metadata"]["name"]);

    for verb in ["evict", "deletePod"] {
        let refusal = json!({"status": {"refused": "$refusals/0/name", "verb": verb}});
        stage.script(json!([db, web, {verb: ["theirs-0", uid(&theirs)]}, {verb: ["db-0", uid(&second)]}, refusal]));
        api.wait("Puppet", "p", |it| {
            it["status"]["verb"] == verb && it["status"]["refused"] == "theirs-0"
        });
        assert_eq!(uid(&api.get("Pod", "theirs-0")), uid(&theirs));
        assert_eq!(uid(&api.get("Pod", "db-0")), uid(&first));
    }

    stage.script(json!([db, web, {"evict": ["db-0", uid(&first)]}, {"deletePod": ["db-1", uid(&second)]}, {"evict": [name, uid(&served)]}]));
    api.wait("Pod", "db-0", |new| uid(new) != uid(&first));
    api.wait("Pod", "db-1", |new| uid(new) != uid(&second));
    api.wait_gone("Pod", name);
    stage.host.assert_silent();
}

#[test]
fn an_eviction_waits_for_the_disruption_budget_and_holds_the_later_waves() {
    let stage = stage("budget");
    let (api, db) = (&stage.api, json!({"child": stateful_set("db", 2, "1Gi")}));
    stage.script(json!([db]));
    let pod = stage.start_pod("db-0");
    let spec = json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": "db"}}});
    api.apply(&json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "db"}, "spec": spec}));
    api.wait("PodDisruptionBudget", "db", |it| it["status"]["currentHealthy"] == 1);

    stage.script(json!([db, {"evict": ["db-0", uid(&pod)]}, "wave", {"child": map("after", "1")}]));
    assert_eq!(stage.event("disruption budget")["reason"], "EvictionBlocked");
    assert_eq!(uid(&api.get("Pod", "db-0")), uid(&pod));
    assert_eq!(api.find("ConfigMap", "after"), None);

    stage.start_pod("db-1");
    stage.holds("after", "1");
    api.wait("Pod", "db-0", |new| uid(new) != uid(&pod));
}

#[test]
fn the_brake_stops_the_removal_of_a_pod_unless_it_is_routine() {
    let cluster = ControlPlane::with_workloads();
    cluster.install_crds("puppet");
    let (api, spec) = (
        cluster.namespace("brake"),
        json!({"config": {"stateful": true}, "limits": {"brakeParents": 0}}),
    );
    let host = cluster.host().plugin("puppet").spec("puppet", &spec).namespace(api.namespace());
    let stage = Stage { host: host.env("POD_NAMESPACE", api.namespace()).start(), api };
    let api = &stage.api;
    let parents = [("evict", "a"), ("deletePod", "b"), ("evict", "routine")];
    for (verb, name) in parents {
        let steps = json!([
            {"child": stateful_set(name, 1, "1Gi")},
            {"get": {"as": "order", "kind": "ConfigMap", "name": name}},
            {"routine": {"kind": "Pod", "name": "routine-0"}},
            {"if": ["$order", [{verb: ["{name}-0", "$order/data/value"]}]]},
        ]);
        stage.parent("Puppet", name, json!({"steps": steps}));
    }
    let pods = parents.map(|(_, name)| stage.start_pod(&format!("{name}-0")));
    stage.host.settle();

    for ((_, name), pod) in parents.iter().zip(&pods) {
        api.apply(&map(name, uid(pod)));
    }
    api.wait("Pod", "routine-0", |new| uid(new) != uid(&pods[2]));
    for (name, pod) in ["a", "b"].iter().zip(&pods) {
        eventually("it is braked", || {
            api.events(name).iter().any(|it| it["reason"] == "DeletionBraked")
        });
        assert_eq!(uid(&api.get("Pod", &format!("{name}-0"))), uid(pod));
    }
}
