//! The metrics of admission.

use pintle_manager::webhooks::Answered;

use super::{Counters, Histograms, Page, labels};

#[derive(Default)]
pub struct Reviews {
    verdicts: Counters,
    requests: Counters,
    time: Histograms,
}

impl Reviews {
    pub fn observe(&self, &Answered { plugin, phase, result, duration }: &Answered) {
        let verdict = labels([("plugin", plugin), ("phase", phase), ("result", result)]);
        self.verdicts.get_or_create(&verdict).inc();
        // A denial too is a review that was answered.
        self.requests.get_or_create(&labels([("webhook", plugin), ("code", "200")])).inc();
        self.time.0.get_or_create(&labels([("webhook", plugin)])).observe(duration.as_secs_f64());
    }

    pub(super) fn describe(&self, Page(page): &mut Page) {
        let Self { verdicts, requests, time } = self;
        page.register("pintle_admissions", "Admission reviews, by result", verdicts.clone());
        page.register("controller_runtime_webhook_requests", "Admission reviews", requests.clone());
        let latency = "controller_runtime_webhook_latency_seconds";
        page.register(latency, "Time of a review", time.0.clone());
    }
}
