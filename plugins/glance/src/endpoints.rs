//! Certificates and Routes for the Services that glance-operator makes, fed back into the Glance.
//!
//! The Glance tells glance-operator to label each API's Services, and they are found by those
//! labels. Every Service is looked at in every pass, so one that waits delays no other's requests.

use std::collections::BTreeMap;

use pintle_sdk::k8s::api::core::v1::{Secret, Service};
use pintle_sdk::prelude::*;

use crate::api::{Api, ApiOverride, EndpointSecrets, SecretName, Template};
use crate::certificates::{KeyPair, Request, route_certificate, service_certificate};
use crate::children::Children;
use crate::own_certificate::Source;
use crate::peers::{CERTIFICATE, Route};
use crate::reconcile::Context;
use crate::route::{self, Unfinished};
use crate::status::{Change, Report, State};

/// Holds the Glance's name, on its Services and Routes.
pub const SERVICE_LABEL: &str = "osctlplane-service";

/// Puts labels, URLs and certificate names in each API. Waits until all are known.
pub fn attach(
    context: &Context,
    overrides: &BTreeMap<String, ApiOverride>,
    template: &mut Template,
    children: &mut Children,
    report: &mut Report,
) -> Result<(), Halt> {
    let fields = &["/metadata/labels", "/metadata/annotations", "/spec/type"];
    let selector = format!("{SERVICE_LABEL}={}", context.name);
    let services = context.observed.fields(fields).list::<Service>(&selector)?;

    let mut progress = Progress::default();
    let no_overrides = ApiOverride::default();
    for (name, api) in &mut template.apis {
        let overrides = overrides.get(name).unwrap_or(&no_overrides);
        let labels = [
            ("osctlplane", ""),
            (SERVICE_LABEL, context.name),
            ("tlGlanceAPI", &format!("{}-{name}-{}", context.name, api.r#type.name())),
        ];
        let expected = label_services(api, &labels);
        let has_labels =
            |it: &&Service| labels.iter().all(|&(key, value)| it.label(key) == Some(value));
        let services: Vec<_> = services.iter().filter(has_labels).collect();

        let secrets = if services.len() < expected {
            services.iter().for_each(|service| keep(context, service, overrides, children));
            context.live.and_then(|live| live.endpoint_secrets(name))
        } else {
            Some(progress.expose(context, api, &services, overrides, children))
        };
        match secrets.filter(|_| context.plane.spec.tls.at_pods()) {
            Some(secrets) => api.tls.get_or_insert_default().api = Some(secrets),
            None => api.tls.iter_mut().for_each(|tls| tls.api = None),
        }
    }
    progress.conclude(report)
}

pub fn is_public(service: &Service) -> bool {
    service.annotation("endpoint") == Some("public")
}

/// Returns how many Services the API will have.
fn label_services(api: &mut Api, labels: &[(&str, &str)]) -> usize {
    let services = api.r#override.get_or_insert_default().service.get_or_insert_default();
    for &endpoint in api.r#type.endpoints() {
        let marks = services.entry(endpoint.into()).or_default().metadata.get_or_insert_default();
        for &(key, value) in labels {
            marks.labels.get_or_insert_default().entry(key.into()).or_insert_with(|| value.into());
        }
    }
    services.len()
}

/// While an API lacks a Service, the other keeps what it has and still wants, and gains nothing.
fn keep(context: &Context, service: &Service, overrides: &ApiOverride, children: &mut Children) {
    let tls = &context.plane.spec.tls;
    let mut keep = |kind, name: &str| {
        if context.observed.exists(kind, name) {
            children.keep(kind, name);
        }
    };
    if tls.at_pods() {
        keep(CERTIFICATE, &service_certificate(service));
    }
    if route::is_wanted(service) {
        keep(Route::KIND, service.name());
        if tls.at_ingress() && matches!(Source::of(overrides), Source::Issued) {
            keep(CERTIFICATE, &route_certificate(service));
        }
    }
}

/// How far all endpoints have come.
#[derive(Default)]
struct Progress {
    waits: Vec<String>,
    routes: Vec<Result<String, Unfinished>>,
    /// Whether a Route is wanted but waits for something that comes before it.
    route_pending: bool,
    own_secrets: Vec<Result<KeyPair, Halt>>,
}

impl Progress {
    /// Sets the API's URL, and returns the Secrets of its Services.
    fn expose(
        &mut self,
        context: &Context,
        api: &mut Api,
        services: &[&Service],
        overrides: &ApiOverride,
        children: &mut Children,
    ) -> EndpointSecrets {
        let mut secrets = EndpointSecrets::default();
        for service in services {
            let secret = match service.annotation("endpoint") {
                Some("public") => &mut secrets.public,
                Some("internal") => &mut secrets.internal,
                _ => continue,
            };
            let waits_before = self.waits.len();
            if context.plane.spec.tls.at_pods() {
                let pair =
                    self.note(Request::for_service(context, service).issue(context, children));
                *secret = pair.map(|pair| SecretName { secret_name: Some(pair.secret) });
            }
            let own_pair = self.own_pair(context, service, overrides);
            if !route::is_wanted(service) {
                continue;
            }
            if self.waits.len() > waits_before {
                self.route_pending = true;
                continue;
            }
            let url = route::publish(context, service, overrides, own_pair, children);
            self.waits.extend(url.as_ref().err().map(|unfinished| unfinished.cause().into()));
            let by_endpoint =
                api.r#override.get_or_insert_default().service.get_or_insert_default();
            by_endpoint.entry("public".into()).or_default().endpoint_url =
                url.as_ref().ok().cloned();
            self.routes.push(url);
        }
        secrets
    }

    fn own_pair(
        &mut self,
        context: &Context,
        service: &Service,
        overrides: &ApiOverride,
    ) -> Option<KeyPair> {
        let in_use = is_public(service) && context.plane.spec.tls.at_ingress();
        let (true, Source::Secret(name)) = (in_use, Source::of(overrides)) else { return None };
        let secret = context.observed.require::<Secret>(name);
        let pair = secret.and_then(|secret| KeyPair::of(&secret));
        self.own_secrets.push(pair.clone());
        self.note(pair)
    }

    fn note<T>(&mut self, result: Result<T, Halt>) -> Option<T> {
        result.map_err(|halt| self.waits.push(halt.to_string())).ok()
    }

    fn conclude(mut self, report: &mut Report) -> Result<(), Halt> {
        report.custom_tls = match self.own_secrets.iter().find_map(|pair| pair.as_ref().err()) {
            Some(fault) => State::error(fault).into(),
            None if self.own_secrets.is_empty() => Change::Remove,
            None => State::ready("Your certificates are complete").into(),
        };
        let unfinished = self.routes.iter().filter_map(|route| route.as_ref().err());
        report.exposed = match unfinished.min() {
            Some(Unfinished::Faulty(cause)) => State::error(cause).into(),
            Some(Unfinished::Waiting(cause)) => State::waiting(cause).into(),
            None if self.routes.is_empty() || self.route_pending => Change::Remove,
            None => {
                let urls: Vec<_> = self.routes.into_iter().flatten().collect();
                State::ready(format!("Glance is exposed at {}", urls.join(", "))).into()
            }
        };
        self.waits.sort();
        self.waits.dedup();
        if self.waits.is_empty() { Ok(()) } else { Err(Halt::Waiting(self.waits.join("; "))) }
    }
}
