//! Carries a plan out, step by step.

use std::process::ExitCode;

use anyhow::{bail, ensure};
use pintle_manager::rollout::{self, ENTRY_LABEL};
use pintle_model::json;
use pintle_model::marks::CONTESTED_ANNOTATION;
use serde_json::{Value, json};

use super::check::{self, Snapshot};
use super::cluster::Cluster;
use super::plan::Plan;
use super::{hosts, journal, webhooks};
use crate::common::{Exit, print_lines};

pub async fn run(plan: &Plan<'_>, cluster: &Cluster) -> Exit {
    let Plan { former, operator, parents, .. } = plan;
    let before = Snapshot::take(plan, cluster).await?;
    let note = json!({"metadata": {"annotations": {journal::ANNOTATION: json!(plan.journal).to_string()}}});
    if plan.has_started {
        cluster.edit(&cluster.plugin, |_| note.clone()).await?;
    } else {
        print_lines(["Installing the Plugin, suspended"])?;
        install(plan, note, cluster).await?;
    }
    // An operator may count on its own webhooks for what it writes, so those go only after it.
    if !former.keeps_running {
        print_lines([format!("Stopping {}", operator.key)])?;
        operator.stop(cluster).await?;
    }
    for configuration in &plan.webhooks {
        print_lines([format!("Removing its webhooks from {}", webhooks::key_of(configuration))])?;
        webhooks::remove(cluster, configuration).await?;
    }

    let (hand_overs, first): (Vec<_>, Vec<_>) =
        plan.proposal.edits.iter().partition(|it| it.hands_over);
    for edit in first {
        cluster.edit(&parents[edit.parent].0, |parent| edit.patch(parent)).await?;
    }
    for (key, _) in parents.iter().filter(|(_, it)| is_contested(it)) {
        cluster
            .edit(key, |_| json!({"metadata": {"annotations": {CONTESTED_ANNOTATION: null}}}))
            .await?;
    }
    if !plan.has_started {
        print_lines(["Starting the plugin"])?;
        cluster.edit(&cluster.plugin, |_| hosts::yield_to(None)).await?;
    }
    hosts::await_rollout(cluster).await?;
    for edit in hand_overs {
        let key = &parents[edit.parent].0;
        print_lines([format!("Handing {key} over")])?;
        cluster.edit(key, |parent| edit.patch(parent)).await?;
        check::await_parent(plan, key, cluster).await?;
    }

    print_lines(["Checking the result"])?;
    for finding in &plan.report.parents {
        check::await_parent(plan, &finding.parent, cluster).await?;
    }
    let is_stopped = cluster.get(&operator.key).await?.is_none_or(|it| it["spec"]["replicas"] == 0);
    ensure!(
        former.keeps_running || is_stopped,
        "something has started {} again; stop that",
        operator.key
    );
    let (lines, is_as_planned) = before.compare(cluster).await?;
    print_lines(lines)?;
    Ok(if is_as_planned { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Ends once a host is known to be able to run it.
async fn install(plan: &Plan<'_>, mut patch: Value, cluster: &Cluster) -> anyhow::Result<()> {
    let (key, name) = (&cluster.plugin, plan.plugin.name());
    json_patch::merge(&mut patch, &hosts::yield_to(Some(&plan.former.name)));
    json_patch::merge(&mut patch["spec"], &plan.spec());
    let replace = |live: &Value| {
        let mut patch = patch.clone();
        patch["spec"] = json::merge_diff(&live["spec"], &patch["spec"]);
        if rollout::is_entry(live) {
            patch["metadata"]["labels"][ENTRY_LABEL] = Value::Null;
        }
        patch
    };
    let mut new = key.stub();
    json_patch::merge(&mut new, &patch);
    cluster.put(key, replace, &new).await?;

    let advice =
        format!("if none runs it, upgrade the chart with --set plugins.{name}.enabled=true");
    let hosts = hosts::await_suspension(cluster, &advice).await?;
    for record in hosts.records() {
        if let Some(fault) = &record.fault {
            bail!("the host cannot run the Plugin: {fault}");
        }
        let release = record.candidate.as_ref().map(|it| &it.release).or(record.stable.as_ref());
        ensure!(
            release.is_some_and(|it| it.revision == plan.plugin.revision),
            "the host has another build of {name} than the plan was made with; give the file that it runs"
        );
    }
    if let Some(fault) = hosts.miss(plan.parents.iter().map(|(key, _)| key)) {
        bail!(fault);
    }
    let look = async || {
        let plugin = cluster.get(key).await?.unwrap_or_default();
        Ok(hosts::failing_watch(&plugin).map(|cause| format!("the host's watches: {cause}")))
    };
    cluster.wait(look).await
}

fn is_contested(parent: &Value) -> bool {
    parent["metadata"]["annotations"][CONTESTED_ANNOTATION].is_string()
}
