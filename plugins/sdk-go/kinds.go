package pintle

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"pintle.dev/pintle/internal/contract"
)

// kindOf panics for a type that is not in the scheme, which is a mistake in the program.
func (p *Plugin) kindOf(object Object) contract.Kind {
	if p.Scheme == nil {
		panic("Plugin.Scheme is not set")
	}
	kinds, _, err := p.Scheme.ObjectKinds(object)
	if err != nil {
		panic(fmt.Sprintf("%T has no kind: add its package to Plugin.Scheme, or give an Unstructured its apiVersion and kind", object))
	}
	return contract.Kind{APIVersion: kinds[0].GroupVersion().String(), Kind: kinds[0].Kind}
}

func (p *Plugin) refTo(object Object) contract.Ref {
	return contract.Ref{Kind: p.kindOf(object), Namespace: object.GetNamespace(), Name: object.GetName()}
}

// empty is a new object of a pointer type.
func empty[T Object]() T {
	return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
}

// resource is a kind as a description has it. The host checks it against the API server.
type resource struct {
	contract.Kind
	Plural        string `json:"plural"`
	ClusterScoped bool   `json:"clusterScoped"`
}

func (p *Plugin) resourceOf(object Object, crds []crd) resource {
	kind := p.kindOf(object)
	found := resource{kind, plural(strings.ToLower(kind.Kind)), slices.Contains(clusterScoped[kind.Group()], kind.Kind)}
	for _, crd := range crds {
		if crd.Spec.Group == kind.Group() && crd.Spec.Names.Kind == kind.Kind {
			return resource{kind, crd.Spec.Names.Plural, crd.Spec.Scope == "Cluster"}
		}
	}
	for _, declared := range p.Resources {
		if other := p.kindOf(declared.Of); other.Group() == kind.Group() && other.Kind == kind.Kind {
			found.ClusterScoped = declared.ClusterScoped
			if declared.Plural != "" {
				found.Plural = declared.Plural
			}
		}
	}
	return found
}

func plural(word string) string {
	endsWith := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(word, suffix) })
	}
	switch {
	case word == "endpoints":
		return word
	case endsWith("y") && !endsWith("ay", "ey", "oy", "uy"):
		return word[:len(word)-1] + "ies"
	case endsWith("s", "x", "z", "ch", "sh"):
		return word + "es"
	}
	return word + "s"
}

// clusterScoped has the built-in kinds that have no namespace, by group.
var clusterScoped = map[string][]string{
	"": {"Namespace", "Node", "PersistentVolume"},
	"admissionregistration.k8s.io": {
		"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
	},
	"apiextensions.k8s.io":         {"CustomResourceDefinition"},
	"apiregistration.k8s.io":       {"APIService"},
	"certificates.k8s.io":          {"CertificateSigningRequest", "ClusterTrustBundle"},
	"flowcontrol.apiserver.k8s.io": {"FlowSchema", "PriorityLevelConfiguration"},
	"networking.k8s.io":            {"IPAddress", "IngressClass", "ServiceCIDR"},
	"node.k8s.io":                  {"RuntimeClass"},
	"rbac.authorization.k8s.io":    {"ClusterRole", "ClusterRoleBinding"},
	"resource.k8s.io":              {"DeviceClass", "DeviceTaintRule", "ResourceSlice"},
	"scheduling.k8s.io":            {"PriorityClass"},
	"storage.k8s.io":               {"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"},
}
