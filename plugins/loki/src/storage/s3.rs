//! Amazon S3, and the stores that speak its protocol.

use pintle_sdk::Fault;
use pintle_sdk::build::StringMap;
use pintle_sdk::names::is_dns_label;
use pintle_sdk::prelude::*;
use pintle_sdk::url::Url;

use super::Client;
use super::aws::{self, Address};

impl Client<'_> {
    pub(super) fn s3(&mut self) -> Result<Value, Fault> {
        let bucket = self.bucket("bucketnames", 63)?;
        let mut config = if self.token { self.web_identity()? } else { self.access_key()? };
        if config["endpoint"].as_str().and_then(|it| it.split('.').next()) == Some(&bucket) {
            let problem = "starts with the bucket's name, which Loki refuses; name only the store";
            return Err(self.entries.fault("endpoint", problem));
        }
        config["bucket_name"] = bucket.into();
        config["region"] = self.entries.get("region").into();
        config["sse"] = self.encryption()?;
        Ok(config)
    }

    /// The role is AWS's, so only an endpoint at AWS counts, such as a FIPS or a private one.
    fn web_identity(&mut self) -> Result<Value, Fault> {
        let region = self.entries.require("region")?;
        if !is_dns_label(&region) {
            return Err(self.entries.fault("region", "must be one of AWS, such as eu-west-1"));
        }
        self.export("role_arn", "AWS_ROLE_ARN")?;
        self.set("AWS_REGION", &region);
        self.mount_token("AWS_WEB_IDENTITY_TOKEN_FILE", "sts.amazonaws.com");
        let given = self.endpoint().ok().filter(|(_, on_aws)| *on_aws);
        let address = given.map_or_else(|| aws::host(&region), |(url, _)| address(&url, true));
        Ok(json!({"endpoint": address, "native_aws_auth_enabled": true}))
    }

    fn access_key(&mut self) -> Result<Value, Fault> {
        let (entries, (url, on_aws)) = (self.entries, self.endpoint()?);
        let path_style = match entries.get("forcepathstyle").map(|text| text.parse()) {
            None => !on_aws,
            Some(Ok(forced)) => forced,
            Some(Err(_)) => return Err(entries.fault("forcepathstyle", "must be true or false")),
        };
        let config = json!({
            "endpoint": address(&url, on_aws),
            "insecure": (!url.is_https()).then_some(true),
            "bucket_lookup_type": path_style.then_some("path"),
            "access_key_id": self.pass("access_key_id", "AWS_ACCESS_KEY_ID")?,
            "secret_access_key": self.pass("access_key_secret", "AWS_ACCESS_KEY_SECRET")?,
        });
        self.needs.endpoint = Some(url);
        Ok(config)
    }

    /// The URL, and whether it is that of AWS's own S3.
    fn endpoint(&self) -> Result<(Url, bool), Fault> {
        let entries = self.entries;
        let url = Url::parse(&entries.require("endpoint")?)
            .ok()
            .filter(|url| url.path() == "/" && url.host().trim_matches(['-', '_']) == url.host());
        let Some(url) = url else {
            return Err(entries.fault("endpoint", "must be an http or https URL with no path"));
        };
        let fits = match Address::of(&url.host().to_ascii_lowercase()) {
            Address::Elsewhere => return Ok((url, false)),
            Address::Global => true,
            Address::Regional(region) => region == entries.require("region")?,
            Address::Unusable => false,
        };
        if fits && url.is_https() && url.port() == 443 {
            return Ok((url, true));
        }
        let problem = "must be https://s3.REGION.amazonaws.com, or that region's FIPS, dual-stack \
            or VPC endpoint, with the Secret's region and no bucket's name";
        Err(entries.fault("endpoint", problem))
    }

    fn encryption(&mut self) -> Result<Value, Fault> {
        match self.entries.get("sse_type").as_deref() {
            None => Ok(Value::Null),
            Some("SSE-S3") => Ok(json!({"type": "SSE-S3"})),
            Some("SSE-KMS") => {
                let key = self.entries.require("sse_kms_key_id")?;
                Ok(
                    json!({"type": "SSE-KMS", "kms_key_id": key, "kms_encryption_context": self.context()?}),
                )
            }
            Some(_) => Err(self.entries.fault("sse_type", "must be SSE-S3 or SSE-KMS")),
        }
    }

    fn context(&mut self) -> Result<Value, Fault> {
        const CONTEXT: &str = "sse_kms_encryption_context";
        let Some(text) = self.entries.get(CONTEXT) else { return Ok(Value::Null) };
        let Ok(context) = pintle_sdk::decode::<StringMap>(text.as_bytes()) else {
            return Err(self.entries.fault(CONTEXT, "must be a JSON object of strings"));
        };
        // A variable holds one line. AWS logs the context in the clear, so the config may hold it.
        let passed = self.pass(CONTEXT, "AWS_SSE_KMS_ENCRYPTION_CONTEXT");
        Ok(passed.unwrap_or_else(|_| json!(context).to_string().into()))
    }
}

/// The client knows AWS's hosts only in lower case, and with no port.
fn address(url: &Url, on_aws: bool) -> String {
    if on_aws { url.host().to_ascii_lowercase() } else { url.address().into() }
}
