//! Hands an AzureClusterIdentity's credentials to ASO.
//!
//! Invariant: they reach only a namespace that the identity allows, and come from a Secret beside
//! the identity unless that lies in a trusted namespace.

use pintle_sdk::build::meta;
use pintle_sdk::k8s::api::core::v1::{Namespace, Secret, SecretReference};
use pintle_sdk::prelude::*;
use pintle_sdk::{prune, secret, selector, trust};
use sha2::{Digest, Sha224};

use crate::api::identity::{AllowedNamespaces, AzureClusterIdentity, IdentitySpec, IdentityType};
use crate::api::{ControlPlane, FINALIZER};
use crate::control_plane::Plane;
use crate::given;
use crate::report::{Reason, Report};

const IDENTITY: Kind = AzureClusterIdentity::KIND;
/// The suffix of the Secret that ASO signs in with.
pub const SECRET: &str = "aso-secret";
/// The condition that is there only while the identity refuses the namespace.
const REFUSED: &str = "NetworkInfrastructureReady";

/// An identity, with what ASO needs besides its IDs.
pub struct Credentials {
    reference: ObjectRef,
    identity: AzureClusterIdentity,
    entries: Vec<(&'static str, Vec<u8>)>,
}

/// The identity that the control plane names, with its namespace.
pub fn reference(parent: &ControlPlane) -> Option<ObjectRef> {
    let field = |name| parent.spec["identityRef"][name].as_str().filter(|text| !text.is_empty());
    let namespace = field("namespace").unwrap_or(parent.namespace());
    Some(IDENTITY.named(field("name")?).in_namespace(namespace))
}

impl Credentials {
    /// Waits for the identity and its Secret.
    pub fn read(reference: ObjectRef, observed: &Observed) -> Result<Self, Halt> {
        let there = observed.in_namespace(reference.namespace.as_deref().unwrap_or_default());
        let identity = there.get::<AzureClusterIdentity>(&reference.name)?;
        let identity =
            identity.ok_or_else(|| Halt::waiting(format!("{reference} does not exist")))?;
        let home = reference.namespace.as_deref().unwrap_or_default();
        let entries = identity.spec.entries(home, observed).map_err(|halt| match halt {
            Halt::Invalid(fault) => Halt::Invalid(format!("{reference}: {fault}")),
            other => other,
        })?;
        Ok(Self { reference, identity, entries })
    }

    /// Holds the identity with a finalizer and writes ASO's Secret, in a wave of their own.
    pub fn hand_over(
        self,
        plane: &Plane,
        observed: &Observed,
        desired: &mut Desired,
        report: &mut Report,
    ) -> Result<(), Halt> {
        let Self { reference, identity: AzureClusterIdentity { metadata, spec, .. }, mut entries } =
            self;
        let namespace = plane.parent.namespace();
        if !spec.allows(namespace, observed)? {
            let fault =
                format!("{reference} lacks namespace {namespace} in spec.allowedNamespaces");
            report.set(REFUSED, Some(&Reason::NamespaceNotAllowedByIdentity.because(&fault)));
            return Err(Halt::Invalid(fault));
        }
        report.remove(REFUSED);

        let finalizer = finalizer(plane.parent);
        // An object that is being deleted takes no new finalizer.
        let is_held = metadata.finalizers.iter().flatten().any(|other| *other == finalizer);
        if is_held || metadata.deletion_timestamp.is_none() {
            desired.contribute(json!({
                "apiVersion": IDENTITY.api_version,
                "kind": IDENTITY.kind,
                "metadata": {
                    "name": reference.name,
                    "namespace": reference.namespace,
                    "finalizers": [finalizer],
                },
            }));
        }

        let secret = ObjectRef::to::<Secret>(plane.named(SECRET));
        let live = observed.fields(&["/metadata/labels"]).get::<Secret>(&secret.name)?;
        if live.is_some_and(|live| live.label(plane.cluster_name) != Some("owned")) {
            desired.keep(secret.clone());
        } else {
            entries.extend([
                ("AZURE_SUBSCRIPTION_ID", plane.spec.subscription_id.clone().into()),
                ("AZURE_TENANT_ID", spec.tenant_id.into()),
                ("AZURE_CLIENT_ID", spec.client_id.into()),
            ]);
            let child = meta(&secret.name).label(plane.cluster_name, "owned").secret(entries);
            desired.child_with(child, Policy::ADOPT);
        }
        desired.next_wave();
        let refused =
            [reference, secret].iter().find_map(|it| Reason::Failed.if_refused(it, observed));
        refused.map_or(Ok(()), |problem| Err(Halt::Waiting(problem.message)))
    }
}

/// Takes the finalizer off the identity. The host withdraws only its own contribution, and after
/// a move the finalizer belongs to another manager too.
pub fn release(
    parent: &ControlPlane,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<(), Halt> {
    let Some(reference) = reference(parent) else { return Ok(()) };
    let namespace = reference.namespace.clone().unwrap_or_default();
    if !observed.watches(&namespace) {
        return Ok(());
    }
    let there = observed.in_namespace(&namespace).fields(&["/metadata/finalizers"]);
    let identity = there.get_as::<Value>(IDENTITY, &reference.name)?.unwrap_or_default();
    let ours = json!(finalizer(parent));
    if let Some(all) =
        identity["metadata"]["finalizers"].as_array().filter(|all| all.contains(&ours))
    {
        let others: Vec<_> = all.iter().filter(|finalizer| **finalizer != ours).collect();
        desired.amend(reference, json!({"metadata": {"finalizers": others}}));
    }
    Ok(())
}

fn finalizer(parent: &ControlPlane) -> String {
    let digest = Sha224::digest(format!("{}-{}", parent.namespace(), parent.name()));
    let hex: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{FINALIZER}/{hex}")
}

impl IdentitySpec {
    fn entries(
        &self,
        home: &str,
        observed: &Observed,
    ) -> Result<Vec<(&'static str, Vec<u8>)>, Halt> {
        Ok(match self.r#type {
            IdentityType::WorkloadIdentity => vec![("AUTH_MODE", "workloadidentity".into())],
            IdentityType::UserAssignedMsi => vec![("AUTH_MODE", "podidentity".into())],
            IdentityType::ServicePrincipal | IdentityType::ManualServicePrincipal => {
                vec![(
                    "AZURE_CLIENT_SECRET",
                    secret::require(&self.secret(home, observed)?, "clientSecret")?,
                )]
            }
            IdentityType::ServicePrincipalCertificate if given(&self.cert_path).is_some() => {
                let fix = "put the certificate in the Secret of spec.clientSecret";
                return Err(Halt::invalid(format!("spec.certPath is not supported; {fix}")));
            }
            IdentityType::ServicePrincipalCertificate => {
                let secret = self.secret(home, observed)?;
                vec![
                    ("AZURE_CLIENT_CERTIFICATE", secret::require(&secret, "certificate")?),
                    (
                        "AZURE_CLIENT_CERTIFICATE_PASSWORD",
                        secret::require(&secret, "password").unwrap_or_default(),
                    ),
                ]
            }
            other @ IdentityType::UserAssignedIdentityCredential => {
                let fix = "use a service principal, WorkloadIdentity or UserAssignedMSI";
                return Err(Halt::invalid(format!("spec.type {other:?} is not supported; {fix}")));
            }
        })
    }

    /// `home` is the identity's namespace.
    fn secret(&self, home: &str, observed: &Observed) -> Result<Secret, Halt> {
        let SecretReference { name, namespace } = &self.client_secret;
        let name = given(name).ok_or(Halt::invalid("spec.clientSecret.name must name a Secret"))?;
        let namespace = given(namespace).unwrap_or(home);
        if namespace != home && !observed.is_trusted(home) {
            let fix = format!("put the Secret beside it, or {}", trust::advice(home));
            return Err(Halt::invalid(format!(
                "spec.clientSecret.namespace is not its own; {fix}"
            )));
        }
        observed.in_namespace(namespace).require(name)
    }

    fn allows(&self, namespace: &str, observed: &Observed) -> Result<bool, Halt> {
        let Some(AllowedNamespaces { list, selector }) = &self.allowed_namespaces else {
            return Ok(false);
        };
        if list.is_none() && selector.is_none() || list.iter().flatten().any(|it| it == namespace) {
            return Ok(true);
        }
        // Here, unlike elsewhere in Kubernetes, an empty selector matches nothing.
        let Some(selector) = selector.as_ref().filter(|it| prune::empties(json!(it)) != json!({}))
        else {
            return Ok(false);
        };
        let namespace = observed.fields(&["/metadata/labels"]).require::<Namespace>(namespace)?;
        Ok(selector::matches(selector, &namespace.metadata.labels))
    }
}
