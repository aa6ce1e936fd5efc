// This plugin runs a web server for each Website: a Deployment, and a Service in front of it.
package main

import (
	"embed"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"pintle.dev/pintle"

	v1 "example.com/website/api/v1"
)

//go:generate go tool controller-gen object crd paths=./api/... output:crd:dir=config/crd

//go:embed config/crd/*.yaml
var crds embed.FS

func main() {
	pintle.Main(newPlugin())
}

func newPlugin() *pintle.Plugin {
	scheme := runtime.NewScheme()
	utilruntime.Must(appsv1.AddToScheme(scheme))
	utilruntime.Must(corev1.AddToScheme(scheme))
	utilruntime.Must(v1.AddToScheme(scheme))

	return &pintle.Plugin{
		Name:    "website",
		Version: "0.1.0",
		Scheme:  scheme,
		CRDs:    crds,
		Controllers: []pintle.Controller{
			pintle.For[*v1.Website]{Name: "website", Reconcile: reconcile},
		},
		Webhooks: []pintle.Webhook{
			pintle.Admit[*v1.Website]{Validate: validate},
		},
		Access: []pintle.Access{
			{To: &corev1.Secret{}, Verbs: pintle.Read},
			{To: &appsv1.Deployment{}, Verbs: pintle.Own},
			{To: &corev1.Service{}, Verbs: pintle.Own},
		},
	}
}
