//! Amazon S3, and the stores that speak its protocol.

use http::Uri;
use pintle_sdk::prelude::*;

use super::Client;
use crate::fault::Fault;

impl Client<'_> {
    pub(super) fn s3(&mut self) -> Result<Value, Fault> {
        let buckets = self.entries.require("bucketnames")?;
        let mut config = if self.token { self.web_identity()? } else { self.access_key()? };
        config["bucket_name"] = buckets.into();
        config["region"] = self.entries.get("region").into();
        config["sse"] = self.encryption()?;
        Ok(config)
    }

    fn web_identity(&mut self) -> Result<Value, Fault> {
        let region = self.entries.require("region")?;
        self.pass("role_arn", "AWS_ROLE_ARN")?;
        self.set("AWS_REGION", &region);
        self.mount_token("AWS_WEB_IDENTITY_TOKEN_FILE", "sts.amazonaws.com");
        Ok(
            json!({"endpoint": format!("s3.{region}.amazonaws.com"), "native_aws_auth_enabled": true}),
        )
    }

    fn access_key(&mut self) -> Result<Value, Fault> {
        let entries = self.entries;
        let Some((url, address)) = parse_endpoint(&entries.require("endpoint")?) else {
            return Err(entries.fault("endpoint", "must be an http or https URL with no path"));
        };
        let insecure = url.scheme_str() == Some("http");
        let on_aws = url.host().is_some_and(|host| host.ends_with(".amazonaws.com"));
        let elsewhere = on_aws && !is_in_region(&address, &entries.require("region")?);
        if elsewhere || (on_aws && insecure) {
            let problem = "must be https://s3.REGION.amazonaws.com or \
                https://bucket.vpce-ID.s3.REGION.vpce.amazonaws.com, with the Secret's region";
            return Err(entries.fault("endpoint", problem));
        }
        let path_style = match entries.get("forcepathstyle").map(|text| text.parse()) {
            None => !on_aws,
            Some(Ok(forced)) => forced,
            Some(Err(_)) => return Err(entries.fault("forcepathstyle", "must be true or false")),
        };
        self.needs.endpoint = Some(url);
        Ok(json!({
            "endpoint": address,
            "insecure": insecure.then_some(true),
            "bucket_lookup_type": path_style.then_some("path"),
            "access_key_id": self.pass("access_key_id", "AWS_ACCESS_KEY_ID")?,
            "secret_access_key": self.pass("access_key_secret", "AWS_ACCESS_KEY_SECRET")?,
        }))
    }

    fn encryption(&mut self) -> Result<Value, Fault> {
        const CONTEXT: &str = "sse_kms_encryption_context";
        match self.entries.get("sse_type").as_deref() {
            None => Ok(Value::Null),
            Some("SSE-S3") => Ok(json!({"type": "SSE-S3"})),
            Some("SSE-KMS") => {
                let key = self.entries.require("sse_kms_key_id")?;
                let context = self.entries.get(CONTEXT);
                let context = context.map(|_| self.pass(CONTEXT, "AWS_SSE_KMS_ENCRYPTION_CONTEXT"));
                Ok(
                    json!({"type": "SSE-KMS", "kms_key_id": key, "kms_encryption_context": context.transpose()?}),
                )
            }
            Some(_) => Err(self.entries.fault("sse_type", "must be SSE-S3 or SSE-KMS")),
        }
    }
}

/// The URL, and its host with any port.
fn parse_endpoint(text: &str) -> Option<(Uri, String)> {
    let url: Uri = text.parse().ok()?;
    let (host, authority) = (url.host()?, url.authority()?.as_str());
    let address = authority.rsplit('@').next()?.to_owned();
    let sound = matches!(url.scheme_str(), Some("http" | "https"))
        && url.path() == "/"
        && !host.is_empty()
        && (address == host || url.port_u16().is_some());
    sound.then_some((url, address))
}

fn is_in_region(address: &str, region: &str) -> bool {
    let private = address.strip_prefix("bucket.vpce-");
    let id =
        private.and_then(|rest| rest.strip_suffix(&format!(".s3.{region}.vpce.amazonaws.com")));
    address == format!("s3.{region}.amazonaws.com")
        || id.is_some_and(|id| !id.is_empty() && !id.contains('.'))
}
