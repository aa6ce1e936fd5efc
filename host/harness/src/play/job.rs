//! The Job controller, with no pause between tries, and one Pod at a time.

use serde_json::{Value, json};

use super::*;

pub(super) fn play(turn: &mut Turn, job: &Value) {
    let (spec, pods) = (&job["spec"], turn.controlled(job, "Pod"));
    let has_ended = items(&job["status"]["conditions"])
        .iter()
        .any(|it| it["type"] == "Complete" || it["type"] == "Failed");
    if has_ended || spec["suspend"] == true {
        return;
    }
    let count =
        |phase: &str| pods.iter().filter(|pod| pod["status"]["phase"] == phase).count() as u64;
    let (succeeded, failed) = (count("Succeeded"), count("Failed"));
    let active = pods.len() as u64 - succeeded - failed;
    let started = job["status"]["startTime"].as_str().unwrap_or(turn.now);
    let ready = pods.iter().filter(|pod| is_ready(pod)).count();
    let mut status = json!({"startTime": started, "active": active, "ready": ready, "succeeded": succeeded, "failed": failed});
    let end = |sorts: [&str; 2], reason: &str, message: &str| -> Value {
        let conditions = sorts.map(|sort| {
            let mut condition = turn.condition(job, sort, true, reason);
            condition["message"] = message.into();
            condition
        });
        json!(conditions)
    };
    if succeeded >= spec["completions"].as_u64().unwrap_or(1) {
        status["completionTime"] = turn.now.max(started).into();
        status["conditions"] = end(
            ["SuccessCriteriaMet", "Complete"],
            "CompletionsReached",
            "enough Pods have succeeded",
        );
    } else if failed > spec["backoffLimit"].as_u64().unwrap_or(6) {
        status["conditions"] =
            end(["FailureTarget", "Failed"], "BackoffLimitExceeded", "too many Pods have failed");
    } else if active == 0 {
        let labels = json!({"job-name": name(job), "batch.kubernetes.io/job-name": name(job)});
        let is_free = |free: &String| !turn.beside(job, "Pod").any(|pod| name(pod) == free);
        let free =
            (0..).map(|index| format!("{}-{index}", name(job))).find(is_free).unwrap_or_default();
        turn.moves.push(Move::Create(new_pod(job, &spec["template"], &free, labels)));
    }
    turn.report(job, status);
}
