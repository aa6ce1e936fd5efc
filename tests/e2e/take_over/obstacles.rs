//! What keeps an operator from being stopped.

use super::*;

#[test]
fn an_operator_that_something_would_start_again_is_left_alone() {
    let stage = Stage::new(&["loki"]);
    let (team, operators) = (&stage.team, &stage.operators);
    stage.pintle("take-over loki", 1, &["the Loki operator was not found", "--operator"]);
    let file = "featureGates:\n  httpEncryption: true\n  openshift: {dashboards: true}\nmetrics: {secure: false}\n";
    operators.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"manager.yaml": file}}));
    let container = json!({
        "image": "docker.io/grafana/loki-operator@sha256:0",
        "args": ["--config=manager.yaml"],
        "volumeMounts": [{"name": "settings", "mountPath": "/manager.yaml", "subPath": "manager.yaml"}],
    });
    stage.deploy(
        "loki",
        container,
        json!([{"name": "settings", "configMap": {"name": "settings"}}]),
    );
    let carried = [
        "httpEncryption: true",
        "lokiStackGateway: false",
        "observatorium/api:latest",
        "featureGates.openshift.dashboards",
    ];
    stage.pintle("take-over loki", 0, &carried);

    let refuses = |parts: &[&str]| {
        _ = stage.pintle("take-over loki --apply", 1, &[parts, &["nothing was changed"]].concat())
    };
    let mark =
        |metadata: Value| operators.patch("Deployment", "loki", &json!({"metadata": metadata}));
    let make = |api_version: &str, kind: &str, plural: &str, mut object: Value| {
        team.apply(&stand_in(api_version, kind, plural));
        json_patch::merge(
            &mut object,
            &json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "loki"}}),
        );
        eventually_some("the kind is served", || operators.try_apply(&object).ok())
    };
    let version = make(
        "operators.coreos.com/v1alpha1",
        "ClusterServiceVersion",
        "clusterserviceversions",
        json!({}),
    );
    let resources = json!([{"kind": "Deployment", "namespace": NAMESPACE, "name": "loki"}]);
    let application =
        json!({"spec": {"syncPolicy": {"automated": {}}}, "status": {"resources": resources}});
    make("argoproj.io/v1alpha1", "Application", "applications", application);
    make("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "kustomizations", json!({}));
    let flux = json!({"kustomize.toolkit.fluxcd.io/name": "loki", "kustomize.toolkit.fluxcd.io/namespace": NAMESPACE});
    mark(json!({"ownerReferences": controlled_by(&version), "labels": flux}));
    refuses(&[
        "delete its Subscription",
        "spec.syncPolicy.automated",
        "flux suspend kustomization loki",
    ]);

    mark(json!({"ownerReferences": null}));
    operators.patch("Application", "loki", &json!({"spec": {"syncPolicy": null}}));
    operators.patch("Kustomization", "loki", &json!({"spec": {"suspend": true}}));
    stage.pintle("take-over loki", 0, &[]);

    operators.delete("Application", "loki");
    mark(
        json!({"annotations": {"argocd.argoproj.io/tracking-id": "loki:apps/Deployment:operators/loki"}}),
    );
    refuses(&["Argo CD deploys the operator", "--assume-unmanaged"]);
    stage.pintle("take-over loki --assume-unmanaged", 0, &[]);

    let crd = "lokistacks.loki.grafana.com";
    let mut versions = team.get("CustomResourceDefinition", crd)["spec"]["versions"].take();
    let old = json!({"name": "v1beta1", "served": false, "storage": false, "schema": versions[0]["schema"]});
    versions.as_array_mut().unwrap().push(old);
    let client = json!({"service": {"namespace": NAMESPACE, "name": "loki"}});
    let conversion = json!({"strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]}});
    team.patch(
        "CustomResourceDefinition",
        crd,
        &json!({"spec": {"versions": versions, "conversion": conversion}}),
    );
    team.set_status("CustomResourceDefinition", crd, &json!({"storedVersions": ["v1beta1", "v1"]}));
    let storage = json!({"secret": {"name": "absent", "type": "s3"}, "schemas": [{"version": "v13", "effectiveDate": "2024-04-01"}]});
    let spec = json!({"size": "1x.demo", "storageClassName": "standard", "storage": storage});
    team.apply(&json!({"apiVersion": "loki.grafana.com/v1", "kind": "LokiStack", "metadata": {"name": "logs"}, "spec": spec}));
    refuses(&[
        "may have objects stored as v1beta1",
        "logs would not be served in full",
        "pintle.dev/paused=true",
    ]);

    assert_eq!(operators.get("Deployment", "loki")["spec"]["replicas"], 2);
    assert!(team.find("Plugin", "loki").is_none());
}

#[test]
fn an_operator_that_has_other_work_is_left_alone() {
    let stage = Stage::new(&["glance", "aks"]);
    let team = &stage.team;
    let capz = json!({"image": "registry.example/cluster-api-azure-controller:v1.26.0", "args": ["--watch-filter=blue"]});
    stage.deploy("capz", capz, Value::Null);
    stage.pintle("take-over aks", 0, &["watchFilter: blue", "*.azmk8s.io"]);
    let api_version = "infrastructure.cluster.x-k8s.io/v1alpha1";
    team.apply(&stand_in(api_version, "AzureASOManagedCluster", "azureasomanagedclusters"));
    let other = json!({"apiVersion": api_version, "kind": "AzureASOManagedCluster", "metadata": {"name": "west"}});
    eventually_some("the kind is served", || team.try_apply(&other).ok());
    stage.pintle("take-over aks --apply", 1, &["/west needs CAPZ"]);

    let image = json!({"image": "quay.io/openstack-k8s-operators/openstack-operator:latest"});
    for name in ["openstack", "init"] {
        stage.deploy(name, image.clone(), Value::Null);
    }
    stage.pintle("take-over glance", 1, &["operators/init and operators/openstack; choose one"]);
    let label = json!({"metadata": {"labels": {"openstack.org/operator-name": "openstack-init"}}});
    stage.operators.patch("Deployment", "init", &label);
    let on = json!({"enabled": true});
    team.apply(&json!({
        "apiVersion": "core.openstack.org/v1beta1",
        "kind": "OpenStackControlPlane",
        "metadata": {"name": "cloud", "finalizers": ["openstack.org/openstackcontrolplane"]},
        "spec": {"secret": "s", "storageClass": "c", "keystone": on, "cinder": on, "heat": {"enabled": false}},
    }));
    let said = ["has other services enabled (cinder)", "remove the finalizer openstack.org/"];
    stage.pintle("take-over glance --apply", 1, &said);
    assert!(team.list("Plugin").is_empty());
}
