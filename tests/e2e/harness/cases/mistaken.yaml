# A sound plugin, and expectations that must not hold. Each `about` is text of the failure.
name: a field
about: "mistaken.yaml:4: ConfigMap/c data.a: expected \"2\", found \"1\""
steps: [{apply: [_puppet.yaml], expect: {objects: {ConfigMap/c: {data: {a: "2"}}}}}]
---
name: presence
about: "there is no ConfigMap/d; of that kind there is ConfigMap/c"
steps: [{apply: [_puppet.yaml], expect: {objects: {ConfigMap/d: {}}}}]
---
name: absence
about: "ConfigMap/c exists, and should not"
steps: [{apply: [_puppet.yaml], expect: {objects: {ConfigMap/c: null}}}]
---
name: a misspelled kind
about: "knows the kind Configmap"
steps: [{apply: [_puppet.yaml], expect: {objects: {Configmap/c: null}}}]
---
name: too few children
about: "the host has also created ConfigMap/c"
steps: [{apply: [_puppet.yaml], expect: {children: []}}]
---
name: too many children
about: "the host has created no Secret/c"
steps: [{apply: [_puppet.yaml], expect: {children: [ConfigMap/c, Secret/c]}}]
---
name: unchanged
about: "the host created ConfigMap/c"
steps: [{apply: [_puppet.yaml], expect: {unchanged: ["*"]}}]
---
name: changed
about: "the host did not write to Puppet/p"
steps: [{apply: [_puppet.yaml], expect: {changed: [Puppet/p]}}]
---
name: outcome
about: "Puppet/p: expected waiting, found complete"
steps: [{apply: [_puppet.yaml], expect: {outcome: waiting}}]
---
name: an event
about: "no such Event"
steps: [{apply: [_puppet.yaml], expect: {events: [{message: broke it}]}}]
---
name: no event
about: "Normal Scripted on Puppet/p: made it"
steps: [{apply: [_puppet.yaml], expect: {events: []}}]
---
name: refused
about: "no write to ConfigMap/c stands refused"
steps: [{apply: [_puppet.yaml], expect: {refused: [ConfigMap/c]}}]
---
name: denied
about: "expected a denial with \"no\", found none"
steps: [{apply: [_puppet.yaml], expect: {denied: "no"}}]
---
name: warnings
about: "expected a warning with \"old\", found none"
steps: [{apply: [_puppet.yaml], expect: {warnings: [old]}}]
---
name: sent
about: "there is no ConfigMap/c; of that kind there is none"
steps: [{apply: [_puppet.yaml], expect: {sent: {ConfigMap/c: {}}}}]
---
name: a misspelled key
about: "steps[0].expect.outcom: unknown key"
steps: [{apply: [_puppet.yaml], expect: {outcom: complete}}]
