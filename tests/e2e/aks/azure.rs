//! Plays Azure Service Operator and Azure, for one AKS cluster. What Azure would refuse fails the test.

use pintle_tests::*;
use std::collections::BTreeMap;

pub const POLICY: &str = "serviceoperator.azure.com/reconcile-policy";
const FINALIZER: &str = "serviceoperator.azure.com/finalizer";
const CLUSTER: &str = "containerservice.azure.com/v1api20250801/ManagedCluster";
const POOL: &str = "containerservice.azure.com/v1api20250801/ManagedClustersAgentPool";

pub const KINDS: [&str; 8] = [
    "ResourceGroup",
    "VirtualNetwork",
    "VirtualNetworksSubnet",
    CLUSTER,
    POOL,
    "PrivateEndpoint",
    "FleetsMember",
    "Extension",
];

pub struct Azure {
    api: Api,
    /// The spec that each resource runs with, by the kind of its object and its name.
    resources: BTreeMap<(&'static str, String), Value>,
    workload: Option<ControlPlane>,
    /// Whom the exported kubeconfig is for.
    user: User,
    kubeconfig: Value,
}

impl Azure {
    pub fn new(api: &Api) -> Self {
        let workload = ControlPlane::start();
        let user = workload.user();
        let kubeconfig = workload.kubeconfig_for(&user, &workload.url());
        let (api, workload) = (api.as_manager("aso"), Some(workload));
        Self { api, resources: BTreeMap::new(), workload, user, kubeconfig }
    }

    pub fn workload(&self) -> &ControlPlane {
        self.workload.as_ref().expect("the cluster has gone away")
    }

    /// Stops the new cluster's API server for good.
    pub fn lose_workload(&mut self) {
        self.workload = None;
    }

    /// By Cluster API, which does so to a Node that has left a pool's list.
    pub fn nodes_deleted_by_others(&self) -> usize {
        let requests = self.workload().requests(&self.user);
        requests.iter().filter(|it| it.verb == "delete" && it.resource == "nodes").count()
    }

    pub fn resources(&self) -> Vec<String> {
        self.resources.keys().map(|(kind, name)| format!("{kind} {name}")).collect()
    }

    /// Its version and size.
    pub fn pool(&self, name: &str) -> Option<(&str, u64)> {
        let pool = self.resources.get(&(POOL, name.into()))?;
        Some((text(&pool["orchestratorVersion"]), pool["count"].as_u64()?))
    }

    pub fn pool_count(&self) -> usize {
        self.of_kind(POOL).count()
    }

    pub fn autoscale(&mut self, name: &str, count: u64) {
        let pool = self.resources.get_mut(&(POOL, name.into())).unwrap();
        assert_eq!(pool["enableAutoScaling"], true);
        pool["count"] = count.into();
    }

    /// Takes each object one step further. A write that meets a change is made next time.
    pub fn tend(&mut self) {
        for kind in KINDS {
            for object in self.api.list(kind) {
                if !object["metadata"]["deletionTimestamp"].is_null() {
                    self.delete(kind, &object);
                } else if self.claim(kind, &object) {
                    self.put(kind, &object);
                    self.report(kind, &object);
                }
            }
        }
        self.run_nodes();
    }

    /// Whether the object has its finalizer. It gets that together with a reference to its owner.
    fn claim(&self, kind: &str, object: &Value) -> bool {
        let (metadata, mut owners) = (&object["metadata"], Vec::new());
        if items(&metadata["finalizers"]).any(|it| it == FINALIZER) {
            return true;
        }
        owners.extend(items(&metadata["ownerReferences"]).cloned());
        if let Some(name) = object["spec"]["owner"]["name"].as_str() {
            let above = match kind {
                POOL => CLUSTER,
                "VirtualNetworksSubnet" => "VirtualNetwork",
                _ => "ResourceGroup",
            };
            let Value::Object(owner) = self.api.get(above, name) else { unreachable!() };
            let (version, kind, uid) =
                (&owner["apiVersion"], &owner["kind"], &owner["metadata"]["uid"]);
            owners.push(json!({"apiVersion": version, "kind": kind, "name": name, "uid": uid}));
        }
        self.patch(
            kind,
            object,
            "",
            json!({"metadata": {"finalizers": [FINALIZER], "ownerReferences": owners}}),
        );
        false
    }

    fn put(&mut self, kind: &'static str, object: &Value) {
        let is_seen = |it: &Value| {
            it["status"] == "True" && it["observedGeneration"] == object["metadata"]["generation"]
        };
        if !is_managed(object) || items(&object["status"]["conditions"]).any(is_seen) {
            return;
        }
        let (key, mut spec) = (key(kind, object), object["spec"].clone());
        let present = self.resources.get(&key).cloned();
        if kind == CLUSTER && present.is_none() {
            assert!(items(&spec["agentPoolProfiles"]).any(|pool| pool["mode"] == "System"));
            let pools = items(&spec["agentPoolProfiles"]).inspect(|pool| assert_in_range(pool));
            self.resources.extend(pools.map(|it| ((POOL, text(&it["name"]).into()), it.clone())));
            let export = &spec["operatorSpec"]["secrets"]["adminCredentials"];
            self.api.apply(&json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": export["name"]},
                "stringData": {text(&export["key"]): self.kubeconfig.to_string()},
            }));
        }
        if kind == POOL {
            let (_, cluster) = self.of_kind(CLUSTER).next().expect("a pool needs its cluster");
            let (version, limit) =
                (text(&spec["orchestratorVersion"]), text(&cluster["kubernetesVersion"]));
            assert!(version <= limit, "a pool of {version} under a control plane of {limit}");
            if spec["count"].is_null() {
                spec["count"] = present.expect("a new pool needs a count")["count"].take();
            }
            assert_in_range(&spec);
        }
        self.resources.insert(key, spec);
    }

    fn report(&self, kind: &'static str, object: &Value) {
        let resource = self.resources.get(&key(kind, object));
        let mut status = match (kind, resource) {
            (CLUSTER, Some(spec)) => json!({
                "fqdn": "harbour.azmk8s.example",
                "currentKubernetesVersion": spec["kubernetesVersion"],
                "agentPoolProfiles": self.of_kind(POOL).map(|(name, _)| json!({"name": name})).collect::<Value>(),
            }),
            (POOL, Some(spec)) => json!({
                "count": spec["count"],
                "enableAutoScaling": spec["enableAutoScaling"],
                "currentOrchestratorVersion": spec["orchestratorVersion"],
            }),
            ("ResourceGroup" | "VirtualNetwork", Some(spec)) => json!({"tags": spec["tags"]}),
            _ => json!({}),
        };
        let (ready, reason) = if resource.is_some() {
            ("True", "Succeeded")
        } else {
            ("False", "AzureResourceNotFound")
        };
        // One that was only looked at has yet to be sent.
        let generation =
            if is_managed(object) { &object["metadata"]["generation"] } else { &json!(0) };
        status["conditions"] = json!([{
            "type": "Ready",
            "status": ready,
            "reason": reason,
            "observedGeneration": generation,
            "lastTransitionTime": object["metadata"]["creationTimestamp"],
        }]);
        if status != object["status"] {
            self.patch(kind, object, "/status", json!({"status": status}));
        }
    }

    fn delete(&mut self, kind: &'static str, object: &Value) {
        if is_managed(object) && self.resources.remove(&key(kind, object)).is_some() {
            match kind {
                CLUSTER => self.resources.retain(|(kind, _), _| *kind != POOL),
                POOL => {
                    let mut pools = self.of_kind(POOL);
                    assert!(pools.any(|(_, it)| it["mode"] == "System"), "the last System pool");
                }
                _ => {}
            }
        }
        self.patch(kind, object, "", json!({"metadata": {"finalizers": null}}));
    }

    /// Gives each pool its Nodes.
    fn run_nodes(&self) {
        let Some(api) = self.workload.as_ref().map(ControlPlane::api) else { return };
        let mut live: BTreeMap<_, _> = api
            .list("Node")
            .into_iter()
            .map(|it| (text(&it["metadata"]["name"]).to_owned(), it))
            .collect();
        for (pool, spec) in self.of_kind(POOL) {
            let version = format!("v{}", text(&spec["orchestratorVersion"]));
            for name in (0..spec["count"].as_u64().unwrap()).map(|index| format!("{pool}-{index}"))
            {
                let node = live.remove(&name).unwrap_or_else(|| {
                    api.create(&json!({
                        "apiVersion": "v1",
                        "kind": "Node",
                        "metadata": {"name": name, "labels": {"kubernetes.azure.com/agentpool": pool}},
                        "spec": {"providerID": format!("azure:///{name}")},
                    }))
                });
                if node["status"]["nodeInfo"]["kubeletVersion"] != version {
                    let ready = json!([{"type": "Ready", "status": "True"}]);
                    let status =
                        json!({"nodeInfo": {"kubeletVersion": version}, "conditions": ready});
                    api.set_status("Node", &name, &status);
                }
            }
        }
        for name in live.keys() {
            let _ = api.request("DELETE", &api.path("Node", name).unwrap(), None);
        }
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = (&String, &Value)> {
        let found = self.resources.iter().filter(move |((other, _), _)| *other == kind);
        found.map(|((_, name), spec)| (name, spec))
    }

    fn patch(&self, kind: &str, object: &Value, subresource: &str, mut patch: Value) {
        patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
        let name = format!("{}{subresource}", text(&object["metadata"]["name"]));
        let written = self.api.try_patch(kind, &name, &patch);
        assert!(matches!(written, Ok(_) | Err(ApiError { code: 404 | 409, .. })), "{written:?}");
    }
}

fn assert_in_range(pool: &Value) {
    let [least, count, most] = ["minCount", "count", "maxCount"].map(|it| pool[it].as_u64());
    assert!(most.is_none() || least <= count && count <= most, "beyond its autoscaler: {pool}");
}

fn key(kind: &'static str, object: &Value) -> (&'static str, String) {
    (kind, text(&object["spec"]["azureName"]).into())
}

fn is_managed(object: &Value) -> bool {
    object["metadata"]["annotations"][POLICY] == "manage"
}
