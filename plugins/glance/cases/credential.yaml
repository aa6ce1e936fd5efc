about: The credential follows a ready Glance, holds it until Ready itself, and is kept through an outage.
include: [_running.yaml]
steps:
- name: wanted
  patch:
    OpenStackControlPlane/site:
      spec:
        applicationCredential: {enabled: true, unrestricted: true, expirationDays: 400}
        glance:
          applicationCredential: {enabled: true, unrestricted: false, roles: []}
          template: {glanceAPIs: {main: {auth: {applicationCredentialSecret: stale}}}}
  expect: {children: [Glance/glance], unchanged: [Glance/glance]}
- name: Glance is ready
  ready: [Glance/glance]
  expect:
    outcome: {waiting: KeystoneApplicationCredential ac-glance is not Ready}
    objects:
      KeystoneApplicationCredential/ac-glance:
        spec:
          $exactly:
            userName: glance
            secret: passwords
            passwordSelector: GlancePassword
            expirationDays: 400
            gracePeriodDays: 364
            roles: [admin, service]
            unrestricted: false
- name: issued, which makes the Glance not ready
  patch: {KeystoneApplicationCredential/ac-glance: {status: {secretName: first}}}
  ready: [KeystoneApplicationCredential/ac-glance]
  expect:
    children: [Glance/glance, KeystoneApplicationCredential/ac-glance]
    objects:
      Glance/glance: {spec: {glanceAPIs: {main: {auth: {applicationCredentialSecret: first}}}}}
      OpenStackControlPlane/site: {status: {containerImages: null}}
- name: turned off
  patch: {OpenStackControlPlane/site: {spec: {applicationCredential: {enabled: false}}}}
  expect:
    children: [Glance/glance]
    objects: {Glance/glance: {spec: {glanceAPIs: {main: {auth: null}}}}}
