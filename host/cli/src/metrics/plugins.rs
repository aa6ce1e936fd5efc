//! The plugins' own gauges, from each parent's last reconcile.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use pintle_engine::PluginRuntime;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use super::{Page, parent_labels};

type Gauges = Family<Vec<(Cow<'static, str>, String)>, Gauge<f64, AtomicU64>>;

pub(super) fn describe(page: &mut Page, runtimes: &[Arc<PluginRuntime>]) {
    // Two revisions, or even two plugins, can declare one name, and a page may have it only once.
    let mut families = BTreeMap::<String, Gauges>::new();
    for runtime in runtimes {
        let routing = runtime.routing();
        if routing.plugins().all(|plugin| plugin.description.gauges.is_empty()) {
            continue;
        }
        for (job, standing) in runtime.standings() {
            let plugin = routing.plugins().find(|it| it.revision == standing.revision);
            let plugin = plugin.unwrap_or(&routing.stable);
            let Some(controller) = plugin.controller(&job.controller) else { continue };
            for sample in &standing.gauges {
                let gauge = plugin.description.gauges.iter().find(|it| it.name == sample.name);
                let Some(gauge) = gauge else { continue };
                let family =
                    families.entry(gauge.metric(plugin.name())).or_insert_with_key(|name| {
                        let family = Gauges::default();
                        page.0.register(name, &gauge.help, family.clone());
                        family
                    });
                let parent = parent_labels(plugin.name(), &controller.parent.kind, &job.name);
                let parent = parent.into_iter().map(|(name, value)| (name.into(), value));
                let own = gauge.labels.iter().zip(&sample.labels);
                let own = own.map(|(name, value)| (name.clone().into(), value.clone()));
                family.get_or_create(&parent.chain(own).collect()).set(sample.value);
            }
        }
    }
}
