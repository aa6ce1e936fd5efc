//! The container of a Job or a CronJob, which is set up by variables and not by flags.

use pintle_sdk::build::{ContainerBuilder, non_empty};

use crate::instance::Instance;
use crate::options::Flags;
use crate::spec::Common;
use crate::workload::{Process, with_secret};

pub struct Script<'a> {
    instance: &'a Instance<'a>,
    pub process: Process,
    args: Vec<String>,
    variables: Vec<(&'static str, String)>,
}

impl<'a> Script<'a> {
    /// `settings` are already merged.
    pub fn new(instance: &'a Instance, settings: Common) -> Self {
        let process = Process::new(settings, Flags::default());
        Self { instance, process, args: Vec::new(), variables: Vec::new() }
    }

    /// One of Jaeger's Elasticsearch tools, which take an action and then a server.
    pub fn for_elasticsearch(instance: &'a Instance, own: &Common, action: &str) -> Self {
        let mut script = Self::new(instance, instance.merged(own));
        script.set("SKIP_DEPENDENCIES", if instance.openshift { "true" } else { "" });
        script.pass(&[
            ("es.index-prefix", "INDEX_PREFIX"),
            ("es.index-date-separator", "INDEX_DATE_SEPARATOR"),
            ("es.username", "ES_USERNAME"),
            ("es.password", "ES_PASSWORD"),
            ("es.tls.enabled", "ES_TLS_ENABLED"),
            ("es.tls.ca", "ES_TLS_CA"),
            ("es.tls.cert", "ES_TLS_CERT"),
            ("es.tls.key", "ES_TLS_KEY"),
            ("es.tls.skip-host-verify", "ES_TLS_SKIP_HOST_VERIFY"),
            ("skip-dependencies", "SKIP_DEPENDENCIES"),
        ]);
        let mut server = first(instance.flags.storage.text("es.server-urls"));
        if let Some(cluster) = &instance.elasticsearch {
            script.variables.extend(cluster.connect_job(&mut script.process));
            server = &cluster.url;
        }
        script.args = vec![action.to_owned(), server.to_owned()];
        script
    }

    /// Sets a variable, in place of an earlier value. An empty value sets nothing.
    pub fn set(&mut self, variable: &'static str, value: &str) {
        self.variables.extend(non_empty(value).map(|value| (variable, value.to_owned())));
    }

    /// Sets a variable from each of these storage flags that is given.
    pub fn pass(&mut self, flags: &[(&str, &'static str)]) {
        for &(flag, variable) in flags {
            self.set(variable, self.instance.flags.storage.text(flag));
        }
    }

    pub fn container(&self, job: &str, image: String) -> ContainerBuilder {
        let container = self.process.container(&job.replace('.', "-"), image).args(&self.args);
        let container = self.variables.iter().fold(container, |all, (name, to)| all.env(*name, to));
        with_secret(container, &self.instance.spec.storage.secret_name)
    }
}

/// The first of a list of servers.
pub fn first(servers: &str) -> &str {
    servers.split_once(',').map_or(servers, |(first, _)| first)
}
