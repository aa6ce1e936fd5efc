// Package pintletest calls a plugin's logic under plain `go test`, where a debugger works.
//
//	cluster := pintletest.Cluster{Plugin: plugin, Objects: []pintle.Object{secret}}
//	result := cluster.Reconcile(t, site)
//	var deployment appsv1.Deployment
//	result.Child(t, "blog", &deployment)
//
// Each method makes one call. Nothing is written back, and access is not checked: `pintle test` runs the
// built plugin through the real engine for that. The clock is the system's, or in a bubble of
// testing/synctest a fake one.
package pintletest

import (
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"testing"

	"pintle.dev/pintle"
	"pintle.dev/pintle/internal/contract"
	"pintle.dev/pintle/internal/fields"
)

// Cluster is all that a call can read. Only Plugin is needed. An object with no namespace is found in
// every namespace.
type Cluster struct {
	Plugin  *pintle.Plugin
	Objects []pintle.Object
	// Controller picks one of several for a kind. Default: the first.
	Controller string
	// Config is the Plugin resource's, as anything that encodes to it.
	Config any
	// NotServed has an empty object of each kind that the cluster lacks.
	NotServed []pintle.Object
	// Contributions are the answers of Reader.Contributed.
	Contributions []pintle.Object
	// Allowed are the verbs for which Reader.Allows is true.
	Allowed           []string
	Refusals          []pintle.Refusal
	TrustedNamespaces []string
	WatchedNamespaces []string
	// Server answers the requests of Call.HTTPClient. With none, each is pending.
	Server http.Handler
	// Effects has the HTTP status of each effect that has been made, by its key.
	Effects map[string]int
	// Remote are the objects in other clusters.
	Remote []pintle.Object
}

// Reconcile calls the controller for the parent's kind, and puts the new status in parent. A parent that
// has a deletion timestamp goes to Finalize.
func (c Cluster) Reconcile(t testing.TB, parent pintle.Object) *Result {
	t.Helper()
	var description struct {
		Controllers []struct {
			Name, Finalizer string
			Parent          contract.Kind
		}
	}
	decode(t, c.Plugin.Exports().Describe(), &description)
	observed, text := c.observe(t, parent), c.encode(t, parent)
	for _, controller := range description.Controllers {
		if controller.Parent != c.kindOf(t, parent) || c.Controller != "" && c.Controller != controller.Name {
			continue
		}
		finalizing := parent.GetDeletionTimestamp() != nil
		if finalizing && controller.Finalizer == "" {
			t.Fatalf("controller %s has no Finalize, so it is never called for a parent that is being deleted", controller.Name)
		}
		result := &Result{cluster: c}
		desired := &recorder{result: result}
		outcome := c.Plugin.Exports().Reconcile(controller.Name, text, finalizing, observed, desired)
		result.Outcome, result.Message = outcomes[outcome.Ending], outcome.Message
		if desired.status != nil {
			var members map[string]json.RawMessage
			decode(t, text, &members)
			// The SDK's patch is the whole status, with nulls for what has gone.
			status, err := fields.Parse(desired.status)
			if err != nil {
				t.Fatal(err)
			}
			members["status"] = marshal(t, withoutNulls(status))
			decode(t, marshal(t, members), parent)
		}
		return result
	}
	t.Fatalf("the plugin has no such controller for %T", parent)
	return nil
}

func withoutNulls(tree any) any {
	members, _ := tree.(map[string]any)
	maps.DeleteFunc(members, func(_ string, member any) bool { return withoutNulls(member) == nil })
	return tree
}

// Admit asks the webhooks about an object, and defaults it in place. For a creation, old is nil.
func (c Cluster) Admit(t testing.TB, object, old pintle.Object) (denials, warnings []string) {
	t.Helper()
	kind := c.kindOf(t, object)
	request := map[string]any{
		"kind":      map[string]string{"group": kind.Group(), "kind": kind.Kind},
		"namespace": object.GetNamespace(),
		"operation": "CREATE",
		"object":    c.encode(t, object),
	}
	if old != nil {
		request["operation"], request["oldObject"] = "UPDATE", c.encode(t, old)
	}
	verdict := c.Plugin.Exports().Admit(marshal(t, request), c.observe(t, object))
	if verdict.Object != nil {
		decode(t, verdict.Object, object)
	}
	return verdict.Denials, verdict.Warnings
}

// Convert fills to with the same object as from, at its own version.
func (c Cluster) Convert(t testing.TB, from, to pintle.Object) error {
	t.Helper()
	converted, err := c.Plugin.Exports().Convert(c.encode(t, from), c.kindOf(t, to).APIVersion)
	if err == nil {
		decode(t, converted, to)
	}
	return err
}

func (c Cluster) observe(t testing.TB, parent pintle.Object) observed {
	t.Helper()
	observed := observed{c, t, parent.GetNamespace()}
	if faults := c.Plugin.Exports().CheckConfig(observed.Config()); len(faults) > 0 {
		t.Fatalf("the plugin refuses the config: %q", faults)
	}
	return observed
}

func (c Cluster) kindOf(t testing.TB, object pintle.Object) contract.Kind {
	t.Helper()
	kinds, _, err := c.Plugin.Scheme.ObjectKinds(object)
	if err != nil {
		t.Fatal(err)
	}
	return contract.Kind{APIVersion: kinds[0].GroupVersion().String(), Kind: kinds[0].Kind}
}

func (c Cluster) hasKind(t testing.TB, objects []pintle.Object, kind contract.Kind) bool {
	return slices.ContainsFunc(objects, func(object pintle.Object) bool { return c.kindOf(t, object) == kind })
}

func (c Cluster) encode(t testing.TB, object pintle.Object) json.RawMessage {
	t.Helper()
	var members map[string]json.RawMessage
	text, err := fields.Stored(object)
	if err != nil {
		t.Fatal(err)
	}
	decode(t, text, &members)
	kind := c.kindOf(t, object)
	members["apiVersion"], members["kind"] = marshal(t, kind.APIVersion), marshal(t, kind.Kind)
	return marshal(t, members)
}

func marshal(t testing.TB, value any) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func decode(t testing.TB, text []byte, into any) {
	t.Helper()
	reflect.ValueOf(into).Elem().SetZero()
	if err := json.Unmarshal(text, into); err != nil {
		t.Fatal(err)
	}
}
