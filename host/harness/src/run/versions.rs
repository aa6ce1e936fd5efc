//! The other versions of a kind that the plugin converts.
//!
//! The cluster holds such a kind at the plugin's own version. A case's objects are converted on
//! their way in, and the cluster's on their way to an expectation, as a server would have it done.

use std::sync::Arc;

use pintle_engine::conversion::convert_one;
use pintle_model::schema;
use serde_json::Value;

use super::Run;
use crate::name::Id;
use crate::object::{group, text};
use crate::pattern::describe_change;

impl Run<'_> {
    /// None unless the plugin converts the object's kind, and works with another version of it.
    pub(super) fn own_version(&self, object: &Value) -> Option<String> {
        let (given, description) = (text(&object["apiVersion"]), &self.host.plugin.description);
        let own = description.converts(group(given), text(&object["kind"]))?;
        (own.api_version != given).then(|| own.api_version.clone())
    }

    /// The object at the version that an expectation names, if it names one.
    pub(super) async fn as_expected(
        &self,
        object: &Arc<Value>,
        part: &Value,
    ) -> anyhow::Result<Arc<Value>> {
        let named = serde_json::json!({"apiVersion": part["apiVersion"], "kind": object["kind"]});
        Ok(match self.own_version(&named) {
            Some(_) => {
                convert_one(&self.host.plugin, object, text(&part["apiVersion"])).await?.into()
            }
            None => object.clone(),
        })
    }

    /// What any object would lose, were it read and written at another version.
    pub(super) async fn conversion_losses(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for own in &self.host.plugin.description.conversions {
            let crd = self.subject.crd_for(&own.into()).unwrap_or_default();
            let is_of_kind = |(id, _): &(&Id, _)| own.is(&id.group, &id.kind);
            for (id, object) in self.host.objects.iter().filter(is_of_kind) {
                for (version, schema) in schema::served(&crd) {
                    let (plugin, other) = (&self.host.plugin, own.at_version(version));
                    let round_trip = async {
                        let there = convert_one(plugin, object, &other.api_version).await?;
                        if let Some(field) = schema::pruned(&there, schema).first() {
                            anyhow::bail!("that version has no field {field}");
                        }
                        let back = convert_one(plugin, &there, &own.api_version).await?;
                        anyhow::ensure!(
                            back == **object,
                            "the way there and back changes {}",
                            describe_change(object, &back)
                        );
                        Ok(())
                    };
                    if let Err(error) = round_trip.await {
                        faults.push(format!(
                            "{} does not convert to {version}: {error:#}",
                            self.label(id)
                        ));
                    }
                }
            }
        }
        faults
    }
}
