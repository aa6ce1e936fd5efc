// This plugin starts Jobs on a schedule. It has timers, a history limit, defaults and checks at
// admission, and two versions of its kind.
package main

import (
	"embed"
	_ "time/tzdata" // A plugin has no files, so the time zones go into it.

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"pintle.dev/pintle"

	v1 "example.com/cronjob/api/v1"
	"example.com/cronjob/api/v1alpha1"
)

//go:generate go tool controller-gen object crd paths=./api/... output:crd:dir=config/crd

//go:embed config/crd/*.yaml
var crds embed.FS

func main() {
	pintle.Main(newPlugin())
}

func newPlugin() *pintle.Plugin {
	scheme := runtime.NewScheme()
	utilruntime.Must(batchv1.AddToScheme(scheme))
	utilruntime.Must(v1.AddToScheme(scheme))
	utilruntime.Must(v1alpha1.AddToScheme(scheme))

	return &pintle.Plugin{
		Name:    "cronjob",
		Version: "0.1.0",
		Scheme:  scheme,
		CRDs:    crds,
		Controllers: []pintle.Controller{
			pintle.For[*v1.CronJob]{Name: "cronjob", Reconcile: reconcile},
		},
		Webhooks: []pintle.Webhook{
			pintle.Admit[*v1.CronJob]{Default: admitDefaults, Validate: admit},
		},
		Conversions: []pintle.Conversion{
			pintle.Convert((*v1alpha1.CronJob).ConvertTo, (*v1alpha1.CronJob).ConvertFrom),
		},
		Access: []pintle.Access{
			{To: &batchv1.Job{}, Verbs: pintle.Own},
		},
	}
}
