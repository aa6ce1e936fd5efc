package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

var groupVersion = schema.GroupVersion{Group: "example.com", Version: "v1"}

// Website mirrors the CRD that the plugin ships.
type Website struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   WebsiteSpec   `json:"spec"`
	Status WebsiteStatus `json:"status,omitzero"`
}

// WebsiteSpec describes a web server.
type WebsiteSpec struct {
	Image       string `json:"image,omitempty"`
	Replicas    *int32 `json:"replicas,omitempty"`
	Credentials string `json:"credentials,omitempty"`
}

// WebsiteStatus says where the server is, and whether it is up.
type WebsiteStatus struct {
	URL        string             `json:"url,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// WebsiteList is a page of Websites.
type WebsiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Website `json:"items"`
}

func (site *Website) clone() *Website {
	out := *site
	site.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	if site.Spec.Replicas != nil {
		out.Spec.Replicas = ptr.To(*site.Spec.Replicas)
	}
	out.Status.Conditions = slices.Clone(site.Status.Conditions)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (site *Website) DeepCopyObject() runtime.Object { return site.clone() }

// DeepCopyObject implements runtime.Object.
func (list *WebsiteList) DeepCopyObject() runtime.Object {
	out := WebsiteList{TypeMeta: list.TypeMeta, Items: make([]Website, len(list.Items))}
	list.ListMeta.DeepCopyInto(&out.ListMeta)
	for i := range list.Items {
		out.Items[i] = *list.Items[i].clone()
	}
	return &out
}
