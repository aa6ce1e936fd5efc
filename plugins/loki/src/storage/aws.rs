//! The addresses at which AWS serves S3.

pub(super) enum Address<'a> {
    /// Another store's. It may still be at AWS, behind a load balancer.
    Elsewhere,
    /// `s3.amazonaws.com`, which finds the bucket's region.
    Global,
    Regional(&'a str),
    /// At S3, but not one that the client can be given, such as a bucket's own.
    Unusable,
}

impl<'a> Address<'a> {
    pub fn of(host: &'a str) -> Self {
        let within = host.strip_suffix(".amazonaws.com").or(host.strip_suffix(".amazonaws.com.cn"));
        let labels: Vec<&str> = within.unwrap_or_default().split('.').collect();
        let is_s3 = |label: &&str| *label == "s3" || label.starts_with("s3-");
        match labels[..] {
            _ if labels.contains(&"elb") => Self::Elsewhere,
            ["s3"] => Self::Global,
            ["s3" | "s3-fips", region] | ["s3" | "s3-fips", "dualstack", region] => {
                Self::Regional(region)
            }
            ["bucket" | "accesspoint", id, "s3" | "s3-fips", region, "vpce"]
                if id.starts_with("vpce-") =>
            {
                Self::Regional(region)
            }
            [dashed] if is_s3(&dashed) => Self::Regional(dashed[3..].trim_start_matches("fips-")),
            _ if labels.iter().any(is_s3) => Self::Unusable,
            _ => Self::Elsewhere,
        }
    }
}

/// A region's usual address.
pub(super) fn host(region: &str) -> String {
    let country = if region.starts_with("cn-") { ".cn" } else { "" };
    format!("s3.{region}.amazonaws.com{country}")
}
