//! The steps that a puppet performs. Each is a map of one key, such as `{child: OBJECT}`, or a
//! bare word, such as `wave`.
//!
//! Reads put their answer in a variable. In any later step, a string that is `$NAME` or
//! `$NAME/json/pointer` stands for that value, and `$NAME/json/pointer|DEFAULT` has a fallback,
//! which may be another such reference. `$random`, `$now`, `$calls` and `$refusals` are always
//! set, and `{name}` within a string is the parent's name.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use pintle_sdk::Gauge;
use pintle_sdk::prelude::*;
use pintle_sdk::request::{Reply, Request};

pub const GAUGE: Gauge = Gauge::new("strings", "What the steps say").labels(&["hand"]);
const EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Step {
    Get(Target),
    /// Waits if the object is missing.
    Require(Target),
    List(Target),
    Contributed(Target),
    Availability(Target),
    /// Whether the service account `default` may get the target.
    Allows(Target),
    /// The variable gets `{status, body}`, `{pending}`, `{failed}` or `{notAllowed}`, here and in the
    /// next two. A body is JSON if it can be.
    Fetch(String, Call),
    /// A Secret's name, whose key is `value`, and what to list.
    ListRemote(String, Target),
    /// The variable has the effect's key for its name.
    Outcome(String),
    ServerVersion(String),
    Child(Value),
    CreateOnly(Value),
    Recreate(Value),
    Retain(Value),
    Adopt(Value),
    Wave,
    Keep(Target),
    Remove(Target),
    /// With no name, for all of the kind.
    Routine(Target),
    Contribute(Value),
    Amend(Target, Value),
    /// A Secret's name, whose key is `value`, and the object.
    Send(String, Value),
    /// A Pod's name and UID.
    Evict(String, Value),
    DeletePod(String, Value),
    /// A child that is recreated around its Pods, and whose claims grow.
    Stateful(Value),
    Run(Value),
    Effect(String, Call),
    Gauge(Value, f64),
    Status(Value),
    Event(Value),
    Log(Value),
    WakeAfter(u64),
    Healthy(Value),
    /// Performs the steps if the value is neither null nor false.
    If(Value, Vec<Step>),
    /// Performs the steps so many times, with `$i` and `{i}` counting.
    Repeat(u32, Vec<Step>),
    Wait(String),
    Pause,
    GiveUp,
    Fail(Value),
    Invalid(Value),
    Panic(Value),
    Spin,
    Recurse,
    /// Allocates so many mebibytes.
    Grow(usize),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Target {
    /// The variable for the answer.
    r#as: String,
    /// `v1` if left out.
    api_version: Option<String>,
    kind: String,
    namespace: Option<String>,
    name: String,
    selector: String,
    fields: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Call {
    /// GET if left out.
    method: Option<String>,
    url: String,
    pod: Option<String>,
    service: Option<String>,
    headers: BTreeMap<String, String>,
    body: String,
    credentials: Option<String>,
}

impl Call {
    fn request(&self) -> Request {
        let mut request =
            Request::new(self.method.clone().map_or("GET", |it| it.leak()), &self.url);
        (request.body, request.credentials) = (self.body.clone().into(), self.credentials.clone());
        request.headers = self.headers.clone().into_iter().collect();
        match (&self.pod, &self.service) {
            (Some(pod), _) => request.via_pod(pod),
            (_, Some(service)) => request.via_service(service),
            _ => request,
        }
    }
}

fn spell_reply(reply: Reply) -> Value {
    match reply {
        Reply::Pending => json!({"pending": true}),
        Reply::Answered { status, body } => {
            let text = || String::from_utf8_lossy(&body).into();
            json!({"status": status, "body": pintle_sdk::decode::<Value>(&body).unwrap_or_else(|_| text())})
        }
        Reply::Failed(cause) => json!({"failed": cause}),
        Reply::NotAllowed(cause) => json!({"notAllowed": cause}),
    }
}

impl Target {
    fn kind(&self) -> Kind {
        let api_version = self.api_version.clone().unwrap_or_else(|| "v1".into());
        Kind::new(api_version.leak(), self.kind.clone().leak(), "")
    }
}

/// Would count beyond one if an instance were ever used twice.
static CALLS: AtomicU32 = AtomicU32::new(0);

pub fn run<'a>(
    name: &str,
    steps: impl IntoIterator<Item = &'a Step>,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    let refusals = observed.refusals().into_iter();
    let refusals =
        refusals.map(|r| json!({"name": r.object.name, "code": r.code, "message": r.message}));
    let variables = BTreeMap::from([
        ("random".into(), observed.random_text(24).into()),
        ("now".into(), observed.now().to_string().into()),
        ("calls".into(), (CALLS.fetch_add(1, Ordering::Relaxed) + 1).into()),
        ("refusals".into(), refusals.collect()),
    ]);
    let mut stage = Stage { name, variables, observed, desired };
    steps.into_iter().try_for_each(|step| stage.perform(step))?;
    Ok(desired.complete())
}

struct Stage<'a> {
    name: &'a str,
    variables: BTreeMap<String, Value>,
    observed: &'a Observed<'a>,
    desired: &'a mut Desired,
}

impl Stage<'_> {
    fn perform(&mut self, step: &Step) -> Result<(), Halt> {
        match step {
            Step::Get(target)
            | Step::Require(target)
            | Step::List(target)
            | Step::Contributed(target)
            | Step::Availability(target)
            | Step::Allows(target) => {
                let answer = self.read(step, target)?;
                self.variables.insert(target.r#as.clone(), answer);
            }
            Step::Fetch(name, call) => {
                let reply = self.observed.fetch(&call.request(), EVERY);
                self.variables.insert(name.clone(), spell_reply(reply));
            }
            Step::ListRemote(secret, target) => {
                let fields: Vec<&str> = target.fields.iter().map(String::as_str).collect();
                let observed =
                    self.observed.in_namespace(target.namespace.as_deref().unwrap_or_default());
                let reply = observed.fields(&fields).list_remote(
                    secret,
                    "value",
                    target.kind(),
                    &target.selector,
                    EVERY,
                );
                self.variables.insert(target.r#as.clone(), spell_reply(reply));
            }
            Step::Outcome(key) => {
                self.variables.insert(key.clone(), spell_reply(self.observed.effect(key)));
            }
            Step::ServerVersion(name) => {
                self.variables.insert(name.clone(), self.observed.server_version().into());
            }
            Step::Evict(name, uid) => self.desired.evict(self.pod(name), &self.text(uid)),
            Step::DeletePod(name, uid) => self.desired.delete_pod(self.pod(name), &self.text(uid)),
            Step::Stateful(object) => {
                let object = self.fill(object);
                let set = Kind::new("apps/v1", "StatefulSet", "")
                    .named(self.text(&object["metadata"]["name"]));
                self.desired.child(object);
                self.desired.recreate_around_pods(set.clone());
                self.desired.grow_claims(set);
            }
            Step::Run(object) => self.desired.run(self.fill(object)),
            Step::Effect(key, call) => self.desired.effect(&self.spell(key), call.request()),
            Step::Gauge(hand, value) => self.desired.gauge(GAUGE, &[&self.text(hand)], *value),
            Step::Child(object) => self.child(object, Policy::default()),
            Step::CreateOnly(object) => self.child(object, Policy::CREATE_ONLY),
            Step::Recreate(object) => self.child(object, Policy::RECREATE),
            Step::Retain(object) => self.child(object, Policy::RETAIN),
            Step::Adopt(object) => self.child(object, Policy::ADOPT),
            Step::Wave => self.desired.next_wave(),
            Step::Keep(target) => self.desired.keep(self.locate(target)),
            Step::Remove(target) => self.desired.remove(self.locate(target)),
            Step::Routine(target) => {
                let name = Some(self.spell(&target.name)).filter(|name| !name.is_empty());
                self.desired.routine(target.kind(), name.as_deref());
            }
            Step::Contribute(fields) => self.desired.contribute(self.fill(fields)),
            Step::Amend(target, patch) => self.desired.amend(self.locate(target), self.fill(patch)),
            Step::Send(secret, object) => self.desired.send(secret, "value", self.fill(object)),
            Step::Status(patch) => self.desired.status(self.fill(patch)),
            Step::Event(message) => self.desired.event("Scripted", self.text(message)),
            Step::Log(message) => pintle_sdk::log(&self.text(message)),
            Step::WakeAfter(delay) => self.desired.wake_after(Duration::from_millis(*delay)),
            Step::Healthy(value) => self.desired.healthy(self.holds(value)),
            Step::If(value, steps) if self.holds(value) => {
                steps.iter().try_for_each(|s| self.perform(s))?
            }
            Step::If(..) => {}
            Step::Repeat(count, steps) => {
                for i in 0..*count {
                    self.variables.insert("i".into(), i.into());
                    steps.iter().try_for_each(|step| self.perform(step))?;
                }
            }
            Step::Wait(what) => return Err(Halt::waiting(what)),
            Step::Pause => return Err(Halt::Paused),
            Step::GiveUp => return Err(self.desired.give_up()),
            Step::Fail(cause) => return Err(Halt::Failed(self.text(cause))),
            Step::Invalid(cause) => return Err(Halt::Invalid(self.text(cause))),
            Step::Panic(message) => panic!("{}", self.text(message)),
            Step::Spin => while black_box(true) {},
            Step::Recurse => _ = recurse(0),
            Step::Grow(mebibytes) => {
                (0..*mebibytes).for_each(|_| _ = black_box(vec![1u8; 1 << 20].leak()))
            }
        }
        Ok(())
    }

    fn read(&self, step: &Step, target: &Target) -> Result<Value, Halt> {
        let fields: Vec<&str> = target.fields.iter().map(String::as_str).collect();
        let observed = match target.namespace.as_deref() {
            Some("*") => self.observed.everywhere(),
            Some(namespace) => self.observed.in_namespace(namespace),
            None => *self.observed,
        };
        let (observed, object) = (observed.fields(&fields), self.locate(target));
        Ok(match step {
            Step::List(_) => Value::Array(observed.list_as(target.kind(), &target.selector)?),
            Step::Contributed(_) => observed.contributed(&object)?.unwrap_or_default(),
            Step::Availability(_) => format!("{:?}", observed.availability(target.kind())).into(),
            Step::Allows(_) => observed.allows("default", "get", &object).into(),
            _ => match observed.get_as(target.kind(), &object.name)? {
                None if matches!(step, Step::Require(_)) => {
                    return Err(Halt::waiting(object.to_string()));
                }
                answer => answer.unwrap_or_default(),
            },
        })
    }

    fn child(&mut self, object: &Value, policy: Policy) {
        self.desired.child_with(self.fill(object), policy);
    }

    fn locate(&self, target: &Target) -> ObjectRef {
        let object = target.kind().named(self.spell(&target.name));
        object.in_namespace(target.namespace.as_deref().unwrap_or_default())
    }

    fn pod(&self, name: &str) -> ObjectRef {
        Kind::new("v1", "Pod", "").named(self.spell(name))
    }

    fn holds(&self, value: &Value) -> bool {
        !matches!(self.fill(value), Value::Null | Value::Bool(false))
    }

    fn text(&self, value: &Value) -> String {
        match self.fill(value) {
            Value::String(text) => text,
            other => other.to_string(),
        }
    }

    fn fill(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.resolve(text),
            Value::Array(items) => items.iter().map(|item| self.fill(item)).collect(),
            Value::Object(map) => {
                Value::Object(map.iter().map(|(k, v)| (self.spell(k), self.fill(v))).collect())
            }
            other => other.clone(),
        }
    }

    fn resolve(&self, text: &str) -> Value {
        let Some(reference) = text.strip_prefix('$') else { return self.spell(text).into() };
        let (path, fallback) =
            reference.split_once('|').map_or((reference, None), |(p, f)| (p, Some(f)));
        let (name, pointer) = path.split_at(path.find('/').unwrap_or(path.len()));
        let value = self.variables.get(name).and_then(|value| value.pointer(pointer));
        let value = value.filter(|value| !value.is_null()).cloned();
        value.or_else(|| fallback.map(|fallback| self.resolve(fallback))).unwrap_or_default()
    }

    fn spell(&self, text: &str) -> String {
        let i = self.variables.get("i").map(Value::to_string).unwrap_or_default();
        text.replace("{name}", self.name).replace("{i}", &i)
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}
