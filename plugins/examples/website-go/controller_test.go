package main

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pintle.dev/pintle/pintletest"

	v1 "example.com/website/api/v1"
)

// A test like this one runs under a debugger. The folder cases has those that need the engine.
func TestWaitsForItsSecret(t *testing.T) {
	cluster := pintletest.Cluster{Plugin: newPlugin()}
	site := &v1.Website{ObjectMeta: metav1.ObjectMeta{Name: "blog", Namespace: "default"}}
	site.Spec.Credentials = "login"

	result := cluster.Reconcile(t, site)
	if result.Outcome != "waiting" || len(result.Writes) > 0 {
		t.Fatalf("with no Secret, the call is %s and asks for %v", result.Outcome, result.Writes)
	}
	if ready := meta.FindStatusCondition(site.Status.Conditions, "Ready"); ready.Reason != "Blocked" {
		t.Errorf("with no Secret, the condition is %v", ready)
	}

	cluster.Objects = append(cluster.Objects, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "login"}})
	var deployment appsv1.Deployment
	cluster.Reconcile(t, site).Child(t, "blog", &deployment)
	if sources := deployment.Spec.Template.Spec.Containers[0].EnvFrom; sources[0].SecretRef.Name != "login" {
		t.Errorf("the server's environment is from %v", sources)
	}
}
