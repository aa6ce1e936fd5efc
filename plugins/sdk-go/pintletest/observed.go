package pintletest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"pintle.dev/pintle"
	"pintle.dev/pintle/internal/contract"
)

// observed answers a call's reads from a Cluster.
type observed struct {
	cluster   Cluster
	t         testing.TB
	namespace string
}

func (o observed) Get(ref contract.Ref, fields []string) []byte {
	return o.find(o.cluster.Objects, ref, fields)
}

func (o observed) Contributed(ref contract.Ref) []byte {
	return o.find(o.cluster.Contributions, ref, nil)
}

func (o observed) find(objects []pintle.Object, ref contract.Ref, fields []string) []byte {
	named := slices.DeleteFunc(slices.Clone(objects), func(object pintle.Object) bool { return object.GetName() != ref.Name })
	found := o.list(named, contract.Query{Kind: ref.Kind, Namespace: cmp.Or(ref.Namespace, o.namespace), Fields: fields})
	if len(found) == 0 {
		return nil
	}
	return found[0]
}

func (o observed) List(query contract.Query) [][]byte { return o.list(o.cluster.Objects, query) }

func (o observed) list(objects []pintle.Object, query contract.Query) (found [][]byte) {
	selector, err := labels.Parse(query.Selector)
	if err != nil {
		o.t.Fatal(err)
	}
	byName := func(a, b pintle.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	}
	for _, object := range slices.SortedFunc(slices.Values(objects), byName) {
		isThere := query.Namespace == "" || object.GetNamespace() == "" || object.GetNamespace() == query.Namespace
		if isThere && o.cluster.kindOf(o.t, object) == query.Kind && selector.Matches(labels.Set(object.GetLabels())) {
			found = append(found, o.narrow(o.cluster.encode(o.t, object), query.Fields))
		}
	}
	return found
}

func (o observed) narrow(text []byte, pointers []string) []byte {
	if len(pointers) == 0 {
		return text
	}
	whole, part := map[string]any{}, map[string]any{}
	decode(o.t, text, &whole)
	for _, pointer := range append([]string{"/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"}, pointers...) {
		path := strings.Split(pointer, "/")[1:]
		for i, key := range path {
			path[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(key)
		}
		value, found, err := unstructured.NestedFieldNoCopy(whole, path...)
		if found {
			err = unstructured.SetNestedField(part, value, path...)
		}
		if err != nil {
			o.t.Fatal(err)
		}
	}
	return marshal(o.t, part)
}

func (o observed) Availability(kind contract.Kind) contract.Availability {
	if o.cluster.hasKind(o.t, o.cluster.NotServed, kind) {
		return contract.NotServed
	}
	return contract.Available
}

func (o observed) Allows(_ contract.Ref, verb string, _ contract.Ref) bool {
	return slices.Contains(o.cluster.Allowed, verb)
}

func (o observed) Config() []byte {
	if o.cluster.Config == nil {
		return []byte("{}")
	}
	return marshal(o.t, o.cluster.Config)
}

func (o observed) Refusals() []contract.Refusal { return o.cluster.Refusals }
func (o observed) HostNamespace() string        { return "pintle-system" }
func (o observed) WatchedNamespaces() []string  { return o.cluster.WatchedNamespaces }
func (o observed) ServerVersion() string        { return "v1.34.0" }

func (o observed) IsTrusted(namespace string) bool {
	return slices.Contains(o.cluster.TrustedNamespaces, namespace)
}

func (o observed) Fetch(described contract.Request, _ time.Duration) contract.Reply {
	if o.cluster.Server == nil {
		return contract.Reply{State: contract.Pending}
	}
	request, response := httptest.NewRequest(described.Method, described.URL, bytes.NewReader(described.Body)), httptest.NewRecorder()
	for _, header := range described.Headers {
		request.Header.Add(header[0], header[1])
	}
	o.cluster.Server.ServeHTTP(response, request)
	return contract.Reply{State: contract.Answered, Status: response.Code, Body: response.Body.Bytes()}
}

func (o observed) ListRemote(_, _ string, query contract.Query, _ time.Duration) contract.Reply {
	items := []json.RawMessage{}
	for _, text := range o.list(o.cluster.Remote, query) {
		items = append(items, text)
	}
	return contract.Reply{State: contract.Answered, Status: http.StatusOK, Body: marshal(o.t, items)}
}

func (o observed) Effect(key string) contract.Reply {
	if status, isMade := o.cluster.Effects[key]; isMade {
		return contract.Reply{State: contract.Answered, Status: status}
	}
	return contract.Reply{State: contract.Pending}
}
