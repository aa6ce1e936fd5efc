//! The page at `/metrics`. Where controller-runtime has a metric, ours has its name and labels.
//!
//! What reconciles did is counted as they end. All else is read from the engine at each scrape, so
//! nothing is kept for a plugin or a parent that has gone.

mod access;
mod plugins;
mod reconciles;
mod reviews;
mod state;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use pintle_cluster::election::Election;
use pintle_engine::{Engine, Options};
use pintle_manager::supervisor::Supervisor;
use pintle_manager::webhooks::Webhooks;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::listeners::Scrape;
pub use access::Access;
use reconciles::Reconciles;
use reviews::Reviews;

const BUCKETS: [f64; 15] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0];

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;
type Counters = Family<Labels, Counter<f64, AtomicU64>>;

#[derive(Clone, Default)]
pub struct Metrics {
    reconciles: Arc<Reconciles>,
    reviews: Arc<Reviews>,
}

impl Metrics {
    /// Counts what the engine with these options, and these webhooks, will do.
    pub fn observing(options: &mut Options, webhooks: &mut Option<Webhooks>) -> Self {
        let metrics = Self::default();
        let Self { reconciles, reviews } = metrics.clone();
        options.observers.push(Arc::new(move |report| reconciles.observe(report)));
        *webhooks = webhooks.take().map(|it| it.observed_by(move |answer| reviews.observe(answer)));
        metrics
    }

    pub fn page(
        self,
        engine: &Engine,
        supervisor: &Supervisor,
        election: Option<&Election>,
    ) -> Scrape {
        let phases = supervisor.phases();
        let (engine, lease) = (engine.clone(), election.map(|it| it.lease().to_owned()));
        Arc::new(move || {
            let (mut page, mut text) = (Page::default(), String::new());
            self.reconciles.describe(&mut page, &engine);
            self.reviews.describe(&mut page);
            state::describe(&mut page, &engine, &phases, lease.as_deref());
            // Writing to a string cannot fail.
            prometheus_client::encoding::text::encode(&mut text, &page.0).ok();
            text
        })
    }
}

struct Histograms(Family<Labels, Histogram>);

impl Default for Histograms {
    fn default() -> Self {
        Self(Family::new_with_constructor(|| Histogram::new(BUCKETS)))
    }
}

/// A counter's name gets `_total` added, and each help text a full stop.
#[derive(Default)]
struct Page(Registry);

impl Page {
    fn gauges(&mut self, name: &str, help: &str) -> impl Fn(&Labels, f64) + use<> {
        let family = Gauges::default();
        self.0.register(name, help, family.clone());
        move |labels, value| _ = family.get_or_create(labels).set(value)
    }

    fn counters(&mut self, name: &str, help: &str) -> impl Fn(&Labels, f64) + use<> {
        let family = Counters::default();
        self.0.register(name, help, family.clone());
        move |labels, value| _ = family.get_or_create(labels).inc_by(value)
    }
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    and(&Vec::new(), pairs)
}

fn and<const N: usize>(some: &Labels, more: [(&'static str, &str); N]) -> Labels {
    some.iter().cloned().chain(more.map(|(name, value)| (name, value.to_owned()))).collect()
}

/// A plugin has one queue, whatever its controllers.
fn queue_labels(plugin: &str) -> Labels {
    labels([("name", plugin), ("controller", plugin)])
}

fn parent_labels(plugin: &str, kind: &str, name: &pintle_model::key::Name) -> Labels {
    let (namespace, name) = (name.namespace(), name.name());
    labels([("plugin", plugin), ("kind", kind), ("namespace", namespace), ("name", name)])
}
