//! The host beside mutating admission, and beside a CRD that is not its own.
//!
//! A MutatingAdmissionPolicy changes an object at the same point as a webhook, and needs no server.

use pintle_tests::eventually;

use super::*;

/// Moves each container's image to a mirror and gives it a limit, in Deployments of this name.
fn mirror(api: &Api, name: &str, operations: &[&str]) {
    let expression = "Object{spec: Object.spec{template: Object.spec.template{spec: Object.spec.template.spec{
        containers: object.spec.template.spec.containers.map(c, Object.spec.template.spec.containers{
            name: c.name,
            image: c.image.startsWith('mirror.example/') ? c.image : 'mirror.example/' + c.image,
            resources: Object.spec.template.spec.containers.resources{limits: {'memory': '1Gi'}}})}}}}";
    let (version, metadata) = ("admissionregistration.k8s.io/v1beta1", json!({"name": name}));
    let rule = json!({"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": operations});
    api.apply(&json!({"apiVersion": version, "kind": "MutatingAdmissionPolicy", "metadata": metadata, "spec": {
        "matchConstraints": {"resourceRules": [rule]},
        "matchConditions": [{"name": "named", "expression": format!("object.metadata.name == '{name}'")}],
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}],
    }}));
    api.apply(&json!({"apiVersion": version, "kind": "MutatingAdmissionPolicyBinding", "metadata": metadata, "spec": {"policyName": name}}));
    let is_mirrored = |tried: Value| tried.to_string().contains("mirror.example/");
    eventually("the policy holds", || api.dry_run(&deployment(name, name)).is_ok_and(is_mirrored));
}

#[test]
fn a_sidecar_rests_under_a_mutation_and_a_restart_keeps_one_made_on_create() {
    let cluster = ControlPlane::start_with(&[
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ]);
    cluster.install_crds("jaeger");
    let api = cluster.namespace("mutated");
    mirror(&api, "traces", &["CREATE"]);
    mirror(&api, "shop", &["CREATE", "UPDATE"]);
    api.apply_yaml(
        "{apiVersion: jaegertracing.io/v1, kind: Jaeger, metadata: {name: traces}, spec: {}}",
    );
    let traced =
        json!({"metadata": {"annotations": {"sidecar.jaegertracing.io/inject": "traces"}}});
    api.apply(&with(deployment("shop", "shop"), traced));
    let mut host = cluster.host().product("jaeger").namespace(api.namespace()).start();
    api.wait("Deployment", "shop", |shop| {
        shop["spec"]["template"]["spec"]["containers"][1].is_object()
    });
    let writes = host.settle();
    assert!(writes.iter().filter(|write| write.name == "shop").count() <= 3, "{writes:#?}");

    let specs = || ["traces", "shop"].map(|name| api.get("Deployment", name)["spec"].clone());
    let (before, service) = (specs(), api.get("Service", "traces-query"));
    assert!(before[0].to_string().contains("mirror.example/"));
    host.kill();
    api.delete("Service", "traces-query");
    host.restart();
    api.wait("Service", "traces-query", |new| uid(new) != uid(&service));
    host.settle();
    assert_eq!(specs(), before);
}

#[test]
fn a_parent_with_no_status_subresource_comes_to_rest() {
    let cluster = ControlPlane::start();
    let mut crd = pintle_tests::crds("website").remove(0);
    let subresources = crd["spec"]["versions"][0]["subresources"].take();
    let api = cluster.namespace("in-place");
    api.apply(&crd);
    let site = json!({"apiVersion": "example.com/v1", "kind": "Website", "metadata": {"name": "site"}, "spec": {}});
    eventually("Websites are served", || api.try_apply(&site).is_ok());
    let host = cluster.host().plugin("website").namespace(api.namespace()).start();
    let is_current = |site: &Value| {
        site["status"]["conditions"][0]["observedGeneration"] == site["metadata"]["generation"]
    };
    api.wait("Website", "site", is_current);
    host.settle();
    assert_eq!(api.get("Website", "site")["metadata"]["generation"], 2);

    crd["spec"]["versions"][0]["subresources"] = subresources;
    api.apply(&crd);
    api.patch("Website", "site", &json!({"spec": {"replicas": 2}}));
    api.wait("Website", "site", is_current);
}
