//! The container of a Job or a CronJob, which is set up by variables and not by flags.
//!
//! A job must find the storage as the server that writes to it does. So it takes that server's
//! flags, the keys of the storage's Secret that stand for flags, and the mounts that they point to.

use pintle_sdk::build::{ContainerBuilder, non_empty, secret_key};
use pintle_sdk::duration;
use pintle_sdk::k8s::api::core::v1::EnvVarSource;

use crate::instance::Instance;
use crate::openshift::trust;
use crate::options::Flags;
use crate::program::JOB_OPTIONS;
use crate::release::Release;
use crate::spec::Common;
use crate::variables;
use crate::workload::{Process, holds_path, with_secret};

/// How long the Elasticsearch tools wait for an answer, in seconds.
const DEFAULT_TIMEOUT: i64 = 120;

pub struct Script<'a> {
    instance: &'a Instance<'a>,
    pub process: Process,
    args: Vec<String>,
    password: Option<(String, EnvVarSource)>,
}

impl<'a> Script<'a> {
    /// `settings` are already merged.
    pub fn new(instance: &'a Instance, settings: Common) -> Self {
        let process = Process::new(settings, Flags::default(), instance.variables.clone());
        Self { instance, process, args: Vec::new(), password: None }
    }

    /// One of Jaeger's Elasticsearch tools, which take an action and then a server.
    pub fn for_elasticsearch(instance: &'a Instance, own: &Common, action: &str) -> Self {
        let mut script = Self::new(instance, instance.merged(own));
        script.set("SKIP_DEPENDENCIES", if instance.openshift { "true" } else { "" });
        script.pass_index_prefix("INDEX_PREFIX");
        script.pass(&[
            ("es.index-date-separator", "INDEX_DATE_SEPARATOR"),
            ("es.username", "ES_USERNAME"),
            ("es.password", "ES_PASSWORD"),
            ("es.tls.enabled", "ES_TLS_ENABLED"),
            ("es.tls.server-name", "ES_TLS_SERVER_NAME"),
            ("es.tls.skip-host-verify", "ES_TLS_SKIP_HOST_VERIFY"),
            ("skip-dependencies", "SKIP_DEPENDENCIES"),
        ]);
        script.pass_password_file("ES_PASSWORD");
        let timeout = duration::parse(instance.writer().flags.text("es.timeout"));
        if let Some(seconds) =
            timeout.ok().map(|it| it.as_secs()).filter(|&it| it > DEFAULT_TIMEOUT)
        {
            script.set("TIMEOUT", &seconds.to_string());
        }
        match &instance.elasticsearch {
            Some(cluster) => cluster.connect_job(&mut script.process),
            None => script.pass_files(&[
                ("es.tls.ca", "ES_TLS_CA"),
                ("es.tls.cert", "ES_TLS_CERT"),
                ("es.tls.key", "ES_TLS_KEY"),
            ]),
        }
        trust::use_trusted(instance, &mut script.process);
        // The tools put their own slash after it.
        let server = first(&script.servers()).trim_end_matches('/').to_owned();
        script.args = vec![action.to_owned(), server];
        script
    }

    /// The tool that creates and moves aliases.
    pub fn for_rollover(instance: &'a Instance, action: &str) -> Self {
        let own = &instance.spec.storage.es_rollover.common;
        let mut script = Self::for_elasticsearch(instance, own, action);
        script.set(
            "ADAPTIVE_SAMPLING",
            if instance.variables.samples_adaptively { "true" } else { "" },
        );
        script.pass(&[
            ("es.use-ilm", "ES_USE_ILM"),
            ("es.ilm-policy-name", "ES_ILM_POLICY_NAME"),
            ("adaptive-sampling", "ADAPTIVE_SAMPLING"),
        ]);
        script
    }

    /// A storage option as the servers have it: a flag's value, else a reference to the Secret.
    pub fn option(&self, flag: &str) -> Option<String> {
        let Instance { storage_options, variables, .. } = self.instance;
        let flags = if JOB_OPTIONS.contains(&flag) {
            storage_options
        } else {
            &self.instance.writer().flags
        };
        let name = variables::name_of(flag);
        flags
            .get(flag)
            .map(str::to_owned)
            .or_else(|| variables.has(&name).then(|| format!("$({name})")))
    }

    /// Elasticsearch's URLs, between commas.
    pub fn servers(&self) -> String {
        let provisioned = self.instance.elasticsearch.as_ref().map(|cluster| cluster.url.clone());
        let given = || self.option("es.server-urls").map(|urls| urls.replace(' ', ""));
        provisioned.or_else(given).unwrap_or_else(|| "http://127.0.0.1:9200".into())
    }

    /// Sets a variable, in place of an earlier value. An empty value sets nothing.
    pub fn set(&mut self, variable: &str, value: &str) {
        // Under its own name, a key of the Secret is there already.
        if !value.is_empty() && value != format!("$({variable})") {
            self.process.set_env(variable, value);
        }
    }

    /// Sets a variable from each of these storage options that is given.
    pub fn pass(&mut self, options: &[(&str, &str)]) {
        for &(flag, variable) in options {
            self.set(variable, &self.option(flag).unwrap_or_default());
        }
    }

    /// As [`Self::pass`] for paths, with the server's mount of each file that the job lacks.
    pub fn pass_files(&mut self, options: &[(&str, &str)]) {
        self.pass(options);
        let of_server = self.instance.merged(self.instance.writer().settings);
        for (flag, _) in options {
            let path = self.instance.writer().flags.text(flag);
            let own = &mut self.process.settings;
            if own.volume_mounts.iter().any(|mount| holds_path(mount, path)) {
                continue;
            }
            for mount in of_server.volume_mounts.iter().filter(|mount| holds_path(mount, path)) {
                if !own.volumes.iter().any(|volume| volume.name == mount.name) {
                    own.volumes
                        .extend(of_server.volumes.iter().find(|it| it.name == mount.name).cloned());
                }
                own.volume_mounts.push(mount.clone());
            }
        }
    }

    /// The servers add a dash to a prefix that has none, and the tools to any.
    pub fn pass_index_prefix(&mut self, variable: &str) {
        let prefix = self.option("es.index-prefix").unwrap_or_default();
        self.set(variable, prefix.strip_suffix('-').unwrap_or(&prefix));
    }

    /// No tool reads a password from a file, so it gets the key of the Secret behind that file.
    pub fn pass_password_file(&mut self, variable: &str) {
        self.password = password_source(self.instance).map(|source| (variable.to_owned(), source));
    }

    pub fn container(&self, job: &str, image: &Release) -> ContainerBuilder {
        let args = self.args.iter().map(|arg| self.process.variables.escape(arg));
        let container = self.process.container(&job.replace('.', "-"), image).args(args);
        let container = self
            .password
            .iter()
            .fold(container, |all, (name, from)| all.env_from(name, from.clone()));
        with_secret(container, &self.instance.spec.storage.secret_name)
    }
}

/// The Secret's key that is mounted at `es.password-file`, if one is.
pub fn password_source(instance: &Instance) -> Option<EnvVarSource> {
    let path = non_empty(instance.writer().flags.text("es.password-file"))?;
    let settings = instance.merged(instance.writer().settings);
    let mounts = settings.volume_mounts.iter().filter(|mount| holds_path(mount, path));
    let mount = mounts.max_by_key(|mount| mount.mount_path.len())?;
    let secret =
        settings.volumes.iter().find(|volume| volume.name == mount.name)?.secret.as_ref()?;
    let inside = path.strip_prefix(mount.mount_path.trim_end_matches('/'))?;
    let file = format!("{}{inside}", mount.sub_path.as_deref().unwrap_or_default());
    let file = file.trim_start_matches('/');
    let key = match secret.items.as_deref() {
        None | Some([]) => file,
        Some(items) => &items.iter().find(|item| item.path == file)?.key,
    };
    Some(secret_key(secret.secret_name.as_deref()?, key))
}

/// The first of a list of servers.
pub fn first(servers: &str) -> &str {
    servers.split_once(',').map_or(servers, |(first, _)| first).trim()
}
