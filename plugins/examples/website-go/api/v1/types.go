// Package v1 has the types that the CRD is made from.
// +kubebuilder:object:generate=true
// +groupName=example.com
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// AddToScheme registers the types of this version.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(schema.GroupVersion{Group: "example.com", Version: "v1"}, &Website{}, &WebsiteList{})
	return nil
}

// WebsiteSpec is what the user asks for.
type WebsiteSpec struct {
	// An image that serves HTTP on port 8080. Default: nginx.
	Image string `json:"image,omitempty"`
	// How many Pods serve it. Default: 1.
	// +kubebuilder:validation:Minimum=0
	Replicas *int32 `json:"replicas,omitempty"`
	// A Secret whose keys become the server's environment. A change to it restarts the Pods.
	Credentials string `json:"credentials,omitempty"`
}

// WebsiteStatus is what the plugin has found.
type WebsiteStatus struct {
	// The generation that this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Where the server answers, inside the cluster.
	URL string `json:"url,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Website is a web server.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=websites
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=URL,type=string,JSONPath=.status.url
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type Website struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec WebsiteSpec `json:"spec,omitzero"`
	// The default keeps Flux and Argo CD from taking a new object for ready.
	// +kubebuilder:default={observedGeneration:-1}
	Status WebsiteStatus `json:"status,omitzero"`
}

// WebsiteList is what a list is read into.
// +kubebuilder:object:root=true
type WebsiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Website `json:"items"`
}
