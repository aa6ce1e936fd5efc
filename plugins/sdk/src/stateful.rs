//! What every operator of a StatefulSet needs: its Pods as the StatefulSet sees them, claims that
//! grow, and a last Job.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use serde_json::Value;

use crate::build::{Meta, Port};
use crate::value::{items, text};
use crate::{Access, Desired, Halt, ObjectRef, Observed, Resource, selector};

/// A Pod that has not been ready for so long is stuck, even if nothing says why.
const PATIENCE: SignedDuration = SignedDuration::from_mins(15);
/// The reasons for which a container waits, and that waiting will not mend.
const HOPELESS: [&str; 7] = [
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "RunContainerError",
];
const OF_SET: [&str; 8] = [
    "/metadata/uid",
    "/metadata/generation",
    "/spec/replicas",
    "/spec/selector",
    "/spec/updateStrategy",
    "/status/observedGeneration",
    "/status/currentReplicas",
    "/status/updateRevision",
];
const OF_POD: [&str; 8] = [
    "/metadata/uid",
    "/metadata/labels",
    "/metadata/ownerReferences",
    "/metadata/creationTimestamp",
    "/metadata/deletionTimestamp",
    "/status/conditions",
    "/status/initContainerStatuses",
    "/status/containerStatuses",
];

/// All that this module needs, but for [`Access::evict`] and [`Access::run`].
pub fn access() -> [Access; 3] {
    [
        Access::to::<StatefulSet>().own().orphan(),
        Access::to::<PersistentVolumeClaim>().grow(),
        Access::to::<Pod>().delete(),
    ]
}

/// Lets one Pod at a time be evicted, of those that the metadata selects.
pub fn disruption_budget(meta: Meta) -> PodDisruptionBudget {
    let (max_unavailable, selector) = (Some(1.into_port()), Some(meta.label_selector()));
    let spec = PodDisruptionBudgetSpec { max_unavailable, selector, ..Default::default() };
    PodDisruptionBudget { metadata: meta.build(), spec: Some(spec), status: None }
}

/// A StatefulSet as it is now.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Set {
    pub replicas: u32,
    /// Whether its controller has seen its spec. Until then no Pod counts as outdated.
    pub is_observed: bool,
    /// Those that it controls, by their ordinals.
    pub pods: Vec<SetPod>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SetPod {
    pub name: String,
    pub uid: String,
    pub ordinal: u32,
    /// One that is being deleted is not.
    pub is_ready: bool,
    pub is_terminating: bool,
    /// One that is made in its place would have a newer template.
    pub is_outdated: bool,
    /// A container has failed at least three times, and is not running.
    pub keeps_crashing: bool,
    /// It is not ready, and will count as stuck after this long. That is zero if it crashes, has no
    /// image or fits on no node.
    pub stuck_in: Option<Duration>,
}

impl Observed<'_> {
    /// None if there is no such StatefulSet, as also for a moment while it is recreated.
    pub fn stateful_set(&self, name: &str) -> Result<Option<Set>, Halt> {
        let Some(set) = self.fields(&OF_SET).get_as::<Value>(StatefulSet::KIND, name)? else {
            return Ok(None);
        };
        let labels = set["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
        let labels: Vec<_> = labels.map(|(key, value)| (key.as_str(), text(value))).collect();
        let found: Vec<Value> =
            self.fields(&OF_POD).list_as(Pod::KIND, &selector::from_labels(labels))?;
        let is_observed =
            count(&set["status"]["observedGeneration"]) >= count(&set["metadata"]["generation"]);
        let mut pods = Vec::new();
        for pod in found.iter().filter_map(|pod| SetPod::of(pod, &set, is_observed, self.now())) {
            pods.insert(pods.partition_point(|it: &SetPod| it.ordinal < pod.ordinal), pod);
        }
        let replicas = set["spec"]["replicas"].as_u64().unwrap_or(1) as u32;
        Ok(Some(Set { replicas, is_observed, pods }))
    }
}

impl SetPod {
    pub fn reference(&self) -> ObjectRef {
        ObjectRef::to::<Pod>(&self.name)
    }

    fn of(pod: &Value, set: &Value, is_observed: bool, now: Timestamp) -> Option<Self> {
        let (metadata, status) = (&pod["metadata"], &pod["status"]);
        let mut owners = items(&metadata["ownerReferences"]).iter();
        owners.find(|it| it["controller"] == true && it["uid"] == set["metadata"]["uid"])?;
        let name = text(&metadata["name"]);
        let ordinal = name.rsplit_once('-')?.1.parse().ok()?;
        let condition = |sort: &str| {
            items(&status["conditions"])
                .iter()
                .find(|it| it["type"] == sort)
                .unwrap_or(&Value::Null)
        };
        let is_terminating = metadata["deletionTimestamp"].is_string();
        let is_ready = condition("Ready")["status"] == "True" && !is_terminating;

        let (strategy, revision) =
            (&set["spec"]["updateStrategy"], &set["status"]["updateRevision"]);
        // Below this ordinal, the StatefulSet would make a Pod again from its former template.
        let partition =
            match strategy["rollingUpdate"].is_null() && strategy["type"] == "RollingUpdate" {
                true => count(&set["status"]["currentReplicas"]).saturating_sub(1),
                false => count(&strategy["rollingUpdate"]["partition"]),
            };
        let own = &metadata["labels"]["controller-revision-hash"];
        let is_outdated = is_observed
            && own.is_string()
            && revision.is_string()
            && own != revision
            && u64::from(ordinal) >= partition;

        let is_hopeless = condition("PodScheduled")["reason"] == "Unschedulable"
            || containers(pod).any(|it| {
                has_crashed(it) || HOPELESS.contains(&text(&it["state"]["waiting"]["reason"]))
            });
        let times = [&metadata["creationTimestamp"], &condition("Ready")["lastTransitionTime"]];
        let since = times.into_iter().filter_map(|it| text(it).parse::<Timestamp>().ok()).max();
        let left = PATIENCE - since.map_or(SignedDuration::ZERO, |since| now.duration_since(since));
        let left = if is_hopeless { Duration::ZERO } else { left.try_into().unwrap_or_default() };
        let stuck_in = (!is_ready && !is_terminating).then_some(left);
        let (name, uid) = (name.into(), text(&metadata["uid"]).into());
        Some(Self {
            name,
            uid,
            ordinal,
            is_ready,
            is_terminating,
            is_outdated,
            keeps_crashing: keeps_crashing(pod),
            stuck_in,
        })
    }
}

impl Desired {
    /// A child whose claims grow with their templates. A change that the server refuses as immutable,
    /// as that one is, recreates it around its Pods.
    pub fn stateful_child(&mut self, set: &StatefulSet) {
        self.child(set);
        self.recreate_around_pods(set.reference());
        self.grow_claims(set.reference());
    }

    /// Deletes each Pod that is both stuck and outdated. A StatefulSet waits for such a Pod for
    /// ever, even once its template has been put right.
    pub fn replace_stuck_pods(&mut self, set: &Set) {
        for pod in set.pods.iter().filter(|pod| pod.is_outdated) {
            match pod.stuck_in {
                Some(Duration::ZERO) => {
                    self.routine(Pod::KIND, Some(&pod.name));
                    self.delete_pod(pod.reference(), &pod.uid);
                    let name = &pod.name;
                    self.event(
                        "ReplacingPod",
                        format!("the Pod {name} is stuck and outdated, so it is replaced"),
                    );
                }
                Some(delay) => self.wake_after(delay),
                None => {}
            }
        }
    }

    /// Evicts an outdated Pod as a step of a rolling update, which is routine.
    pub fn update_pod(&mut self, pod: &SetPod) {
        self.routine(Pod::KIND, Some(&pod.name));
        self.evict(pod.reference(), &pod.uid);
    }

    /// For a finalizer: runs a Job, and is [`Halt::Waiting`] until it has succeeded, or the
    /// namespace's deletion has kept it from running. One that has failed is [`Halt::Invalid`].
    pub fn run_job(&mut self, job: &Job, observed: &Observed) -> Result<(), Halt> {
        let name = job.name();
        let is_skipped = |it: &crate::Refusal| {
            (&*it.object.kind, &*it.object.name) == ("Job", name)
                && it.message.ends_with("is being terminated")
        };
        if observed.refusals().iter().any(is_skipped) {
            return Ok(());
        }
        self.run(job);
        let fields = ["/status/conditions"];
        let live: Value = observed.fields(&fields).get_as(Job::KIND, name)?.unwrap_or_default();
        let find = |sort: &str| {
            items(&live["status"]["conditions"])
                .iter()
                .find(|it| it["type"] == sort && it["status"] == "True")
        };
        match (find("Complete"), find("Failed")) {
            (Some(_), _) => Ok(()),
            (_, Some(failed)) => Err(Halt::invalid(format!(
                "the Job {name} has failed: {}; delete it to try again",
                text(&failed["message"])
            ))),
            _ => Err(Halt::waiting(format!("the Job {name} has not finished"))),
        }
    }
}

/// Whether a container of a Pod has failed at least three times, and is not running.
pub fn keeps_crashing(pod: &Value) -> bool {
    containers(pod).any(|it| has_crashed(it) && count(&it["restartCount"]) >= 2)
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    let lists = ["initContainerStatuses", "containerStatuses"];
    lists.into_iter().flat_map(|list| items(&pod["status"][list]))
}

/// Between two tries, a container that keeps crashing may show only how it ended.
fn has_crashed(container: &Value) -> bool {
    let state = &container["state"];
    state["waiting"]["reason"] == "CrashLoopBackOff"
        || (count(&state["terminated"]["exitCode"]) > 0 && count(&container["restartCount"]) > 0)
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}
