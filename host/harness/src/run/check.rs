//! Compares how a step ended with what it expects. Each fault is a line that starts with its place.

use pintle_model::gauge::Sample;
use serde_json::Value;

use super::values::{resolve, view};
use super::{Run, Still};
use crate::case::{Expect, Named, WantedEvent, WantedOutcome};
use crate::host::outcome;
use crate::name::{Id, Objects, glob};
use crate::object::text;
use crate::part::{Matcher, Mismatch};

impl Run<'_> {
    /// `before` and `sent_before` are from the start of the step.
    pub(super) async fn unmet(
        &self,
        expect: &Expect,
        still: &Still,
        before: &Objects,
        sent_before: &Objects,
    ) -> anyhow::Result<Vec<String>> {
        let lists =
            [&expect.objects, &expect.sent, &expect.unchanged, &expect.changed, &expect.refused];
        lists.into_iter().flatten().try_for_each(|named| self.check_kind(named))?;
        let mut faults = Vec::new();
        for wanted in &expect.outcomes {
            faults.extend(self.outcome(wanted));
        }
        faults.extend(self.health(expect));
        faults.extend(self.admission(expect));
        if let Some(children) = &expect.children {
            faults.extend(self.children(expect, children, &still.objects));
        }
        for (parts, now, before) in
            [(&expect.objects, &still.objects, before), (&expect.sent, &still.sent, sent_before)]
        {
            for part in parts {
                faults.extend(self.object(part, now, before).await?);
            }
        }
        faults.extend(self.writes(expect, still, before));
        faults.extend(self.effects(expect)?);
        faults.extend(self.gauges(expect));
        if let Some(events) = &expect.events {
            faults.extend(self.events(expect, events));
        }
        Ok(faults)
    }

    pub(super) fn names(&self, named: &Named, id: &Id) -> bool {
        named.name.matches(id, &self.case.namespace)
    }

    async fn object(
        &self,
        part: &Named,
        now: &Objects,
        before: &Objects,
    ) -> anyhow::Result<Vec<String>> {
        let mut found = Vec::new();
        for (id, object) in now.iter().filter(|(id, _)| self.names(part, id)) {
            found.push((id, self.as_expected(object, &part.document.value).await?));
        }
        if part.document.value.is_null() {
            let exists = |(id, _): &(&Id, _)| {
                fault(part, format!("{} exists, and should not", self.label(id)))
            };
            return Ok(found.iter().map(exists).collect());
        }
        if found.is_empty() {
            let others = self.list(now.keys().filter(|id| part.name.kind() == Some(&id.kind)));
            return Ok(vec![fault(
                part,
                format!("there is no {}; of that kind there is {others}", part.name),
            )]);
        }
        let matcher = Matcher { exact: false, defaulted: self.cluster.is_real() };
        let compare = |(id, object): &(&Id, std::sync::Arc<Value>)| {
            let wanted = match resolve(
                &part.document,
                &self.host.objects,
                &self.case.namespace,
                Some(object),
            ) {
                Ok(wanted) => wanted,
                Err(error) => return vec![error.to_string()],
            };
            let former = before.get(id).map(|former| view(former)).unwrap_or_default();
            let describe = |Mismatch { field, source, message }| {
                format!("{}: {} {field}: {message}", part.document.locate(&source), self.label(id))
            };
            matcher.compare(&wanted, &view(object), &former).into_iter().map(describe).collect()
        };
        Ok(found.iter().flat_map(compare).collect())
    }

    fn effects(&self, expect: &Expect) -> anyhow::Result<Option<String>> {
        let Some(wanted) = &expect.effects else { return Ok(None) };
        wanted.iter().try_for_each(|named| self.check_kind(named))?;
        let made = self.host.journal().step.effects.clone();
        let fits =
            wanted.len() == made.len() && wanted.iter().zip(&made).all(|(a, b)| self.names(a, b));
        Ok((!fits).then(|| {
            format!(
                "{}: the effects were {}",
                expect.document.locate("effects"),
                self.list(made.iter())
            )
        }))
    }

    fn gauges(&self, expect: &Expect) -> Vec<String> {
        let samples = self.samples();
        let wrong = expect.gauges.iter().flatten().filter_map(|(series, wanted)| {
            let found: Vec<_> =
                samples.iter().filter(|(name, _)| glob(series, name)).map(|it| it.1).collect();
            let fits = wanted.map_or(found.is_empty(), |it| {
                !found.is_empty() && found.iter().all(|value| *value == it)
            });
            let all: Vec<_> =
                samples.iter().map(|(name, value)| format!("{name} {value}")).collect();
            let wanted = wanted.map_or("none".into(), |it| it.to_string());
            (!fits).then(|| {
                format!(
                    "{}: expected {wanted} for {series}, found {}",
                    expect.document.locate("gauges"),
                    quote(&all)
                )
            })
        });
        wrong.collect()
    }

    /// Each as `NAME` or `NAME{LABEL=VALUE,…}`, with its value.
    pub fn samples(&self) -> Vec<(String, f64)> {
        let (journal, declared) = (self.host.journal(), &self.host.plugin.description.gauges);
        let spell = |Sample { name, labels, value }: &Sample| {
            let names = declared.iter().filter(|it| it.name == *name).flat_map(|it| &it.labels);
            let labels: Vec<_> =
                names.zip(labels).map(|(name, value)| format!("{name}={value}")).collect();
            (
                if labels.is_empty() {
                    name.clone()
                } else {
                    format!("{name}{{{}}}", labels.join(","))
                },
                *value,
            )
        };
        journal.reports.values().flat_map(|last| &last.report.gauges).map(spell).collect()
    }

    fn children(&self, expect: &Expect, wanted: &[Named], objects: &Objects) -> Vec<String> {
        let journal = self.host.journal();
        let created = objects
            .iter()
            .filter(|(_, object)| journal.created.contains(text(&object["metadata"]["uid"])));
        let created: Vec<&Id> = created.map(|(id, _)| id).collect();
        let missing = wanted.iter().filter(|named| !created.iter().any(|id| self.names(named, id)));
        let missing =
            missing.map(|named| fault(named, format!("the host has created no {}", named.name)));
        let extra = created.iter().filter(|id| !wanted.iter().any(|named| self.names(named, id)));
        let place = expect.document.locate("children");
        missing
            .chain(extra.map(|id| format!("{place}: the host has also created {}", self.label(id))))
            .collect()
    }

    fn writes(&self, expect: &Expect, still: &Still, before: &Objects) -> Vec<String> {
        let mut faults = Vec::new();
        for named in &expect.unchanged {
            for id in still.written.iter().filter(|id| self.names(named, id)) {
                faults.push(fault(
                    named,
                    format!("the host {}", self.change(id, before, &still.objects)),
                ));
            }
            let mut known = before.keys().chain(still.objects.keys()).chain(still.sent.keys());
            if !named.name.is_pattern() && !known.any(|id| self.names(named, id)) {
                faults.push(fault(named, format!("there is no {}", named.name)));
            }
        }
        let idle = expect
            .changed
            .iter()
            .filter(|named| !still.written.iter().any(|id| self.names(named, id)));
        faults.extend(
            idle.map(|named| fault(named, format!("the host did not write to {}", named.name))),
        );

        let refusals = self.refusals();
        let accepted = expect
            .refused
            .iter()
            .filter(|named| !refusals.iter().any(|(id, _)| self.names(named, id)));
        faults.extend(
            accepted
                .map(|named| fault(named, format!("no write to {} stands refused", named.name))),
        );
        faults
    }

    /// What a write did, as in `created Service/blog`.
    pub(super) fn change(&self, id: &Id, before: &Objects, after: &Objects) -> String {
        match (before.get(id), after.get(id), self.label(id)) {
            (Some(old), Some(new), label) => {
                format!("changed {label}: {}", crate::pattern::describe_change(old, new))
            }
            (None, Some(_), label) => format!("created {label}"),
            (Some(_), None, label) => format!("deleted {label}"),
            (None, None, label) => format!("wrote to {label}"),
        }
    }

    fn outcome(&self, WantedOutcome { parents, word, text }: &WantedOutcome) -> Vec<String> {
        let journal = self.host.journal();
        let reports: Vec<_> =
            journal.reports.iter().filter(|((id, _), _)| self.names(parents, id)).collect();
        if reports.is_empty() {
            return vec![fault(parents, format!("the plugin has no parent {}", parents.name))];
        }
        let spell = |word: &str, text: &str| {
            if text.is_empty() { word.into() } else { format!("{word} ({text})") }
        };
        let wrong = reports.into_iter().filter_map(|((id, _), last)| {
            let (found, message) = outcome(&last.report);
            let line = format!(
                "{}: expected {}, found {}",
                self.label(id),
                spell(word, text),
                spell(found, &message)
            );
            (found != word || !message.contains(text)).then(|| fault(parents, line))
        });
        wrong.collect()
    }

    fn health(&self, expect: &Expect) -> Option<String> {
        let wanted = expect.healthy?;
        let journal = self.host.journal();
        let mut parents = journal.reports.iter().filter(|(_, last)| !last.report.guest).peekable();
        let wrong = match parents.peek() {
            None => "the plugin has no parent".into(),
            Some(_) => {
                let ((id, _), _) = parents.find(|(_, last)| last.report.healthy != wanted)?;
                format!("{} is {}", self.label(id), if wanted { "not healthy" } else { "healthy" })
            }
        };
        Some(format!("{}: {wrong}", expect.document.locate("healthy")))
    }

    fn events(&self, expect: &Expect, wanted: &[WantedEvent]) -> Vec<String> {
        let journal = self.host.journal();
        let about = |event: &Value| {
            let part = |name: &str| text(&event["involvedObject"][name]);
            Id::new(part("apiVersion"), part("kind"), part("namespace"), part("name"))
        };
        let fits = |wanted: &WantedEvent, event: &Value| {
            wanted
                .object
                .as_ref()
                .is_none_or(|name| name.matches(&about(event), &self.case.namespace))
                && wanted.r#type.as_ref().is_none_or(|it| event["type"] == *it)
                && wanted.reason.as_ref().is_none_or(|it| event["reason"] == *it)
                && text(&event["message"]).contains(&wanted.message)
        };
        let events = &journal.step.events;
        let spell = |event: &Value| {
            let part = |name: &str| text(&event[name]);
            format!(
                "{} {} on {}: {}",
                part("type"),
                part("reason"),
                self.label(&about(event)),
                part("message")
            )
        };
        let found = quote(&events.iter().map(spell).collect::<Vec<_>>());
        if wanted.is_empty() && !events.is_empty() {
            return vec![format!(
                "{}: expected no Event, found {found}",
                expect.document.locate("events")
            )];
        }
        let missing = wanted
            .iter()
            .enumerate()
            .filter(|(_, wanted)| !events.iter().any(|event| fits(wanted, event)));
        missing
            .map(|(i, _)| {
                format!(
                    "{}: no such Event; found {found}",
                    expect.document.locate(&format!("events[{i}]"))
                )
            })
            .collect()
    }

    fn admission(&self, expect: &Expect) -> Vec<String> {
        let mut faults = Vec::new();
        let warnings = expect.warnings.as_deref().unwrap_or_default();
        for (key, what, wanted, found) in [
            ("denied", "denial", &*expect.denied, &self.denials),
            ("warnings", "warning", warnings, &self.warnings),
        ] {
            let missing =
                wanted.iter().filter(|text| !found.iter().any(|message| message.contains(*text)));
            let place = expect.document.locate(key);
            faults.extend(missing.map(|text| {
                format!("{place}: expected a {what} with {text:?}, found {}", quote(found))
            }));
        }
        if expect.warnings.as_ref().is_some_and(Vec::is_empty) && !self.warnings.is_empty() {
            faults.push(format!(
                "{}: expected no warning, found {}",
                expect.document.locate("warnings"),
                quote(&self.warnings)
            ));
        }
        faults
    }

    fn list<'a>(&self, ids: impl Iterator<Item = &'a Id>) -> String {
        let labels: Vec<String> = ids.map(|id| self.label(id)).collect();
        if labels.is_empty() { "none".into() } else { labels.join(", ") }
    }
}

fn fault(named: &Named, message: String) -> String {
    format!("{}: {message}", named.document.locate(""))
}

fn quote(messages: &[String]) -> String {
    if messages.is_empty() {
        "none".into()
    } else {
        messages.iter().map(|it| format!("\n  - {it}")).collect()
    }
}
