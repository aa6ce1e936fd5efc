// This plugin does what its parent's spec.act names, so that tests can see each part of the contract
// cross between Go and the real host. The cases are in tests/e2e/guests.
package main

import (
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"pintle.dev/pintle"
)

type Probe struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Act string `json:"act"`
	} `json:"spec"`
	Status map[string]any `json:"status"`
}

func (p *Probe) DeepCopyObject() runtime.Object { return new(*p) }

type config struct {
	Greeting string `json:"greeting"`
	Count    int    `json:"count"`
}

func (c *config) Validate() error {
	if c.Count < 0 {
		return errors.New("count: it cannot be negative")
	}
	return nil
}

func main() {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme)))
	scheme.AddKnownTypes(schema.GroupVersion{Group: "test.example", Version: "v1"}, &Probe{})
	pintle.Main(&pintle.Plugin{
		Name:    "probe",
		Version: "1",
		Scheme:  scheme,
		Controllers: []pintle.Controller{
			pintle.For[*Probe]{Name: "probe", Reconcile: reconcile, Finalizer: "test.example/probe", Finalize: finalize},
		},
		Access: []pintle.Access{
			{To: &corev1.ConfigMap{}, Verbs: pintle.Own | pintle.Contribute | pintle.Amend | pintle.Send | pintle.Run | pintle.ReviewAccess, AnyNamespace: true},
			{To: &corev1.Secret{}, Verbs: pintle.Own},
			{To: &corev1.Node{}, Verbs: pintle.Read | pintle.ListRemote},
			{To: &corev1.Pod{}, Verbs: pintle.Evict | pintle.DeletePods},
			{To: &corev1.PersistentVolumeClaim{}, Verbs: pintle.Grow},
			{To: &appsv1.StatefulSet{}, Verbs: pintle.Own | pintle.Orphan},
		},
		Requests:           []pintle.Requests{{To: pintle.Hosts, Effects: true}, {To: pintle.Pods, ReadPaths: []string{"/query"}}},
		Gauges:             []pintle.Gauge{{Name: "level", Help: "A number", Labels: []string{"a", "b"}}},
		ReadsServerVersion: true,
		Config:             &config{Greeting: "hello", Count: 1},
		FormerOperator:     &pintle.FormerOperator{Name: "the former operator", Images: []string{"former"}, Plan: plan},
	})
}

func reconcile(call *pintle.Call, probe *Probe) (pintle.Result, error) {
	if probe.Spec.Act == "give up" {
		return pintle.GiveUp(), nil
	}
	probe.Status = map[string]any{}
	return pintle.Complete(), acts[probe.Spec.Act](call, probe.Status)
}

func finalize(call *pintle.Call, _ *Probe) (pintle.Result, error) {
	var farewell corev1.ConfigMap
	if call.Get("farewell", &farewell) == nil && farewell.Data["done"] != "" {
		return pintle.Complete(), nil
	}
	call.Run(configMap("farewell", nil))
	return pintle.Waiting("the farewell"), nil
}

func plan(found pintle.Found) (pintle.Plan, error) {
	if len(found.Operator.Args) == 0 {
		return pintle.Plan{}, errors.New("it has no arguments")
	}
	return pintle.Plan{
		Config: map[string]any{"greeting": found.Operator.Args[0]},
		Notes:  []string{fmt.Sprint(found.Parents[0].Object.GetName())},
		Edits:  []pintle.Edit{{Parent: 0, DropFinalizers: []string{"former"}}},
	}, nil
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func configMap(name string, data map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: named(name), Data: data}
}
