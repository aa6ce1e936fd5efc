package pintle

import (
	"encoding/json"
	"slices"
	"strings"
)

// Access is what a plugin may do with one kind. It takes the place of kubebuilder's RBAC markers, and
// of Owns and Watches. Entries for one kind add up.
type Access struct {
	// To is an empty object of the kind.
	To    Object
	Verbs Verbs
	// AnyNamespace lets a namespaced parent reach beyond its own namespace.
	AnyNamespace bool
	// ControlledBy are the kinds, other than the parent's, that may control such a child.
	ControlledBy []Object
	// When is a JSON pointer into the config, such as /metrics/enabled. The entry then counts only if
	// the value there is set, and is not false or empty.
	When string

	selector string
}

// Verbs are joined with |. All but ReviewAccess, Send and ListRemote include Read.
type Verbs uint

// Each verb allows the method that its comment names.
const (
	Read         Verbs = 1 << iota // [Reader.Get] and [Reader.List]
	Own                            // [Call.Apply]
	Contribute                     // [Call.Contribute]
	Amend                          // [Call.Amend]
	ReviewAccess                   // [Reader.Allows]
	Send                           // [Call.Send]
	Evict                          // [Call.Evict]
	DeletePods                     // [Call.DeletePod]
	Orphan                         // [Call.RecreateAroundPods]
	Grow                           // [Call.GrowClaims], for PersistentVolumeClaims
	Run                            // [Call.Run]
	ListRemote                     // [Call.ListRemote]
	admit
)

var verbNames = strings.Fields("read own contribute amend review send evict delete orphan grow run list-remote admit")

// MarshalJSON writes the verbs as the contract names them.
func (v Verbs) MarshalJSON() ([]byte, error) {
	names := []string{}
	for i, name := range verbNames {
		if v&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return json.Marshal(names)
}

// Resource says how the API server names a kind. It is needed only for a kind that is neither built in
// nor in the plugin's CRDs, and that is cluster-scoped or has an irregular plural.
type Resource struct {
	// Of is an empty object of the kind.
	Of Object
	// Plural is the English one if it is left out.
	Plural        string
	ClusterScoped bool
}

// Grant is an RBAC rule with no wildcard.
type Grant struct {
	APIGroups       []string `json:"apiGroups,omitempty"`
	Resources       []string `json:"resources,omitempty"`
	ResourceNames   []string `json:"resourceNames,omitempty"`
	NonResourceURLs []string `json:"nonResourceURLs,omitempty"`
	Verbs           []string `json:"verbs"`
	// ClusterRole names one that exists anyway and has this rule. The plugin may then bind it.
	ClusterRole string `json:"clusterRole,omitempty"`
	// When is as in [Access].
	When string `json:"when,omitempty"`
}

// Gauge is a metric with the name pintle_plugin_PLUGIN_NAME.
type Gauge struct {
	Name string `json:"name"`
	Help string `json:"help"`
	// Labels are at most four, besides plugin, kind, namespace and name, which the host adds.
	Labels []string `json:"labels,omitempty"`
}

// access has what is declared, and what the webhooks imply.
func (p *Plugin) access() []Access {
	all := slices.Clone(p.Access)
	for _, webhook := range p.Webhooks {
		all = append(all, webhook.declare())
	}
	return all
}
