//! `pintle diff`: a preflight from the caller's machine.

use std::path::PathBuf;
use std::process::ExitCode;

use pintle_engine::{Engine, Options};
use pintle_manager::preflight::{Change, Depth, Field, Finding, Objection, Preflight, Report};
use pintle_manager::rollout::{self, Sources};
use pintle_manager::{bundle, yaml};
use serde_json::{Value, json};

use crate::common::{self, ClusterArgs, Exit, PluginArgs};
use crate::registry::RegistryArgs;

/// Show what a plugin would change in the live objects of every parent. Nothing is written
#[derive(clap::Args)]
#[command(
    after_help = "Exit status, as of kubectl diff: 0 if nothing would change, 1 if something would, 2 on an error.\n\n\
    Example:\n  pintle diff new/jaeger.wasm --against old/jaeger.wasm"
)]
pub struct Args {
    #[command(flatten)]
    plugin: PluginArgs,
    /// The .wasm file that runs now [default: what the Plugin resource has on record, or else none]
    #[arg(long, value_name = "PLUGIN")]
    against: Option<PathBuf>,
    /// Its Plugin file [default: NAME.yaml beside NAME.wasm]
    #[arg(long, value_name = "FILE", requires = "against")]
    against_config: Option<PathBuf>,
    /// Look only at the parents in these namespaces [default: all]
    #[arg(long, short, value_name = "NAME", value_delimiter = ',')]
    namespace: Vec<String>,
    /// The host's own namespace, where plugins look for its Secrets [default: the context's]
    #[arg(long, value_name = "NAME", env = "POD_NAMESPACE")]
    host_namespace: Option<String>,
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    registries: RegistryArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub async fn run(args: Args) -> Exit {
    Ok(diff(args).await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    }))
}

async fn diff(args: Args) -> Exit {
    let PluginArgs { plugin, config, cache } = &args.plugin;
    let sources = Sources { sandbox: cache.sandbox()?, registries: args.registries.open(cache)? };
    let new = bundle::load(&sources.sandbox, plugin, config.as_deref()).await?;
    let client = args.cluster.connect().await?;
    let host_namespace = args.host_namespace.unwrap_or_else(|| client.default_namespace().into());
    let engine = Engine::start(
        client,
        Options { host_namespace, namespaces: args.namespace, ..Options::default() },
    );
    engine.options().gate.shut();
    // Watches would go on trying for minutes.
    engine.api().get("/version").await?;
    let old = match &args.against {
        Some(path) => {
            Some(bundle::load(&sources.sandbox, path, args.against_config.as_deref()).await?)
        }
        None => rollout::running_revision(&engine, &sources, &new).await.unwrap_or_else(|error| {
            eprintln!(
                "warning: the running revision is left out; pass it with --against: {error:#}"
            );
            None
        }),
    };
    if let Some(old) = old.as_ref().filter(|old| old.name() != new.name()) {
        anyhow::bail!(
            "--against is the plugin {}, and must be a version of {}",
            old.name(),
            new.name()
        );
    }

    let is_unset = config.is_none() && !bundle::settings_of(plugin).try_exists()?;
    if is_unset && old.as_ref().is_some_and(|old| old.config != new.config) {
        eprintln!(
            "warning: the running revision has a config, and this one has none; see --config"
        );
    }

    let budget = new.spec.rollout.deletion_budget;
    let report = Preflight { old, ..Preflight::new(engine, new, Depth::Fields) }.run().await;
    let held: Vec<_> = Objection::to_access(&report.more_access)
        .into_iter()
        .chain(report.objection(budget))
        .collect();
    match args.output {
        Format::Text => common::print(text(&report, &held))?,
        Format::Json => {
            let mut value = json!(report);
            value["held"] =
                held.iter().map(|it| json!({"reason": it.reason, "message": it.message})).collect();
            common::print(format!("{value:#}\n"))?;
        }
    }
    let unchecked = report.counts.unchecked_parents;
    anyhow::ensure!(report.gaps.is_empty(), "{}", report.gaps.join("; "));
    anyhow::ensure!(unchecked == 0, "{unchecked} of the parents could not be checked");
    Ok(ExitCode::from(u8::from(!report.parents.is_empty() || !held.is_empty())))
}

fn text(report: &Report, held: &[Objection]) -> String {
    let mut lines = Vec::new();
    for Finding { parent, verdict, cause, changes } in &report.parents {
        let cause = cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
        lines.push(format!("{parent} is {}{cause}", word(verdict)));
        for Change { action, object, restarts, fields } in changes {
            lines.push(format!(
                "  {} {object}{}",
                word(action),
                if *restarts { " (restarts its Pods)" } else { "" }
            ));
            for field in fields {
                lines.push(format!("    {}", field.path));
                lines.extend(sides(field).into_iter().map(|line| format!("      {line}")));
            }
        }
        lines.push(String::new());
    }
    let Report { plugin, version, revision, .. } = report;
    let beside = report
        .old_revision
        .as_ref()
        .map_or("the live objects".into(), |old| format!("revision {old}"));
    lines.push(format!("{plugin} {version}, revision {revision}, against {beside}"));
    lines.push(report.counts.to_string());
    lines.extend(report.unserved.iter().map(|lack| format!("not served: {lack}")));
    lines.extend(
        held.iter().map(|objection| format!("a host would hold it: {}", objection.message)),
    );
    if !held.is_empty() {
        lines.push(format!("to approve it, set spec.approval to \"{revision}\""));
    }
    // Objects are anyone's text, which must not drive the terminal.
    let escaped = |c: char| {
        if c.is_control() && c != '\t' { c.escape_default().to_string() } else { c.into() }
    };
    lines.iter().map(|line| line.chars().map(escaped).collect::<String>() + "\n").collect()
}

/// The lines of the two values as YAML, with those far from any difference left out.
fn sides(Field { old, new, .. }: &Field) -> Vec<String> {
    let written = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) if text.contains('\n') => text.clone(),
        other => yaml::to_string(other),
    };
    let (old, new) = (written(old), written(new));
    // Two values that are masked read the same.
    if old == new {
        return ["-", "+"]
            .iter()
            .flat_map(|sign| old.lines().map(move |line| format!("{sign} {line}")))
            .collect();
    }
    let diff = similar::TextDiff::from_lines(&old, &new);
    let hunks = diff.grouped_ops(2).into_iter().map(|hunk| {
        let changes = hunk.iter().flat_map(|op| diff.iter_changes(op));
        changes
            .map(|change| format!("{} {}", change.tag(), change.value().trim_end_matches('\n')))
            .collect::<Vec<_>>()
    });
    hunks.collect::<Vec<_>>().join(&"  …".to_owned())
}

fn word(variant: &impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}
