// Package pintle is for writing a Pintle plugin in Go.
//
// A plugin is a Kubernetes operator without the plumbing. Its Reconcile function gets a parent, reads
// typed objects from the host's cache, and says which objects should exist. The host does the
// watching, the server-side apply, the pruning and the retries.
//
//	func main() {
//		pintle.Main(&pintle.Plugin{
//			Name:        "website",
//			Version:     "0.1.0",
//			Scheme:      scheme,
//			CRDs:        crds,
//			Controllers: []pintle.Controller{pintle.For[*v1.Website]{Name: "website", Reconcile: reconcile}},
//			Access:      []pintle.Access{{To: &appsv1.Deployment{}, Verbs: pintle.Own}},
//		})
//	}
//
// Package initialisation and main run once, in `pintle build`. Every call starts from the memory that
// they leave, so no variable keeps a value from one call to the next. In a call, [time.Now] is the
// time of the call, crypto/rand and math/rand follow its seed, and [log/slog] writes to the host's log.
// There are no files, sockets or environment variables.
//
// Package [pintle.dev/pintle/pintletest] runs a plugin under plain `go test`.
package pintle

import (
	"io/fs"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"pintle.dev/pintle/internal/contract"
	"pintle.dev/pintle/internal/fields"
	"pintle.dev/pintle/internal/guest"
)

// Object is a pointer to a type in the plugin's scheme, or to an Unstructured that has its apiVersion
// and kind. It has the same methods as controller-runtime's client.Object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Plugin is all that the host needs to know of an operator.
type Plugin struct {
	// Name is a DNS label of at most 40 characters. It marks the children, so it must never change.
	Name    string
	Version string
	// Scheme has every type that the plugin reads or writes.
	Scheme *runtime.Scheme
	// CRDs are shipped with the plugin: every file in it, as controller-gen writes them.
	CRDs fs.FS

	Controllers []Controller
	Webhooks    []Webhook
	Conversions []Conversion

	// Access is all that the plugin may touch, besides reading its parents and writing their status.
	Access []Access
	// Resources are the kinds of others whose plural or scope is not the one that would be guessed.
	Resources []Resource
	// Grants are all that the Roles and ClusterRoles which it writes or binds may allow.
	Grants []Grant
	// Requests say where it may send HTTP requests.
	Requests []Requests
	// Gauges are its own metrics. There may be 32.
	Gauges []Gauge
	// ReadsServerVersion lets it call [Reader.ServerVersion].
	ReadsServerVersion bool

	// Config points to a struct of the type that [Reader.Config] fills. A config that does not fit it
	// never runs, nor does one for which its method `Validate() error`, if it has one, fails.
	Config any

	// FormerManagers are the field managers of the operator that this plugin replaces. Their fields in
	// an adopted child become the host's, so that those no longer wanted go.
	FormerManagers []string
	// FormerOperator lets `pintle take-over` find that operator, and carry its settings over.
	FormerOperator *FormerOperator
}

// Main makes the program a plugin. Call it from main, and then return.
func Main(plugin *Plugin) {
	objects := []any{&admissionRequest{}, plugin.Config}
	for _, controller := range plugin.Controllers {
		objects = append(objects, controller.declare().parent)
	}
	for _, access := range plugin.access() {
		objects = append(objects, access.To)
	}
	for _, conversion := range plugin.Conversions {
		objects = append(objects, conversion.spoke, conversion.hub)
	}
	var types []reflect.Type
	for _, object := range objects {
		if object != nil {
			types = append(types, reflect.TypeOf(object))
		}
	}
	fields.Warm(types)
	guest.Serve(plugin.Name, plugin.Exports())
}

// Exports is the plugin as the host calls it. It is for [Main] and for package pintletest.
func (p *Plugin) Exports() contract.Exports {
	return exports{p}
}

// exports keeps the contract's methods off Plugin.
type exports struct{ plugin *Plugin }
