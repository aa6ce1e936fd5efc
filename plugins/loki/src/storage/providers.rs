//! Google Cloud Storage, Azure Blob Storage, OpenStack Swift and Alibaba Cloud OSS.

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_sdk::Fault;
use pintle_sdk::names::is_dns_label;
use pintle_sdk::prelude::*;

use super::{Client, SECRET_DIR, TOKEN_FILE};
use crate::api::{CredentialMode, Provider};
use crate::inputs::Entries;

const GOOGLE_KEY: &str = "key.json";

const AZURE_CLOUDS: [(&str, &str); 5] = [
    ("AzureGlobal", "blob.core.windows.net"),
    ("AzurePublicCloud", "blob.core.windows.net"),
    ("AzureChinaCloud", "blob.core.chinacloudapi.cn"),
    ("AzureGermanCloud", "blob.core.cloudapi.de"),
    ("AzureUSGovernment", "blob.core.usgovcloudapi.net"),
];

/// The mode of a stack whose spec gives none.
pub(super) fn implied_mode(provider: Provider, entries: &Entries) -> CredentialMode {
    let token = match provider {
        Provider::S3 => entries.get("role_arn").is_some(),
        Provider::Azure => entries.get("client_id").is_some(),
        Provider::Gcs => google_key(entries).is_ok_and(|key| key["type"] == "external_account"),
        Provider::Swift | Provider::AlibabaCloud => false,
    };
    if token { CredentialMode::Token } else { CredentialMode::Static }
}

fn google_key(entries: &Entries) -> Result<Value, Fault> {
    let key = pintle_sdk::decode(entries.require(GOOGLE_KEY)?.as_bytes()).ok();
    key.filter(|key: &Value| key["type"].is_string()).ok_or_else(|| {
        entries.fault(GOOGLE_KEY, "must be a key as Google gives it: a JSON object with a type")
    })
}

impl Client<'_> {
    pub(super) fn gcs(&mut self) -> Result<Value, Fault> {
        let (bucket, key) = (self.bucket("bucketname", 222)?, google_key(self.entries)?);
        if self.token {
            self.needs.audience = Some(self.entries.require("audience")?);
            if key["credential_source"]["file"] != TOKEN_FILE {
                let problem = format!("must have {TOKEN_FILE} as its credential_source.file");
                return Err(self.entries.fault(GOOGLE_KEY, &problem));
            }
        }
        self.set("GOOGLE_APPLICATION_CREDENTIALS", &format!("{SECRET_DIR}/{GOOGLE_KEY}"));
        Ok(json!({"bucket_name": bucket}))
    }

    pub(super) fn azure(&mut self) -> Result<Value, Fault> {
        let entries = self.entries;
        let mut config = json!({
            "endpoint_suffix": azure_suffix(entries)?,
            "container_name": self.lower_case_bucket("container")?,
            "account_name": self.pass("account_name", "AZURE_STORAGE_ACCOUNT_NAME")?,
        });
        if self.token {
            self.export("client_id", "AZURE_CLIENT_ID")?;
            self.export("tenant_id", "AZURE_TENANT_ID")?;
            self.export("subscription_id", "AZURE_SUBSCRIPTION_ID")?;
            self.mount_token("AZURE_FEDERATED_TOKEN_FILE", "api://AzureADTokenExchange");
            return Ok(config);
        }
        if BASE64_STANDARD.decode(entries.require("account_key")?).is_err() {
            return Err(
                entries.fault("account_key", "must be base64 on one line, as Azure gives it")
            );
        }
        if entries.get("audience").is_some() {
            return Err(entries.fault("audience", "is for token credentials; remove it"));
        }
        config["account_key"] = self.pass("account_key", "AZURE_STORAGE_ACCOUNT_KEY")?;
        Ok(config)
    }

    pub(super) fn swift(&mut self) -> Result<Value, Fault> {
        let entries = self.entries;
        let mut config = json!({
            "username": self.pass("username", "SWIFT_USERNAME")?,
            "password": self.pass("password", "SWIFT_PASSWORD")?,
            "region_name": entries.get("region"),
        });
        for key in [
            "auth_url",
            "container_name",
            "user_id",
            "user_domain_id",
            "user_domain_name",
            "domain_id",
            "domain_name",
        ] {
            config[key] = entries.require(key)?.into();
        }
        for key in ["project_id", "project_name", "project_domain_id", "project_domain_name"] {
            config[key] = entries.get(key).into();
        }
        self.connect_to("auth_url", &entries.require("auth_url")?)?;
        Ok(config)
    }

    pub(super) fn alibaba(&mut self) -> Result<Value, Fault> {
        let endpoint = self.entries.require("endpoint")?;
        // Alibaba's client reads an address with no scheme as http.
        let scheme = if endpoint.contains("://") { "" } else { "http://" };
        self.connect_to("endpoint", &format!("{scheme}{endpoint}"))?;
        Ok(json!({
            "endpoint": endpoint,
            "bucket": self.lower_case_bucket("bucket")?,
            "access_key_id": self.pass("access_key_id", "ALIBABA_CLOUD_ACCESS_KEY_ID")?,
            "access_key_secret": self.pass("secret_access_key", "ALIBABA_CLOUD_ACCESS_KEY_SECRET")?,
        }))
    }

    fn lower_case_bucket(&self, key: &str) -> Result<String, Fault> {
        let name = Some(self.bucket(key, 63)?).filter(|name| is_dns_label(name));
        name.ok_or_else(|| {
            self.entries.fault(key, "may hold only lower-case letters, digits and -")
        })
    }
}

/// `endpoint_suffix` wins over `environment`.
fn azure_suffix(entries: &Entries) -> Result<&'static str, Fault> {
    let lookup = |key: &str, known: [&str; 5]| {
        let Some(given) = entries.get(key) else { return Ok(None) };
        let cloud = known.iter().zip(AZURE_CLOUDS).find(|(name, _)| **name == given);
        let unknown = || entries.fault(key, &format!("must be one of {}", known.join(", ")));
        cloud.map(|(_, (_, suffix))| Some(suffix)).ok_or_else(unknown)
    };
    let of_cloud = lookup("environment", AZURE_CLOUDS.map(|(name, _)| name))?;
    let given = lookup("endpoint_suffix", AZURE_CLOUDS.map(|(_, suffix)| suffix))?;
    given
        .or(of_cloud)
        .ok_or_else(|| entries.fault("environment", "is missing; set it, or endpoint_suffix"))
}
